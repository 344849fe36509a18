package covreport

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

var fixtureInputs = []string{"", "abcd 12x", "zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz", "a! b", "y\tq9"}

func fixture(name string) string { return filepath.Join(cctest.Root(), "llvmcov", "testdata", name) }

// TestFixturesEqualLLVMCov checks the decoder and both ways of running against llvm-cov.
func TestFixturesEqualLLVMCov(t *testing.T) {
	for _, llvm := range cctest.Releases() {
		builds := map[string][]string{
			"c":           {"shapes.c"},
			"c-O2-no-pie": {"shapes.c", "-O2", "-fno-pie", "-no-pie"},
			"c-stripped":  {"shapes.c", "-s", "-ffunction-sections", "-Wl,--gc-sections"},
			"c-static":    {"shapes.c", "-static"},
			"c-library":   {"shapes.c", "-DWITH_LIBRARY"},
			"c-relocated": {"shapes.c", "-mllvm", "-runtime-counter-relocation"},
			"c++":         {"templates.cc", "-std=c++17", "-O1"},
		}
		if llvm.Name != "14" {
			builds["c-mcdc"] = []string{"shapes.c", "-fcoverage-mcdc"}
		}
		for name, build := range builds {
			t.Run(llvm.Name+"/"+name, func(t *testing.T) {
				t.Parallel()
				var objects []string
				if name == "c-library" {
					objects = []string{llvm.Compile(t, fixture("library.c"), "-shared", "-fPIC")}
				}
				program := llvm.Compile(t, fixture(build[0]), slices.Concat(build[1:], objects)...)
				var seeds []questions.Seed
				var profiles []string
				for _, input := range fixtureInputs {
					seeds, profiles = append(seeds, questions.NewSeed(input, []byte(input))), append(profiles, filepath.Join(t.TempDir(), "raw"))
					cmd := exec.Command(program)
					cmd.Env, cmd.Stdin = []string{"LLVM_PROFILE_FILE=" + profiles[len(profiles)-1]}, strings.NewReader(input)
					cctest.Run(t, cmd)
				}
				fromProfiles := reportOfProfiles(t, append([]string{program}, objects...), profiles)
				for _, noForkServer := range []bool{false, true} {
					compareJSON(t, reportOfRuns(t, runner.Config{Program: program, Objects: objects, NoForkServer: noForkServer}, seeds), jsonOf(t, fromProfiles))
				}
				export := stockExporter(t, llvm, program, objects, profiles)
				compareJSON(t, fromProfiles, export("text"))
				if name == "c-library" {
					compareLCOV(t, fromProfiles, export("lcov"))
				}
			})
		}
	}
}

func TestDuktapeEqualsLLVMCov(t *testing.T) {
	cctest.Example(t, "duktape")
	sources, corpusDir := filepath.Join(cctest.Root(), "build", "duktape", "src"), filepath.Join(cctest.Root(), "examples", "duktape", "corpus")
	for _, llvm := range cctest.Releases() {
		t.Run(llvm.Name, func(t *testing.T) {
			t.Parallel()
			program := llvm.Compile(t, filepath.Join(sources, "duktape.c"),
				filepath.Join(cctest.Root(), "examples", "duktape", "harness.c"), "-I", sources, "-fsanitize=fuzzer")
			seeds, _ := filepath.Glob(filepath.Join(corpusDir, "*"))
			profile := filepath.Join(t.TempDir(), "raw")
			cmd := exec.Command(program, seeds...)
			cmd.Env = []string{"LLVM_PROFILE_FILE=" + profile}
			cctest.Run(t, cmd)
			compareJSON(t, reportOfProfiles(t, []string{program}, []string{profile}), stockExporter(t, llvm, program, nil, []string{profile})("text"))
		})
	}
}

func stockExporter(t *testing.T, llvm cctest.LLVM, program string, objects, profiles []string) func(format string) []byte {
	if dir := os.Getenv("LLVM_BIN"); dir != "" {
		if _, err := os.Stat(filepath.Join(dir, "llvm-cov")); err != nil {
			t.Skip("this clang comes without llvm-cov")
		}
	}
	merged := filepath.Join(t.TempDir(), "merged")
	cctest.Run(t, exec.Command(llvm.Tool(t, "llvm-profdata"), append([]string{"merge", "-o", merged}, profiles...)...))
	return func(format string) []byte {
		args := []string{"export", "-format=" + format, "-skip-expansions", "-instr-profile", merged, program}
		for _, object := range objects {
			args = append(args, "-object", object)
		}
		return cctest.Run(t, exec.Command(llvm.Tool(t, "llvm-cov"), args...))
	}
}

func everywhere(built string) (string, bool) { return built, true }

func reportOfProfiles(t *testing.T, binaries, profiles []string) Report {
	program, err := llvmcov.Open(binaries...)
	if err != nil {
		t.Fatal(err)
	}
	counters := make([]uint64, program.NumCounters)
	for _, path := range profiles {
		data, _ := os.ReadFile(path)
		if err := program.AddProfile(counters, data); err != nil {
			t.Fatal(err)
		}
	}
	return Report{program, counters, everywhere}
}

func reportOfRuns(t *testing.T, config runner.Config, seeds []questions.Seed) Report {
	target, err := runner.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	counters, err := Collect(t.Context(), target, seeds, func(seed questions.Seed, problem string) {
		if problem != "" {
			t.Errorf("seed %q: %s", seed.Name, problem)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return Report{target.Coverage(), counters, everywhere}
}

func functionsOf(t *testing.T, export []byte) map[string]jsonFunction {
	var parsed struct {
		Data []struct{ Functions []jsonFunction }
	}
	if err := json.Unmarshal(export, &parsed); err != nil {
		t.Fatal(err)
	}
	functions := map[string]jsonFunction{}
	for _, f := range parsed.Data[0].Functions {
		// llvm-cov lists MC/DC decisions among the regions, in some releases.
		f.Regions = slices.DeleteFunc(f.Regions, func(r [8]int64) bool { return r[7] == 5 })
		functions[f.Name] = f
	}
	return functions
}

func jsonOf(t *testing.T, report Report) []byte {
	var out bytes.Buffer
	if err := report.JSON(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func compareJSON(t *testing.T, report Report, stock []byte) {
	t.Helper()
	got, want, branches := functionsOf(t, jsonOf(t, report)), functionsOf(t, stock), 0
	for name, f := range want {
		if branches += len(f.Branches); !reflect.DeepEqual(got[name], f) {
			t.Fatalf("%s:\n got %v\nwant %v", name, got[name], f)
		}
	}
	if len(got) != len(want) || branches == 0 {
		t.Errorf("got %d functions, want %d with %d branches", len(got), len(want), branches)
	}
}

func compareLCOV(t *testing.T, report Report, stock []byte) {
	var ours bytes.Buffer
	if err := report.LCOV(&ours); err != nil {
		t.Fatal(err)
	}
	// llvm-cov also gives the lines of macro definitions a count.
	records := regexp.MustCompile(`(?m)^(?:SF|FNDA|DA):.*$`)
	want := records.FindAllString(string(stock), -1)
	got := records.FindAllString(ours.String(), -1)
	for _, record := range got {
		if !slices.Contains(want, record) && !strings.HasPrefix(record, "DA:9,") {
			t.Errorf("llvm-cov has no record %s", record)
		}
	}
	if len(got) < len(want)-4 || !strings.Contains(ours.String(), "BRDA:2,0,0,2\nBRDA:2,0,1,3\n") {
		t.Errorf("got\n%s\nwant\n%s", &ours, stock)
	}
}
