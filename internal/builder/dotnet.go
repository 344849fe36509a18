package builder

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/dotnet"
	"branchflip/internal/store"
)

// DotNet publishes each C# project that has a fuzzer, or runs a command that puts assemblies in $OUT.
const DotNet config.System = "dotnet"

var dotNet = ecosystem{
	find: findDotNet, build: buildDotNet, ignore: []string{"bin", "obj", ".vs"},
	noFuzzer: "A fuzzer is a class with a method FuzzTarget(ReadOnlySpan<byte>), or a program that calls SharpFuzz; `branchflip create NAME` writes one.",
}

func findDotNet(ctx context.Context, _ Recipe, variant Variant) (compiler, error) {
	sdk, err := dotnet.FindSDK()
	if err == nil {
		_, err = dotnet.FindCecil()
	}
	if err == nil && variant == LibFuzzer {
		err = dotnet.CheckFuzzing(ctx)
	}
	return compiler{Path: sdk.Program(), Stamp: sdk.Version}, err
}

func buildDotNet(ctx context.Context, j *job) (fuzzers []Fuzzer, _ error) {
	kit, err := dotnet.FindKit(ctx)
	if err != nil {
		return nil, err
	} else if err := j.publish(ctx, kit); err != nil {
		return nil, err
	}
	if j.options.Contained && leadsOut(j.dir, j.output.Work) {
		return nil, fmt.Errorf("the contained build left a link in %s that leads out of it: have it copy the file", j.output.Work)
	}
	for _, program := range candidateAssemblies(j.output.Work) {
		found, err := kit.Fuzzers(ctx, program, !j.options.Contained || j.options.NoSandbox)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			fuzzer := Fuzzer{Name: f.Name, Path: program, Runtime: dotnet.Name, Class: f.Class}
			if i := slices.IndexFunc(fuzzers, func(other Fuzzer) bool { return other.Name == f.Name }); i >= 0 && fuzzers[i].Class == f.Class {
				continue // its project was published along with another
			} else if i >= 0 || !fuzzerName.MatchString(f.Name) {
				return nil, fmt.Errorf("the fuzzer %s in %s cannot be named %q: give it a name of its own, of letters, digits, _, - and dots", f.Class, filepath.Base(program), f.Name)
			}
			if j.output.Variant == LibFuzzer {
				if fuzzer.Path, err = kit.Deploy(ctx, f, filepath.Join(j.output.Out, f.Name)); err != nil {
					return nil, err
				}
			}
			if err := j.addDictionary(fuzzer, f.Dictionary); err != nil {
				return nil, err
			}
			fuzzers = append(fuzzers, fuzzer)
		}
	}
	return fuzzers, nil
}

// addDictionary copies the dictionary that a fuzzer's class names, if any, to where it is a companion.
func (j *job) addDictionary(fuzzer Fuzzer, name string) error {
	if name == "" {
		return nil
	}
	for _, path := range j.tree.paths() {
		if strings.HasSuffix("/"+path, "/"+name) {
			return store.WriteBytes(filepath.Join(filepath.Dir(fuzzer.Path), fuzzer.Name+".dict"), readInside(j.output.Src, filepath.Join(j.output.Src, path)))
		}
	}
	j.notef("%s names the dictionary %s, which is not among the sources: add it, or correct the name", fuzzer.Name, name)
	return nil
}

var (
	fuzzerName   = regexp.MustCompile(`^\w[\w.-]*$`)
	csharpFuzzer = regexp.MustCompile(`\bFuzzTarget\s*\(|\bFuzzer\.(\w+\.)?Run`)
)

// publish fills a directory below Work for each project with a fuzzer.
func (j *job) publish(ctx context.Context, kit dotnet.Kit) error {
	env := append([]string{"DOTNET_ROOT=" + kit.Root}, dotnet.Quiet...)
	if j.read = append(j.read, kit.Files()...); j.recipe.Command != "" {
		out := filepath.Join(j.output.Work, "assemblies")
		if err := os.MkdirAll(out, 0o777); err != nil {
			return err
		}
		return j.run(ctx, j.output.Source, append(env, "OUT="+out), "bash", "-ec", j.recipe.Command)
	}
	for i, project := range j.fuzzProjects() {
		// Without these properties, a project may hide its sources' paths or leave its symbols out.
		err := j.run(ctx, j.output.Source, env, kit.Program(), "publish", project, "--configuration", "Release", "--use-current-runtime", "--no-self-contained",
			"--disable-build-servers", "--output", filepath.Join(j.output.Work, fmt.Sprint(i)), fmt.Sprint("-maxCpuCount:", j.options.Jobs),
			"-p:DebugType=portable", "-p:PathMap=", "-p:DeterministicSourcePaths=false", "-p:UseAppHost=false")
		if err != nil {
			return err
		}
	}
	return nil
}

// fuzzProjects returns the project files that are the nearest above a source with a fuzzer.
func (j *job) fuzzProjects() []string {
	inDir, found := map[string]string{}, map[string]bool{}
	paths := j.tree.paths()
	for _, path := range paths {
		if filepath.Ext(path) == ".csproj" {
			inDir[filepath.Dir(path)] = path
		}
	}
	for _, path := range paths {
		if filepath.Ext(path) != ".cs" || !csharpFuzzer.Match(readInside(j.output.Src, filepath.Join(j.output.Src, path))) {
			continue
		}
		dir := filepath.Dir(path)
		for inDir[dir] == "" && dir != "." {
			dir = filepath.Dir(dir)
		}
		found[inDir[dir]] = true
	}
	delete(found, "")
	return slices.Sorted(maps.Keys(found))
}

// candidateAssemblies returns those in the directories of a directory that mention what a fuzzer must.
func candidateAssemblies(dir string) (paths []string) {
	eachFile([]string{dir}, true, func(_, path string, _ os.DirEntry) {
		if filepath.Ext(path) == ".dll" && store.IsFile(path) && filepath.Dir(filepath.Dir(path)) == dir && !strings.HasPrefix(filepath.Base(path), "SharpFuzz") {
			if code, _ := os.ReadFile(path); bytes.Contains(code, []byte("FuzzTarget\x00")) || bytes.Contains(code, []byte("SharpFuzz\x00")) {
				paths = append(paths, path)
			}
		}
	})
	return paths
}
