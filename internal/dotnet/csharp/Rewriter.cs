using System.Text.Json.Nodes;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Branchflip;

/// <summary>Makes assemblies count their statements and the edges of their jumps, and writes the map of package hosted.</summary>
sealed class Rewriter
{
    readonly JsonArray functions = [];
    MethodReference hit, note;
    int first, count; // the present function's counters

    /// <summary>Rewrites a program, and the assemblies beside it that it uses and that have symbols.</summary>
    public static void RewriteAll(string program, string output)
    {
        var (rewriter, home) = (new Rewriter(), Path.GetDirectoryName(program));
        var modules = new Modules(home);
        List<string> paths = [program];
        for (var i = 0; i < paths.Count; i++)
        {
            var module = modules.Read(paths[i]);
            paths.AddRange(module.AssemblyReferences.Where(name => !StandIn.Replaces(name.Name))
                .Select(name => Path.Combine(home, name.Name + ".dll")).Where(File.Exists).Except(paths).ToList());
            if (Effects.CallsNativeCode(module))
                File.WriteAllText(Path.Combine(output, "native"), "");
            if (!Modules.ReadSymbols(module))
                continue;
            rewriter.Rewrite(module);
            module.Write(Path.Combine(output, module.Assembly.Name.Name + ".dll"), new WriterParameters { SymbolWriterProvider = new PortablePdbWriterProvider() });
        }
        if (rewriter.functions.Count == 0)
            throw new Problem($"{program} has no portable PDB, and no assembly that it uses has one: build with -p:DebugType=portable, and keep each .pdb beside its .dll");
        File.WriteAllText(Path.Combine(output, "map.json"), new JsonObject { ["functions"] = rewriter.functions }.ToJsonString());
    }

    void Rewrite(ModuleDefinition module)
    {
        var probe = new TypeReference(typeof(Probe).Namespace, nameof(Probe), module, AssemblyNameReference.Parse(typeof(Probe).Assembly.FullName));
        module.AssemblyReferences.Add((AssemblyNameReference)probe.Scope);
        hit = new(nameof(Probe.Hit), module.TypeSystem.Void, probe) { Parameters = { new(module.TypeSystem.Int32) } };
        note = new(nameof(Probe.Note), module.TypeSystem.Void, probe) { Parameters = { new(module.TypeSystem.Object), new(module.TypeSystem.Int32) } };
        foreach (var method in module.GetTypes().SelectMany(type => type.Methods).Where(method => method.HasBody))
        {
            var edits = new Edits(method.Body);
            if (Statement.AllOf(method) is [_, ..] statements)
                functions.Add(Count(method, statements, edits));
            foreach (var call in method.Body.Instructions.Where(i => i.OpCode.FlowControl == FlowControl.Call && i.Operand is MethodReference))
                NoteEffect(call, edits);
            edits.Apply();
            // Stacks need only the sequence points.
            method.DebugInformation.Scope = null;
            method.CustomDebugInformations.Clear();
            method.DebugInformation.CustomDebugInformations.Clear();
        }
    }

    JsonObject Count(MethodDefinition method, List<Statement> statements, Edits edits)
    {
        (first, count) = (first + count, 1);
        int Along(Edge edge)
        {
            edits.Along(edge, Hit(count));
            return count++;
        }
        method.ImplAttributes = method.ImplAttributes & ~(MethodImplAttributes)0x100 | MethodImplAttributes.NoInlining; // or stacks would lack it
        edits.OnEntry(Hit(0));
        var document = statements[^1].Point.Document; // a constructor starts with initialisers, which may be in other files
        var starts = statements.ToDictionary(statement => statement.First);
        JsonArray lines = [], jumps = [], switches = [];
        void CountSwitches(Statement statement, JsonArray at)
        {
            foreach (var exits in statement.Switches())
            {
                JsonArray arms = [];
                foreach (var arm in exits.GroupBy(edge => Statement.Arrival(edge.To, starts)).OrderBy(arm => arm.Key?.Point.Offset ?? int.MaxValue))
                {
                    arm.ToList().ForEach(edge => edits.Along(edge, Hit(count)));
                    arms.Add(new JsonObject { ["at"] = At(arm.Key), ["counter"] = count++ });
                }
                if (arms.Count > 1)
                    switches.Add(new JsonObject { ["at"] = at.DeepClone(), ["arms"] = arms });
            }
        }
        var firstLine = statements[0].Point.StartLine;
        CountSwitches(Statement.Opening(method, statements[0]), [firstLine, 0, firstLine, 0]);
        foreach (var statement in statements.Where(statement => statement.Point.Document == document))
        {
            edits.Before(statement.First, Hit(count));
            lines.Add(new JsonObject { ["at"] = At(statement), ["counter"] = count++ });
            foreach (var (jump, test) in statement.Jumps())
                jumps.Add(new JsonObject { ["at"] = At(statement), ["test"] = test, ["taken"] = Along(new(jump, 0)), ["fallen"] = Along(new(jump, Edge.Onward)) });
            CountSwitches(statement, At(statement));
        }
        var function = new JsonObject
        {
            ["name"] = Names.Unique(method), ["display"] = Names.Display(method), ["file"] = document.Url,
            ["harness"] = method.Name.Split('.')[^1] == "FuzzTarget", ["counters"] = count, ["lines"] = lines, ["jumps"] = jumps, ["switches"] = switches,
        };
        if (document.Hash.Length switch { 16 => "md5", 20 => "sha1", 32 => "sha256", _ => null } is { } algorithm)
            function[algorithm] = Convert.ToHexString(document.Hash).ToLowerInvariant();
        return function;
    }

    Instruction[] Hit(int counter) => [Instruction.Create(OpCodes.Ldc_I4, first + counter), Instruction.Create(OpCodes.Call, hit)];

    static JsonArray At(Statement statement) => statement?.Point is { } p ? [p.StartLine, p.StartColumn, p.EndLine, p.EndColumn] : [0, 0, 0, 0];

    void NoteEffect(Instruction call, Edits edits)
    {
        if (call.Previous?.OpCode != OpCodes.Tail && Effects.Of((MethodReference)call.Operand) is not Effect.None and var effect)
            edits.Along(new(call, Edge.Onward), [
                Instruction.Create(effect is Effect.Thread or Effect.Rent ? OpCodes.Dup : OpCodes.Ldnull), Instruction.Create(OpCodes.Ldc_I4, (int)effect), Instruction.Create(OpCodes.Call, note)]);
    }
}
