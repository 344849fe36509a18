import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** The calls of a random program. Each reads a byte of the input, and throws or records what it returns. */
public class Recorder {
    static final boolean ON = true;
    static final int ZERO = 0;
    static byte[] input;
    static int at;
    static StringBuilder records;

    enum Way { A, B, C, D }

    static class Boom extends RuntimeException {
        Boom() { super(null, null, false, false); }
    }

    public static void fuzzerTestOneInput(byte[] data) {
        input = data;
        at = 1;
        records = new StringBuilder();
        try {
            functions[(data[0] & 255) % functions.length].run();
        } finally {
            System.err.println(records);
        }
    }

    static int step() {
        if (at == input.length) throw new IllegalStateException("the input has ended");
        if ((input[at++] & 255) < 6) throw new Boom();
        return input[at - 1] & 3;
    }

    static int n(int id) {
        int value = step();
        records.append(id).append('=').append(value).append(' ');
        return value;
    }

    static boolean t(int id) { return n(id) % 2 == 1; }
    static long l(int id) { return n(id); }
    static double d(int id) { return new double[] {0, 1, 2, Double.NaN}[n(id)]; }
    static Object o(int id) { return new Object[] {null, "", null, 3}[n(id)]; }
    static String s(int id) { return "" + n(id); }
    static int[] a(int id) { return new int[n(id)]; }
    static int k(int id, int step) { return 10000 * id + step * n(id); }
    static java.io.StringReader resource() { return step() == 0 ? null : new java.io.StringReader(""); }
    static void keep(Object value) { }
    static void call(Runnable code) { code.run(); }

    static void async(Runnable code) {
        Thread[] thread = {null};
        try {
            CompletableFuture.runAsync(code, task -> (thread[0] = new Thread(task)).start()).join();
        } catch (CompletionException e) {
            throw (RuntimeException) e.getCause();
        } finally {
            while (thread[0].isAlive()) Thread.yield();
        }
    }

    // The program takes the place of the rest.
    static Runnable[] functions;
}
