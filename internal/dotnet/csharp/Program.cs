global using System;
global using System.Collections.Generic;
global using System.IO;
global using System.Linq;
global using System.Threading;
global using System.Threading.Tasks;

namespace Branchflip;

/// <summary>The commands that package dotnet runs.</summary>
static class Program
{
    static int Main(string[] args)
    {
        try
        {
            switch (args)
            {
                case ["rewrite", var program, var output]:
                    Rewriter.RewriteAll(program, output);
                    return 0;
                case ["serve", var program, var rewritten, var name, .. var rest]:
                    new Host(program, rewritten, name, rest).Serve();
                    return 0;
                case ["list", var program, var output]:
                    File.WriteAllText(output, Harness.Describe(program).ToJsonString());
                    return 0;
                case ["strip", var assembly]:
                    Modules.StripNativeCode(assembly);
                    return 0;
                default:
                    throw new Problem($"unknown command: {string.Join(' ', args)}");
            }
        }
        catch (Problem problem)
        {
            Console.Error.WriteLine(problem.Message);
            return 1;
        }
    }
}
