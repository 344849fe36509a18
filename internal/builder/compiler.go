package builder

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

//go:embed files
var files embed.FS

// engineFlag links a harness in every variant: the compiler's wrapper replaces it as needed.
const engineFlag = "-fsanitize=fuzzer"

var (
	commonFlags = []string{"-O1", "-fno-omit-frame-pointer", "-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION", "-Wno-unknown-warning-option"}
	// Newer releases of clang made errors of these, and OSS-Fuzz takes that back.
	ossFuzzFlags = []string{
		"-gline-tables-only", "-Wno-error=incompatible-function-pointer-types", "-Wno-error=int-conversion", "-Wno-error=deprecated-declarations",
		"-Wno-error=implicit-function-declaration", "-Wno-error=implicit-int", "-Wno-error=vla-cxx-extension",
	}
)

// ossFuzzUndefined are the checks that OSS-Fuzz's projects are held to, less those that need C++'s type information.
const ossFuzzUndefined = "array-bounds,bool,builtin,enum,integer-divide-by-zero,null,object-size,return," +
	"returns-nonnull-attribute,shift,signed-integer-overflow,unreachable,vla-bound"

// compiler is how a variant is compiled.
type compiler struct {
	Path  string   `json:"path"`
	Stamp string   `json:"stamp"` // changes when it is upgraded
	Flags []string `json:"flags"`
	// sanitizerFlags and coverageFlags are how Flags end, in OSS-Fuzz's terms.
	sanitizerFlags, coverageFlags []string
	// Sanitizer and Engine are the variant in OSS-Fuzz's terms.
	Sanitizer string `json:"sanitizer"`
	Engine    string `json:"engine"`
}

func sanitizes(r Recipe, name string) bool {
	return r.Sanitizers == nil || slices.ContainsFunc(r.Sanitizers, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// instrumentation returns a compiler that lacks only its program.
func instrumentation(recipe Recipe, variant Variant) compiler {
	c := compiler{Flags: append(slices.Clone(commonFlags), "-g"), Sanitizer: "none", Engine: "libfuzzer"}
	undefined := []string{"-fsanitize=undefined", "-fno-sanitize=function,vptr", "-fno-sanitize-recover=undefined"}
	if recipe.System == config.OSSFuzz {
		c.Flags = slices.Concat(commonFlags, ossFuzzFlags)
		undefined = []string{"-fsanitize=" + ossFuzzUndefined, "-fno-sanitize-recover=" + ossFuzzUndefined}
	}
	if variant == LibFuzzer && sanitizes(recipe, "undefined") {
		c.sanitizerFlags, c.Sanitizer = undefined, "undefined"
	}
	if (variant == LibFuzzer || variant == AFL) && sanitizes(recipe, "address") {
		c.sanitizerFlags, c.Sanitizer = append(c.sanitizerFlags, "-fsanitize=address", "-fsanitize-address-use-after-scope"), "address"
	}
	switch variant {
	case LibFuzzer:
		c.coverageFlags = []string{"-fsanitize=fuzzer-no-link"}
	case Coverage:
		c.coverageFlags, c.Sanitizer = []string{"-fprofile-instr-generate", "-fcoverage-mapping", "-fno-optimize-sibling-calls", "-pthread"}, "coverage"
	case AFL, CmpLog:
		c.Engine = "afl"
	case Replayer:
		c.Engine = "none"
	}
	c.Flags = slices.Concat(c.Flags, c.sanitizerFlags, c.coverageFlags)
	return c
}

// threadsFile is what the wrapper leaves among its calls when it links code that starts threads.
const threadsFile = "threads"

// countAtomically keeps threads from losing each other's increments, which would
// show outcomes that never happened. It is not the default, since it slows every branch.
func (j *job) countAtomically() {
	const flag = "-fprofile-update=atomic"
	j.atomic, j.compiler.Flags, j.compiler.coverageFlags = true, append(j.compiler.Flags, flag), append(j.compiler.coverageFlags, flag)
}

func findCompiler(ctx context.Context, recipe Recipe, variant Variant) (c compiler, err error) {
	names := toolchain.Names(recipe.System == config.OSSFuzz) // OSS-Fuzz's own clang is recent, and projects rely on that
	if cc := recipe.Env["CC"]; cc != "" {
		names = []string{cc}
	}
	switch c = instrumentation(recipe, variant); c.Engine {
	case "afl":
		c.Path, err = toolchain.AFL(ctx, c.Flags...)
	case "none":
		c.Path, err = toolchain.Clang(ctx, names, "-lstdc++")
	default:
		c.Path, err = toolchain.Clang(ctx, names, append(slices.Clone(c.Flags), engineFlag)...)
	}
	if err != nil {
		return c, fmt.Errorf("the %s variant cannot be built: %w", variant, err)
	}
	info, err := os.Stat(c.Path)
	if err == nil {
		c.Stamp = fmt.Sprint(info.Size(), info.ModTime().Unix())
	}
	return c, err
}

// Check says what this machine lacks to build a variant with the default sanitizers.
func Check(ctx context.Context, variant Variant) (compiler string, err error) {
	c, err := findCompiler(ctx, Recipe{}, variant)
	return c.Path, err
}

// installation returns what a contained build must read to run the compiler.
func (c compiler) installation() []string {
	program, _ := filepath.EvalSymlinks(c.Path)
	paths := []string{program}
	if prefix := filepath.Dir(filepath.Dir(program)); prefix != "/" {
		for _, name := range []string{"bin", "include", "lib", "lib64", "libexec", "x86_64-conda-linux-gnu"} {
			paths = append(paths, filepath.Join(prefix, name))
		}
	}
	return paths
}

// noWarningFlags returns the -Wno- flags in a recipe's CFLAGS and CXXFLAGS. They come last in every
// call, so that they hold against a project's -Werror, also where it sets those variables aside.
func noWarningFlags(recipe Recipe) map[string]string {
	flags := map[string]string{}
	for _, name := range []string{"CFLAGS", "CXXFLAGS"} {
		for flag := range strings.FieldsSeq(recipe.Env[name]) {
			if strings.HasPrefix(flag, "-Wno-") {
				flags[name] += " " + flag
			}
		}
	}
	return flags
}

// wrapper returns the script that stands for clang or clang++, whose flags a recipe has in a variable.
func (j *job) wrapper(language, flagsVariable string) []byte {
	program, first := j.compiler.Path, []string{"-Qunused-arguments"} // which no -Werror=... undoes
	cxx := language == "clang++"
	if cxx && j.compiler.Engine == "afl" {
		program += "++"
	} else if cxx {
		first = append(first, "--driver-mode=g++")
	}
	if j.alias != j.dir {
		first = append(first, "-ffile-prefix-map="+j.alias+"="+j.dir)
	} else if j.base != nil {
		first = append(first, "-ffile-prefix-map="+j.output.Src+"="+filepath.Dir(j.recipe.Link.File))
	}
	// A project's own build may set flags aside. An OSS-Fuzz script does so on purpose.
	if j.recipe.System != config.OSSFuzz {
		first = slices.Concat(first, j.compiler.Flags, []string{"-idirafter", filepath.Join(j.dir, toolsDir)})
	}
	last := strings.Fields(noWarningFlags(j.recipe)[flagsVariable])
	script, _ := files.ReadFile("files/compiler.sh")
	return fmt.Appendf(nil, "#!/usr/bin/env bash\nPATH=%s\nhome=%s\nvariant=%s\nlanguage=%s\ncompiler=%s\nfirst=(%s)\nlast=(%s)\n%s",
		toolchain.Quote(j.searchPath()), toolchain.Quote(j.dir), j.output.Variant, language,
		toolchain.Quote(program), toolchain.Quote(first...), toolchain.Quote(last...), script)
}

// packageManager stands for apt-get in an OSS-Fuzz script.
const packageManager = "#!/bin/sh\necho \"branchflip: not run, since this is no container: ${0##*/} $*\" >&2\n"

// writeTools writes the embedded files and the programs that come first on the build's PATH.
func (j *job) writeTools() (err error) {
	if j.ecosystem != nil {
		return nil
	}
	dir := filepath.Join(j.dir, toolsDir)
	if !store.Exists(dir) { // those of an incremental build keep their times
		embedded, _ := fs.Sub(files, "files")
		if err := errors.Join(os.CopyFS(dir, embedded), os.Mkdir(filepath.Join(dir, "bin"), 0o777)); err != nil {
			return err
		}
	}
	c, cxx := j.wrapper("clang", "CFLAGS"), j.wrapper("clang++", "CXXFLAGS")
	programs := map[string][]byte{"clang": c, "clang++": cxx, "cc": c, "gcc": c, "c++": cxx, "g++": cxx}
	if j.recipe.System == config.OSSFuzz {
		programs = map[string][]byte{"clang": c, "clang++": cxx, "apt-get": []byte(packageManager), "apt": []byte(packageManager)}
	}
	for name, script := range programs {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "bin", name), script, 0o755))
	}
	return err
}
