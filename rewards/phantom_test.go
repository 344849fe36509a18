package rewards

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

func buildSet(t testing.TB, target *runner.Target, options questions.Options, inputs ...string) *questions.Set {
	t.Helper()
	var seeds []questions.Seed
	for _, input := range inputs {
		seeds = append(seeds, questions.NewSeed(input, []byte(input)))
	}
	set, err := questions.Build(t.Context(), target, seeds, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Close)
	return set
}

// truthAbout returns the truth of the question about an outcome, or nil.
func truthAbout(t testing.TB, set *questions.Set, condition string, want bool) *questions.Truth {
	t.Helper()
	for q, err := range set.All() {
		if err != nil {
			t.Fatal(err)
		}
		if q.Condition == condition && q.Want == want {
			truth, err := questions.ParseTruth(q.GroundTruth)
			if err != nil {
				t.Fatal(err)
			}
			return truth
		}
	}
	return nil
}

func verdictFor(t testing.TB, target *runner.Target, truth *questions.Truth, input string, preset Preset) *Verdict {
	t.Helper()
	v, err := Score(t.Context(), target, truth, Format([]byte(input)), preset)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

var earlyExits = []struct {
	input   string
	status  Status
	outcome runner.Outcome
}{
	{"a1.", Inverted, runner.OK},
	{"a1!", Inverted, runner.Crash},
	{"J9.", Missed, runner.OK},
	{"X9.", Missed, runner.Exit},
	{"C9.", Missed, runner.Crash},

	{"Q9.", Missed, runner.Exit},
	{"S9.", Missed, runner.Crash},
	{"R9.", Missed, runner.Crash},
	{"T9.", Missed, runner.Timeout},
	{"W9.", Missed, runner.Timeout},
	{"E9.", Missed, runner.OK},
	{"P9.+", Missed, runner.OK}, // a fourth byte moves it to a thread
	{"X9.+", Missed, runner.Exit},
	{"W9.+", Missed, runner.Timeout},
	{"a8J", Reached, runner.OK},
	{"a1J", Inverted, runner.OK},
	{"a1X", Inverted, runner.Exit},
	{"a1S", Inverted, runner.Crash},
	{"a1T", Inverted, runner.Timeout},
	{"a1E", Inverted, runner.OK},
	{"a1P+", Inverted, runner.OK},
}

func TestEarlyExitsLeaveNoPhantoms(t *testing.T) {
	text, _ := os.ReadFile("testdata/early_exit.c")
	var builds [][]string
	for _, level := range []string{"-O0", "-O1", "-O2"} {
		for _, attribute := range []string{"noinline", "always_inline"} {
			builds = append(builds, []string{"c", attribute, level, "-g", "-fsanitize=fuzzer"},
				[]string{"cc", attribute, level, "-gline-tables-only", "-fsanitize=fuzzer"})
		}
	}
	builds = append(builds,
		[]string{"c", "noinline", "-O1", "-g0", "-fsanitize=fuzzer"},
		[]string{"c", "noinline", "-O1", "-s", "-fsanitize=fuzzer"},
		[]string{"c", "noinline", "-O2", "-g", "-D_FORTIFY_SOURCE=2", "-fsanitize=fuzzer,address"},
		[]string{"cc", "noinline", "-O1", "-g", "-static", "-DWITH_MAIN"},
	)
	for i, build := range builds {
		releases := cctest.Releases()
		llvm := releases[(i+i/2)%len(releases)]
		t.Run(llvm.Name+"/"+strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			source := cctest.WriteFile(t, t.TempDir(), "early_exit."+build[0], string(text))
			program := llvm.Compile(t, source, slices.Concat(build[2:], []string{"-DCHECK_ATTRIBUTE=" + build[1]})...)
			target := runnertest.Open(t, runner.Config{Program: program, Timeout: 250 * time.Millisecond})
			hasLines := target.HasDebugInfo()
			truth := truthAbout(t, buildSet(t, target, questions.Options{All: true}, "a9."), "depth > 3", false)
			if truth == nil {
				t.Fatal("there is no question about depth > 3")
			}
			for n, want := range earlyExits {
				if strings.Contains(want.input, "E") && build[0] == "c" {
					continue
				}
				v := verdictFor(t, target, truth, want.input, Strict)
				// Without line tables, or with threads under ptrace, a real inversion may stay undecided.
				excused := n >= 5 && v.Undecided && (!hasLines || target.Fallback() != "" && len(want.input) > 3)
				if v.Status != want.status && !excused || v.Outcome != want.outcome && want.input != "R9." || (v.Score == 2) != (v.Status == Inverted) {
					t.Errorf("%s: got %+v, want %s, %s", want.input, v.Result, want.status, want.outcome)
				}
			}
			if !hasLines {
				return
			}

			// An exit inside the condition itself, and a count that setjmp makes negative.
			set := buildSet(t, target, questions.Options{All: true}, "a9.")
			if v := verdictFor(t, target, truthAbout(t, set, "check(data[2]) == 0", false), "a9X", Strict); v.Status != Missed {
				t.Errorf("exit inside the condition: %+v", v.Result)
			}
			if v := verdictFor(t, target, truthAbout(t, set, "!setjmp(on_error)", false), "J9.", Strict); v.Status != Inverted {
				t.Errorf("the second return of setjmp: %+v", v.Result)
			}
			// A seed's own phantom is no witness, and makes no question.
			set = buildSet(t, target, questions.Options{All: true}, "J9.", "a9.")
			for q, err := range set.All() {
				if err != nil {
					t.Fatal(err)
				}
				if q.Condition == "depth > 3" && (q.Want || q.Witness != nil || string(q.Seed) != "a9.") {
					t.Errorf("a question rests on a phantom: want %t, seed %q, witness %q", q.Want, q.Seed, q.Witness)
				}
			}
			if truthAbout(t, set, "depth > 3", false) == nil {
				t.Error("a phantom hides the question")
			}
		})
	}
}
