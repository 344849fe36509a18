package runner

import (
	"os"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/llvmcov"
)

// probeAt returns a probe of the condition in compares.c that starts with some text.
func probeAt(t *testing.T, target *Target, text string) Probe {
	t.Helper()
	source, err := os.ReadFile("testdata/compares.c")
	if err != nil {
		t.Fatal(err)
	}
	f, lines := target.Coverage().Lookup("LLVMFuzzerTestOneInput")[0], strings.Split(string(source), "\n")
	branch := slices.IndexFunc(f.Branches, func(b llvmcov.Branch) bool { return strings.HasPrefix(lines[b.Start.Line-1][b.Start.Column-1:], text) })
	return Probe{Function: f, Outcome: llvmcov.Outcome{Branch: branch}}
}

func TestOperandsAreTrueOrAbsent(t *testing.T) {
	const input = "Q\x34\x12\x00\x5a"
	for _, level := range []string{"-O0", "-O1", "-O2"} {
		target := mustOpen(t, Config{Program: cctest.Newest().Compile(t, "testdata/compares.c", level, "-g", "-fsanitize=fuzzer")})
		run := mustRun(t, target, input)
		for condition, want := range map[string]string{
			"data[0] == 'K'":  "81 (0x51) with 75 (0x4b)",
			"length == 1000":  "4660 (0x1234) with 1000 (0x3e8)",
			"data[i] == 0xee": "81 (0x51) with 238 (0xee), then 52 (0x34) with 238 (0xee)",
			"wide == 5":       "-2 (0xfffffffffffffffe) with 5",
			"data[0] * 0.37":  "", // not integers
			"coin == 12345":   "", // other in each run
			"(data[0] == 'a'": "", // several comparisons
			"case 9":          "",
		} {
			got, err := target.Operands(t.Context(), []byte(input), run, []Probe{probeAt(t, target, condition)})
			if err != nil {
				t.Fatal(err)
			} else if got[0].String() != want && (level != "-O2" || got[0] != nil) { // the optimiser may leave no trace
				t.Errorf("%s: `%s` compared %q, want %q", level, condition, got[0], want)
			}
		}

		probes := []Probe{probeAt(t, target, "data[0] == 'K'"), probeAt(t, target, "length == 1000"), probeAt(t, target, "case 9")}
		influences, err := target.Influences(t.Context(), []byte(input), run, probes, 1)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range [][]int{{0}, {1, 2}, {3}} {
			if got := influences[i]; !slices.Equal(got.Pieces, want) || len(got.Checks) != 1 || got.Checks[0].Line != 12 || len(got.Checks[0].Pieces) != len(input) {
				t.Errorf("%s: got %+v, want the bytes %v behind the checksum", level, got, want)
			}
		}
	}
}
