using Mono.Cecil.Cil;

namespace Branchflip;

/// <summary>A way out of an instruction. Index is that of one of its targets, or Onward.</summary>
readonly record struct Edge(Instruction From, int Index)
{
    public const int Onward = -1;

    public Instruction To => Index == Onward ? From.Next : From.Operand as Instruction ?? ((Instruction[])From.Operand)[Index];

    public static IEnumerable<Edge> OutOf(Instruction from) =>
        Enumerable.Range(0, from.Operand is Instruction[] targets ? targets.Length : from.Operand is Instruction ? 1 : 0)
            .Concat(from.OpCode.FlowControl is FlowControl.Branch or FlowControl.Return or FlowControl.Throw ? [] : [Onward])
            .Select(index => new Edge(from, index));
}

/// <summary>Collects additions to a method, and then makes them all at once, so that until then its code can be read as it was.</summary>
sealed class Edits(MethodBody body)
{
    static readonly Dictionary<string, OpCode> opCodes =
        typeof(OpCodes).GetFields().Select(field => (OpCode)field.GetValue(null)).ToDictionary(op => op.Name);

    readonly Dictionary<Instruction, List<Instruction>> before = [];
    readonly Dictionary<Edge, Instruction[]> along = [];
    readonly List<Instruction> entry = [];

    /// <summary>Adds code that runs once for each call, even if the method starts with a loop.</summary>
    public void OnEntry(Instruction[] code) => entry.AddRange(code);

    /// <summary>Adds code that runs before an instruction, however that is reached.</summary>
    public void Before(Instruction instruction, Instruction[] code)
    {
        before.TryAdd(instruction, []);
        before[instruction].AddRange(code);
    }

    /// <summary>Adds code that runs when control takes an edge.</summary>
    public void Along(Edge edge, Instruction[] code)
    {
        if (edge.From.OpCode.FlowControl == FlowControl.Branch)
            Before(edge.From, code);
        else
            along[edge] = [.. along.GetValueOrDefault(edge, []), .. code];
    }

    public void Apply()
    {
        List<Instruction> code = [.. entry];
        foreach (var original in body.Instructions)
        {
            if (original.OpCode.OperandType == OperandType.ShortInlineBrTarget)
                original.OpCode = opCodes[original.OpCode.Name[..^".s".Length]];
            List<Instruction> block = [.. before.GetValueOrDefault(original, []), .. WithEdges(original)];
            // Jumps, handlers and sequence points refer to the original object, so that takes the block's first place.
            (original.OpCode, original.Operand) = (block[0].OpCode, block[0].Operand);
            code.AddRange([original, .. block.Skip(1)]);
        }
        body.Instructions.Clear();
        code.ForEach(body.Instructions.Add);
    }

    /// <summary>Returns a copy of an instruction and the code along its edges. A jump goes by way of a detour just after it.</summary>
    List<Instruction> WithEdges(Instruction original)
    {
        var copy = Instruction.Create(OpCodes.Nop);
        (copy.OpCode, copy.Operand) = (original.OpCode, original.Operand is Instruction[] all ? all.Clone() : original.Operand);
        List<Instruction> detours = [];
        foreach (var edge in Edge.OutOf(original).Where(edge => edge.Index != Edge.Onward && along.ContainsKey(edge)))
        {
            detours.AddRange([.. along[edge], Instruction.Create(OpCodes.Br, edge.To)]);
            if (copy.Operand is Instruction[] targets)
                targets[edge.Index] = along[edge][0];
            else
                copy.Operand = along[edge][0];
        }
        if (detours.Count > 0)
            detours.Insert(0, Instruction.Create(OpCodes.Br, original.Next));
        return [copy, .. along.GetValueOrDefault(new Edge(original, Edge.Onward), []), .. detours];
    }
}
