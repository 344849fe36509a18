using System.Text.RegularExpressions;
using Mono.Cecil;

namespace Branchflip;

/// <summary>The names of methods in the map.</summary>
static class Names
{
    /// <summary>Returns a name that no other method has. Up to its parenthesis, it is what Host makes of a stack frame.</summary>
    public static string Unique(MethodDefinition method) =>
        $"{method.Module.Assembly.Name.Name}!{method.DeclaringType.FullName.Replace('/', '+')}.{method.Name}" +
        $"({string.Join(',', method.Parameters.Select(p => p.ParameterType.FullName))}){method.ReturnType.FullName}" +
        (method.HasGenericParameters ? $"`{method.GenericParameters.Count}" : "");

    /// <summary>Returns a name for people, in which what the compiler has generated goes by the method that it came from.</summary>
    public static string Display(MethodDefinition method)
    {
        var (type, name) = (method.DeclaringType, method.Name);
        if (Regex.Match(type.Name, @"^<(.+)>d(__\d+)?(`\d+)?$") is { Success: true } machine) // of an iterator or an async method
            name = machine.Groups[1].Value.Replace('-', '.');
        while (type.Name.StartsWith('<') && type.IsNested)
            type = type.DeclaringType;
        if (Regex.Match(name, @"^<(.*)>(?:b__|g__(.+)\|)") is { Success: true } inner) // a lambda or a local function
            name = Plain(inner.Groups[1].Value) + "." + (inner.Groups[2].Success ? inner.Groups[2].Value : "<lambda>");
        else
            name = Plain(name);
        return type.Name.Split('`')[0] + "." + name;
    }

    static string Plain(string name) => name switch
    {
        ".ctor" => "<init>",
        ".cctor" => "<clinit>",
        "<Main>$" => "Main",
        _ => Regex.Replace(name, @"^(.*\.)?([gs]et_)?", ""), // without an interface, or an accessor's prefix
    };
}
