// Package toolchain finds a clang that can build coverage binaries.
package toolchain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// CoverageFlags make clang emit a coverage mapping and line tables.
var CoverageFlags = []string{"-g", "-fprofile-instr-generate", "-fcoverage-mapping"}

// FindClang returns the first clang on the PATH that can link a libFuzzer
// harness with coverage. $CC is tried first if it names a clang.
func FindClang(ctx context.Context) (string, error) {
	names := []string{"clang"}
	if cc := os.Getenv("CC"); strings.Contains(filepath.Base(cc), "clang") {
		names = []string{cc, "clang"}
	}
	for version := 23; version >= 14; version-- {
		names = append(names, fmt.Sprintf("clang-%d", version))
	}
	problem := errors.New("clang 14 or later is not installed: install the packages clang and libclang-rt-dev")
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		cmd := exec.CommandContext(ctx, path, append(CoverageFlags, "-fsanitize=fuzzer", "-x", "c", "-", "-o", os.DevNull)...)
		cmd.Stdin = strings.NewReader("int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return 0; }")
		output, err := cmd.CombinedOutput()
		if err == nil {
			return path, nil
		}
		firstLine, _, _ := bytes.Cut(output, []byte("\n"))
		problem = fmt.Errorf("%s cannot link a coverage harness (%s): install its runtimes, the package libclang-rt-dev, and g++", path, firstLine)
	}
	return "", errors.Join(ctx.Err(), problem)
}
