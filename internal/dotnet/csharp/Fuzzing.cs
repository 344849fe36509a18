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

    /// <summary>Opens a fuzzer, given its assembly's path, its class and its arguments.</summary>
    [UnmanagedCallersOnly]
    static void Start(byte* counters, int count, nint* words)
    {
        Trace.SharedMem = counters;
        StandIn.Install();
        // CoreLib cannot refer to another assembly, so SharpFuzz gives it a Trace of its own. That has dots in its name, and cannot be looked up.
        if (typeof(object).Assembly.GetExportedTypes().FirstOrDefault(type => type.FullName == typeof(Trace).FullName) is { } own)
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
        }
        catch (Problem problem)
        {
            Refuse(problem);
        }
    }

    [DllImport("libc")]
    static extern void _exit(int status);

    /// <summary>Ends the process behind libFuzzer's back, which would blame the input. Package engines knows the words.</summary>
    static void Refuse(Problem problem)
    {
        Console.Error.WriteLine($"\nThe fuzzer cannot run: {problem.Message}");
        _exit(1);
    }

    /// <summary>Runs an input, for at most some seconds unless they are 0. It returns null, or the report of a failure.</summary>
    [UnmanagedCallersOnly]
    static nint Run(byte* data, int size, int seconds)
    {
        Trace.PrevLocation = 0;
        forgetCoreLibEdge?.Invoke();
        using var limit = seconds > 0 ? new CancellationTokenSource(TimeSpan.FromSeconds(seconds)) : null;
        try
        {
#pragma warning disable SYSLIB0046 // Aborting a thread is unsafe, but the process ends with it, and nothing else gives its stack.
            if (limit != null)
                System.Runtime.ControlledExecution.Run(() => target(new ReadOnlySpan<byte>(data, size)), limit.Token);
            else
                target(new ReadOnlySpan<byte>(data, size));
            return 0;
        }
        catch (Exception e)
        {
            if (Problem.Behind(e) is { } problem)
                Refuse(problem);
            return Marshal.StringToCoTaskMemUTF8(limit?.IsCancellationRequested == true ? $"Timed out.\n{e.StackTrace}" : $"Unhandled exception. {e}");
        }
    }
}
