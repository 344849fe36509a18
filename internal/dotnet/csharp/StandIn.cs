using System.Reflection;
using System.Text;
using Branchflip;

namespace Branchflip
{
    /// <summary>
    /// Lets this assembly answer for SharpFuzz's. A program's call of Fuzzer.Run then hands us its action, whichever
    /// fuzzer it was written for, and instrumented code counts where libFuzzer looks, with no shared memory between them.
    /// </summary>
    static class StandIn
    {
        static readonly AsyncLocal<TaskCompletionSource<FuzzTarget>> waiting = new();

        public static bool Replaces(string assembly) => assembly is "SharpFuzz" or "SharpFuzz.Common";

        // Only this event takes an assembly whose name is not the one that was asked for.
        public static void Install() => AppDomain.CurrentDomain.AssemblyResolve += (_, e) => Replaces(new AssemblyName(e.Name).Name) ? typeof(StandIn).Assembly : null;

        /// <summary>Runs a program's Main up to its call of SharpFuzz, where it stays.</summary>
        public static FuzzTarget Start(MethodInfo main, string[] args)
        {
            var handed = waiting.Value = new();
            new Thread(() =>
            {
                try
                {
                    main.Invoke(null, main.GetParameters().Length == 0 ? [] : [args]);
                    handed.SetException(new Problem("Main returned without calling SharpFuzz: give it its arguments under the target's key args"));
                }
                catch (TargetInvocationException e)
                {
                    handed.SetException(new Problem($"Main fails before it calls SharpFuzz: {e.InnerException}"));
                }
            }) { IsBackground = true }.Start();
            return handed.Task.GetAwaiter().GetResult();
        }

        public static void Hand(FuzzTarget target)
        {
            waiting.Value.SetResult(target);
            Thread.Sleep(Timeout.Infinite);
        }
    }
}

namespace SharpFuzz
{
    public delegate void ReadOnlySpanAction(ReadOnlySpan<byte> span);

    public static class Fuzzer
    {
        public static void Run(Action<Stream> action) => StandIn.Hand(input => action(new MemoryStream(input.ToArray(), writable: false)));
        public static void Run(Action<string> action, int bufferSize) => StandIn.Hand(input => action(Encoding.UTF8.GetString(input)));
        public static void RunOnce(Action<Stream> action) => Run(action);

        public static class OutOfProcess
        {
            public static void Run(Action<Stream> action) => Fuzzer.Run(action);
            public static void Run(Action<string> action, int bufferSize) => Fuzzer.Run(action, bufferSize);
        }

        public static class LibFuzzer
        {
            public static void Run(ReadOnlySpanAction action) => StandIn.Hand(action.Invoke);

            public static void RunAndIgnoreExceptions(ReadOnlySpanAction action) => StandIn.Hand(input =>
            {
                try { action(input); } catch (Exception) { }
            });
        }
    }
}

namespace SharpFuzz.Common
{
    /// <summary>The fields that SharpFuzz's instrumentation uses.</summary>
    public static unsafe class Trace
    {
        public static byte* SharedMem;
        public static int PrevLocation;
    }
}
