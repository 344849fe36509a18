using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Branchflip;

/// <summary>A copy of a target's assemblies, with static fields of its own. The first directory that has an assembly gives it.</summary>
sealed class Copy(params string[] directories) : AssemblyLoadContext
{
    string Find(string file) => directories.Select(dir => Path.Combine(dir, file)).FirstOrDefault(File.Exists);

    protected override Assembly Load(AssemblyName name)
    {
        if (name.Name == typeof(Probe).Assembly.GetName().Name)
            return LoadFromAssemblyPath(typeof(Probe).Assembly.Location);
        if (StandIn.Replaces(name.Name) || Find(name.Name + ".dll") is not { } path)
            return null;
        var shared = Path.Combine(RuntimeEnvironment.GetRuntimeDirectory(), name.Name + ".dll");
        var isShared = File.Exists(shared) && !File.Exists(Path.ChangeExtension(path, ".pdb")) && GetAssemblyName(shared).Version >= name.Version;
        return isShared ? null : LoadFromAssemblyPath(path);
    }

    protected override nint LoadUnmanagedDll(string name) => (Find(name) ?? Find($"{name}.so") ?? Find($"lib{name}.so")) is { } path ? LoadUnmanagedDllFromPath(path) : 0;
}
