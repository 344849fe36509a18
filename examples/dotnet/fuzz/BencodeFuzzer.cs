using System;

sealed class BencodeFuzzer
{
    public string[] TargetAssemblies => ["Bencode"];
    public string[] TargetCoreLibPrefixes => [];

    public void FuzzTarget(ReadOnlySpan<byte> bytes)
    {
        try
        {
            Bencode.Decoder.Decode(bytes);
        }
        catch (FormatException)
        {
        }
    }
}
