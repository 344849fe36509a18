using System.Runtime.InteropServices;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Branchflip;

/// <summary>Reads the assemblies of a directory for Cecil, which also needs those that have the types of their constants.</summary>
sealed class Modules(string home) : IAssemblyResolver
{
    readonly Dictionary<string, AssemblyDefinition> known = [];

    /// <summary>Replaces an assembly by a new file with only its IL. SharpFuzz refuses precompiled code, which the framework has.</summary>
    public static void StripNativeCode(string path)
    {
        var module = new Modules(Path.GetDirectoryName(path)).Read(path);
        File.Delete(path); // it may be a link to the SDK's own file
        module.Write(path);
    }

    public ModuleDefinition Read(string path)
    {
        try
        {
            var module = ModuleDefinition.ReadModule(path, new ReaderParameters { AssemblyResolver = this });
            // This stands for any processor. What Cecil writes for x64 does not load.
            (module.Attributes, module.Architecture) = (ModuleAttributes.ILOnly, TargetArchitecture.I386);
            return module;
        }
        catch (BadImageFormatException)
        {
            throw new Problem($"{path} is no .NET assembly: name the .dll that dotnet build makes");
        }
    }

    /// <summary>Gives a module its portable symbols, and reports whether it has any.</summary>
    public static bool ReadSymbols(ModuleDefinition module)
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

    public AssemblyDefinition Resolve(AssemblyNameReference name, ReaderParameters _) => Resolve(name);

    public AssemblyDefinition Resolve(AssemblyNameReference name)
    {
        if (known.TryGetValue(name.Name, out var assembly))
            return assembly;
        var path = new[] { home, RuntimeEnvironment.GetRuntimeDirectory() }.Select(dir => Path.Combine(dir, name.Name + ".dll")).FirstOrDefault(File.Exists)
            ?? throw Problem.Missing(name.Name);
        return known[name.Name] = Read(path).Assembly;
    }

    public void Dispose() { }
}
