import java.util.HashSet;
import java.util.Set;

/** Keeps things from one input to the next. */
public class Stateful {
  static final Set<String> cache = new HashSet<>();
  static boolean armed, deep;
  static int total;

  public static void fuzzerTestOneInput(byte[] data) {
    String text = new String(data);
    armed |= text.startsWith("arm");
    if (armed) fire(text);
    if (cache.add(text)) compile(text);
    if (text.startsWith("late")) late(text.endsWith("deep"));
    if (text.equals("spoilt") && cache.contains("late")) throw new IllegalStateException();
  }

  static void fire(String text) {
    if (text.endsWith("!")) total++;
  }

  static void compile(String text) {
    if (text.contains("1")) total++;
    if (text.contains("2")) total++;
    if (text.contains("3")) total++;
    if (text.contains("4")) total++;
  }

  static void late(boolean overflows) {
    deep = overflows;
    try {
      total += Late.VALUE;
    } catch (StackOverflowError e) {
      total = 0;
    }
  }

  static int recurse() {
    return recurse() + 1;
  }

  static class Late {
    static final int VALUE = deep ? recurse() : 1;
  }
}

/** Sets a field in its first run. */
class Lazy {
  static String ending;
  static int matches;

  static void setUp() {
    ending = "over and out";
  }

  public static void fuzzerTestOneInput(byte[] data) {
    String text = new String(data);
    if (ending == null) {
      setUp();
      check(text);
    } else {
      checkAgain(text);
    }
    if (text.endsWith(ending)) matches++;
  }

  static void checkAgain(String text) {
    check(text);
  }

  static void check(String text) {
    if (text.contains("?")) matches++;
  }
}

/** Needs 40 MB from its start. */
class Large {
  static final byte[] TABLE = new byte[40 << 20];

  public static void fuzzerTestOneInput(byte[] data) {}
}
