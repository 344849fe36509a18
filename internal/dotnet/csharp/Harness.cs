using System.Reflection;
using System.Text.Json.Nodes;

namespace Branchflip;

/// <summary>Runs one input.</summary>
public delegate void FuzzTarget(ReadOnlySpan<byte> input);

/// <summary>Finds fuzzers by reflection. They need no interface of ours, so those of dotnet/runtime work as they are.</summary>
static class Harness
{
    const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    delegate Task AsyncTarget(ReadOnlySpan<byte> input);

    /// <summary>Makes the fuzzer of a name, which may be empty if there is no choice, or starts a SharpFuzz program.</summary>
    public static FuzzTarget Open(Assembly program, string name, string[] args)
    {
        var all = Fuzzers(program);
        if (name == "" && all.Length == 0 && IsSharpFuzzProgram(program))
            return StandIn.Start(program.EntryPoint, args);
        if (all.Where(type => name == "" || name == type.FullName || name == type.Name).ToArray() is not [var fuzzer])
            throw new Problem(all.Length == 0
                ? $"{program.GetName().Name} has no class with a method FuzzTarget(ReadOnlySpan<byte>), and is no SharpFuzz program: write one with branchflip create"
                : $"{program.GetName().Name} has the fuzzers {string.Join(", ", all.Select(type => type.FullName))}: give one of them as the target's key class");
        var method = TargetOf(fuzzer);
        var instance = method.IsStatic ? null : Instance(fuzzer);
        if (method.ReturnType == typeof(void))
            return method.CreateDelegate<FuzzTarget>(instance);
        if (!method.ReturnType.IsAssignableTo(typeof(Task)))
            throw new Problem($"{fuzzer.Name}.FuzzTarget returns {method.ReturnType.Name}: make it return void or a Task");
        var start = method.CreateDelegate<AsyncTarget>(instance);
        return input => start(input).GetAwaiter().GetResult();
    }

    /// <summary>Lists a program's fuzzers as package dotnet's type Fuzzer.</summary>
    public static JsonArray Describe(string path)
    {
        StandIn.Install();
        var program = new Copy(Path.GetDirectoryName(path)).LoadFromAssemblyPath(path);
        var fuzzers = Fuzzers(program);
        if (fuzzers.Length == 0 && IsSharpFuzzProgram(program))
            return [new JsonObject { ["name"] = program.GetName().Name }];
        return [.. fuzzers.Select(type =>
        {
            var instance = type.IsAbstract ? null : Instance(type);
            object Property(string name) => Members(type).OfType<PropertyInfo>().FirstOrDefault(p => p.Name == name)?.GetValue(instance);
            JsonArray List(string name) => [.. (Property(name) as IEnumerable<string> ?? []).Select(item => (JsonNode)item)];
            return new JsonObject
            {
                ["name"] = Property("Name") as string ?? type.Name, ["class"] = type.FullName, ["dictionary"] = Property("Dictionary") as string,
                ["assemblies"] = List("TargetAssemblies"), ["prefixes"] = List("TargetCoreLibPrefixes"),
            };
        })];
    }

    static Type[] Fuzzers(Assembly program)
    {
        try
        {
            // A static class is both abstract and sealed.
            return [.. program.GetTypes().Where(type => type.IsClass && (!type.IsAbstract || type.IsSealed) && !type.IsGenericType && TargetOf(type) != null).OrderBy(type => type.FullName)];
        }
        catch (ReflectionTypeLoadException e)
        {
            throw new Problem($"{program.GetName().Name} cannot be loaded ({e.LoaderExceptions[0].Message.Trim()}): use dotnet publish, which puts a program's packages beside it");
        }
    }

    static bool IsSharpFuzzProgram(Assembly program) => program.EntryPoint != null && program.GetReferencedAssemblies().Any(name => StandIn.Replaces(name.Name));

    static IEnumerable<MemberInfo> Members(Type type) => type.GetInterfaces().Prepend(type).SelectMany(owner => owner.GetMembers(Any));

    static MethodInfo TargetOf(Type type) => type.GetInterfaces().Prepend(type).SelectMany(owner => owner.GetMember("FuzzTarget", MemberTypes.Method, Any)).Cast<MethodInfo>()
        .FirstOrDefault(method => method.GetParameters() is [var input] && input.ParameterType == typeof(ReadOnlySpan<byte>));

    static object Instance(Type fuzzer)
    {
        try
        {
            return Activator.CreateInstance(fuzzer, nonPublic: true);
        }
        catch (MissingMethodException)
        {
            throw new Problem($"{fuzzer.Name} cannot be made: give it a constructor without parameters");
        }
        catch (TargetInvocationException e)
        {
            throw new Problem($"the constructor of {fuzzer.Name} fails: {e.InnerException}");
        }
    }
}
