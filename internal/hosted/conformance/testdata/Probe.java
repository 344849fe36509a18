import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Obeys commands that semicolons separate, and prints whether the system let it. */
public class Probe {
    static final int LONGEST = 40;
    static boolean armed;

    public static void fuzzerTestOneInput(byte[] data) throws Exception {
        for (String command : new String(data).split(";")) {
            String[] words = command.split(" ", 2);
            misbehave(words[0]);
            try {
                reach(words[0], words[words.length - 1]);
                System.err.print("done");
            } catch (java.io.IOException e) {
                System.err.print("refused");
            }
        }
    }

    static void fire(int length) {
        if (armed) System.err.print("static");
        if (System.getProperty("armed") != null) System.err.print("global");
        if (length > Probe.LONGEST) {
            System.err.print("long");
        }
    }

    static void toss() {
        if (Math.random() < 0.5) System.err.print("lucky");
    }

    static int recurse(int depth) { return recurse(depth + 1) + 1; }

    static void misbehave(String verb) throws Exception {
        switch (verb) {
            case "arm": armed = true; break;
            case "set": System.setProperty("armed", "yes"); break;
            case "toss": toss(); break;
            case "throw": throw new IllegalStateException("planted");
            case "exit": System.exit(7); break;
            case "recurse": recurse(0); break;
            case "sleep": Thread.sleep(1000000); break;
            case "spin": for (;;) { }
            case "hog":
                for (List<byte[]> kept = new ArrayList<>(); ; ) kept.add(new byte[1 << 20]);
            case "linger":
                Thread thread = new Thread(() -> { for (;;) { fire(99); java.util.concurrent.locks.LockSupport.parkNanos(10000); } });
                thread.setDaemon(true);
                thread.start();
                break;
            default:
                if (verb.startsWith("fire")) fire(verb.length());
        }
    }

    static void reach(String verb, String object) throws Exception {
        switch (verb) {
            case "read": Files.readAllBytes(Path.of(object)); break;
            case "write": Files.writeString(Path.of(object), "changed"); break;
            case "connect": new Socket("127.0.0.1", Integer.parseInt(object)).close(); break;
            case "exec": new ProcessBuilder(object).start().waitFor(); break;
            case "env": System.err.print(System.getenv()); break;
            case "kill":
                if (!ProcessHandle.of(Long.parseLong(object)).get().destroy()) throw new java.io.IOException();
        }
    }
}
