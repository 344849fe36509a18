using System;
using System.Text;
using System.Threading.Tasks;

// The calls of a random program. Each reads a byte of the input, and throws or records what it returns.
public class Recorder {
    const bool ON = true;
    const int ZERO = 0;
    static byte[] input;
    static int at;
    static StringBuilder records;

    class Boom : Exception { }

    public string[] TargetAssemblies => ["Fuzzers"];
    public string[] TargetCoreLibPrefixes => [];

    public void FuzzTarget(ReadOnlySpan<byte> data) {
        input = data.ToArray();
        at = 1;
        records = new StringBuilder();
        try {
            functions[data[0] % functions.Length]();
        } finally {
            Console.Error.WriteLine(records);
        }
    }

    static int step() {
        if (at == input.Length) throw new InvalidOperationException("the input has ended");
        if (input[at++] < 6) throw new Boom();
        return input[at - 1] & 3;
    }

    static int n(int id) {
        int value = step();
        records.Append(id).Append('=').Append(value).Append(' ');
        return value;
    }

    static bool t(int id) => n(id) % 2 == 1;
    static long l(int id) => n(id);
    static double d(int id) => new[] { 0, 1, 2, double.NaN }[n(id)];
    static object o(int id) => new object[] { null, "", null, 3 }[n(id)];
    static string s(int id) => "" + n(id);
    static int[] a(int id) => new int[n(id)];
    static int k(int id, int step) => 10000 * id + step * n(id);
    static void keep(object value) { }
    static void call(Action code) => code();
    static void wait(Func<Task> code) => code().GetAwaiter().GetResult();

    static async Task<bool> later(int id) {
        await Task.Yield();
        return t(id);
    }

    // The program takes the place of the rest.
    static Action[] functions;
}
