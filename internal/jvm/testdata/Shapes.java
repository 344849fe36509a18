import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import java.io.StringReader;
import java.util.function.IntPredicate;

/** Each method has code that javac adds to or repeats. Its name ends in the number of its jumps. */
public class Shapes {
  static int total;

  static void plain2(int a, long b) {
    if (a != 0 && b < 5) total++;
  }

  static void asserts1(int a) {
    assert a > 0;
  }

  static void strings0(String s) {
    switch (s) {
      case "Aa", "BB" -> total++;
      case "c" -> total--;
    }
  }

  static void resources1(StringReader given) throws Exception {
    try (StringReader reader = given) {
      if (total > 0) return;
      reader.read();
    }
  }

  static void copies3(int a) {
    try {
      if (a == 1) return;
      total++;
    } finally {
      int local = total;
      if (local > 2 || a < 0) total = 0;
    }
  }

  static void nested2(int a) {
    try {
      total++;
    } finally {
      try {
        if (a == 1) return;
      } finally {
        if (a == 2) total--;
      }
    }
  }

  static void oneLine3(boolean a, boolean b) {
    try { if (a) total++; } finally { if (b) total++; } if (a) total++;
  }

  static Object creates1(int a) {
    return
        new StringBuilder(a > 0 ? "a" : "b");
  }

  static IntPredicate lambda0() {
    return a -> a > 0;
  }

  public static void fuzzerTestOneInput(FuzzedDataProvider data) {
    // The verifier checks each method when its class is loaded.
    throw new IllegalStateException(data.consumeShort() + " " + data.consumeString(9) + " " + data.remainingBytes());
  }
}

class Unpacks {
  static java.lang.reflect.Method provide;

  public static void fuzzerInitialize() throws Exception {
    provide = Class.forName("com.code_intelligence.jazzer.driver.FuzzedDataProviderImpl").getMethod("withJavaData", byte[].class);
  }

  public static void fuzzerTestOneInput(byte[] data) throws Exception {
    Shapes.fuzzerTestOneInput((FuzzedDataProvider) provide.invoke(null, data));
  }
}
