package branchflip;

import static org.objectweb.asm.Opcodes.*;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassTooLargeException;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodTooLargeException;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Writes classes.jar, with probes in the classes of a classpath, and map.json, which says what
 * each counter counts. An empty file named native says that some method is. Its arguments are the
 * directory for those, and the classpath's entries.
 */
final class Rewriter {
  /** The classes that are on a harness's classpath without being its subject. */
  private static final Pattern BYSTANDER =
      Pattern.compile("(META-INF|com/code_intelligence/jazzer|org/junit|junit|org/opentest4j|org/hamcrest)/.*");

  private static final String PROVIDER = "com/code_intelligence/jazzer/api/FuzzedDataProvider";
  /** The provider's source is in no prompt. */
  private static final String PROVIDER_RULES =
      "The FuzzedDataProvider takes single numbers and booleans from the END of the input: the last byte is the most significant, "
          + "and a range takes only the bytes that its width needs. It takes strings and arrays from the start. "
          + "consumeString stops at its limit, or at a backslash and the byte after it; two backslashes stand for one.";

  private final List<Object> functions = new ArrayList<>();
  private int counters;
  private boolean hasNative;

  public static void main(String[] arguments) throws IOException {
    Map<String, byte[]> classes = new TreeMap<>();
    Rewriter rewriter = new Rewriter();
    String subject = "";
    try (var jar = new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(Path.of(arguments[0], "classes.jar"))))) {
      for (String entry : Arrays.copyOfRange(arguments, 1, arguments.length)) {
        read(new File(subject = entry), classes);
      }
      jar.setLevel(Deflater.NO_COMPRESSION);
      for (Map.Entry<String, byte[]> file : classes.entrySet()) {
        subject = file.getKey();
        jar.putNextEntry(new ZipEntry(subject));
        jar.write(rewriter.rewrite(subject, file.getValue(), new HashSet<>()));
      }
    } catch (IOException | RuntimeException e) {
      fail(subject + " cannot be read (" + e + "): the classpath takes jars and directories of classes");
    }
    if (rewriter.functions.isEmpty()) {
      fail("no class on the classpath was compiled from Java with line numbers: correct the key classpath, or compile with -g");
    }
    Files.writeString(Path.of(arguments[0], "map.json"), Json.write(Json.object("functions", rewriter.functions)));
    if (rewriter.hasNative) {
      Files.createFile(Path.of(arguments[0], "native"));
    }
  }

  private static void fail(String message) {
    System.err.println(message);
    System.exit(1);
  }

  /** Adds the classes of a jar or a directory, unless an earlier entry has them. */
  private static void read(File entry, Map<String, byte[]> classes) throws IOException {
    if (entry.isDirectory()) {
      Path root = entry.toPath().toRealPath();
      try (Stream<Path> files = Files.walk(root)) {
        for (Path file : files.toList()) {
          String name = root.relativize(file).toString();
          if (isWanted(name) && Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS)) {
            classes.putIfAbsent(name, Files.readAllBytes(file));
          }
        }
      }
      return;
    }
    try (JarFile jar = new JarFile(entry, false, ZipFile.OPEN_READ, Runtime.version())) {
      for (JarEntry file : jar.versionedStream().filter(file -> isWanted(file.getName())).toList()) {
        classes.putIfAbsent(file.getName(), jar.getInputStream(file).readAllBytes());
      }
    }
  }

  private static boolean isWanted(String name) {
    return name.endsWith(".class") && !BYSTANDER.matcher(name).matches();
  }

  /** Returns a class with probes, except in the methods that they would make too large. */
  private byte[] rewrite(String file, byte[] original, Set<String> tooLarge) {
    ClassNode type = new ClassNode();
    new ClassReader(original).accept(type, 0);
    if (!file.equals(type.name + ".class")) {
      return original; // it lies where no loader looks for it
    }
    List<Object> added = new ArrayList<>();
    int next = counters;
    for (MethodNode method : type.methods) {
      hasNative |= (method.access & ACC_NATIVE) != 0;
      if (tooLarge.contains(method.name + method.desc) || method.instructions.size() == 0) {
        continue;
      } else if (method.name.equals("<clinit>")) {
        Probes.addBrackets(method, (type.version & 0xffff) >= V1_7);
      } else if (hasSource(type, method)) {
        Probes probes = new Probes(method, next);
        next += probes.counters;
        added.add(describe(type, method, probes));
      }
      Probes.addLuck(method);
    }
    try {
      ClassWriter writer = new ClassWriter(0);
      type.accept(writer);
      byte[] rewritten = writer.toByteArray();
      functions.addAll(added);
      counters = next;
      return rewritten;
    } catch (MethodTooLargeException e) {
      return tooLarge.add(e.getMethodName() + e.getDescriptor()) ? rewrite(file, original, tooLarge) : original;
    } catch (ClassTooLargeException e) {
      return original;
    }
  }

  private static boolean hasSource(ClassNode type, MethodNode method) {
    boolean isGenerated =
        (method.access & ACC_SYNTHETIC) != 0 && !method.name.startsWith("lambda$")
            || (type.access & ACC_ENUM) != 0
                && ((method.name + method.desc).startsWith("values()")
                    || (method.name + method.desc).startsWith("valueOf(Ljava/lang/String;)"));
    return !isGenerated
        && type.sourceFile != null
        && type.sourceFile.endsWith(".java")
        && Arrays.stream(method.instructions.toArray())
            .takeWhile(node -> node.getOpcode() < 0)
            .anyMatch(node -> node instanceof LineNumberNode);
  }

  /** Reports a harness that does more with a provider than to take all of the input in one piece. */
  private static boolean splitsInput(MethodNode harness) {
    return Arrays.stream(harness.instructions.toArray())
        .anyMatch(
            node ->
                node instanceof MethodInsnNode call
                    && (call.owner.equals(PROVIDER) ? !call.name.startsWith("consumeRemainingAs") : call.desc.contains(PROVIDER))
                || node instanceof InvokeDynamicInsnNode lambda && lambda.desc.contains(PROVIDER));
  }

  private static Object describe(ClassNode type, MethodNode method, Probes probes) {
    int simpleName = type.name.lastIndexOf('/') + 1;
    String name =
        method.name
            .replaceFirst("^lambda\\$new\\$.*", "<init>.<lambda>")
            .replaceFirst("^lambda\\$static\\$.*", "<clinit>.<lambda>")
            .replaceFirst("^lambda\\$([^$]*)\\$.*", "$1.<lambda>");
    boolean isHarness = method.name.equals("fuzzerTestOneInput");
    return Json.object(
        "name", type.name + "." + method.name + method.desc,
        "display", type.name.substring(simpleName).replace('$', '.') + "." + name,
        "harness", isHarness,
        "input", isHarness && splitsInput(method) ? PROVIDER_RULES : "",
        "file", type.name.substring(0, simpleName) + type.sourceFile,
        "counters", probes.counters,
        "lines", probes.lines,
        "jumps", probes.jumps,
        "switches", probes.switches);
  }
}
