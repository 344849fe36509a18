using System.Runtime.InteropServices;
using System.Text.Json.Nodes;
using System.Text.RegularExpressions;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Branchflip;

/// <summary>Makes assemblies count their statements and the edges of their jumps, and writes the map of package hosted.</summary>
sealed class Rewriter
{
    static readonly (Effect, Regex)[] effects =
    [
        (Effect.Random, new(@" System\.(Random::(\.ctor\(\)|get_Shared)|Guid::(NewGuid|CreateVersion7)|Security\.Cryptography\.RandomNumberGenerator::|IO\.Path::GetRandomFileName)")),
        (Effect.Clock, new(@" System\.(DateTime(Offset)?::get_(Now|UtcNow|Today)|Environment::get_TickCount|Diagnostics\.Stopwatch::(get_Elapsed|Get)|TimeProvider::Get)")),
        (Effect.Global, new(@" System\.(Environment::(SetEnvironmentVariable|set_)|IO\.Directory::SetCurrentDirectory|App(Context|Domain)::Set|Text\.Encoding::RegisterProvider|Console::Set)")),
        (Effect.Thread, new(@" System\.Threading\.Thread::\.ctor")),
    ];

    readonly JsonArray functions = [];
    MethodReference hit, note;
    int first, count; // the present function's counters

    /// <summary>Rewrites a program, and the assemblies beside it that it uses and that have symbols.</summary>
    public static void RewriteAll(string program, string output)
    {
        var (rewriter, home) = (new Rewriter(), Path.GetDirectoryName(program));
        var resolver = new Resolver(home);
        List<string> paths = [program];
        for (var i = 0; i < paths.Count; i++)
        {
            var module = Read(paths[i], resolver);
            paths.AddRange(module.AssemblyReferences.Where(name => !StandIn.Replaces(name.Name))
                .Select(name => Path.Combine(home, name.Name + ".dll")).Where(File.Exists).Except(paths).ToList());
            if (!ReadSymbols(module))
                continue;
            rewriter.Rewrite(module);
            module.Write(Path.Combine(output, module.Assembly.Name.Name + ".dll"), new WriterParameters { SymbolWriterProvider = new PortablePdbWriterProvider() });
        }
        if (rewriter.functions.Count == 0)
            throw new Problem($"{program} has no portable PDB, and no assembly that it uses has one: build with -p:DebugType=portable, and keep each .pdb beside its .dll");
        File.WriteAllText(Path.Combine(output, "map.json"), new JsonObject { ["functions"] = rewriter.functions }.ToJsonString());
    }

    /// <summary>Replaces an assembly by a new file with only its IL. SharpFuzz refuses precompiled code, which the framework has.</summary>
    public static void StripNativeCode(string path)
    {
        var module = Read(path, new Resolver(Path.GetDirectoryName(path)));
        File.Delete(path); // it may be a link to the SDK's own file
        module.Write(path);
    }

    static ModuleDefinition Read(string path, Resolver resolver)
    {
        try
        {
            var module = ModuleDefinition.ReadModule(path, new ReaderParameters { AssemblyResolver = resolver });
            // This stands for any processor. What Cecil writes for x64 does not load.
            (module.Attributes, module.Architecture) = (ModuleAttributes.ILOnly, TargetArchitecture.I386);
            return module;
        }
        catch (BadImageFormatException)
        {
            throw new Problem($"{path} is no .NET assembly: name the .dll that dotnet build makes");
        }
    }

    static bool ReadSymbols(ModuleDefinition module)
    {
        var pdb = Path.ChangeExtension(module.FileName, ".pdb");
        try
        {
            if (module.GetDebugHeader().Entries.Any(entry => entry.Directory.Type == ImageDebugType.EmbeddedPortablePdb))
                module.ReadSymbols(new EmbeddedPortablePdbReaderProvider().GetSymbolReader(module, module.FileName));
            else if (File.Exists(pdb) && File.ReadAllBytes(pdb).AsSpan().StartsWith("BSJB"u8))
                module.ReadSymbols(new PortablePdbReaderProvider().GetSymbolReader(module, module.FileName));
        }
        catch (InvalidOperationException)
        {
            throw new Problem($"{pdb} is not from the build that made {Path.GetFileName(module.FileName)}: build again");
        }
        return module.HasSymbols;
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
        var callee = (MethodReference)call.Operand;
        if (!callee.DeclaringType.Namespace.StartsWith("System") || call.Previous?.OpCode == OpCodes.Tail)
            return;
        if (effects.FirstOrDefault(effect => effect.Item2.IsMatch(callee.FullName)).Item1 is not Effect.None and var effect)
            edits.Along(new(call, Edge.Onward), [
                Instruction.Create(effect == Effect.Thread ? OpCodes.Dup : OpCodes.Ldnull), Instruction.Create(OpCodes.Ldc_I4, (int)effect), Instruction.Create(OpCodes.Call, note)]);
    }

    /// <summary>Finds assemblies in a directory or in the framework. Cecil needs them for the types of constants.</summary>
    sealed class Resolver(string home) : IAssemblyResolver
    {
        readonly Dictionary<string, AssemblyDefinition> known = [];

        public AssemblyDefinition Resolve(AssemblyNameReference name, ReaderParameters _) => Resolve(name);

        public AssemblyDefinition Resolve(AssemblyNameReference name)
        {
            if (known.TryGetValue(name.Name, out var assembly))
                return assembly;
            var path = new[] { home, RuntimeEnvironment.GetRuntimeDirectory() }.Select(dir => Path.Combine(dir, name.Name + ".dll")).FirstOrDefault(File.Exists)
                ?? throw new Problem($"{name.Name}.dll is not in {home}: use dotnet publish, which puts a program's packages beside it");
            return known[name.Name] = Read(path, this).Assembly;
        }

        public void Dispose() { }
    }
}
