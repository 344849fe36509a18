using System;
using System.Text;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

/// <summary>Parses a JSON document with Json.NET, and writes it out again.</summary>
sealed class JsonFuzzer
{
    public string[] TargetAssemblies => ["Newtonsoft.Json"];
    public string[] TargetCoreLibPrefixes => [];

    public void FuzzTarget(ReadOnlySpan<byte> bytes)
    {
        try
        {
            JToken.Parse(Encoding.UTF8.GetString(bytes)).ToString(Formatting.Indented);
        }
        catch (JsonException)
        {
        }
    }
}
