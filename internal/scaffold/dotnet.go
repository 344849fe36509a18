package scaffold

import (
	"cmp"
	_ "embed"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/dotnet"
	"branchflip/internal/store"
)

// dotNet keeps fuzzers in a project of their own, as classes of the shape that dotnet/runtime's have.
var dotNet = ecosystem{detect: detectDotNet, systems: []config.System{builder.DotNet}, language: "csharp", extension: ".cs", create: createFuzzerClass}

//go:embed dotnet/Guarded.cs
var guardedText []byte

const fuzzProject = `<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>%s</TargetFramework>
    <IsPackable>false</IsPackable>
  </PropertyGroup>
  <ItemGroup>
%s  </ItemGroup>
</Project>
`

const fuzzerClass = `using System;

// A fuzz test. Run it with: branchflip run %[1]s
// Sample inputs in %[1]s_seed_corpus/, beside this file, give the fuzzer a start.
sealed class %[1]s
{
    // The assemblies whose coverage guides the fuzzer, and the namespaces or types of System.Private.CoreLib that do.
    public string[] TargetAssemblies => [%[2]s];
    public string[] TargetCoreLibPrefixes => [];

    // This is called over and over with new data. An exception that escapes is a finding, so catch those that bad input may cause.
    public void FuzzTarget(ReadOnlySpan<byte> bytes)
    {
        // Call the code to test here, as in Parser.Parse(bytes). If that has unsafe code, give it
        // input.Span of "using var input = new Guarded<byte>(bytes);", so that reading too far is a finding too.
    }
}
`

var (
	assemblyName = regexp.MustCompile(`<AssemblyName>\s*([\w.-]+)\s*<`)
	notLibrary   = regexp.MustCompile(`(?i)<OutputType>\s*(Win)?Exe|Microsoft\.NET\.Test\.Sdk|<IsTestProject>\s*true|BenchmarkDotNet`)
)

// csharpProjects returns the project files near the top of a directory, relative to it.
func csharpProjects(dir string) (paths []string) {
	for _, pattern := range []string{"*.csproj", "*/*.csproj", "*/*/*.csproj"} {
		found, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
		paths = append(paths, slices.DeleteFunc(found, func(path string) bool { return path[0] == '.' })...)
	}
	return paths
}

// isFuzzProject goes by a project's path, which a library for fuzzy matching should not fit.
var isFuzzProject = regexp.MustCompile(`(?i)fuzz([^iy]|ing)`).MatchString

// homeOfFuzzers returns the project that takes a new fuzzer class, which may not exist yet.
// In a SharpFuzz program's, a class would take the program's place.
func homeOfFuzzers(source string, projects []string) string {
	home := "fuzz"
	for _, path := range projects {
		if !isFuzzProject(path) {
			continue
		} else if !strings.Contains(textOf(source, path), "SharpFuzz") || has(filepath.Join(source, filepath.Dir(path)), "IFuzzer.cs") {
			return path
		} else if filepath.Dir(path) == home {
			home = "fuzzers"
		}
	}
	return filepath.Join(home, "Fuzzers.csproj")
}

func detectDotNet(dir string) (plan, bool) {
	projects := csharpProjects(dir)
	p := plan{Result: Result{Kind: ".NET", Next: createNext}, Build: &builder.Recipe{System: builder.DotNet}}
	if slices.ContainsFunc(projects, isFuzzProject) {
		p.Next = buildNext
	}
	// A C project may have bindings somewhere below it.
	return p, len(projects) > 0 && (filepath.Dir(projects[0]) == "." || !has(dir, "GNUmakefile", "makefile", "Makefile"))
}

func createFuzzerClass(h Harness, recipe builder.Recipe) (Result, error) {
	if !className.MatchString(h.Name) {
		return Result{}, fmt.Errorf("%q cannot name a C# class: choose a name such as ParserFuzzer", h.Name)
	}
	projects := csharpProjects(recipe.Source)
	project := homeOfFuzzers(recipe.Source, projects)
	home := filepath.Join(recipe.Source, filepath.Dir(project))
	h.Path = cmp.Or(h.Path, filepath.Join(home, h.Name+".cs"))
	file, err := h.checkPlace(home)
	if err != nil {
		return Result{}, err
	}
	result := Result{Kind: "C#", Files: []string{h.Path}, Next: h.nextStep(filepath.Join(filepath.Dir(project), file))}
	references, assemblies := libraries(recipe.Source, projects)
	if !slices.Contains(projects, project) {
		sdk, err := dotnet.FindSDK()
		if err != nil {
			return Result{}, err
		}
		result.Files = append(result.Files, filepath.Join(recipe.Source, project))
		if err := store.WriteBytes(result.Files[1], fmt.Appendf(nil, fuzzProject, sdk.Framework(), references)); err != nil {
			return Result{}, err
		}
		if len(projects) > 0 && filepath.Dir(projects[0]) == "." {
			result.Notes = append(result.Notes, "Add to a PropertyGroup of "+projects[0]+", which would otherwise compile the fuzzers too:\n"+
				"    <DefaultItemExcludes>$(DefaultItemExcludes);"+filepath.Dir(project)+"/**</DefaultItemExcludes>")
		}
	}
	if guarded := filepath.Join(home, "Guarded.cs"); !store.Exists(guarded) {
		result.Files = append(result.Files, guarded)
		if err := store.WriteBytes(guarded, guardedText); err != nil {
			return Result{}, err
		}
	}
	if len(assemblies) == 0 {
		result.Notes = append(result.Notes, "Refer to the code to test in "+project+", and list its assemblies in TargetAssemblies.")
	}
	return result, store.WriteBytes(h.Path, fmt.Appendf(nil, fuzzerClass, h.Name, strings.Join(assemblies, ", ")))
}

// libraries returns the lines by which a project in fuzz/ refers to the libraries among some projects, and the quoted names of their assemblies.
func libraries(source string, projects []string) (references string, assemblies []string) {
	for _, path := range projects {
		text := textOf(source, path)
		if isFuzzProject(path) || notLibrary.MatchString(text) {
			continue
		}
		name := strings.TrimSuffix(filepath.Base(path), ".csproj")
		if match := assemblyName.FindStringSubmatch(text); match != nil {
			name = match[1]
		}
		references += fmt.Sprintf("    <ProjectReference Include=\"../%s\" />\n", html.EscapeString(path))
		assemblies = append(assemblies, strconv.Quote(name))
	}
	return references, assemblies
}
