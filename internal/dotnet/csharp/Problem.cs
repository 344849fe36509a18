namespace Branchflip;

/// <summary>A fault of the target's files or of ours, whose message names the cure. It is never a score or a finding.</summary>
sealed class Problem(string message) : Exception(message)
{
    public static Problem Missing(string assembly) =>
        new($"{assembly}.dll is neither beside the program nor in the base framework: use dotnet publish, which puts a program's packages beside it");

    /// <summary>Returns the problem that an input's exception comes from, or null. .NET loads and checks code only when it first runs.</summary>
    public static Problem Behind(Exception e) => e switch
    {
        null => null,
        FileNotFoundException { FileName: { } name } when IsReferenced(name) => Missing(name.Split(',')[0]),
        DllNotFoundException => new($"a native library is missing: put it beside the program ({e.Message.Split(". ")[0]})"),
        InvalidProgramException when e.TargetSite is { DeclaringType: { } type } method =>
            new($".NET refuses the code of {type.FullName}.{method.Name}, perhaps for how it was rewritten: please report this"),
        _ => Behind(e.InnerException),
    };

    // A name that only the input has is the target's to handle.
    static bool IsReferenced(string name) => AppDomain.CurrentDomain.GetAssemblies().Where(assembly => !assembly.IsDynamic)
        .SelectMany(assembly => assembly.GetReferencedAssemblies()).Any(reference => name.StartsWith($"{reference.Name}, Version={reference.Version}"));
}
