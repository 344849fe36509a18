// Package demo sets up the bundled example target.
package demo

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"branchflip/examples"
	"branchflip/internal/config"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

// Bug is an input that reaches the planted bug. No seed does.
const Bug = "pragma trace_every_statement;"

// BugMarker is part of the condition that guards the bug.
const BugMarker = "trace_every_statement"

// FuzzBinary is the name of the build for libFuzzer.
const FuzzBinary = "interp_fuzzer"

const configText = `# The bundled demo: a small interpreter with a planted bug.
targets:
  demo:
    program: interp
    corpus: corpus
    file_path_prefix: .
    src_files: [interp.c]
`

// Build writes the demo's source, corpus and config to a directory, compiles it
// there for coverage and for fuzzing, and returns the config's path.
func Build(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, config.FileName)
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		if old, _ := os.ReadFile(path); string(old) != configText {
			return "", fmt.Errorf("%s holds other files: name a new or empty directory with -o", dir)
		}
	}
	clang, err := toolchain.FindClang(ctx)
	if err != nil {
		return "", err
	}
	if err := store.WriteBytes(path, []byte(configText)); err != nil {
		return "", err
	}
	err = fs.WalkDir(examples.Demo, "demo", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, _ := examples.Demo.ReadFile(name)
		return store.WriteBytes(filepath.Join(dir, name[len("demo/"):]), data)
	})
	if err != nil {
		return "", err
	}
	// At -O2 the word that guards the bug is folded into its hash, so the fuzzer cannot see it.
	for binary, flags := range map[string][]string{"interp": append([]string{"-O1"}, toolchain.CoverageFlags...), FuzzBinary: {"-O2"}} {
		cmd := exec.CommandContext(ctx, clang, append(flags, "-fsanitize=fuzzer", "interp.c", "-o", binary)...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s could not build the demo: %w\n%s", clang, err, output)
		}
	}
	return path, nil
}
