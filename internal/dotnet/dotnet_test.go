package dotnet_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/dotnet"
	"branchflip/internal/dotnet/dotnettest"
	"branchflip/internal/hosted"
	"branchflip/internal/runnertest"
	"branchflip/runner"
)

// The parts share one compilation, which takes longer than all of them.
func TestFuzzers(t *testing.T) {
	sdk, program := dotnettest.SDK(t), filepath.Join(t.TempDir(), "Fuzzers.dll")
	source := filepath.Join(cctest.Root(), "internal/dotnet/testdata/Fuzzers.cs")
	err := sdk.Compile(t.Context(), "-optimize", "-target:library", "-debug:portable", `-out:"`+program+`"`, source, "../scaffold/dotnet/Guarded.cs",
		`-reference:"`+filepath.Join(sdk.Root, "sdk", sdk.Version, "Roslyn/bincore/Microsoft.CodeAnalysis.dll")+`"`)
	if err != nil {
		t.Fatal(err)
	}
	t.Run("scoring", func(t *testing.T) { testScoring(t, program) })
	t.Run("deploying", func(t *testing.T) { testDeploying(t, program) })
}

// faults has the inputs that need a file which the target lacks, and what is said of each.
var faults = map[string]string{"assembly": "Microsoft.CodeAnalysis.dll is neither beside the program", "library": "a native library is missing"}

func testScoring(t *testing.T, program string) {
	target := runnertest.Open(t, runner.Config{Runtime: dotnet.Name, Program: program, Class: "Commands", Workers: 1})
	for input, want := range faults {
		if _, err := target.Run(t.Context(), []byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v", input, err)
		}
	}
	if r, err := target.Run(t.Context(), []byte("named")); err != nil || r.Outcome != runner.Crash {
		t.Errorf("an assembly that only the input names gives %+v, %v", r, err)
	}
	if host, err := dotnet.Prepare(t.Context(), hosted.Target{Program: program}); err != nil || !host.OneShot {
		t.Errorf("a native library's state would survive into a confirmation: %v", err)
	}

	tied := map[string]bool{}
	for _, f := range target.Coverage().Functions {
		if name, found := strings.CutPrefix(f.DisplayName(), "Ties."); found && len(f.Branches) == 1 {
			tied[name] = f.Branches[0].Start != f.Branches[0].End
		}
	}
	if want := (map[string]bool{"Plain": true, "Joined": false, "Both": false, "Lifted": false}); !reflect.DeepEqual(tied, want) {
		t.Errorf("the jumps that are tied to a condition are %v, not %v", tied, want)
	}
}

// Replays use the assemblies as they were, so a command that does nothing can stand for SharpFuzz's.
func testDeploying(t *testing.T, program string) {
	cctest.Tool(t, "clang")
	tools := t.TempDir()
	if err := os.Symlink(cctest.Tool(t, "true"), filepath.Join(tools, "sharpfuzz")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	kit, err := dotnet.FindKit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	fuzzers, err := kit.Fuzzers(t.Context(), program, false)
	want := []dotnet.Fuzzer{
		{Name: "Commands", Class: "Sample.Commands", Dictionary: "words.dict", Assemblies: []string{"Fuzzers"}, Prefixes: []string{}, Program: program},
		{Name: "Dates", Class: "Sample.Dates", Assemblies: []string{}, Prefixes: []string{"System.DateTimeParse"}, Program: program},
	}
	if err != nil || !reflect.DeepEqual(fuzzers, want) {
		t.Fatalf("the fuzzers are %+v, %v", fuzzers, err)
	}
	fuzzer, err := kit.Deploy(t.Context(), fuzzers[0], t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for input, want := range map[string]string{"fine": "Executed ", "guard": "AccessViolationException", "assembly": "The fuzzer cannot run: " + faults["assembly"]} {
		cmd := exec.Command(fuzzer, cctest.WriteFile(t, tools, "input", input))
		cmd.Dir, cmd.Env = tools, []string{}
		if output, err := cmd.CombinedOutput(); !strings.Contains(string(output), want) || (err == nil) != (input == "fine") {
			t.Errorf("%s: %v after\n%s", input, err, output)
		}
	}
}
