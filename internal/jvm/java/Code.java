package branchflip;

import static org.objectweb.asm.Opcodes.*;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.objectweb.asm.tree.*;

/** A method's instructions by index, with what javac has added to the source or repeated. */
final class Code {
  final List<AbstractInsnNode> instructions = new ArrayList<>();
  final List<Integer> lines = new ArrayList<>();
  /** Where the code of a line begins. */
  final BitSet lineStarts = new BitSet();
  /** The instructions that no condition in the source stands for. */
  final BitSet synthetic = new BitSet();

  private final Map<LabelNode, Integer> labels = new HashMap<>();
  private final Map<Integer, Integer> originals = new HashMap<>();

  Code(MethodNode method) {
    int line = 0;
    for (AbstractInsnNode node : method.instructions) {
      if (node instanceof LabelNode label) {
        labels.put(label, instructions.size());
      } else if (node instanceof LineNumberNode number) {
        line = number.line;
        lineStarts.set(instructions.size());
      } else if (node.getOpcode() >= 0) {
        instructions.add(node);
        lines.add(line);
      }
    }
    findSynthetic();
    method.tryCatchBlocks.stream()
        .filter(block -> block.type == null)
        .map(block -> block.handler)
        .distinct()
        .forEach(handler -> findCopies(method, handler));
  }

  /** A switch of either kind. */
  record Switch(List<Integer> keys, List<LabelNode> labels, LabelNode otherwise) {}

  /** Returns the switch at an index, or null. */
  Switch switchAt(int i) {
    if (instructions.get(i) instanceof LookupSwitchInsnNode lookup) {
      return new Switch(lookup.keys, lookup.labels, lookup.dflt);
    } else if (instructions.get(i) instanceof TableSwitchInsnNode table) {
      List<Integer> keys = new ArrayList<>();
      table.labels.forEach(label -> keys.add(table.min + keys.size()));
      return new Switch(keys, table.labels, table.dflt);
    }
    return null;
  }

  int index(LabelNode label) {
    return labels.get(label);
  }

  int opcode(int i) {
    return i >= 0 && i < instructions.size() ? instructions.get(i).getOpcode() : -1;
  }

  /** Returns the one instruction that stands for this one in all copies of a finally block. */
  int original(int i) {
    return originals.containsKey(i) ? original(originals.get(i)) : i;
  }

  private void findSynthetic() {
    boolean hasResources = false;
    for (int i = 0; i < instructions.size(); i++) {
      hasResources |= names(i, "addSuppressed");
    }
    for (int i = 0; i < instructions.size(); i++) {
      if (names(i - 1, "$assertionsDisabled") || hasResources && are(i - 1, ALOAD, IFNULL, ALOAD) && names(i + 2, "close")) {
        synthetic.set(i);
      } else if (switchAt(i) != null && are(i - 4, ICONST_M1, ISTORE, ALOAD) && names(i - 1, "hashCode")) {
        // A switch on a string first finds the number of the case, and then switches on that.
        synthetic.set(i, Math.max(i, index(switchAt(i).otherwise)));
      } else if (switchAt(i) != null && opcode(i - 1) == INVOKEDYNAMIC) {
        synthetic.set(i); // a switch on patterns also enters the cases whose guards then fail
      }
    }
  }

  private boolean are(int from, int... opcodes) {
    for (int opcode : opcodes) {
      if (opcode(from++) != opcode) {
        return false;
      }
    }
    return true;
  }

  private boolean names(int i, String name) {
    return opcode(i) >= 0
        && (instructions.get(i) instanceof MethodInsnNode call && call.name.equals(name)
            || instructions.get(i) instanceof FieldInsnNode field && field.name.equals(name));
  }

  /**
   * Finds the copies of a finally block, which javac puts at each way out of the try. The one for
   * exceptions is known by its handler, which stores the exception and in the end throws it again.
   */
  private void findCopies(MethodNode method, LabelNode handler) {
    if (opcode(index(handler)) != ASTORE) {
      return;
    }
    int start = index(handler) + 1;
    int slot = slot(start - 1);
    int end = start;
    while (!(are(end, ALOAD, ATHROW) && slot(end) == slot)) {
      if (opcode(++end) < 0) {
        return;
      }
    }
    BitSet guarded = new BitSet();
    for (TryCatchBlockNode block : method.tryCatchBlocks) {
      if (block.handler == handler) {
        guarded.set(index(block.start), index(block.end));
      }
    }
    for (int copy = 0; copy + end - start < start; copy++) {
      int n = 0;
      while (!guarded.get(copy) && start + n < end && alike(copy + n, start + n, slot)) {
        n++;
      }
      for (int i = 0; start + n == end && i < n; i++) {
        originals.put(copy + i, start + i);
      }
    }
  }

  private int slot(int i) {
    return instructions.get(i) instanceof VarInsnNode use ? use.var
        : instructions.get(i) instanceof IincInsnNode step ? step.var : -1;
  }

  /** Compares two instructions. The block's own variables, from a slot on, differ between copies. */
  private boolean alike(int copy, int original, int firstOwnSlot) {
    return opcode(copy) == opcode(original)
        && lines.get(copy).equals(lines.get(original))
        && (slot(copy) == slot(original) || slot(original) > firstOwnSlot)
        && Objects.equals(operand(copy), operand(original));
  }

  private Object operand(int i) {
    AbstractInsnNode node = instructions.get(i);
    return node instanceof MethodInsnNode call ? Arrays.asList(call.owner, call.name, call.desc)
        : node instanceof FieldInsnNode field ? Arrays.asList(field.owner, field.name)
        : node instanceof LdcInsnNode constant ? constant.cst
        : node instanceof IntInsnNode number ? (Object) number.operand
        : switchAt(i) != null ? switchAt(i).keys : null;
  }
}
