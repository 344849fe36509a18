using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Sample;

interface IFuzzer
{
    string[] TargetAssemblies { get; }
    string[] TargetCoreLibPrefixes => [];
    string Dictionary => "words.dict";
    void FuzzTarget(ReadOnlySpan<byte> bytes);
}

sealed class Commands : IFuzzer
{
    public string[] TargetAssemblies => ["Fuzzers"];

    void IFuzzer.FuzzTarget(ReadOnlySpan<byte> bytes)
    {
        using var input = new Guarded<byte>(bytes);
        switch (Encoding.ASCII.GetString(input.Span))
        {
            case "guard": Console.Write(ReadPast(input.Span)); break;
            case "assembly": UseAssembly(); break;
            case "library": absent(); break;
            case "named": Type.GetType("Nothing, Nowhere", throwOnError: true); break;
        }
    }

    static byte ReadPast(Span<byte> data) => System.Runtime.CompilerServices.Unsafe.Add(ref data[0], data.Length);

    static void UseAssembly() => Console.Write(new Microsoft.CodeAnalysis.Text.TextSpan(1, 2).End);

    [DllImport("absent")]
    static extern void absent();
}

static class Dates
{
    static string[] TargetCoreLibPrefixes => ["System.DateTimeParse"];
    static void FuzzTarget(ReadOnlySpan<byte> bytes) => DateTime.TryParse(Encoding.UTF8.GetString(bytes), out _);
}

// In each but the first, the compiler drops the jump of the condition and adds one of its own.
static class Ties
{
    static string Plain(bool flag, string text) => text + (flag ? "yes" : "no");
    static string Joined(bool flag, object item) => Pair("item " + item, flag ? 1 : 0);
    static string Both(bool first, bool second, object item) => Pair("item " + item, first && second);
    static string Lifted(bool flag, int? number) => Pair(number + 2, flag ? 1 : 0);

    static string Pair<A, B>(A a, B b) => "";
}
