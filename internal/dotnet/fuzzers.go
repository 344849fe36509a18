package dotnet

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"branchflip/internal/sandbox"
	"branchflip/internal/store"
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
	list, err := store.ReadBelow(dir, "list", 16)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(list, &fuzzers)
	for i := range fuzzers {
		fuzzers[i].Program = program
	}
	return fuzzers, err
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
