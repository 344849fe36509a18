using System.Diagnostics;
using System.Globalization;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text;
using System.Text.Json.Nodes;
using Microsoft.Win32.SafeHandles;

namespace Branchflip;

/// <summary>The warm process that runs a rewritten target, by the protocol of package hosted.</summary>
sealed unsafe class Host(string program, string rewritten, string name, string[] args)
{
    const int MostFrames = 256;

    // Copies are never unloaded, because code that could be is compiled with all optimisations, which takes far longer.
    const int MostCopies = 100, MostHeld = 64 << 20;

    delegate void Attach(nint bank, Action<int> onHit, Action<int, object> onNote);

    readonly BinaryReader requests = new(new BufferedStream(Inherited(4, FileAccess.Read)));
    readonly FileStream replies = Inherited(5, FileAccess.Write);
    readonly HashSet<int> watched = [];
    readonly List<Thread> threads = [];
    nint banks, spare;
    int bankSize, copies;
    JsonObject reply; // null if there is nothing to say

    JsonObject Reply => reply ??= [];

    static FileStream Inherited(int descriptor, FileAccess access) => new(new SafeFileHandle(descriptor, ownsHandle: false), access, bufferSize: 0);

    [DllImport("libc")]
    static extern nint mmap(nint address, nint length, int protection, int flags, int descriptor, nint offset);

    public void Serve()
    {
        const int readWrite = 3, shared = 1;
        bankSize = (int)(Inherited(3, FileAccess.Read).Length / 2);
        (banks, spare) = (mmap(0, 2 * bankSize, readWrite, shared, 3, 0), Marshal.AllocHGlobal(bankSize));
        StandIn.Install();
        try
        {
            var warm = Load();
            for (Send(); ; Send())
            {
                var (fresh, watches, length) = (requests.ReadInt32() != 0, requests.ReadInt32(), requests.ReadInt32());
                for (watched.Clear(); watches > 0; watches--)
                    watched.Add(requests.ReadInt32());
                var input = requests.ReadBytes(length);
                Run(fresh ? Load() : warm, fresh ? banks + bankSize : banks, input);
                if (fresh && (++copies == MostCopies || GC.GetTotalMemory(false) > MostHeld && GC.GetTotalMemory(true) > MostHeld))
                    Reply["spent"] = true;
            }
        }
        catch (EndOfStreamException)
        {
        }
        catch (Exception e) // Run keeps the target's own, and to die of this one would pass for its crash
        {
            Reply["error"] = e is Problem ? e.Message : $"the .NET host has failed: {e}";
            Send();
        }
        Environment.Exit(0); // whatever threads the target has
    }

    /// <summary>A copy of the target, and the cultures that its start-up has chosen.</summary>
    sealed record Loaded(Attach Attach, FuzzTarget Target, CultureInfo[] Cultures);

    Loaded Load()
    {
        var copy = new Copy(rewritten, Path.GetDirectoryName(program));
        var attach = copy.LoadFromAssemblyName(typeof(Probe).Assembly.GetName()).GetType(typeof(Probe).FullName).GetMethod(nameof(Probe.Attach)).CreateDelegate<Attach>();
        attach(spare, null, null);
        Cultures = [CultureInfo.InvariantCulture, CultureInfo.InvariantCulture, null, null];
        var own = Path.Combine(rewritten, AssemblyLoadContext.GetAssemblyName(program).Name + ".dll");
        return new(attach, Harness.Open(copy.LoadFromAssemblyPath(File.Exists(own) ? own : program), name, args), Cultures);
    }

    static CultureInfo[] Cultures
    {
        get => [CultureInfo.CurrentCulture, CultureInfo.CurrentUICulture, CultureInfo.DefaultThreadCurrentCulture, CultureInfo.DefaultThreadCurrentUICulture];
        set => (CultureInfo.CurrentCulture, CultureInfo.CurrentUICulture, CultureInfo.DefaultThreadCurrentCulture, CultureInfo.DefaultThreadCurrentUICulture) = (value[0], value[1], value[2], value[3]);
    }

    void Run(Loaded copy, nint bank, byte[] input)
    {
        var timers = Timer.ActiveCount;
        Cultures = copy.Cultures;
        copy.Attach(bank, watched.Count > 0 ? OnHit : null, OnNote);
        try
        {
            copy.Target(input);
        }
        catch (OutOfMemoryException)
        {
            Reply["oom"] = true;
        }
        catch (Exception e)
        {
            lock (watched)
                (Reply["error"], Reply["exception"], Reply["stack"]) = (Problem.Behind(e)?.Message, e.ToString(), Frames(new StackTrace(e, true)));
        }
        copy.Attach(spare, null, null);
        var isBusy = ThreadPool.ThreadCount > 0 && !SpinWait.SpinUntil(IsPoolIdle, 20);
        lock (watched)
        {
            if (isBusy || Timer.ActiveCount > timers || threads.Any(thread => thread.IsAlive))
                Reply["spent"] = true;
            threads.Clear();
        }
    }

    static bool IsPoolIdle()
    {
        ThreadPool.GetMaxThreads(out var most, out _);
        ThreadPool.GetAvailableThreads(out var available, out _);
        return available == most && ThreadPool.PendingWorkItemCount == 0;
    }

    void OnHit(int counter)
    {
        lock (watched)
            if (watched.Remove(counter))
                (Reply["hits"] ??= new JsonArray()).AsArray().Add(new JsonObject { ["counter"] = counter, ["stack"] = Frames(new StackTrace(true)) });
    }

    void OnNote(int effect, object result)
    {
        lock (watched)
            switch ((Effect)effect)
            {
                case Effect.Random: Reply["random"] = true; break;
                case Effect.Clock: Reply["clock"] = ((int?)Reply["clock"] ?? 0) + 1; break;
                case Effect.Global: Reply["spent"] = true; break;
                case Effect.Thread: threads.Add((Thread)result); break;
                case Effect.Rent: Array.Clear((Array)result); break; // it may hold an earlier input's data
            }
    }

    static JsonArray Frames(StackTrace trace) =>
    [
        .. trace.GetFrames().Where(frame => frame.GetMethod()?.DeclaringType?.Assembly is { } assembly && AssemblyLoadContext.GetLoadContext(assembly) is Copy).Take(MostFrames).Select(frame =>
        {
            var type = frame.GetMethod().DeclaringType;
            var typeName = (type.IsGenericType ? type.GetGenericTypeDefinition() : type).FullName.Replace("\\", "");
            return new JsonObject { ["function"] = $"{type.Assembly.GetName().Name}!{typeName}.{frame.GetMethod().Name}", ["line"] = frame.GetFileLineNumber() };
        }),
    ];

    void Send()
    {
        lock (watched)
        {
            var text = reply == null ? [] : Encoding.UTF8.GetBytes(reply.ToJsonString());
            replies.Write([.. BitConverter.GetBytes(text.Length), .. text]);
            reply = null;
        }
    }
}
