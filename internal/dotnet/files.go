package dotnet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/store"
)

// programFiles returns a program's assembly, and the assemblies, symbols and native libraries beside it.
func programFiles(program string) ([]string, error) {
	if program == "" {
		return nil, errors.New("a .NET target needs the key program, the .dll that has its fuzzer")
	} else if filepath.Ext(program) != ".dll" || !store.IsFile(program) {
		return nil, fmt.Errorf("%s is no .dll file: build it with dotnet publish, or correct the target's key program", program)
	}
	return filesIn(filepath.Dir(program), ".dll", ".pdb", ".so"), nil
}

// filesIn returns the paths of a directory's entries that have one of some suffixes, in order.
func filesIn(dir string, suffixes ...string) (paths []string) {
	entries, _ := os.ReadDir(dir) // whoever needs one of them says that it is missing
	for _, entry := range entries {
		if slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(entry.Name(), suffix) }) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// copyFile puts a new file in a directory, so that it does not change one that is linked there.
func copyFile(path, dir string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return store.WriteBytes(filepath.Join(dir, filepath.Base(path)), data)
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
