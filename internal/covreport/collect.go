package covreport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"branchflip/internal/parallel"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

// OfProfiles returns a target's coverage by some .profraw files, and runs nothing.
func OfProfiles(target project.Target, paths []string) (Report, error) {
	program, err := llvmcov.Open(append([]string{target.Program}, target.Objects...)...)
	if err != nil {
		return Report{}, err
	}
	counters := make([]uint64, program.NumCounters)
	for _, path := range paths {
		data, err := store.Read(path, 1024, "a raw profile")
		if err != nil {
			return Report{}, err
		}
		if err := program.AddProfile(counters, data); err != nil {
			return Report{}, fmt.Errorf("%s: %w", path, err)
		}
	}
	return ofTarget(target, program, counters), nil
}

// OfCorpus returns the coverage of a target's corpus. After each seed it calls progress, with what went wrong or "".
func OfCorpus(ctx context.Context, selection *project.Selection, target project.Target, progress func(done, total int, problem string)) (Report, error) {
	opened, err := selection.Open(ctx, target)
	if err != nil {
		return Report{}, err
	}
	defer opened.Close()
	corpus, err := target.OpenCorpus()
	if err != nil {
		return Report{}, err
	}
	defer corpus.Close()
	done := 0
	counters, err := Collect(ctx, opened, corpus.Seeds, func(seed questions.Seed, problem string) {
		if done++; problem != "" {
			problem = seed.Name + ": " + problem
		}
		progress(done, len(corpus.Seeds), problem)
	})
	return ofTarget(target, opened.Coverage(), counters), err
}

func ofTarget(target project.Target, program *llvmcov.Program, counters []uint64) Report {
	report := Of(program, counters, target.Sources())
	report.Locate = target.InUsersTree(report.Locate)
	return report
}

// Collect runs seeds and returns the sum of their counters, with the target's
// start-up counted once. After each seed it calls done, one call at a time, with
// what went wrong with that seed or "". A seed that crashes or hangs counts for
// as far as it got.
func Collect(ctx context.Context, target *runner.Target, seeds []questions.Seed, done func(seed questions.Seed, problem string)) ([]uint64, error) {
	total := make([]uint64, target.Coverage().NumCounters)
	copy(total, target.Startup())
	var mu sync.Mutex
	var skipped atomic.Int64
	finish := func(seed questions.Seed, counters []uint64, problem string) {
		mu.Lock()
		defer mu.Unlock()
		for i, n := range counters {
			total[i] += n
		}
		done(seed, problem)
	}
	err := parallel.Each(ctx, target.Config().Workers, len(seeds), nil, func(ctx context.Context, i int) error {
		data, err := seeds[i].Read(target.Config().MaxInput)
		if err != nil {
			skipped.Add(1)
			finish(seeds[i], nil, "skipped: "+err.Error())
			return nil
		}
		run, err := target.Run(ctx, data)
		if err != nil {
			return err
		}
		defer run.Release()
		problem := ""
		if run.Outcome != runner.OK && run.Outcome != runner.Exit {
			problem = fmt.Sprintf("%s; counted as far as it ran", run.Outcome)
		}
		finish(seeds[i], run.Counters, problem)
		return nil
	})
	if err != nil {
		return nil, err
	} else if len(seeds) > 0 && skipped.Load() == int64(len(seeds)) {
		return nil, errors.New("every input was skipped, so there is no coverage to show: give readable ones, or raise the target's max_input")
	}
	return total, nil
}
