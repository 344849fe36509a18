package branchflip;

/**
 * What rewritten code calls. Each {@link Loader} has a copy of this class, so that a task that
 * outlives one run cannot count in another.
 */
public final class Probe {
  public static Recorder recorder;

  private Probe() {}

  public static void count(int counter) {
    recorder.count(counter);
  }

  public static void compare(int a, int opcode, int taken) {
    recorder.compare(a, 0, opcode, taken);
  }

  public static void compare(int a, int b, int opcode, int taken) {
    recorder.compare(a, b, opcode, taken);
  }

  public static void compare(Object a, int opcode, int taken) {
    recorder.compare(a == null ? 0 : 1, 0, opcode, taken);
  }

  public static void compare(Object a, Object b, int opcode, int taken) {
    recorder.compare(a == b ? 0 : 1, 0, opcode, taken);
  }

  public static void select(int key, String table, int otherwise) {
    recorder.select(key, table, otherwise);
  }

  public static void initializing(int step) {
    recorder.initializing(step);
  }

  public static void random() {
    recorder.random = true;
  }

  public static void clock() {
    recorder.clock++;
  }
}
