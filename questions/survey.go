package questions

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/parallel"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// survey is what a corpus does at each branch. Its size does not depend on the
// number of seeds.
type survey struct {
	mu       sync.Mutex
	runs     int
	total    []uint64 // the counters of all seeds together
	branches map[*llvmcov.Function][]branchSurvey
}

// seedKey is a seed's cost, such as its size, above its index, so that the least key is the best seed.
type seedKey int64

const none seedKey = math.MaxInt64

func (b *builder) keyOf(index int) seedKey { return seedKey(b.seeds[index].Size<<32 | int64(index)) }

// keyToShow weighs a seed's size against how much it runs that junk does not. The smallest
// seed is often a stub, which would die soon after the branch even if that were inverted.
func (b *builder) keyToShow(seed seedKey, run *runner.Result) seedKey {
	const overhead = 32 // bytes that cost a prompt next to nothing
	depth := float32(1)
	for i, n := range run.Counters {
		if n > 0 && !b.junkRuns[i] {
			depth++
		}
	}
	cost := float32(b.seeds[seed.index()].Size+overhead) / (depth * depth)
	return seedKey(math.Float32bits(cost))<<32 | seedKey(seed.index()) // such bits are ordered as their numbers are
}

func (k seedKey) index() int { return int(k & math.MaxUint32) }

type branchSurvey struct {
	reachedBy int32 // how many seeds evaluated it
	counts    [2]int64
	varies    bool // seeds differ in how often they have each outcome
	sides     [2]sideSurvey
}

type sideSurvey struct {
	misser  seedKey // a seed that evaluates the branch and certainly lacks this outcome
	witness seedKey // a seed that certainly has it
	hadBy   int32   // how many seeds certainly have it
	unclear bool    // some seed may or may not have it
}

func (b *branchSurvey) side(outcome bool) *sideSurvey {
	if outcome {
		return &b.sides[1]
	}
	return &b.sides[0]
}

// inParallel calls do for each number below n, on as many goroutines as the target has workers.
func (b *builder) inParallel(ctx context.Context, stage string, n int, do func(ctx context.Context, i int) error) error {
	return parallel.Each(ctx, b.target.Config().Workers, n, func(done int) {
		if b.options.Progress != nil {
			b.options.Progress(stage, done, n)
		}
	}, do)
}

// tallies returns a run's true branch counts in a function whose source is at hand.
func (f *function) tallies(run *runner.Result) []llvmcov.Tally {
	return run.Branches(f.Function, f.hints())
}

func (b *builder) surveySeeds(ctx context.Context) error {
	return b.inParallel(ctx, "Running seeds", len(b.seeds), func(ctx context.Context, i int) error {
		data, err := b.seeds[i].Read(b.target.Config().MaxInput)
		if err != nil {
			b.skipSeed(i, err.Error())
			return nil
		}
		run, err := b.target.Run(ctx, data)
		if err != nil {
			return err
		}
		defer run.Release()
		b.noteDenials(run)
		switch run.Outcome {
		case runner.Crash:
			b.skipSeed(i, strings.Join(append([]string{fmt.Sprintf("it crashes the target (%v)", cmp.Or(run.Exception, run.Signal.String()))}, run.Denied...), "; "))
		case runner.Timeout:
			b.skipSeed(i, fmt.Sprintf("it runs for more than the timeout (%v)", b.target.Config().Timeout))
		case runner.OOM:
			b.skipSeed(i, "it exceeds the limit on memory or scratch space")
		default:
			b.addRun(b.keyOf(i), run)
		}
		return nil
	})
}

func (b *builder) skipSeed(i int, why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.skipped = append(b.skipped, SkippedSeed{b.seeds[i].Name, why})
}

// addRun gives the same survey in whatever order the seeds are added.
func (b *builder) addRun(seed seedKey, run *runner.Result) (gained int) {
	s, toShow := &b.survey, b.keyToShow(seed, run)
	for _, mapped := range b.selected {
		if mapped.Entries(run.Counters) == 0 {
			continue
		}
		hints := b.hintsOf(mapped)
		tallies, obscured := run.Branches(mapped, hints), run.Obscures(mapped, hints)
		if obscured {
			b.obscured.Store(true)
		}
		s.mu.Lock()
		if s.branches[mapped] == nil {
			s.branches[mapped] = slices.Repeat([]branchSurvey{unreached}, len(tallies))
		}
		branches := s.branches[mapped]
		for i, tally := range tallies {
			gained += branches[i].news(tally)
			if obscured {
				tally = withDoubt(mapped, i, tally)
			}
			branches[i].add(seed, toShow, tally)
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs++
	for i, n := range run.Counters {
		s.total[i] += n
	}
	return gained
}

func (b *builder) hintsOf(mapped *llvmcov.Function) *runner.Hints {
	if f := b.tree.function(mapped); f != nil {
		return f.hints()
	}
	return nil
}

// withDoubt keeps a seed whose run obscures a branch from being shown as lacking its
// derived outcome: an answer that is like the seed could not be paid for having it.
func withDoubt(f *llvmcov.Function, branch int, tally llvmcov.Tally) llvmcov.Tally {
	if f.Derived(branch, true) {
		tally.True.Max++
	} else {
		tally.False.Max++
	}
	return tally
}

// news counts the outcomes in a tally that no seed has had.
func (b *branchSurvey) news(tally llvmcov.Tally) (n int) {
	for _, outcome := range [...]bool{false, true} {
		if tally.Side(outcome).Min > 0 && b.side(outcome).witness == none {
			n++
		}
	}
	return n
}

var unreached = branchSurvey{sides: [2]sideSurvey{{misser: none, witness: none}, {misser: none, witness: none}}}

func (b *branchSurvey) add(seed, toShow seedKey, tally llvmcov.Tally) {
	if !tally.Reached() {
		return
	}
	counts := [2]int64{tally.False.Min, tally.True.Min}
	if b.reachedBy++; b.reachedBy > 1 && counts != b.counts {
		b.varies = true
	}
	b.counts = counts
	for _, outcome := range []bool{false, true} {
		switch side, times := b.side(outcome), tally.Side(outcome); {
		case times.Min > 0:
			side.witness, side.hadBy = min(side.witness, seed), side.hadBy+1
		case times.Max == 0:
			side.misser = min(side.misser, toShow)
		default:
			side.unclear = true
		}
	}
}
