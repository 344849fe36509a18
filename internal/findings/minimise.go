package findings

import (
	"context"
	"errors"
	"os"
	"time"

	"branchflip/internal/shrink"
)

// minimiseTime is how long a new finding's input is minimised.
const minimiseTime = 30 * time.Second

// ErrPasses reports an input that shows no bug.
var ErrPasses = errors.New("it does not fail")

// Minimised is an input that shows the same bug as a larger one.
type Minimised struct {
	Input  []byte
	Report Report
	// Unfinished reports that the time ran out, so that more might be cut.
	Unfinished bool
}

// Minimise shrinks an input on which the first program fails, for a limited time. It makes no finding.
func (c *Collector) Minimise(ctx context.Context, input []byte, limit time.Duration) (*Minimised, error) {
	input, program := c.Options.cut(input), c.Programs[0]
	report, err := program.Reproduce(ctx, input)
	if err != nil {
		return nil, err
	} else if report == nil {
		return nil, ErrPasses
	} else if err := c.checkDenials(ctx, program, input, report); err != nil {
		return nil, err
	}
	return c.smallest(ctx, program, input, report, limit)
}

// minimise replaces a finding's input by a smaller one that shows the same bug by itself.
func (c *Collector) minimise(ctx context.Context, f *Finding, program Program) error {
	input, err := os.ReadFile(f.InputPath())
	if err != nil {
		return err
	}
	// The finding stands as it is if this fails.
	if m, _ := c.smallest(ctx, program, input, &f.Report, minimiseTime); m != nil && len(m.Input) < len(input) {
		return c.Store.update(f, func(f *Finding) error {
			f.Report = m.Report
			return f.replaceInput(m.Input)
		})
	}
	return nil
}

// smallest returns the input itself if it finds none smaller that fails in the same way when it runs alone.
func (c *Collector) smallest(ctx context.Context, program Program, input []byte, report *Report, limit time.Duration) (*Minimised, error) {
	same := func(r *Report) bool { return r != nil && r.Kind == report.Kind && r.SameBug(report) }
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	smaller, err := shrink.Input(limited, input, failingAs(program, same))
	m := &Minimised{input, *report, errors.Is(err, context.DeadlineExceeded)}
	if err != nil && !m.Unfinished {
		return nil, err
	} else if len(smaller) == len(input) {
		return m, nil
	}
	alone, err := program.Reproduce(ctx, smaller)
	if same(alone) {
		m.Input, m.Report = smaller, c.relocated(alone)
	}
	return m, err
}

// failingAs passes over the trials that show another bug.
func failingAs(program Program, same func(*Report) bool) shrink.Judge {
	return func(ctx context.Context, trials [][]byte) (int, error) {
		for done := 0; done < len(trials); {
			failed, report, err := program.FirstFailure(ctx, trials[done:])
			if err != nil || report == nil {
				return -1, err
			} else if same(report) {
				return done + failed, nil
			}
			done += failed + 1
		}
		return -1, nil
	}
}
