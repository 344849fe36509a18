package branchflip;

import static org.objectweb.asm.Opcodes.*;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.objectweb.asm.tree.*;

/**
 * Adds probes to one method, and lists them for the map. A probe stands before its jump and gets a
 * copy of the operands. So no exception can come between the two, and the flow of control, with the
 * frames that describe it to the verifier, stays as it is.
 */
final class Probes {
  private static final String OBJECT = "Ljava/lang/Object;";
  private static final List<String> TESTS = List.of("eq", "ne", "lt", "ge", "gt", "le"); // as the opcodes go
  private static final int MOST_KEYS = 5000; // whose table fits in a constant
  private static final Pattern RANDOM =
      Pattern.compile("java/.*(Random|RandomGenerator)\\..*|java/.*\\.(random|randomUUID|shuffle)\\(.*");
  private static final Pattern CLOCK =
      Pattern.compile(
          "java/(lang/System\\.(currentTimeMillis|nanoTime)|time/.*\\.(now|millis)|util/Calendar\\.getInstance)\\(.*"
              + "|java/util/(Date|GregorianCalendar)\\.<init>\\(\\)V");

  final List<Object> lines = new ArrayList<>();
  final List<Object> jumps = new ArrayList<>();
  final List<Object> switches = new ArrayList<>();
  int counters = 1; // the first counts entries

  private final MethodNode method;
  private final Code code;
  private final int first;
  private final Map<Integer, Integer> counterOfOriginal = new HashMap<>();

  /** Rewrites a method, whose counters begin at an index among the program's. */
  Probes(MethodNode method, int first) {
    this.method = method;
    this.code = new Code(method);
    this.first = first;
    for (int i = 0; i < code.instructions.size(); i++) {
      int opcode = code.opcode(i);
      if (code.lineStarts.get(i)) {
        addLine(i);
      }
      if (code.synthetic.get(i)) {
        continue;
      } else if (opcode >= IFEQ && opcode <= IF_ACMPNE || opcode == IFNULL || opcode == IFNONNULL) {
        addJump(i, opcode);
      } else if (code.switchAt(i) != null && code.switchAt(i).keys().size() <= MOST_KEYS) {
        addSwitch(i, code.switchAt(i));
      }
    }
    method.instructions.insert(call("count", "I", first));
    method.maxStack += 4;
  }

  private List<Integer> at(int i) {
    return List.of(code.lines.get(i));
  }

  private void addLine(int i) {
    lines.add(Json.object("at", at(i), "counter", counters));
    InsnList probe = call("count", "I", first + counters++);
    if (code.opcode(i) == NEW) { // frames name a new object by the label of this instruction
      method.instructions.insert(code.instructions.get(i), probe);
    } else {
      method.instructions.insertBefore(code.instructions.get(i), probe);
    }
  }

  /** Returns the first of some counters, which the copies of an instruction share. */
  private int reserve(int i, int count) {
    return counterOfOriginal.computeIfAbsent(code.original(i), original -> (counters += count) - count);
  }

  private void addJump(int i, int opcode) {
    int next = counters;
    int taken = reserve(i, 2);
    if (taken == next) {
      jumps.add(Json.object("at", at(i), "test", test(i, opcode), "taken", taken, "fallen", taken + 1));
    }
    String operands = opcode <= IFLE ? "I" : opcode <= IF_ICMPLE ? "II" : opcode <= IF_ACMPNE ? OBJECT + OBJECT : OBJECT;
    InsnList probe = call("compare", operands + "II", opcode, first + taken);
    probe.insert(new InsnNode(opcode >= IF_ICMPEQ && opcode <= IF_ACMPNE ? DUP2 : DUP));
    method.instructions.insertBefore(code.instructions.get(i), probe);
  }

  /** Says when a jump is taken. */
  private String test(int i, int opcode) {
    if (opcode <= IFNE && (code.opcode(i - 1) < LCMP || code.opcode(i - 1) > DCMPG)) {
      return opcode == IFEQ ? "zero" : "nonzero";
    }
    return TESTS.get(opcode >= IFNULL ? opcode - IFNULL : (opcode - IFEQ) % TESTS.size());
  }

  private void addSwitch(int i, Code.Switch choice) {
    List<Integer> targets = choice.labels().stream().map(code::index).toList();
    int otherwise = code.index(choice.otherwise());
    TreeSet<Integer> distinct = new TreeSet<>(targets);
    distinct.add(otherwise);
    List<Integer> arms = List.copyOf(distinct);
    int next = counters;
    int firstArm = reserve(i, arms.size());
    if (firstArm == next) {
      List<Object> described = new ArrayList<>();
      for (int arm : arms) {
        long keys = arm == otherwise ? 0 : targets.stream().filter(target -> target == arm).count();
        int counter = firstArm + described.size();
        described.add(Json.object("at", at(arm), "counter", counter, "keys", keys, "default", arm == otherwise));
      }
      switches.add(Json.object("at", at(i), "arms", described));
    }
    StringBuilder table = new StringBuilder();
    for (int k = 0; k < targets.size(); k++) {
      Recorder.pack(table, choice.keys().get(k));
      Recorder.pack(table, first + firstArm + arms.indexOf(targets.get(k)));
    }
    InsnList probe = call("select", "ILjava/lang/String;I", table.toString(), first + firstArm + arms.indexOf(otherwise));
    probe.insert(new InsnNode(DUP));
    method.instructions.insertBefore(code.instructions.get(i), probe);
  }

  /** Marks a method's calls whose results are luck. */
  static void addLuck(MethodNode method) {
    for (AbstractInsnNode node : method.instructions.toArray()) {
      if (node instanceof MethodInsnNode callee && callee.owner.startsWith("java/")) {
        String name = callee.owner + "." + callee.name + callee.desc;
        if (RANDOM.matcher(name).matches()) {
          method.instructions.insertBefore(node, call("random", ""));
        } else if (CLOCK.matcher(name).matches()) {
          method.instructions.insertBefore(node, call("clock", ""));
        }
      }
    }
  }

  /** Makes a class's initialiser say when it begins and ends, in whichever way. */
  static void addBrackets(MethodNode initializer, boolean hasFrames) {
    InsnList body = initializer.instructions;
    for (AbstractInsnNode node : body.toArray()) {
      if (node.getOpcode() == RETURN) {
        body.insertBefore(node, call("initializing", "I", -1));
      }
    }
    LabelNode start = new LabelNode();
    LabelNode failed = new LabelNode();
    body.insert(call("initializing", "I", 1));
    body.insert(start);
    body.add(failed);
    if (hasFrames) {
      body.add(new FrameNode(F_FULL, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"}));
    }
    body.add(new InsnNode(DUP)); // noted without a call, for which the stack may have no room
    body.add(new FieldInsnNode(GETSTATIC, "branchflip/Probe", "recorder", "Lbranchflip/Recorder;"));
    body.add(new InsnNode(SWAP));
    body.add(new FieldInsnNode(PUTFIELD, "branchflip/Recorder", "initializerFailure", "Ljava/lang/Throwable;"));
    body.add(call("initializing", "I", -1));
    body.add(new InsnNode(ATHROW));
    initializer.tryCatchBlocks.add(new TryCatchBlockNode(start, failed, failed, null));
    initializer.maxStack += 3;
  }

  /** Returns a call of a method of Probe, whose last arguments are constants. */
  private static InsnList call(String name, String parameters, Object... constants) {
    InsnList list = new InsnList();
    for (Object constant : constants) {
      boolean isShort = constant instanceof Integer n && n == n.shortValue();
      list.add(isShort ? new IntInsnNode(SIPUSH, (Integer) constant) : new LdcInsnNode(constant));
    }
    list.add(new MethodInsnNode(INVOKESTATIC, "branchflip/Probe", name, "(" + parameters + ")V"));
    return list;
  }
}
