package campaign

import (
	"cmp"
	"context"
	"slices"
	"time"

	"branchflip/internal/engines"
)

// runAlone runs the fuzzer and collects its crashes. The statistics are those of this run.
func (p *parts) runAlone(ctx context.Context) (Stats, error) {
	last, err := p.results.lastSnapshot()
	if err != nil {
		return Stats{}, err
	}
	resumed := resumption{earlier: last.Stats.Stats, atStart: p.engine.Stats()}
	crashes, started, inputs := p.collect(ctx), time.Now(), 0
	running, stop, fuzzer := p.startFuzzer(ctx)
	defer stop()
	poll := func() error {
		entries, err := p.engine.Poll()
		for _, entry := range entries {
			if entry.Kind != engines.Crash {
				inputs++
			} else if crash, ok := p.crashOf(entry); ok {
				crashes.Push(crash)
			}
		}
		return err
	}
	stats := func(state string) Stats {
		tally := crashes.Tally()
		return Stats{
			Version: Version, Target: p.collector.Target, Seconds: secondsSince(started), State: state,
			Stats: p.engine.Stats(), Inputs: inputs, Bugs: len(tally.IDs), Findings: tally.IDs,
			FindingsDir: p.collector.Store.Dir(), Unreproduced: tally.Unreproduced,
		}
	}
	snapshot := func(run Stats) error {
		run.Stats = resumed.overAllRuns(run.Stats)
		return p.writeSnapshot(last.after(run))
	}
	for tick := 0; running.Err() == nil; tick++ {
		if err = poll(); err == nil && tick%int(snapshotEvery/shortestPoll) == 0 {
			err = snapshot(stats("fuzzing"))
		}
		if err != nil || p.stopsAt(crashes.Tally()) || tick%4 == 0 && p.Status != nil && !p.Status(stats("fuzzing")) {
			break
		}
		select {
		case <-time.After(shortestPoll):
		case <-running.Done():
		}
	}
	stop()
	err = cmp.Or(err, <-fuzzer)
	time.Sleep(lastFiles)
	err = cmp.Or(err, poll())
	crashes.Close()
	run := stats("stopped")
	return run, cmp.Or(err, snapshot(run))
}

// after returns the state after a run without a model. What earlier runs with one have measured stays.
func (s Snapshot) after(run Stats) Snapshot {
	if s.Model == "" {
		s.Seconds, s.Inputs = s.Seconds+run.Seconds, run.Inputs
	}
	s.Version, s.Target, s.State, s.Stats.Stats, s.ModelError, s.Alone = Version, run.Target, run.State, run.Stats, "", true
	s.Findings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Findings, run.Findings))))
	s.Bugs, s.FindingsDir, s.Unreproduced = len(s.Findings), run.FindingsDir, run.Unreproduced
	return s
}
