using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using SharpFuzz.Common;

namespace Branchflip;

/// <summary>What driver.c calls, in libFuzzer's own process.</summary>
static unsafe class Fuzzing
{
    static FuzzTarget target;
    static Action forgetCoreLibEdge;

    /// <summary>Opens a fuzzer, given its assembly's name, its class and its arguments. It returns 0, or 1 if it has printed why not.</summary>
    [UnmanagedCallersOnly]
    static int Start(byte* counters, int count, nint* words)
    {
        Trace.SharedMem = counters;
        StandIn.Install();
        // CoreLib cannot refer to another assembly, so SharpFuzz gives it a Trace of its own.
        if (typeof(object).Assembly.GetType(typeof(Trace).FullName) is { } own)
        {
            own.GetField(nameof(Trace.SharedMem)).SetValue(null, Pointer.Box(counters, typeof(byte*)));
            var forget = new DynamicMethod("Forget", null, null);
            var code = forget.GetILGenerator();
            code.Emit(OpCodes.Ldc_I4_0);
            code.Emit(OpCodes.Stsfld, own.GetField(nameof(Trace.PrevLocation)));
            code.Emit(OpCodes.Ret);
            forgetCoreLibEdge = forget.CreateDelegate<Action>();
        }
        var args = new Span<nint>(words, count).ToArray().Select(word => Marshal.PtrToStringUTF8(word)).ToArray();
        try
        {
            target = Harness.Open(AssemblyLoadContext.Default.LoadFromAssemblyPath(args[0]), args[1], args[2..]);
            return 0;
        }
        catch (Problem problem)
        {
            Console.Error.WriteLine(problem.Message);
            return 1;
        }
    }

    /// <summary>Runs an input. It returns null, or the text of the exception that escaped.</summary>
    [UnmanagedCallersOnly]
    static nint Run(byte* data, int size)
    {
        Trace.PrevLocation = 0;
        forgetCoreLibEdge?.Invoke();
        try
        {
            target(new ReadOnlySpan<byte>(data, size));
            return 0;
        }
        catch (Exception e)
        {
            return Marshal.StringToCoTaskMemUTF8(e.ToString());
        }
    }
}
