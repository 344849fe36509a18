public class CountFuzzer {
  public static void fuzzerTestOneInput(byte[] data) {
    words.Words.count(data);
  }
}
