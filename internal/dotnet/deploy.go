package dotnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/sandbox"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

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
	if err := k.lay(f, replay); err != nil {
		return "", err
	}
	targets, err := f.targets(replay)
	if err != nil {
		return "", err
	}
	names := slices.Sorted(maps.Keys(targets))
	if err := errors.Join(f.writeSettings(replay, names), linkAll(filesIn(replay, ""), fuzz), copyFile(driver, dir), os.Chmod(program, 0o755)); err != nil {
		return "", err
	}
	for _, name := range names {
		path := filepath.Join(fuzz, name+".dll")
		if err := k.run(ctx, sandbox.Limits{NoSandbox: true}, "strip", path); err != nil {
			return "", err
		}
		cmd := exec.Command(sharpFuzz, append([]string{path}, targets[name]...)...)
		if err := runTool(ctx, cmd, "DOTNET_ROOT="+k.Root, "DOTNET_ROLL_FORWARD=Major"); err != nil {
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
	key, err := store.Key(sources, files, k.dir, filepath.Base(program), class)
	if err != nil {
		return "", err
	}
	dir, err := store.Cached(ctx, "dotnet/fuzzers", key, func(dir string) error {
		fuzzers, err := k.Fuzzers(ctx, program, noSandbox)
		if err != nil {
			return err
		}
		fuzzers = slices.DeleteFunc(fuzzers, func(f Fuzzer) bool {
			return class != "" && class != f.Class && class != f.Class[strings.LastIndexAny(f.Class, ".+")+1:]
		})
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
	key, _ := store.Key(sources, nil, clang) // it reads no file
	dir, err := store.Cached(ctx, "dotnet/driver", key, func(dir string) error {
		object := filepath.Join(dir, "driver.o") // apart, so that it is not instrumented
		return cmp.Or(
			runTool(ctx, exec.Command(clang, "-O2", "-c", filepath.Join(k.dir, "driver", "driver.c"), "-o", object)),
			runTool(ctx, exec.Command(clang, "-fsanitize=fuzzer", "-s", object, "-ldl", "-o", filepath.Join(dir, "fuzzer"))))
	})
	return filepath.Join(dir, "fuzzer"), err
}

// lay fills a directory with the framework and the fuzzer's program.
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
	return err
}

// writeSettings writes what driver.c reads. Package findings knows the line that names the assemblies.
func (f Fuzzer) writeSettings(dir string, assemblies []string) error {
	var lines []string
	for name, value := range environment() {
		lines = append(lines, name+"="+value)
	}
	slices.Sort(lines)
	lines = append(lines, "", "INFO: the assemblies under test are "+strings.Join(assemblies, " "), filepath.Base(f.Program), f.Class)
	return store.WriteBytes(filepath.Join(dir, "fuzzer.txt"), []byte(strings.Join(lines, "\n")+"\n"))
}

func isSharpFuzz(path string) bool {
	return filepath.Base(path) == "SharpFuzz.dll" || filepath.Base(path) == "SharpFuzz.Common.dll"
}
