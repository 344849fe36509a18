package builder

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

const (
	library = "int parse(const unsigned char *data, unsigned long size) { if (size && data[0] == '!') __builtin_trap(); return 0; }\n"
	header  = "int parse(const unsigned char *data, unsigned long size);\n"
	harness = "#include \"parse.h\"\nint LLVMFuzzerTestOneInput(const unsigned char *data, unsigned long size) { return parse(data, size); }\n"
	// It sets the compiler and the flags aside, and quotes nothing, as many do.
	makefile = "CC = gcc\nCFLAGS = -MMD\nfuzz: fuzz.o parse.o\n\t$(CC) fuzz.o parse.o $(LIB_FUZZING_ENGINE) -o $(OUT)/fuzz\n"
)

func writeTree(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		cctest.WriteFile(t, dir, name, text)
	}
	return dir
}

func makeProject(t *testing.T) Recipe {
	cctest.Tool(t, "clang")
	return Recipe{Command: "make", Source: writeTree(t, filepath.Join(t.TempDir(), "my projéct"),
		map[string]string{"parse.c": library, "parse.h": header, "fuzz.c": harness, "Makefile": makefile})}
}

func mustBuild(t *testing.T, recipe Recipe, variant Variant, options Options) *Output {
	t.Helper()
	output, err := Build(t.Context(), recipe, variant, options)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func buildError(t *testing.T, recipe Recipe, options Options) *Error {
	t.Helper()
	_, err := Build(t.Context(), recipe, Coverage, options)
	failure := new(Error)
	if !errors.As(err, &failure) {
		t.Fatalf("got %v, not a failed build", err)
	}
	return failure
}

// crashes runs a fuzzer of any variant on one input.
func crashes(t *testing.T, fuzzer Fuzzer, input string) bool {
	t.Helper()
	restore, _ := sandbox.FixAddresses() // older sanitizers cannot cope with newer kernels' randomness
	defer restore()
	cmd := exec.Command(fuzzer.Path, cctest.WriteFile(t, t.TempDir(), "input", input))
	cmd.Dir, cmd.Env = t.TempDir(), []string{"ASAN_OPTIONS=symbolize=0", "UBSAN_OPTIONS=symbolize=0"}
	return cmd.Run() != nil
}

func TestVariants(t *testing.T) {
	cctest.Tool(t, "afl-clang-fast")
	recipe := makeProject(t)
	options := Options{Dir: filepath.Join(recipe.Source, "builds")}
	// An object from the user's own build, newer than its source and without the bug.
	cctest.Run(t, exec.Command("clang", "-c", cctest.WriteFile(t, t.TempDir(), "a.c", "int parse() { return 0; }"), "-o", filepath.Join(recipe.Source, "parse.o")))
	marks := map[Variant][]string{
		LibFuzzer: {"__asan_report", "__ubsan_handle", "__sanitizer_cov_8bit"}, Coverage: {"__llvm_prf_cnts"},
		AFL: {"__afl_area_ptr", "__asan_report"}, CmpLog: {"__afl_area_ptr", "__cmplog_ins_hook"}, Replayer: nil,
	}
	for _, variant := range Variants {
		output := mustBuild(t, recipe, variant, options)
		fuzzer := output.Fuzzers[0]
		if len(output.Fuzzers) != 1 || fuzzer.Harness != filepath.Join(output.Src, "fuzz.c") || crashes(t, fuzzer, "a") || !crashes(t, fuzzer, "!") {
			t.Errorf("%s: got %+v, which must crash on ! alone", variant, output.Fuzzers)
		}
		object, _ := os.ReadFile(filepath.Join(output.Src, "parse.o"))
		for _, mark := range slices.Concat(slices.Collect(maps.Values(marks))...) {
			if has := bytes.Contains(object, []byte(mark)); has != slices.Contains(marks[variant], mark) {
				t.Errorf("%s: whether the library has %s is %t", variant, mark, has)
			}
		}
	}
	if entries, _ := os.ReadDir(recipe.Source); len(entries) != 6 {
		t.Errorf("the sources have become %v", entries)
	}
}

func TestCache(t *testing.T) {
	recipe, options := makeProject(t), Options{Dir: t.TempDir()}
	recipe.Ignore = []string{"*.log"}
	write := func(name, text string) func() { return func() { cctest.WriteFile(t, recipe.Source, name, text) } }
	leaveOut := func(name string) {
		if err := LeaveOut(filepath.Join(recipe.Source, name)); err != nil {
			t.Fatal(err)
		}
	}
	for i, step := range []struct {
		name   string
		change func()
		cached bool
	}{
		{"the first build", func() {}, false},
		{"no change", func() {}, true},
		{"a file saved as it was", write("parse.c", library), true},
		{"an ignored file", write("notes.log", ""), true},
		{"a seed", write("fuzz_inputs/a", "a"), true},
		{"results", func() { leaveOut("results"); write("results/a", "")() }, true},
		{"a directory of sources", write("lib/a.c", ""), false},
		{"results among them", func() { leaveOut("lib") }, true},
		{"a header", write("parse.h", header+"\n"), false},
		{"a variable", func() { recipe.Env = map[string]string{"A": "b"} }, false},
		{"an overlay", func() { options.Overlay = map[string][]byte{"new/file": nil} }, false},
		{"a lost fuzzer", func() { _ = os.Remove(Last(options.Dir, Coverage).Fuzzers[0].Path) }, false},
	} {
		step.change()
		if options.Overlay == nil && Outdated(t.Context(), recipe, Coverage, options.Dir) != (i > 0 && !step.cached) {
			t.Errorf("after %s, Outdated disagrees with Build", step.name)
		}
		if output := mustBuild(t, recipe, Coverage, options); output.Cached != step.cached {
			t.Errorf("after %s, cached is %t", step.name, output.Cached)
		}
		if seeds := Last(options.Dir, Coverage).Fuzzers[0].Seeds; step.name == "a seed" && !slices.Equal(seeds, []string{filepath.Join(recipe.Source, "fuzz_inputs")}) {
			t.Errorf("the seeds are %q", seeds)
		}
	}
	cctest.WriteFile(t, options.Dir, "coverage/build.json", `{"version": 2}`)
	if _, err := Build(t.Context(), recipe, Coverage, options); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
}

func TestALinkedDirectoryIsCopied(t *testing.T) {
	recipe, options := makeProject(t), Options{Dir: t.TempDir()}
	outside := writeTree(t, t.TempDir(), map[string]string{"parse.c": library, "notes": ""})
	for link, target := range map[string]string{filepath.Join(recipe.Source, "lib"): outside, filepath.Join(outside, "back"): recipe.Source} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	recipe.Command, recipe.Ignore = "test ! -e lib/notes; make lib/parse.o; $CC fuzz.c lib/parse.o $LIB_FUZZING_ENGINE -o fuzz", []string{"/lib/notes"}
	mustBuild(t, recipe, Coverage, options)
	cctest.WriteFile(t, outside, "parse.c", strings.Replace(library, "!", "?", 1))
	if output := mustBuild(t, recipe, Coverage, options); !crashes(t, output.Fuzzers[0], "?") || store.Exists(filepath.Join(outside, "parse.o")) {
		t.Errorf("the build must see the change, and leave no object beside it: %+v", output)
	}
}

func TestRebuild(t *testing.T) {
	recipe := makeProject(t)
	for name, command := range map[string]string{
		"in two steps": "make",
		"in one step":  "$CC -c parse.c; $CC $SRC/fuzz.c parse.o -fsanitize=fuzzer -o a.out; mv a.out $OUT/fuzz",
	} {
		recipe.Command = command
		base := mustBuild(t, recipe, Coverage, Options{Dir: filepath.Join(t.TempDir(), "a b")})
		options := Options{Dir: t.TempDir(), Contained: true}
		output, err := Rebuild(t.Context(), base, "fuzz", []byte(strings.Replace(harness, "data, size)", "data + 1, size - 1)", 1)), options)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if crashes(t, output.Fuzzers[0], "!a") || !crashes(t, output.Fuzzers[0], "a!") || !crashes(t, base.Fuzzers[0], "!a") {
			t.Errorf("%s: the new fuzzer must have the new harness, and the old one the old", name)
		}
		_, err = Rebuild(t.Context(), base, "fuzz", []byte("\nint x = y;"), options)
		if failure := new(Error); !errors.As(err, &failure) || !strings.HasPrefix(failure.Errors, "/src/fuzz.c:2:9: error: use of undeclared") {
			t.Errorf("%s: got %#v", name, err)
		}
	}
	recipe.Command = "make; rm parse.o"
	base := mustBuild(t, recipe, Coverage, Options{Dir: t.TempDir()})
	if _, err := Rebuild(t.Context(), base, "fuzz", []byte(harness), Options{Dir: t.TempDir()}); !errors.Is(err, ErrNeedsFullBuild) {
		t.Errorf("without the library: got %v", err)
	}
}

func TestContainedBuild(t *testing.T) {
	t.Setenv("OUR_SETTING", "private")
	recipe, options := makeProject(t), Options{Dir: t.TempDir(), Contained: true}
	outside := cctest.WriteFile(t, t.TempDir(), "outside.h", "")
	if err := os.Symlink(outside, filepath.Join(recipe.Source, "link.h")); err != nil {
		t.Fatal(err)
	}
	recipe.Command = `test -z "$OUR_SETTING"; test ! -L link.h; test ! -e link.h; make; ln -s ` + outside + " $OUT/fuzz.dict"
	if fuzzer := mustBuild(t, recipe, Coverage, options).Fuzzers[0]; fuzzer.Dict != "" {
		t.Errorf("a link was followed: %+v", fuzzer)
	}
	options.Overlay = map[string][]byte{"fuzz.c": fmt.Appendf(nil, "#include %q\n%s", outside, harness)}
	if failure := buildError(t, recipe, options); !strings.Contains(failure.First, "Permission denied") || Last(options.Dir, Coverage) != nil {
		t.Errorf("got %v", failure)
	}
	recipe.Command, options.Timeout = "sleep 1000", 50*time.Millisecond
	if failure := buildError(t, recipe, options); failure.Reason != "it ran out of time" {
		t.Errorf("got %v", failure)
	}
	options.Overlay = map[string][]byte{"../up": nil}
	if _, err := Build(t.Context(), recipe, Coverage, options); err == nil || !strings.Contains(err.Error(), "below $SRC") {
		t.Errorf("got %v", err)
	}
}

func TestCMake(t *testing.T) {
	cctest.Tool(t, "cmake")
	recipe, options := makeProject(t), Options{Dir: filepath.Join(t.TempDir(), "a b")}
	recipe.Command = ""
	writeTree(t, recipe.Source, map[string]string{"broken.c": "not C", "CMakeLists.txt": `cmake_minimum_required(VERSION 3.16)
project(p C)
include(Branchflip)
add_library(parse SHARED parse.c)
add_executable(not_needed broken.c)
add_fuzz_test(fuzz fuzz.c)
target_link_libraries(fuzz parse)
`})
	first := mustBuild(t, recipe, Coverage, options)
	if f := first.Fuzzers[0]; !crashes(t, f, "!") || !slices.Equal(f.Objects, []string{filepath.Join(first.Work, "libparse.so")}) {
		t.Errorf("got %+v", f)
	}
	if _, err := Rebuild(t.Context(), first, "fuzz", []byte(harness), Options{Dir: t.TempDir(), Contained: true}); err != nil {
		t.Error(err)
	}
	cctest.WriteFile(t, recipe.Source, "parse.c", strings.Replace(library, "!", "?", 1))
	second := mustBuild(t, recipe, Coverage, options)
	log, _ := os.ReadFile(second.Log)
	if !crashes(t, second.Fuzzers[0], "?") || bytes.Count(log, []byte("Building C object")) != 1 {
		t.Errorf("just the changed file must be compiled:\n%s", log)
	}
	options.Contained = true
	mustBuild(t, recipe, Coverage, options)
}
