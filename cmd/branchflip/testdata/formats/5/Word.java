public class Word {
  public static void fuzzerTestOneInput(byte[] text) {
    if (text.length < 2) return;
    if (text[0] == 'K') System.out.print("key");
  }
}
