package questions

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/runner"
)

var oraclePrograms = flag.Int("oracle.programs", 6, "how many random programs TestOracle makes for each release")

var oracleVerbose = flag.Bool("oracle.unpaid", false, "log each real outcome that TestOracle sees unpaid")

// oracleTotals counts (input, branch) pairs, and the outcomes within them.
type oracleTotals struct {
	pairs, stockWrong, real, paid, phantom, denied int
}

// TestOracle compares settled outcomes with those that random programs record
// themselves. Each program is also built without the recording calls, which
// would hold the optimiser back, and compared with the same records.
func TestOracle(t *testing.T) {
	var withLines, withoutLines oracleTotals
	for _, llvm := range cctest.Releases() {
		for seed := range *oraclePrograms {
			level, debug, totals := fmt.Sprintf("-O%d", seed%3), []string{"-g", "-gline-tables-only"}[seed/2%2], &withLines
			if seed%6 == 4 {
				debug, totals = "-g0", &withoutLines
			}
			t.Run(fmt.Sprintf("%s/%d%s%s", llvm.Name, seed, level, debug), func(t *testing.T) {
				checkProgram(t, llvm, generateProgram(uint64(seed), seed%2 == 1, plainExits), uint64(seed), totals, level, debug)
			})
		}
	}
	withLines.log(t, "with line tables")
	withoutLines.log(t, "without line tables")
	if withLines.pairs < 10000 || withLines.stockWrong == 0 {
		t.Error("the programs are too tame to show anything")
	}
	if 100*withLines.paid < 99*withLines.real {
		t.Error("fewer than 99% of real outcomes are paid")
	}
}

// TestOracleOfUnseenJumps does the same with programs that leave their functions
// without any library's help. Many of their real outcomes have to stay undecided.
func TestOracleOfUnseenJumps(t *testing.T) {
	for i, name := range []string{"builtin jumps", "fibers", "coroutines"} {
		kind, totals := builtinJumps+programKind(i), oracleTotals{}
		for release, llvm := range cctest.Releases() {
			if kind == builtinJumps {
				llvm = cctest.Newest() // clang 14 cannot compile __builtin_setjmp beside other addresses of labels
			}
			for n := range max(*oraclePrograms/3, 1) {
				seed := uint64(101*release + n + 2)
				flags := []string{fmt.Sprintf("-O%d", (n+2*release)%3), []string{"-g", "-gline-tables-only"}[n%2]}
				if kind == coroutines {
					flags = append(flags, "-std=c++20")
				}
				t.Run(fmt.Sprintf("%s/%s/%d%s", name, llvm.Name, seed, flags[0]), func(t *testing.T) {
					checkProgram(t, llvm, generateProgram(seed, kind == coroutines, kind), seed, &totals, flags...)
				})
			}
		}
		totals.log(t, name)
		if totals.stockWrong == 0 || 2*totals.paid < totals.real {
			t.Errorf("%s: the programs are too tame, or fewer than half of the real outcomes are paid", name)
		}
	}
}

func (n *oracleTotals) log(t *testing.T, name string) {
	t.Logf("%s: %d pairs; stock counts are wrong on %d; %d phantom outcomes paid; %d of %d real ones paid (%.2f%%), %d denied outright",
		name, n.pairs, n.stockWrong, n.phantom, n.paid, n.real, 100*float64(n.paid)/float64(n.real), n.denied)
}

func checkProgram(t *testing.T, llvm cctest.LLVM, program *randomProgram, seed uint64, totals *oracleTotals, flags ...string) {
	random := rand.New(rand.NewPCG(seed, 1))
	inputs, records := make([][]byte, 120), make([]map[[2]int]bool, 120)
	for _, recording := range []bool{true, false} {
		text, ids := program.render(recording)
		source := cctest.WriteFile(t, t.TempDir(), map[bool]string{false: "random.c", true: "random.cc"}[program.cpp], text)
		config := runner.Config{Program: llvm.Compile(t, source, append(flags, "-fsanitize=fuzzer")...), Executor: runner.ExecutorSnapshot}
		if seed%5 == 3 && !recording {
			config.Executor = runner.ExecutorProcess
		}
		target, err := runner.Open(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		defer target.Close()
		tree, lines := newSourceTree(Sources{}, target.Coverage(), nil), strings.Split(text, "\n")
		for i := range inputs {
			for len(inputs[i]) < 255 {
				inputs[i] = append(inputs[i], byte(random.Uint32()))
			}
			run, err := target.Run(t.Context(), inputs[i])
			if err != nil {
				t.Fatal(err)
			}
			if config.Executor == runner.ExecutorSnapshot {
				checkForkAgrees(t, target, tree, inputs[i], run)
			}
			if recording {
				records[i] = readRecords(run.Stderr)
			}
			for _, f := range target.Coverage().Functions {
				if f.Entries(run.Counters) == 0 {
					continue
				}
				scored := run.Tallies(f, tree.function(f).hints())
				for branch, tally := range tree.function(f).tallies(run) {
					if scored(branch) != tally {
						t.Errorf("input %d: a score would go by %+v, and a question by %+v", i, scored(branch), tally)
					}
					b := f.Branches[branch]
					id, known := ids[[2]int{b.Start.Line, b.Start.Column}]
					if !known || b.File != 0 || strings.HasPrefix(lines[b.Start.Line-1], "switch") {
						continue
					}
					totals.pairs++
					stockWrong := false
					for _, outcome := range []bool{false, true} {
						happened, got := program.happened(records[i], id, outcome), tally.Side(outcome)
						if len(b.Side(outcome)) == 0 {
							continue
						}
						stockWrong = stockWrong || (b.Side(outcome).Eval(f.Counters(run.Counters)) != 0) != happened
						totals.add(happened, got.Min, got.Max)
						if happened && got.Min == 0 && *oracleVerbose {
							t.Logf("recording=%t, input %d (%s): unpaid %t (at most %d) at %v: %s", recording, i, run.Outcome, outcome, got.Max, b.Start, lines[b.Start.Line-1])
						}
						if !happened && got.Min > 0 {
							t.Errorf("recording=%t, input %d (%s): phantom %t at %v: %s", recording, i, run.Outcome, outcome, b.Start, lines[b.Start.Line-1])
						}
					}
					if stockWrong {
						totals.stockWrong++
					}
				}
			}
		}
	}
}

// checkForkAgrees extends what is shown of a restored process to a forked one, which is where replays run.
func checkForkAgrees(t *testing.T, target *runner.Target, tree *sourceTree, input []byte, restored *runner.Result) {
	for forked, err := range target.Replays(t.Context(), input, restored, runner.Repeats{Calm: 1, Clocked: 1, Shaky: 1, Lucky: 1}) {
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range target.Coverage().Functions {
			if f.Entries(forked.Counters)+f.Entries(restored.Counters) > 0 && !slices.Equal(tree.function(f).tallies(forked), tree.function(f).tallies(restored)) {
				t.Errorf("%s has other outcomes after a fork (%s) than after a restore (%s)", f.Name, forked.Outcome, restored.Outcome)
			}
		}
	}
}

func (n *oracleTotals) add(happened bool, least, most int64) {
	switch {
	case happened && least > 0:
		n.real, n.paid = n.real+1, n.paid+1
	case happened && most == 0:
		n.real, n.denied = n.real+1, n.denied+1
	case happened:
		n.real++
	case least > 0:
		n.phantom++
	}
}

func readRecords(stderr []byte) map[[2]int]bool {
	records := map[[2]int]bool{}
	for ; len(stderr) >= 4; stderr = stderr[4:] {
		records[[2]int{int(binary.LittleEndian.Uint16(stderr)), int(binary.LittleEndian.Uint16(stderr[2:]))}] = true
	}
	return records
}

func (p *randomProgram) happened(records map[[2]int]bool, id int, outcome bool) bool {
	label, isCase := p.cases[id]
	if !isCase {
		return records[[2]int{id, map[bool]int{true: 1}[outcome]}]
	}
	for value := range 4 {
		if records[[2]int{label[0], value}] && (value == label[1]) == outcome {
			return true
		}
	}
	return false
}
