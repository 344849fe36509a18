package branchflip;

import static org.objectweb.asm.Opcodes.*;

import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/** Counts what one copy of the target's classes does during a run. */
public final class Recorder {
  static final int MOST_FRAMES = 256;

  public boolean random;
  public int clock;
  /** What the last initialiser that failed in this run has thrown. */
  public Throwable initializerFailure;

  private LongBuffer counters; // null between runs
  private BitSet watched; // null if none is
  private final List<Object> hits = new ArrayList<>();

  // A class is initialised by whichever input first needs it, so that work is no input's.
  private final AtomicInteger initializers = new AtomicInteger();
  private final ThreadLocal<Integer> initializersOfThread = ThreadLocal.withInitial(() -> 0);

  void start(LongBuffer counters, BitSet watched) {
    this.watched = watched.isEmpty() ? null : watched;
    this.counters = counters;
    initializerFailure = null;
  }

  /** Ends a run, and adds what it saw to a reply. */
  synchronized void stop(Map<String, Object> reply) {
    counters = null;
    if (!hits.isEmpty()) {
      reply.put("hits", List.copyOf(hits));
    }
    if (random || clock > 0) {
      reply.putAll(Json.object("random", random, "clock", clock));
    }
    hits.clear();
    random = false;
    clock = 0;
  }

  public void initializing(int step) {
    initializersOfThread.set(initializersOfThread.get() + step);
    initializers.addAndGet(step);
  }

  public void count(int counter) {
    LongBuffer bank = counters;
    if (bank == null || initializers.get() > 0 && initializersOfThread.get() > 0) {
      return;
    }
    bank.put(counter, bank.get(counter) + 1);
    if (watched != null) {
      watch(counter);
    }
  }

  /** Counts where a jump is about to go. The counter for falling through follows the other. */
  public void compare(int a, int b, int opcode, int taken) {
    boolean jumps =
        switch (opcode) {
          case IFEQ, IF_ICMPEQ, IF_ACMPEQ, IFNULL -> a == b;
          case IFNE, IF_ICMPNE, IF_ACMPNE, IFNONNULL -> a != b;
          case IFLT, IF_ICMPLT -> a < b;
          case IFGE, IF_ICMPGE -> a >= b;
          case IFGT, IF_ICMPGT -> a > b;
          default -> a <= b;
        };
    count(jumps ? taken : taken + 1);
  }

  /** Counts where a switch is about to go. The table has keys, in order, each with a counter. */
  public void select(int key, String table, int otherwise) {
    for (int low = 0, high = table.length() / 4; low < high; ) {
      int middle = (low + high) / 2;
      int found = unpack(table, 2 * middle);
      if (found == key) {
        count(unpack(table, 2 * middle + 1));
        return;
      } else if (found < key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    count(otherwise);
  }

  /** Puts a number in a string, which is the only kind of table that a class holds as a constant. */
  static void pack(StringBuilder table, int number) {
    table.append((char) (number >>> 16)).append((char) number);
  }

  private static int unpack(String table, int index) {
    return table.charAt(2 * index) << 16 | table.charAt(2 * index + 1);
  }

  private synchronized void watch(int counter) {
    if (watched == null || !watched.get(counter)) {
      return;
    }
    watched.clear(counter);
    StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
    List<Object> stack =
        walker.walk(
            frames ->
                frames
                    .filter(f -> f.getDeclaringClass().getClassLoader() instanceof Loader)
                    .filter(f -> !f.getClassName().equals(Probe.class.getName()))
                    .limit(MOST_FRAMES)
                    .map(f -> frame(f.toStackTraceElement(), f.getDescriptor()))
                    .toList());
    hits.add(Json.object("counter", counter, "stack", stack));
  }

  static Object frame(StackTraceElement at, String descriptor) {
    String function = at.getClassName().replace('.', '/') + "." + at.getMethodName() + descriptor;
    return Json.object("function", function, "line", Math.max(at.getLineNumber(), 0));
  }
}
