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

// piece is a part of an input to cut out.
type piece struct{ at, size int }

// next returns the piece to try after this one: further on, or else of half the size. Its size is 0 at the end.
func (p piece) next(length int) piece {
	if p.at += p.size; p.at >= length {
		return piece{0, p.size / 2}
	}
	return p
}

// shrink cuts ever smaller pieces out of an input while it fails in the same way.
// Most cuts pass, so it hands the program many at once.
func shrink(ctx context.Context, program Program, input []byte, same func(*Report) bool) []byte {
	next, again := piece{0, (len(input) + 1) / 2}, false
	for tries := 0; len(input) > 0 && tries < minimiseTries && (next.size > 0 || again); {
		if next.size == 0 { // one cut can make way for an earlier one
			next, again = piece{0, 1}, false
		}
		var pieces []piece
		var cuts [][]byte
		for ; next.size > 0 && len(cuts) < batchInputs && len(cuts)*len(input) < batchBytes; next = next.next(len(input)) {
			if next.at < len(input) {
				pieces, cuts = append(pieces, next), append(cuts, slices.Concat(input[:next.at], input[min(next.at+next.size, len(input)):]))
			}
		}
		failed, report, err := program.FirstFailure(ctx, cuts)
		switch {
		case err != nil:
			return input
		case report == nil:
			failed = len(cuts)
		case same(report):
			input, next = cuts[failed], pieces[failed]
			again = again || next.size == 1 && next.at > 0
		default:
			next = pieces[failed].next(len(input))
		}
		tries += failed + 1
	}
	return input
}
