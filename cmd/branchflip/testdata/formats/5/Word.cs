using System;

sealed class Word
{
    public string[] TargetAssemblies => ["Word"];
    public string[] TargetCoreLibPrefixes => [];

    public void FuzzTarget(ReadOnlySpan<byte> text)
    {
        if (text.Length < 2) return;
        if (text[0] == 'K') Console.Write("key");
    }
}
