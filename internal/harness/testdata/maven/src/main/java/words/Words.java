package words;

public final class Words {
  public static int count(byte[] text) {
    int spaces = 0;
    for (byte c : text) {
      if (c == ' ') spaces++;
    }
    return spaces + 1;
  }

  /** Adds up the digits. */
  public static int sum(byte[] text) {
    int sum = 0;
    for (byte c : text) {
      if (c >= '0' && c <= '9') sum += c - '0';
    }
    return sum;
  }

  /** Returns the byte after an equals sign at the start. It has a bug. */
  public static int value(byte[] text) {
    return text.length > 0 && text[0] == '=' ? text[1] : 0;
  }

  public static void check(byte[] text) {
    if (text.length > 0 && text[0] < 0) throw new IllegalArgumentException("not ASCII");
  }
}
