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
func (o *Options) collect(ctx context.Context) *findings.Queue {
	return o.Findings.Start(ctx, func(err error) { o.notef("a crash could not be made a finding: %v", err) })
}

func crashOf(entry engines.Entry) (_ findings.Crash, ok bool) {
	input, err := entry.Read(maxCrash)
	return findings.Crash{Input: input, FoundBy: byFuzzer, Report: entry.Report}, err == nil
}

func (o *Options) stopsAt(tally findings.Tally) bool { return o.StopAtFinding && len(tally.IDs) > 0 }

// noteFindings brings the journal's findings up to date.
func (c *campaign) noteFindings() error {
	for _, id := range c.crashes.Tally().IDs {
		if !slices.Contains(c.results.findings, id) {
			if err := c.results.add(record{Finding: id}); err != nil {
				return err
			}
		}
	}
	return nil
}
