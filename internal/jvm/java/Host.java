package branchflip;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.RandomAccessFile;
import java.io.StringWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/**
 * Runs inputs on rewritten classes, by the protocol of the Go package hosted. Its arguments are the
 * classpath, the harness's class, and those for fuzzerInitialize.
 */
final class Host {
  private static final int MOST_TRACE = 32 << 10;

  private final URLClassLoader files;
  private final String name;
  private final String[] args;
  private final LongBuffer warmBank;
  private final LongBuffer freshBank;
  private final Globals untouched = new Globals();

  private Host(String[] arguments) throws IOException {
    String[] paths = arguments[0].split(File.pathSeparator);
    URL[] urls = new URL[paths.length];
    for (int i = 0; i < paths.length; i++) {
      urls[i] = new File(paths[i]).toURI().toURL();
    }
    files = new URLClassLoader(urls, null);
    name = arguments[1];
    args = Arrays.copyOfRange(arguments, 2, arguments.length);
    try (RandomAccessFile shared = new RandomAccessFile("/proc/self/fd/3", "rw")) {
      ByteBuffer memory = shared.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, shared.length());
      LongBuffer banks = memory.order(LITTLE_ENDIAN).asLongBuffer();
      int size = banks.capacity() / 2;
      warmBank = banks.slice(0, size);
      freshBank = banks.slice(size, size);
    }
  }

  public static void main(String[] arguments) throws IOException {
    OutputStream replies = new FileOutputStream("/proc/self/fd/5");
    try {
      new Host(arguments).serve(new BufferedInputStream(new FileInputStream("/proc/self/fd/4")), replies);
    } catch (Throwable e) {
      Throwable cause = e instanceof ExecutionException ? e.getCause() : e;
      if (cause instanceof OutOfMemoryError) { // the target holds on to all of the heap
        send(replies, Json.object("oom", true));
      } else {
        send(replies, Json.object("error", cause instanceof Harness.Unusable ? cause.getMessage() : trace(cause)));
      }
    } finally {
      Runtime.getRuntime().halt(0); // without waiting for the target's threads and hooks
    }
  }

  private void serve(InputStream requests, OutputStream replies) throws Exception {
    Loader loader = new Loader(files);
    Thread.currentThread().setContextClassLoader(loader);
    Harness harness = new Harness(loader, name, args);
    Threads threads = new Threads();
    loader.recorder.stop(Json.object());
    send(replies, Json.object());
    for (ByteBuffer head; (head = read(requests, 12)).remaining() == 12; ) {
      boolean fresh = head.getInt() != 0;
      BitSet watched = new BitSet();
      for (ByteBuffer list = read(requests, 4 * head.getInt()); list.hasRemaining(); ) {
        watched.set(list.getInt());
      }
      byte[] input = requests.readNBytes(head.getInt());
      Map<String, Object> reply = fresh ? runFresh(input, watched) : run(loader, harness, warmBank, input, watched);
      Thread.interrupted(); // which the target may have left set
      if (threads.straggle()) {
        reply.put("spent", true);
      }
      send(replies, reply);
    }
  }

  /** Runs an input with new classes, on a new thread, and with the machine's state as at its start. */
  private Map<String, Object> runFresh(byte[] input, BitSet watched) throws Exception {
    Globals warm = new Globals();
    untouched.restore();
    Loader loader = new Loader(files);
    var task = new FutureTask<>(() -> run(loader, startAgain(loader), freshBank, input, watched));
    Thread thread = new Thread(null, task, "main", 0, false);
    thread.setContextClassLoader(loader);
    thread.start();
    thread.join();
    warm.restore();
    return task.get();
  }

  private Harness startAgain(Loader loader) throws Harness.Unusable {
    try {
      return new Harness(loader, name, args);
    } catch (Harness.Unusable e) {
      throw new Harness.Unusable(e.getMessage() + "It did start once. If it can only once in a process, pass --no-fork-server.");
    }
  }

  private static Map<String, Object> run(Loader loader, Harness harness, LongBuffer bank, byte[] input, BitSet watched)
      throws IllegalAccessException {
    Map<String, Object> reply = Json.object();
    loader.recorder.start(bank, watched);
    Throwable thrown = harness.run(input);
    loader.recorder.stop(reply);
    // A class whose initialiser ran out of stack or heap stays unusable. Those of the JDK do not say so.
    if (loader.recorder.initializerFailure instanceof VirtualMachineError
        || thrown instanceof VirtualMachineError
        || thrown instanceof LinkageError) {
      reply.put("spent", true);
    }
    if (thrown != null) {
      reply.put("exception", trace(thrown));
      reply.put("oom", thrown instanceof OutOfMemoryError);
      reply.put(
          "stack",
          Arrays.stream(thrown.getStackTrace()).limit(Recorder.MOST_FRAMES).map(at -> Recorder.frame(at, "")).toList());
    }
    return reply;
  }

  /** Returns an exception as Java prints it, without our own frames. */
  static String trace(Throwable thrown) {
    StringWriter text = new StringWriter();
    try {
      thrown.printStackTrace(new PrintWriter(text));
    } catch (RuntimeException | StackOverflowError e) { // from the target's getMessage
      text.write(thrown.getClass().getName());
    }
    return text.getBuffer()
        .substring(0, Math.min(text.getBuffer().length(), MOST_TRACE))
        .replaceAll("\tat (branchflip|java.base/(jdk.internal|java.lang).reflect)\\..*\n", "");
  }

  private static ByteBuffer read(InputStream from, int size) throws IOException {
    return ByteBuffer.wrap(from.readNBytes(size)).order(LITTLE_ENDIAN);
  }

  private static void send(OutputStream to, Map<String, Object> reply) throws IOException {
    byte[] text = reply.isEmpty() ? new byte[0] : Json.write(reply).getBytes(UTF_8);
    to.write(ByteBuffer.allocate(4 + text.length).order(LITTLE_ENDIAN).putInt(text.length).put(text).array());
  }
}
