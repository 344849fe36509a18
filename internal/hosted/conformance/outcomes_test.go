package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/llvmcov"
	"branchflip/runner"
)

var programs = flag.Int("programs", 1, "how many random programs to test with each compiler")

// Each outcome that can be asked about is counted as often as the program says that it had it.
func TestOutcomesAreTrue(t *testing.T) {
	for _, c := range compilers {
		for seed := range uint64(*programs) {
			t.Run(fmt.Sprint(c.name, "/", seed), func(t *testing.T) {
				t.Parallel()
				w, config, skipped := c.randomProgram(t, seed)
				target := runnertest.Open(t, config)
				claims := w.claims(t, target.Coverage(), skipped)
				tied := slices.DeleteFunc(slices.Clone(w.leaves), func(leaf string) bool {
					return !slices.ContainsFunc(claims, func(c claim) bool { return strings.Contains(c.text, leaf) })
				})
				t.Logf("%d of %d conditions are tied", len(tied), len(w.leaves))
				if float64(len(tied)) < c.tied*float64(len(w.leaves)) {
					t.Error("that is too few")
				}
				w.check(t, target, claims)
			})
		}
	}
}

// randomProgram also returns how many lines precede the random part.
func (c compiler) randomProgram(t testing.TB, seed uint64) (_ *writer, _ runner.Config, skipped int) {
	recorder, err := os.ReadFile("testdata/Recorder" + c.extension)
	if err != nil {
		t.Fatal(err)
	}
	w := &writer{Rand: rand.New(rand.NewPCG(seed, 1)), java: c.extension == ".java", proofs: map[string]proof{}}
	before, _, _ := strings.Cut(string(recorder), "// The program")
	w.text = before + w.program(16) + "}\n"
	return w, c.config(t, "Recorder", cctest.WriteFile(t, t.TempDir(), "Recorder"+c.extension, w.text)), strings.Count(before, "\n")
}

// A claim is a branch that is tied to a condition.
type claim struct {
	function *llvmcov.Function
	branch   int
	text     string
	context  string
}

// claims returns those that lie after some lines.
func (w *writer) claims(t *testing.T, program *llvmcov.Program, skipped int) (claims []claim) {
	text := w.text
	lines := strings.SplitAfter(text, "\n")
	offset := func(p llvmcov.Position) int { return len(strings.Join(lines[:p.Line-1], "")) + p.Column - 1 }
	for _, f := range program.Functions {
		for i, b := range f.Branches {
			if b.Start == b.End || b.Start.Line <= skipped {
				continue
			}
			lo, hi := offset(b.Start), offset(b.End)
			c := claim{f, i, text[lo:hi], strings.Join(lines[b.Start.Line-2:min(b.End.Line+1, len(lines))], "")}
			if !strings.ContainsAny(c.text, "0123456789") {
				c.text = text[lo-len(mark(0)) : hi]
			}
			if p, known := w.proofs[c.text]; p != nil {
				claims = append(claims, c)
			} else if !known && c.text != "t(0)" {
				t.Errorf("%q is no condition, in:\n%s", c.text, c.context)
			}
		}
	}
	return claims
}

func (w *writer) check(t *testing.T, target *runner.Target, claims []claim) {
	seen, crashes := map[string]bool{}, 0
	for range 300 {
		result := run(t, target, string(w.input()))
		if result.Outcome == runner.Crash {
			crashes++
		} else if result.Outcome != runner.OK {
			t.Fatalf("the outcome is %s: %s", result.Outcome, result.Stderr)
		}
		line, _, _ := strings.Cut(string(result.Stderr), "\n")
		recorded := map[record]int64{}
		for field := range strings.FieldsSeq(line) {
			var r record
			if _, err := fmt.Sscanf(field, "%d=%d", &r.id, &r.value); err != nil {
				t.Fatalf("%v in %s", err, result.Stderr)
			}
			recorded[r]++
		}
		for _, c := range claims {
			tally := result.Branches(c.function, nil)[c.branch]
			for _, value := range []bool{true, false} {
				var times int64
				for _, r := range w.proofs[c.text][value] {
					times += recorded[r]
				}
				if got := tally.Side(value); got != (llvmcov.Bounds{Min: times, Max: times}) {
					t.Fatalf("%q was %t %d times, but is counted as %v, in:\n%s", c.text, value, times, got, c.context)
				} else if times > 0 {
					seen[fmt.Sprint(c.text, value)] = true
				}
			}
		}
	}
	if len(seen) < len(claims)/2 || crashes == 0 {
		t.Errorf("the inputs had only %d outcomes of %d conditions, and %d crashed", len(seen), len(claims), crashes)
	}
}
