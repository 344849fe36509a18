package campaign

import (
	"cmp"
	"context"
	"time"

	"branchflip/internal/engines"
)

// runAlone runs the fuzzer and collects its crashes. The statistics are those of this run.
func (p *parts) runAlone(ctx context.Context) (Stats, error) {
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
	var err error
	for tick := 0; running.Err() == nil; tick++ {
		if err = poll(); err != nil || p.stopsAt(crashes.Tally()) || tick%4 == 0 && p.Status != nil && !p.Status(stats("fuzzing")) {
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
