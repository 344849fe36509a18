package corpus

import (
	"context"
	"errors"
	"slices"
	"time"

	"branchflip/internal/parallel"
	"branchflip/internal/shrink"
	"branchflip/runner"
)

// shrinkAll makes each input answer for the features that no earlier one has, so that all can be cut at once.
func (m *minimizer) shrinkAll(ctx context.Context, inputs []*input) ([]*input, error) {
	h, owned := holders{}, make([][]feature, len(inputs))
	for i, in := range inputs {
		owned[i] = h.add(in)
	}
	end, unfinished := time.Now().Add(m.ShrinkTime), make([]bool, len(inputs))
	err := parallel.Each(ctx, m.Config().Workers, len(inputs), m.progress("Shrinking", 0, len(inputs)), func(ctx context.Context, i int) (err error) {
		// The small ones come first, and leave to the large ones what they do not use of their share.
		turns := (len(inputs)-i-1)/m.Config().Workers + 1
		inputs[i], err = m.shrink(ctx, inputs[i], owned[i], time.Now().Add(time.Until(end)/time.Duration(turns)))
		if unfinished[i] = errors.Is(err, context.DeadlineExceeded); unfinished[i] {
			err = ctx.Err()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	m.summary.Unfinished = slices.Contains(unfinished, true)
	return withoutSpares(inputs), nil
}

// shrink returns the smallest input found by a deadline that has some features, and ends no worse.
func (m *minimizer) shrink(ctx context.Context, in *input, features []feature, until time.Time) (*input, error) {
	// Stopping a run costs a restart of the target, so that is kept for one that hangs.
	ctx, cancel := context.WithDeadline(ctx, until.Add(250*time.Millisecond))
	defer cancel()
	good := func(trial *input) bool {
		return trial.doubt == "" && (trial.outcome == in.outcome || trial.outcome == runner.OK) && trial.has(features)
	}
	_, err := shrink.Input(ctx, in.data, func(ctx context.Context, trials [][]byte) (int, error) {
		for i, data := range trials {
			if time.Now().After(until) {
				return -1, context.DeadlineExceeded
			} else if len(data) == 0 { // fuzzers take no empty seed
				continue
			}
			trial, err := m.measure(ctx, in.name, data)
			if err == nil && good(trial) { // twice, so that luck is not taken for coverage
				trial, err = m.measure(ctx, in.name, data)
			}
			if err != nil {
				return -1, err
			} else if good(trial) {
				in = trial
				return i, nil
			}
		}
		return -1, nil
	})
	return in, err
}
