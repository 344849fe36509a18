package campaign

import (
	"context"
	"slices"

	"branchflip/internal/engines"
	"branchflip/internal/findings"
)

const (
	byFuzzer = "the fuzzer"
	maxCrash = 64 << 20
)

// collect starts making findings of crashes, beside the loop since that can take a while.
func (p *parts) collect(ctx context.Context) *findings.Queue {
	return p.collector.Start(ctx, func(err error) { p.Notify.Notef("a crash could not be made a finding: %v", err) })
}

func crashOf(entry engines.Entry) (_ findings.Crash, ok bool) {
	input, err := entry.Read(maxCrash)
	return findings.Crash{Input: input, FoundBy: byFuzzer, Report: entry.Report}, err == nil
}

func (p *parts) stopsAt(tally findings.Tally) bool { return p.StopAtFinding && len(tally.IDs) > 0 }

// noteFindings brings the journal's findings up to date.
func (c *campaign) noteFindings() error {
	for _, id := range c.crashes.Tally().IDs {
		if !slices.Contains(c.results.Findings, id) {
			if err := c.results.record(Event{Finding: id}); err != nil {
				return err
			}
		}
	}
	return nil
}
