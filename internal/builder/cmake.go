package builder

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

// CMakeModule returns Branchflip.cmake and the file that must lie beside it.
func CMakeModule() fs.FS {
	module, _ := fs.Sub(files, "files/cmake")
	return module
}

// cmake builds those executables of a CMake project that link the fuzzing engine.
type cmake struct{}

func (cmake) gather(j *job) error {
	if !store.Exists(filepath.Join(j.recipe.Source, "CMakeLists.txt")) {
		return fmt.Errorf("%s has no CMakeLists.txt: give the build the key command, as in \"command: make fuzzers\", or correct its key source", j.recipe.Source)
	}
	return j.tree.add(j.recipe.Source, ".")
}

func (cmake) build(ctx context.Context, j *job) (paths []string, err error) {
	program, err := toolchain.Find("cmake", "cmake")
	if err != nil {
		return nil, err
	}
	generator := "Ninja"
	tool, err := toolchain.Find("ninja", "ninja-build")
	if err != nil {
		if tool, err = toolchain.Find("make", "make"); err != nil {
			return nil, err
		}
		generator = "Unix Makefiles"
	}
	work, tools := j.output.Work, filepath.Join(j.dir, toolsDir)
	api := filepath.Join(work, ".cmake", "api", "v1")
	if err := store.WriteBytes(filepath.Join(api, "query", "codemodel-v2"), nil); err != nil {
		return nil, err
	}
	j.read = []string{tool}
	configure := append([]string{
		program, "-S", j.output.Source, "-B", work, "--no-warn-unused-cli", "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
		// Without NDEBUG, since a failed assertion is a finding.
		"-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1", "-DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-O1", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
		"-DCMAKE_C_COMPILER=" + filepath.Join(tools, "bin", "clang"), "-DCMAKE_CXX_COMPILER=" + filepath.Join(tools, "bin", "clang++"),
		"-DCMAKE_MODULE_PATH=" + filepath.Join(tools, "cmake"), "-Dcifuzz_DIR=" + filepath.Join(tools, "cifuzz"),
	}, j.recipe.CMakeArgs...)
	if err := j.run(ctx, work, []string{"CMAKE_GENERATOR=" + generator}, configure...); err != nil {
		return nil, err
	}
	build := []string{program, "--build", work, "--parallel", strconv.Itoa(j.options.Jobs), "--target"}
	for _, target := range fuzzTargets(work, filepath.Join(api, "reply")) {
		build, paths = append(build, target.Name), append(paths, joined(work, target.Artifacts[0].Path))
	}
	if len(paths) == 0 {
		return nil, nil
	}
	if err := j.run(ctx, work, nil, build...); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !isInside(j.dir, path) }), nil
}

// cmakeTarget is part of a reply of CMake's file API.
type cmakeTarget struct {
	Name, Type string
	Artifacts  []struct{ Path string }
	Link       struct{ CommandFragments []struct{ Fragment string } }
}

var linksEngine = regexp.MustCompile(`-fsanitize=([\w-]+,)*fuzzer([,\s"]|$)|FuzzingEngine`)

// fuzzTargets reads the replies of the last configuration; CMake removes older ones.
func fuzzTargets(work, replies string) (targets []cmakeTarget) {
	entries, _ := os.ReadDir(replies)
	for _, entry := range entries {
		var target cmakeTarget
		if !strings.HasPrefix(entry.Name(), "target-") || json.Unmarshal(readInside(work, filepath.Join(replies, entry.Name())), &target) != nil ||
			target.Type != "EXECUTABLE" || len(target.Artifacts) == 0 {
			continue
		}
		if slices.ContainsFunc(target.Link.CommandFragments, func(f struct{ Fragment string }) bool { return linksEngine.MatchString(f.Fragment) }) {
			targets = append(targets, target)
		}
	}
	return targets
}
