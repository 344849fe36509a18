using System.Text.RegularExpressions;
using Mono.Cecil;

namespace Branchflip;

enum Effect { None, Random, Clock, Global, Thread, Rent }

/// <summary>Knows the calls that make a run depend on more than its input, or that outlast the run.</summary>
static class Effects
{
    // Global has all that sets a static property of the framework, but for the cultures, which Host puts back.
    static readonly (Effect Effect, Regex Callee)[] known =
    [
        (Effect.Random, new(@" System\.(Random::(\.ctor\(\)|get_Shared)|Guid::(NewGuid|CreateVersion7)|Security\.Cryptography\.RandomNumberGenerator::|IO\.Path::GetRandomFileName)")),
        (Effect.Clock, new(@" System\.(DateTime(Offset)?::get_(Now|UtcNow|Today)|Environment::get_TickCount|Diagnostics\.Stopwatch::(get_Elapsed|Get)|TimeProvider::Get)")),
        (Effect.Global, new(@" System\.(Environment::SetEnvironmentVariable|IO\.Directory::SetCurrentDirectory|App(Context|Domain)::Set|Text\.Encoding::RegisterProvider|Console::Set|" +
            @"UriParser::Register|ComponentModel\.TypeDescriptor::Add)|^static \S+ System\.(?!Globalization\.CultureInfo)[\w.]+::set_")),
        (Effect.Thread, new(@" System\.Threading\.Thread::\.ctor")),
        (Effect.Rent, new(@" System\.Buffers\.ArrayPool`1<.*>::Rent\(")),
    ];

    public static Effect Of(MethodReference callee)
    {
        if (!callee.DeclaringType.Namespace.StartsWith("System"))
            return Effect.None;
        var signature = (callee.HasThis ? "" : "static ") + callee.FullName;
        return known.FirstOrDefault(entry => entry.Callee.IsMatch(signature)).Effect;
    }

    /// <summary>A process has only one copy of a native library's state. The C library is for guard pages, and a .dll is for Windows.</summary>
    public static bool CallsNativeCode(ModuleDefinition module) => module.ModuleReferences.Any(library => library.Name != "libc" && !library.Name.EndsWith(".dll"));
}
