package dotnet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"branchflip/internal/sandbox"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

const coreLib = "System.Private.CoreLib"

// Fuzzer is a class with a method FuzzTarget, or a SharpFuzz program, which has only a Name.
type Fuzzer struct {
	Name       string   `json:"name"`
	Class      string   `json:"class"`
	Dictionary string   `json:"dictionary"`
	Assemblies []string `json:"assemblies"`
	// Prefixes are those of the types to instrument in CoreLib.
	Prefixes []string `json:"prefixes"`

	Program string `json:"-"`
}

// CheckFuzzing says what Deploy needs and this machine lacks.
func CheckFuzzing(ctx context.Context) error {
	_, err := findSharpFuzz()
	if err == nil {
		_, err = findClang(ctx)
	}
	return err
}

func findClang(ctx context.Context) (string, error) {
	return toolchain.Clang(ctx, toolchain.Names(false), "-fsanitize=fuzzer")
}

func findSharpFuzz() (string, error) {
	home, _ := os.UserHomeDir()
	for _, name := range []string{"sharpfuzz", filepath.Join(home, ".dotnet", "tools", "sharpfuzz")} {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", &toolchain.Missing{What: "SharpFuzz is not installed", Packages: "it with `dotnet tool install --global SharpFuzz.CommandLine`"}
}

// Fuzzers lists those in an assembly. That runs their constructors, which it contains unless told not to.
func (k Kit) Fuzzers(ctx context.Context, program string, noSandbox bool) (fuzzers []Fuzzer, _ error) {
	files, err := programFiles(program)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "branchflip-dotnet-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = store.RemoveAll(dir) }()
	limits := sandbox.Limits{Read: files, Write: []string{dir}, NoSandbox: noSandbox, Timeout: 5 * time.Minute}
	if err := k.run(ctx, limits, "list", program, filepath.Join(dir, "list")); err != nil {
		return nil, fmt.Errorf("listing the fuzzers of %s: %w", program, err)
	}
	list, err := store.ReadBelow(dir, "list", 16<<20)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(list, &fuzzers)
	for i := range fuzzers {
		fuzzers[i].Program = program
	}
	return fuzzers, err
}

// Deploy fills a directory with a libFuzzer program, whose path it returns, and with all that this needs, .NET included.
func (k Kit) Deploy(ctx context.Context, f Fuzzer, dir string) (string, error) {
	sharpFuzz, err := findSharpFuzz()
	if err != nil {
		return "", err
	}
	driver, err := k.driver(ctx)
	if err != nil {
		return "", err
	}
	fuzz, replay, program := filepath.Join(dir, "lib", "fuzz"), filepath.Join(dir, "lib", "replay"), filepath.Join(dir, "fuzzer")
	if err := errors.Join(k.lay(f, replay), linkAll(filesIn(replay, ""), fuzz), copyFile(driver, dir), os.Chmod(program, 0o755)); err != nil {
		return "", err
	}
	targets, err := f.targets(fuzz)
	if err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		path := filepath.Join(fuzz, name+".dll")
		if err := k.run(ctx, sandbox.Limits{NoSandbox: true}, "strip", path); err != nil {
			return "", err
		}
		cmd := exec.CommandContext(ctx, sharpFuzz, append([]string{path}, targets[name]...)...)
		cmd.Env = append(sandbox.KeylessEnviron(), "DOTNET_ROOT="+k.Root, "DOTNET_ROLL_FORWARD=Major", invariant+"=1")
		if err := explain(cmd.CombinedOutput()); err != nil {
			return "", fmt.Errorf("instrumenting %s.dll with %s: %w", name, sharpFuzz, err)
		}
		_ = os.Remove(filepath.Join(fuzz, name+".pdb")) // if there is one, it describes the original
	}
	return program, nil
}

// Deployed is Deploy into the cache, for the fuzzer of a class, which may be "" if there is no choice.
func (k Kit) Deployed(ctx context.Context, program, class string, noSandbox bool) (string, error) {
	files, err := programFiles(program)
	if err != nil {
		return "", err
	}
	key, err := digest(files, k.dir, filepath.Base(program), class)
	if err != nil {
		return "", err
	}
	dir, err := store.Cached(ctx, "dotnet/fuzzers", key, func(dir string) error {
		fuzzers, err := k.Fuzzers(ctx, program, noSandbox)
		if err != nil {
			return err
		}
		fuzzers = slices.DeleteFunc(fuzzers, func(f Fuzzer) bool { return class != "" && !strings.HasSuffix("."+f.Class, "."+class) })
		if len(fuzzers) != 1 {
			return fmt.Errorf("%s has %d fuzzers that fit the class %q: give the name of one that has a method FuzzTarget as the target's key class", program, len(fuzzers), class)
		}
		_, err = k.Deploy(ctx, fuzzers[0], dir)
		return err
	})
	return filepath.Join(dir, "fuzzer"), err
}

// driver compiles driver.c, unless that has been done.
func (k Kit) driver(ctx context.Context) (string, error) {
	clang, err := findClang(ctx)
	if err != nil {
		return "", err
	}
	key, _ := digest(nil, clang) // it reads no file
	dir, err := store.Cached(ctx, "dotnet/driver", key, func(dir string) error {
		object := filepath.Join(dir, "driver.o") // apart, so that it is not instrumented
		return cmp.Or(
			explain(exec.CommandContext(ctx, clang, "-O2", "-c", filepath.Join(k.dir, "driver", "driver.c"), "-o", object).CombinedOutput()),
			explain(exec.CommandContext(ctx, clang, "-fsanitize=fuzzer", "-s", object, "-ldl", "-o", filepath.Join(dir, "fuzzer")).CombinedOutput()))
	})
	return filepath.Join(dir, "fuzzer"), err
}

// lay fills a directory with the framework, the fuzzer's program and what driver.c reads.
func (k Kit) lay(f Fuzzer, dir string) error {
	files, err := programFiles(f.Program)
	if err = cmp.Or(err, linkAll(filesIn(k.framework, ".dll", ".so"), dir)); err != nil {
		return err
	}
	for _, path := range append(files, filepath.Join(k.dir, ownAssembly)) {
		if !isSharpFuzz(path) { // for which our assembly stands in
			err = errors.Join(err, copyFile(path, dir))
		}
	}
	var lines []string
	for name, value := range environment() {
		lines = append(lines, name+"="+value)
	}
	slices.Sort(lines)
	lines = append(lines, "", filepath.Base(f.Program), f.Class)
	return errors.Join(err, store.WriteBytes(filepath.Join(dir, "fuzzer.txt"), []byte(strings.Join(lines, "\n")+"\n")))
}

func isSharpFuzz(path string) bool {
	return filepath.Base(path) == "SharpFuzz.dll" || filepath.Base(path) == "SharpFuzz.Common.dll"
}

// targets returns the assemblies to instrument in a directory, each with the prefixes of its types, or none for all.
func (f Fuzzer) targets(dir string) (map[string][]string, error) {
	targets, names := map[string][]string{}, f.Assemblies
	if f.Class == "" { // a program does not say, so it is all that it brings along
		for _, path := range filesIn(filepath.Dir(f.Program), ".dll") {
			if name := filepath.Base(path); !isSharpFuzz(path) && name != "dnlib.dll" && !strings.HasPrefix(name, "System.") {
				names = append(names, name)
			}
		}
	}
	for _, name := range names {
		name = strings.TrimSuffix(name, ".dll")
		if targets[name] = nil; name != filepath.Base(name) || !store.IsFile(filepath.Join(dir, name+".dll")) {
			return nil, fmt.Errorf("%s lists %s in TargetAssemblies, but that is neither beside %s nor in the framework: correct the name, or refer to its project", f.Name, name, filepath.Base(f.Program))
		}
	}
	if _, listed := targets[coreLib]; len(f.Prefixes) > 0 {
		targets[coreLib] = f.Prefixes
	} else if listed || len(targets) == 0 {
		return nil, fmt.Errorf("%s does not say what to instrument: list assemblies in its TargetAssemblies, and types of %s in its TargetCoreLibPrefixes", f.Name, coreLib)
	}
	return targets, nil
}

// linkAll puts files in a directory, without using more space where the file system allows.
func linkAll(paths []string, dir string) error {
	err := os.MkdirAll(dir, 0o777)
	for _, path := range paths {
		if err == nil && os.Link(path, filepath.Join(dir, filepath.Base(path))) != nil {
			err = copyFile(path, dir)
		}
	}
	return err
}
