package campaign

import (
	"cmp"
	"context"
	"time"

	"branchflip/internal/engines"
)

// RunAlone runs the fuzzer and collects its crashes, with no questions and no journal.
// It has no use for the options' Target and Solver. The statistics are those of this run.
func RunAlone(ctx context.Context, o Options) (Stats, error) {
	crashes, started, inputs := o.collect(ctx), time.Now(), 0
	running, stop, fuzzer := o.startFuzzer(ctx)
	defer stop()
	poll := func() error {
		entries, err := o.Engine.Poll()
		for _, entry := range entries {
			if entry.Kind != engines.Crash {
				inputs++
			} else if crash, ok := crashOf(entry); ok {
				crashes.Push(crash)
			}
		}
		return err
	}
	stats := func(state string) Stats {
		tally := crashes.Tally()
		return Stats{
			Version: Version, Target: o.Findings.Target, Seconds: float64(time.Since(started).Milliseconds()) / 1000, State: state,
			Stats: o.Engine.Stats(), Inputs: inputs, Bugs: len(tally.IDs), Findings: tally.IDs,
			FindingsDir: o.Findings.Store.Dir(), Unreproduced: tally.Unreproduced,
		}
	}
	var err error
	for tick := 0; running.Err() == nil; tick++ {
		if err = poll(); err != nil || o.stopsAt(crashes.Tally()) || tick%4 == 0 && o.Status != nil && !o.Status(stats("fuzzing")) {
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
	return stats("stopped"), err
}
