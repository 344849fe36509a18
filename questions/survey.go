package questions

import (
	"context"
	"fmt"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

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

// none stands for no seed. Seeds are numbered by size, so the least is the best.
const none = math.MaxInt32

type branchSurvey struct {
	reachedBy int32 // how many seeds evaluated it
	counts    [2]int64
	varies    bool // seeds differ in how often they have each outcome
	sides     [2]sideSurvey
}

type sideSurvey struct {
	misser  int32 // a seed that evaluates the branch and certainly lacks this outcome
	witness int32 // a seed that certainly has it
	unclear bool  // some seed may or may not have it
}

func (b *branchSurvey) side(outcome bool) *sideSurvey {
	if outcome {
		return &b.sides[1]
	}
	return &b.sides[0]
}

// inParallel calls do for each number below n, on as many goroutines as the target has workers.
func (b *builder) inParallel(ctx context.Context, stage string, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(b.target.Config().Workers)
	done := 0
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			err := do(ctx, i)
			b.mu.Lock()
			defer b.mu.Unlock()
			if done++; b.options.Progress != nil {
				b.options.Progress(stage, done, n)
			}
			return err
		})
	}
	cancelled := ctx.Err()
	if err := group.Wait(); err != nil {
		return err
	}
	return cancelled
}

// tallies returns a run's true branch counts in a function whose source is at hand.
func (f *function) tallies(run *runner.Result) []llvmcov.Tally {
	return run.Branches(f.Function, f.hints())
}

func (b *builder) surveySeeds(ctx context.Context) error {
	b.survey.total = make([]uint64, b.target.Coverage().NumCounters)
	b.survey.branches = map[*llvmcov.Function][]branchSurvey{}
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
		switch run.Outcome {
		case runner.Crash:
			b.skipSeed(i, fmt.Sprintf("it crashes the target (%v)", run.Signal))
		case runner.Timeout:
			b.skipSeed(i, fmt.Sprintf("it runs for more than the timeout (%v)", b.target.Config().Timeout))
		case runner.OOM:
			b.skipSeed(i, "it exceeds the limit on memory or scratch space")
		default:
			b.addRun(int32(i), run)
		}
		return nil
	})
}

func (b *builder) skipSeed(i int, why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.report.SkippedSeeds = append(b.report.SkippedSeeds, SkippedSeed{b.seeds[i].Name, why})
}

// addRun gives the same survey in whatever order the seeds are added.
func (b *builder) addRun(seed int32, run *runner.Result) {
	s := &b.survey
	for _, mapped := range b.selected {
		if mapped.Entries(run.Counters) == 0 {
			continue
		}
		var tallies []llvmcov.Tally
		if f := b.tree.function(mapped); f != nil {
			tallies = f.tallies(run)
		} else {
			tallies = run.Branches(mapped, nil)
		}
		s.mu.Lock()
		if s.branches[mapped] == nil {
			s.branches[mapped] = make([]branchSurvey, len(tallies))
			for i := range tallies {
				s.branches[mapped][i].sides = [2]sideSurvey{{misser: none, witness: none}, {misser: none, witness: none}}
			}
		}
		branches := s.branches[mapped]
		for i, tally := range tallies {
			branches[i].add(seed, tally)
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs++
	for i, n := range run.Counters {
		s.total[i] += n
	}
}

func (b *branchSurvey) add(seed int32, tally llvmcov.Tally) {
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
			side.witness = min(side.witness, seed)
		case times.Max == 0:
			side.misser = min(side.misser, seed)
		default:
			side.unclear = true
		}
	}
}
