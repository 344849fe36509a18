using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Branchflip;

/// <summary>
/// The code under a visible sequence point and under the hidden ones that follow it. It tells the jumps
/// that stand for conditions in the source from those that the C# compiler adds.
/// </summary>
sealed class Statement(SequencePoint point, List<Instruction> visible, List<Instruction> hidden, MethodDefinition method)
{
    public SequencePoint Point => point;
    public Instruction First => visible[0];

    public static List<Statement> AllOf(MethodDefinition method)
    {
        var points = method.DebugInformation.SequencePoints.DistinctBy(point => point.Offset).ToDictionary(point => point.Offset);
        List<Statement> statements = [];
        List<Instruction> code = [], hidden = [];
        foreach (var instruction in method.Body.Instructions)
        {
            if (points.TryGetValue(instruction.Offset, out var point) && !point.IsHidden)
                statements.Add(new Statement(point, code = [], hidden = [], method));
            else if (point != null)
                code = hidden;
            code.Add(instruction);
        }
        return statements;
    }

    /// <summary>Returns the jumps of the source's conditions, each with the map's word for when it is taken.</summary>
    public IEnumerable<(Instruction Jump, string Test)> Jumps()
    {
        // Around an await, operands are computed out of turn and some jumps are hidden.
        var awaits = hidden.Any(IsAwait);
        foreach (var jump in visible.Where(i => IsConditional(i) && i.OpCode != OpCodes.Switch && !FillsCache(i)))
            yield return (jump, awaits || MayBeAdded(jump) ? "other" : TestOf(jump));
        if (WholeCondition() is { } whole)
            yield return (whole, JumpsIfTrue(whole) ? "whole-true" : "whole-false");
    }

    /// <summary>Returns the hidden code before a method's first visible point, which can be a switch on a parameter.</summary>
    public static Statement Opening(MethodDefinition method, Statement first) =>
        new(null, [], method.Name == "MoveNext" ? [] : [.. method.Body.Instructions.TakeWhile(i => i != first.First)], method);

    /// <summary>
    /// Returns, for each switch, the edges that leave the hidden comparisons and tables by which it chooses its section.
    /// Optimised code has no visible point for a switch on a variable, so one can follow any statement.
    /// </summary>
    public IEnumerable<List<Edge>> Switches()
    {
        // At the start of a try block or of a handler, hidden code is for resuming or disposing.
        var code = hidden.TakeWhile(i => !method.Body.ExceptionHandlers.Any(h => h.TryStart == i || h.HandlerStart == i || h.FilterStart == i))
            .Where(i => Edge.OutOf(i).Any()).ToHashSet();
        if (!code.Any(IsConditional) || code.Any(IsAwait) || WholeCondition() != null)
            yield break;
        var entries = method.Body.Instructions.Where(i => !code.Contains(i)).SelectMany(Edge.OutOf).Select(edge => edge.To)
            .Append(method.Body.Instructions[0]).Where(code.Contains).ToHashSet();
        HashSet<Instruction> taken = [];
        foreach (var entry in hidden.Where(entries.Contains))
        {
            bool IsInside(Edge edge) => code.Contains(edge.To) && !entries.Contains(edge.To);
            List<Instruction> dispatch = [entry];
            for (var i = 0; i < dispatch.Count; i++)
                dispatch.AddRange(Edge.OutOf(dispatch[i]).Where(IsInside).Select(edge => edge.To).Except(dispatch).ToList());
            if (dispatch.Any(IsConditional) && !taken.Overlaps(dispatch))
                yield return [.. dispatch.SelectMany(Edge.OutOf).Where(edge => !IsInside(edge))];
            taken.UnionWith(dispatch);
        }
    }

    /// <summary>Returns the statement that control comes to from an instruction without another decision, or null.</summary>
    public static Statement Arrival(Instruction instruction, Dictionary<Instruction, Statement> starts)
    {
        for (HashSet<Instruction> seen = []; instruction != null && seen.Add(instruction);)
        {
            if (starts.TryGetValue(instruction, out var statement))
                return statement;
            instruction = Edge.OutOf(instruction).ToArray() is [var only] ? only.To : null;
        }
        return null;
    }

    /// <summary>Unoptimised code stores a statement's condition, and jumps on it under a hidden point.</summary>
    Instruction WholeCondition()
    {
        var jump = hidden.FirstOrDefault(i => IsConditional(i) && !IsAwait(i.Previous));
        var local = IsTruthTest(jump) && IsUnoptimised(method.Module) ? LocalOf(jump.Previous, "ldloc") : null;
        return IsBoolean(local?.VariableType) && local == LocalOf(jump.Previous.Previous, "stloc") ? jump : null;
    }

    string TestOf(Instruction jump)
    {
        if (!IsTruthTest(jump))
            return jump.OpCode.Name[1..3]; // beq.s, bne.un, blt.un.s
        var source = jump.Previous;
        while (source.OpCode == OpCodes.Dup || LocalOf(source, "stloc") != null && source.Previous.OpCode == OpCodes.Dup)
            source = source.Previous;
        if (visible.Any(i => i.Operand is Instruction target && target.Offset > source.Offset && target.Offset <= jump.Offset) || IsComputed(source))
            return "other";
        return (source.Operand as MethodReference)?.Name switch
        {
            "op_Equality" or "op_Inequality" or "op_LessThan" or "op_LessThanOrEqual" or "op_GreaterThan" or "op_GreaterThanOrEqual" =>
                JumpsIfTrue(jump) ? "true" : "false",
            "op_True" or "op_False" or "op_LogicalNot" => "other",
            _ => JumpsIfTrue(jump) ? "nonzero" : "zero",
        };
    }

    /// <summary>Reports a truth value that the compiler may have made of a comparison, so that zero does not mean what it does in the source.</summary>
    bool IsComputed(Instruction source) => source.OpCode.Code switch
    {
        Code.Ceq or Code.Cgt or Code.Cgt_Un or Code.Clt or Code.Clt_Un => true,
        Code.And or Code.Or or Code.Xor => !IsInteger(source.Previous),
        _ => LocalOf(source, "ldloc") is { } local && IsBoolean(local.VariableType) && visible.Any(i => LocalOf(i, "stloc") == local),
    };

    bool IsInteger(Instruction operand) =>
        operand.OpCode.Name.StartsWith("ldc.") || operand.OpCode.Name.StartsWith("conv.") || operand.OpCode.Code is Code.Shl or Code.Sub or Code.Not ||
        (LocalOf(operand, "ldloc")?.VariableType ?? (operand.Operand as FieldReference)?.FieldType) is { IsGenericParameter: false } type && !IsBoolean(type);

    VariableDefinition LocalOf(Instruction instruction, string operation) =>
        instruction.OpCode.Name.Split('.') is [var name, .. var rest] && name == operation
            ? instruction.Operand as VariableDefinition ?? method.Body.Variables[int.Parse(rest[0])]
            : null;

    /// <summary>
    /// The compiler adds jumps to join an object to a string and to compute with nullable values. It also drops some, as those of
    /// "a &amp;&amp; b" and "a ? 1 : 0". A statement with both has as many jumps as conditions, and must not be tied for that.
    /// </summary>
    bool MayBeAdded(Instruction jump) =>
        IsTruthTest(jump) && Edge.OutOf(jump).Any(edge => (edge.To.OpCode == OpCodes.Pop ? edge.To.Next : edge.To).OpCode == OpCodes.Ldnull) && visible.Any(i => Calls(i, "ToString")) ||
        Calls(jump.Previous, "get_HasValue") && !IsUnoptimised(method.Module) && visible.Any(i => i.OpCode.StackBehaviourPop == StackBehaviour.Pop1_pop1 && IsComputed(i));

    /// <summary>Delegates, constant arrays and dynamic call sites are made on first use, and kept in fields that no source can name.</summary>
    static bool FillsCache(Instruction jump) =>
        (jump.Previous.OpCode == OpCodes.Dup ? jump.Previous.Previous : jump.Previous).Operand is FieldReference field &&
        (field.Name.StartsWith("<>9__") || field.Name.StartsWith("<>p__") || field.DeclaringType.Name.StartsWith("<>O") || field.DeclaringType.Name == "<PrivateImplementationDetails>");

    static bool IsUnoptimised(ModuleDefinition module) => module.Assembly.CustomAttributes.Any(attribute =>
        attribute.AttributeType.Name == "DebuggableAttribute" && attribute.GetBlob() is [1, 0, _, 1, ..]); // DisableOptimizations is 0x100

    static bool Calls(Instruction i, string name) => (i.Operand as MethodReference)?.Name == name;
    static bool IsAwait(Instruction i) => Calls(i, "get_IsCompleted");
    static bool IsBoolean(TypeReference type) => type?.MetadataType == MetadataType.Boolean;
    static bool IsConditional(Instruction i) => i.OpCode.FlowControl == FlowControl.Cond_Branch;
    static bool IsTruthTest(Instruction i) => i != null && (JumpsIfTrue(i) || i.OpCode.Code is Code.Brfalse or Code.Brfalse_S);
    static bool JumpsIfTrue(Instruction i) => i.OpCode.Code is Code.Brtrue or Code.Brtrue_S;
}
