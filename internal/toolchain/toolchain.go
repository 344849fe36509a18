// Package toolchain finds compilers, and names the packages that are missing.
package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// CoverageFlags make clang emit a coverage mapping and line tables.
var CoverageFlags = []string{"-g", "-fprofile-instr-generate", "-fcoverage-mapping"}

// Missing is a tool that is not installed, or not all of it.
type Missing struct{ What, Packages string }

func (m *Missing) Error() string { return m.What + ": install " + m.Packages }

// Find returns the path of a program, which a package has.
func Find(program, pkg string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", &Missing{program + " is not installed", "the package " + pkg}
	}
	return filepath.Abs(path)
}

// FindClang returns the first clang on the PATH that can link a libFuzzer harness with coverage.
func FindClang(ctx context.Context) (string, error) {
	return Clang(ctx, Names(false), slices.Concat(CoverageFlags, []string{"-fsanitize=fuzzer"})...)
}

// Names returns the names to look for clang by: $CC if it is one, and then the
// system's default before the numbered releases, or after them for the newest.
func Names(newest bool) (names []string) {
	if cc := os.Getenv("CC"); strings.Contains(filepath.Base(cc), "clang") {
		names = append(names, cc)
	}
	if !newest {
		names = append(names, "clang")
	}
	for version := 23; version >= 14; version-- {
		names = append(names, fmt.Sprintf("clang-%d", version))
	}
	if newest {
		names = append(names, "clang")
	}
	return names
}

// Clang returns the first of some clangs that is installed with the runtimes for some flags.
func Clang(ctx context.Context, names []string, flags ...string) (string, error) {
	var problem error = &Missing{"clang 14 or later is not installed", "the packages clang and libclang-rt-dev"}
	if len(names) == 1 {
		problem = &Missing{names[0] + " is not installed", "the package " + filepath.Base(names[0])}
	}
	found := false
	for _, name := range names {
		path, err := Find(name, "")
		if err != nil {
			continue
		}
		if err = checkRuntimes(ctx, path, flags); err == nil {
			return path, nil
		} else if !found {
			problem, found = err, true
		}
	}
	return "", cmp.Or(ctx.Err(), problem)
}

// AFL returns AFL++'s clang, if the clang behind it has the runtimes for some flags.
func AFL(ctx context.Context, flags ...string) (string, error) {
	path, err := Find("afl-clang-fast", "afl++")
	if err != nil {
		return "", err
	}
	return path, checkRuntimes(ctx, path, flags)
}

var (
	clangVersion = regexp.MustCompile(`clang version (\d+)`)
	clangRuntime = regexp.MustCompile(`"(/[^"]*/libclang_rt\.[^"]*\.a)"`)
)

// checkRuntimes asks a clang what it would link, which is far quicker than linking.
func checkRuntimes(ctx context.Context, clang string, flags []string) error {
	plan, err := exec.CommandContext(ctx, clang, slices.Concat(flags, []string{"-###", "-x", "c", os.DevNull, "-o", os.DevNull})...).CombinedOutput()
	version := clangVersion.FindSubmatch(plan)
	if err != nil || version == nil {
		return fmt.Errorf("%s does not work as clang does (%.200s): install the package clang", clang, bytes.TrimSpace(plan))
	}
	if major, _ := strconv.Atoi(string(version[1])); major < 14 {
		return &Missing{fmt.Sprintf("%s is clang %d", clang, major), "the package clang-14 or a later one"}
	}
	for _, runtime := range clangRuntime.FindAllSubmatch(plan, -1) {
		if _, err := os.Stat(string(runtime[1])); err != nil {
			return &Missing{
				fmt.Sprintf("%s lacks its runtime %s", clang, filepath.Base(string(runtime[1]))),
				fmt.Sprintf("the package libclang-rt-%s-dev (compiler-rt on other systems than Debian and Ubuntu)", version[1]),
			}
		}
	}
	if bytes.Contains(plan, []byte(`"-lstdc++"`)) {
		if path, _ := exec.CommandContext(ctx, clang, "-print-file-name=libstdc++.so").Output(); !bytes.HasPrefix(path, []byte("/")) {
			return &Missing{clang + " finds no C++ library", "the package g++, of the newest GCC that is installed"}
		}
	}
	return nil
}
