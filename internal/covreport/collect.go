package covreport

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"branchflip/questions"
	"branchflip/runner"
)

// Collect runs seeds and returns the sum of their counters, with the target's
// start-up counted once. After each seed it calls done, one call at a time, with
// what went wrong with that seed or "". A seed that crashes or hangs counts for
// as far as it got.
func Collect(ctx context.Context, target *runner.Target, seeds []questions.Seed, done func(seed questions.Seed, problem string)) ([]uint64, error) {
	total := make([]uint64, target.Coverage().NumCounters)
	copy(total, target.Startup())
	var mu sync.Mutex
	finish := func(seed questions.Seed, counters []uint64, problem string) {
		mu.Lock()
		defer mu.Unlock()
		for i, n := range counters {
			total[i] += n
		}
		done(seed, problem)
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(target.Config().Workers)
	for _, seed := range seeds {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			data, err := seed.Read(target.Config().MaxInput)
			if err != nil {
				finish(seed, nil, "skipped: "+err.Error())
				return nil
			}
			run, err := target.Run(running, data)
			if err != nil {
				return err
			}
			defer run.Release()
			problem := ""
			if run.Outcome != runner.OK && run.Outcome != runner.Exit {
				problem = fmt.Sprintf("%s; counted as far as it ran", run.Outcome)
			}
			finish(seed, run.Counters, problem)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return total, ctx.Err()
}
