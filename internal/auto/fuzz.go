package auto

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/everyday"
	"branchflip/internal/project"
)

func (j *Job) campaign(name string) *everyday.Job {
	return &everyday.Job{KeepGoing: true, ModelOptional: true, Announce: j.Notify, Job: campaign.Job{
		Targets: j.selection(name), Findings: &j.Findings, Asks: j.Asks, Notify: j.Notify,
		StatsInterval: campaign.DefaultStatsInterval, CPUShare: campaign.DefaultCPUShare,
	}}
}

// fuzz gives some targets equal parts of a time and of a share of the tokens. Each gets a second at least.
func (r *run) fuzz(ctx context.Context, names []string, all time.Duration, tokens float64) error {
	return r.step("fuzz", func() (string, error) {
		end, executions := time.Now().Add(all), int64(0)
		for i, name := range names {
			left := len(names) - i
			ran, err := r.fuzzOne(ctx, name, time.Until(end)/time.Duration(left), tokens/float64(left))
			if err := cmp.Or(err, ctx.Err(), r.save()); err != nil {
				return "", err
			}
			executions += ran
		}
		return fmt.Sprintf("Fuzzed %s with %d inputs.", project.Counted(len(names), "target"), executions), nil
	})
}

// fuzzOne runs a campaign, in which the model makes the seeds too. It returns how many inputs the fuzzer ran.
func (r *run) fuzzOne(ctx context.Context, name string, duration time.Duration, tokens float64) (int64, error) {
	job, h := r.campaign(name), r.record.harness(name)
	job.Targets.Notify = r.withoutRepeats(r.Notify)
	target, err := job.Targets.BuildTarget(ctx, name)
	if err != nil {
		return 0, err
	}
	job.Duration, job.Results = max(duration, time.Second), filepath.Join(r.dir, "campaigns", filepath.Base(target.Generated))
	if settings, allowed := r.allowance(job.Results, tokens); allowed && duration > time.Second {
		job.Model, job.Turn = &attempt.Config{Model: settings}, &campaign.Turn{Deadline: r.end, Answered: r.answered}
	}
	if target, err = job.Build(ctx); err != nil {
		return 0, err
	} else if job.Model == nil {
		job.Asks = nil
	}
	if r.Watch != nil {
		defer r.Watch(&job.Job)()
	}
	job.Notify = r.withoutRepeats(job.Notify)
	// A campaign with a model counts on from its earlier runs.
	before, first := int64(0), true
	goOn := job.Status
	job.Status = func(stats campaign.Stats) bool {
		if first && job.Model != nil && stats.Executions != nil {
			before = *stats.Executions
		}
		first = false
		return goOn == nil || goOn(stats)
	}
	stats, err := job.Run(ctx, target)
	if r.spend(job.Results, stats.Spent); err != nil {
		return 0, fmt.Errorf("fuzzing %s: %w", name, err)
	} else if stats.Err() != nil {
		r.dropModel(stats.Err())
	}
	h.Campaign = r.relative(job.Results)
	h.Findings = slices.Compact(slices.Sorted(slices.Values(append(h.Findings, stats.Findings...))))
	ran := max(*cmp.Or(stats.Executions, &before)-before, 0)
	h.Executions += ran
	return ran, nil
}

// withoutRepeats passes a note on only once in a run, since every campaign makes much the same.
func (r *run) withoutRepeats(notify project.Notifier) project.Notifier {
	return func(note string) {
		if _, known := r.told.LoadOrStore(note, true); !known {
			notify.Notef("%s", note)
		}
	}
}
