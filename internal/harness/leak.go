package harness

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
	"branchflip/internal/findings"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/lookup"
	"branchflip/runner"
)

// mostTwins is how many inputs are tried beside one that leaks.
const mostTwins = 8

func (t *trial) ownLeak() error {
	return reject(HarnessLeaks, "Memory leaks (%s). Free all that the harness allocates or is given, on every path.", t.result.Report.Title())
}

// blameLeak makes a candidate bug of a block that the library allocated and the harness could not have freed: the call
// hands nothing out, or the harness's cleaning up is enough for other inputs that allocate in the same way.
func (t *trial) blameLeak(ctx context.Context) error {
	report := t.result.Report
	site, _ := report.Location()
	stack := report.Frames[max(0, slices.Index(report.Frames, site)):]
	depth := slices.IndexFunc(stack, func(f findings.Frame) bool { return t.library.at(f) == nil })
	if depth <= 0 {
		return t.ownLeak()
	}
	if again, err := t.asan.Reproduce(ctx, t.result.Input); err != nil {
		return err
	} else if again == nil || !again.SameBug(report) {
		return t.ownLeak()
	}
	called := t.library.at(stack[depth-1])
	cleansUp, skipsTearDown := t.releases()
	lost := !skipsTearDown && !t.newNode(called, t.library[called], sourceTexts{}).mayHandOut()
	if !lost && cleansUp {
		var err error
		if lost, err = t.twinsPass(ctx, stack[:depth]); err != nil {
			return err
		}
	}
	if t.verdict.Crash.Bug = lost; !lost {
		return t.ownLeak()
	}
	return nil
}

var plainData = regexp.MustCompile(`^(?:(?:const|unsigned|signed|void|bool|char|short|int|long|float|double|size_t|u?int\d+_t) ?)+(\*?)$`)

// mayHandOut reports whether a function can leave memory with its caller, through its result, an argument or its object.
func (n *node) mayHandOut() bool {
	f := n.describe()
	if result := plainData.FindStringSubmatch(f.ReturnType); n.scope != "" || result == nil || result[1] != "" {
		return true
	}
	return slices.ContainsFunc(f.Params, func(p benchmark.Param) bool {
		return !plainData.MatchString(p.Type) || strings.Contains(p.Type, "void") && !strings.Contains(p.Type, "const")
	})
}

// releases reports whether the harness names a function of the library that releases something, or a class with a destructor.
// It also reports whether it leaves out one that takes no pointer, and so releases what the library keeps in its own variables.
func (t *trial) releases() (cleansUp, skipsTearDown bool) {
	named, texts := wordsOf(ctext.Mask(t.code)), sourceTexts{}
	for f, file := range t.library {
		switch _, name := ctext.SplitName(f.DisplayName()); {
		case !mayRelease(name):
		case named[strings.TrimPrefix(name, "~")]:
			cleansUp = true
		case lookup.Releases(name):
			n := t.newNode(f, file, texts)
			skipsTearDown = skipsTearDown || !n.static && !n.mayHandOut() && !strings.Contains(n.describe().Signature, "*")
		}
	}
	return cleansUp, skipsTearDown
}

func wordsOf(code []byte) map[string]bool {
	words := map[string]bool{}
	for _, word := range ctext.Words(code) {
		words[string(word)] = true
	}
	return words
}

// twinsPass reports whether at least half of the leaking input's twins are free of leaks. A twin takes the same way through the
// harness, and runs each line of the stack that allocated the block. Those that get furthest are tried, since
// a harness tends to lose what a success gives it, and a library what it holds when it fails.
func (t *trial) twinsPass(ctx context.Context, stack []findings.Frame) (bool, error) {
	inputs, err := t.fuzzPastLeaks(ctx)
	if err != nil {
		return false, err
	}
	type twin struct {
		input []byte
		reach int
	}
	var way []uint64
	var twins []twin
	err = runEach(ctx, t.target, slices.Concat([][]byte{t.result.Input}, inputs), func(input []byte, run *runner.Result) {
		counts := t.harnessCounts(run)
		if way == nil {
			way = counts
		} else if slices.EqualFunc(way, counts, func(a, b uint64) bool { return (a > 0) == (b > 0) }) && run.Outcome == runner.OK &&
			!slices.ContainsFunc(stack, func(f findings.Frame) bool { return !t.library.ranAt(f, run) }) {
			twins = append(twins, twin{input, len(slices.DeleteFunc(slices.Clone(run.Counters), func(n uint64) bool { return n == 0 }))})
		}
	})
	slices.SortStableFunc(twins, func(a, b twin) int { return b.reach - a.reach })
	tried, passed := min(len(twins), mostTwins), 0
	for i := 0; i < tried && err == nil; i++ {
		var report *findings.Report
		if _, report, err = t.asan.FirstFailure(ctx, [][]byte{twins[i].input}); report == nil {
			passed++
		}
	}
	return passed > 0 && 2*passed >= tried, err
}

// ranAt reports whether a run came to one of the library's frames.
func (lib library) ranAt(frame findings.Frame, run *runner.Result) bool {
	f := lib.at(frame)
	if !hasLine(frame) {
		return f.Entries(run.Counters) > 0
	}
	return f.Lines(run.Counters, run.Cuts(f))[frame.Line].Max > 0
}

// fuzzPastLeaks returns more inputs, since a leak may have ended fuzzing at once.
func (t *trial) fuzzPastLeaks(ctx context.Context) ([][]byte, error) {
	dir, err := os.MkdirTemp(t.scratch, "leaking-")
	if err == nil {
		err = writeCorpus(dir, t.inputs)
	}
	if err != nil {
		return nil, err
	}
	f := t.fuzzer
	f.Args = append(slices.Clone(f.Args), "-detect_leaks=0")
	program, err := t.program(t.built, f, 1)
	if err == nil {
		_, err = program.Fuzz(ctx, dir, t.options.Runs, t.options.RunTime)
	}
	if err != nil {
		return nil, err
	}
	return readSeeds(false, dir)
}
