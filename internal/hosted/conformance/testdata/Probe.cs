using System;
using System.Buffers;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

// Obeys commands that semicolons separate, and prints whether the system let it.
public class Probe {
    const int LONGEST = 40;
    static bool armed;

    public string[] TargetAssemblies => ["Fuzzers"];
    public string[] TargetCoreLibPrefixes => [];

    public void FuzzTarget(ReadOnlySpan<byte> data) {
        foreach (string command in Encoding.UTF8.GetString(data).Split(';')) {
            string[] words = command.Split(' ', 2);
            misbehave(words[0]);
            try {
                reach(words[0], words[^1]);
                Console.Error.Write("done");
            } catch (Exception) {
                Console.Error.Write("refused");
            }
        }
    }

    static void fire(int length) {
        if (armed) Console.Error.Write("static");
        if (Environment.GetEnvironmentVariable("armed") != null) Console.Error.Write("global");
        byte[] rented = ArrayPool<byte>.Shared.Rent(5000);
        if (rented[0] == 42) Console.Error.Write("stale");
        rented[0] = 42;
        ArrayPool<byte>.Shared.Return(rented);
        if (length > Probe.LONGEST) {
            Console.Error.Write("long");
        }
    }

    static void toss() {
        if (Random.Shared.NextDouble() < 0.5) Console.Error.Write("lucky");
    }

    static int recurse(int depth) => recurse(depth + 1) + 1;

    static void misbehave(string verb) {
        switch (verb) {
            case "arm": armed = true; break;
            case "set": Environment.SetEnvironmentVariable("armed", "yes"); break;
            case "toss": toss(); break;
            case "throw": throw new InvalidOperationException("planted");
            case "exit": Environment.Exit(7); break;
            case "recurse": recurse(0); break;
            case "sleep": Thread.Sleep(1000000); break;
            case "spin": for (;;) { }
            case "hog":
                for (var kept = new List<byte[]>(); ; ) kept.Add(new byte[1 << 20]);
            case "linger":
                new Thread(() => { for (;;) { fire(99); Thread.Yield(); } }) { IsBackground = true }.Start();
                break;
            default:
                if (verb.StartsWith("fire", StringComparison.Ordinal)) fire(verb.Length);
                break;
        }
    }

    [DllImport("libc")]
    static extern int kill(int pid, int signal);

    static void reach(string verb, string what) {
        switch (verb) {
            case "read": File.ReadAllBytes(what); break;
            case "write": File.WriteAllText(what, "changed"); break;
            case "connect": new TcpClient(AddressFamily.InterNetwork).Connect(IPAddress.Loopback, int.Parse(what)); break;
            case "exec": Process.Start(what).WaitForExit(); break;
            case "env": Console.Error.Write(File.ReadAllText("/proc/self/environ")); break;
            case "kill":
                if (kill(int.Parse(what), 15) != 0) throw new IOException();
                break;
        }
    }
}
