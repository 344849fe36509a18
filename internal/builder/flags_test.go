package builder

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/llvmcov"
)

// mappedFiles returns the files that a fuzzer's coverage mapping names.
func mappedFiles(t *testing.T, fuzzer Fuzzer) (paths []string) {
	t.Helper()
	program, err := llvmcov.Open(append([]string{fuzzer.Path}, fuzzer.Objects...)...)
	if err != nil {
		t.Fatal(err)
	}
	for _, function := range program.Functions {
		paths = append(paths, function.Files...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func TestRemappedPathsStillNameTheSources(t *testing.T) {
	recipe := makeProject(t)
	recipe.Command = `cat >names.c <<<'const char *name(void) { return "<" __FILE__ ">"; }'
$CC -c -ffile-prefix-map=$SRC=mapped $SRC/names.c
echo "'-fcoverage-prefix-map=$SRC=/gone' -ffile-compilation-dir=." >flags
$CC -c @flags parse.c
$CC -c -fdebug-prefix-map=$SRC=/gone -fdebug-compilation-dir /gone -Xclang -fdebug-compilation-dir -Xclang . -fcoverage-compilation-dir=/gone -g0 fuzz.c
$CC -s -Wl,--strip-debug -static fuzz.o parse.o names.o $LIB_FUZZING_ENGINE -o $OUT/fuzz`
	output := mustBuild(t, recipe, Coverage, Options{Dir: t.TempDir()})
	in := func(name string) string { return filepath.Join(output.Src, name) }
	if fuzzer := output.Fuzzers[0]; fuzzer.Harness != in("fuzz.c") || !slices.Equal(mappedFiles(t, fuzzer), []string{in("fuzz.c"), in("names.c"), in("parse.c")}) {
		t.Errorf("the harness is %q, and the mapping names %q", fuzzer.Harness, mappedFiles(t, fuzzer))
	}
	if object, _ := os.ReadFile(in("names.o")); !bytes.Contains(object, []byte("<mapped/names.c>")) {
		t.Error("__FILE__ is not as the project maps it")
	}
}

func TestStrictFlags(t *testing.T) {
	recipe := makeProject(t)
	recipe.Command = `$CC -Wall -Werror -Werror=unused-command-line-argument -fPIC -c parse.c fuzz.c
$CC -Werror=unused-command-line-argument -shared parse.o -o libparse.so -Wl,--no-undefined,-z,now,-z,defs -z defs -Wl,-z -Xlinker defs --no-undefined
readelf -d libparse.so | grep NOW
$CC -c -w -x c - -o warns.o <<<'char *tmpnam(char *); char *name(void) { return tmpnam(0); }'
$CC fuzz.o warns.o -L. -lparse -Wl,--fatal-warnings,--gc-sections,--exclude-libs,ALL $LIB_FUZZING_ENGINE -o $OUT/fuzz`
	for _, variant := range []Variant{LibFuzzer, Coverage} {
		if fuzzer := mustBuild(t, recipe, variant, Options{Dir: t.TempDir()}).Fuzzers[0]; crashes(t, fuzzer, "a") || !crashes(t, fuzzer, "!") {
			t.Errorf("%s: the fuzzer must crash on ! alone", variant)
		}
	}
}

func TestTheCureForWerrorWorks(t *testing.T) {
	recipe, options := makeProject(t), Options{Dir: t.TempDir()}
	warns := harness + "int unused(void) { int x; return 0; }\n"
	writeTree(t, recipe.Source, map[string]string{"fuzz.c": warns, "Makefile": strings.Replace(makefile, "-MMD", "-Werror=unused-variable", 1)})
	_, cure, found := strings.Cut(buildError(t, recipe, options).Hint, "\n")
	if err := config.Decode([]byte(cure), "the hint", &recipe); err != nil || !found {
		t.Fatalf("the cure is %q: %v", cure, err)
	}
	if _, err := Rebuild(t.Context(), mustBuild(t, recipe, Coverage, options), "fuzz", []byte(warns), Options{Dir: t.TempDir()}); err != nil {
		t.Error(err)
	}
}

func TestAFlagThatCannotWorkIsNamed(t *testing.T) {
	recipe := makeProject(t)
	for command, want := range map[string]string{
		"$CC -c -fno-tree-vrp-of-gcc parse.c":                      "does not take -fno-tree-vrp-of-gcc",
		"$CC -c -fsanitize=thread parse.c":                         "-fsanitize=thread do not go together",
		"$CC -c -fPIC parse.c; ld -shared -z defs parse.o -o a.so": "leave out --no-undefined and -z defs",
	} {
		recipe.Command = command
		_, err := Build(t.Context(), recipe, LibFuzzer, Options{Dir: t.TempDir()})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", command, err)
		}
	}
}

func TestOSSFuzzFlagVariables(t *testing.T) {
	recipe := makeProject(t)
	recipe.Command, recipe.Project = "", writeTree(t, t.TempDir(), map[string]string{
		"Dockerfile": "ENV CXXFLAGS=-O2\nWORKDIR lib\nCOPY build.sh $SRC/",
		// Scripts take these out of CFLAGS by their text, and hand them to configure.
		"build.sh": `[[ $CFLAGS == *" $COVERAGE_FLAGS" && $CFLAGS == *" $SANITIZER_FLAGS"* && $CXXFLAGS == "-O2 $SANITIZER_FLAGS $COVERAGE_FLAGS" ]]
$CC $SANITIZER_FLAGS $COVERAGE_FLAGS -c parse.c fuzz.c
cp parse.o $OUT
$CXX $CXXFLAGS $CXXFLAGS_EXTRA parse.o fuzz.o $LIB_FUZZING_ENGINE -o $OUT/fuzz
printf '[libfuzzer]\ndict = lost.dict' >$OUT/fuzz.options`,
	})
	for variant, marks := range map[Variant][]string{LibFuzzer: {"__asan_report", "__sanitizer_cov_8bit"}, Coverage: {"__llvm_prf_cnts"}} {
		output := mustBuild(t, recipe, variant, Options{Dir: t.TempDir()})
		object, _ := os.ReadFile(filepath.Join(output.Out, "parse.o"))
		for _, mark := range marks {
			if !bytes.Contains(object, []byte(mark)) {
				t.Errorf("%s: the library lacks %s", variant, mark)
			}
		}
		if len(output.Notes) != 1 || !strings.Contains(output.Notes[0], "lost.dict, which the build lacks") {
			t.Errorf("%s: the notes are %q", variant, output.Notes)
		}
	}
}

func TestThreadsGetAtomicCounters(t *testing.T) {
	cctest.Tool(t, "objdump")
	const posix = "#include <pthread.h>\nstatic void *run(void *p) { return p; }\nvoid start(void) { pthread_t t; pthread_create(&t, 0, run, 0); }\n"
	for name, c := range map[string]struct {
		command string
		atomic  bool
	}{
		"not linked":       {"$CC -c posix.c; ar rc a.a posix.o; $CC fuzz.c parse.o a.a -Wl,--no-as-needed", false},
		"pthread_create":   {"$CC fuzz.c parse.o posix.c", true},
		"a shared library": {"$CC -shared -fPIC posix.c -o libp.so; $CC fuzz.c parse.o -L. -lp", true},
		"std::thread":      {"$CXX -c thread.cc; $CC fuzz.c parse.o thread.o", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recipe, options := makeProject(t), Options{Dir: t.TempDir()}
			writeTree(t, recipe.Source, map[string]string{"posix.c": posix, "thread.cc": "#include <thread>\nvoid start() { std::thread([] {}).join(); }\n"})
			recipe.Command = "$CC -c parse.c; " + c.command + " $LIB_FUZZING_ENGINE -o $OUT/fuzz"
			output := mustBuild(t, recipe, Coverage, options)
			code := cctest.Run(t, exec.Command("objdump", "-d", filepath.Join(output.Src, "parse.o")))
			log, _ := os.ReadFile(output.Log)
			if bytes.Contains(code, []byte("\tlock ")) != c.atomic || bytes.Contains(log, []byte("reference to")) {
				t.Errorf("the library is\n%s\nand the log\n%s", code, log)
			}
			if Outdated(t.Context(), recipe, Coverage, options.Dir) || !mustBuild(t, recipe, Coverage, options).Cached {
				t.Error("the build is not up to date")
			}
		})
	}
}
