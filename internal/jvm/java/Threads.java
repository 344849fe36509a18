package branchflip;

import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ForkJoinWorkerThread;

/** Notices threads that a run has left behind. */
final class Threads {
  private static final int MOST = 128;
  private static final int PATIENCE_MILLISECONDS = 20;

  private final Set<Thread> known = Set.of(all());

  private static Thread[] all() {
    Thread[] threads = new Thread[MOST];
    return Arrays.copyOf(threads, Thread.enumerate(threads));
  }

  /** Reports that a thread younger than this object has work left, or that idle ones pile up. */
  boolean straggle() throws InterruptedException {
    Thread[] threads = all();
    for (Thread thread : threads) {
      for (int waited = 0; !known.contains(thread) && !isIdle(thread); waited++) {
        if (waited == PATIENCE_MILLISECONDS) {
          return true;
        }
        thread.join(1);
      }
    }
    return threads.length == MOST;
  }

  private static boolean isIdle(Thread thread) {
    if (thread instanceof ForkJoinWorkerThread worker) {
      return worker.getPool().isQuiescent();
    }
    return switch (thread.getState()) {
      case TERMINATED, WAITING -> true;
      case TIMED_WAITING -> Arrays.stream(thread.getStackTrace())
          .anyMatch(at -> at.getMethodName().equals("poll") && at.getClassName().endsWith("Queue"));
      default -> false;
    };
  }
}
