package findings

import (
	"context"
	"os"
	"slices"
	"time"
)

// The effort that minimising one input may take.
const (
	minimiseTime  = 30 * time.Second
	minimiseTries = 20_000
	batchInputs   = 256
	batchBytes    = 8 << 20
)

// minimise replaces a finding's input by a smaller one that shows the same bug by itself.
func (c *Collector) minimise(ctx context.Context, f *Finding, program Program) error {
	input, err := os.ReadFile(f.InputPath())
	if err != nil {
		return err
	}
	same := func(r *Report) bool { return r != nil && r.Kind == f.Kind && r.SameBug(&f.Report) }
	limited, cancel := context.WithTimeout(ctx, minimiseTime)
	defer cancel()
	smaller := shrink(limited, program, input, same)
	if len(smaller) == len(input) {
		return nil
	}
	// The finding stands as it is if this fails.
	if report, _ := program.Reproduce(ctx, smaller); same(report) {
		return c.Store.update(f, func(f *Finding) error {
			f.Report = c.relocated(report)
			return f.replaceInput(smaller)
		})
	}
	return nil
}

// shrink cuts ever smaller pieces out of an input while it fails in the same way.
// Most cuts pass, so it hands the program many at once.
func shrink(ctx context.Context, program Program, input []byte, same func(*Report) bool) []byte {
	tries := 0
	for piece := (len(input) + 1) / 2; piece > 0; {
		before := len(input)
		for start := 0; start < len(input); {
			var cuts [][]byte
			for at := start; at < len(input) && len(cuts) < batchInputs && len(cuts)*len(input) < batchBytes; at += piece {
				cuts = append(cuts, slices.Concat(input[:at], input[min(at+piece, len(input)):]))
			}
			passed, report, err := program.FirstFailure(ctx, cuts)
			switch {
			case err != nil || tries > minimiseTries:
				return input
			case report == nil:
				passed = len(cuts)
			case same(report):
				input = cuts[passed]
			default:
				passed++
			}
			start, tries = start+passed*piece, tries+passed+1
		}
		if piece > 1 || len(input) == before { // one cut can make way for an earlier one
			piece /= 2
		}
	}
	return input
}
