package rewards

import (
	"context"
	"slices"
	"strings"

	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

// An inversion is confirmed by a second run, and by more if the two differ at all.
const calmConfirmations, shakyConfirmations = 1, 5

func judge(ctx context.Context, target *runner.Target, truth *questions.Truth, f *llvmcov.Function, input []byte) (*Verdict, error) {
	attempt := func() (*runner.Result, *Verdict, error) {
		run, err := target.Run(ctx, input)
		if err != nil {
			return nil, nil, err
		}
		v := verdictOf(run, target.Coverage(), truth, f, input)
		if v.Undecided {
			if err := target.Examine(ctx, input, run, f); err != nil {
				return nil, nil, err
			}
			v = verdictOf(run, target.Coverage(), truth, f, input)
		}
		return run, v, nil
	}
	first, v, err := attempt()
	if err != nil {
		return nil, err
	}
	defer first.Release()
	for n, needed := 0, calmConfirmations; v.Status == Inverted && n < needed; n++ {
		again, second, err := attempt()
		if err != nil {
			return nil, err
		}
		// Runs that are stopped always differ, in how far they got.
		stopped := first.Outcome == runner.Timeout || first.Outcome == runner.OOM
		if !slices.Equal(first.Counters, again.Counters) && !stopped {
			needed = shakyConfirmations
		}
		if second.Status != Inverted {
			v, second.Flaky = second, true
		}
		again.Release()
	}
	return v, nil
}

func verdictOf(run *runner.Result, program *llvmcov.Program, truth *questions.Truth, f *llvmcov.Function, input []byte) *Verdict {
	v := &Verdict{Result: Result{ID: truth.ID, Status: Missed, Outcome: run.Outcome}, Input: input, want: truth.Want}
	tallies := run.Branches(f, &truth.Hints)
	wanted := tallies[truth.Branch].Side(truth.Want)
	v.Undecided = wanted.Min == 0 && wanted.Max > 0
	if wanted.Min > 0 {
		v.Status = Inverted
	} else if tallies[truth.Branch].Reached() {
		v.Status = Reached
	}
	for _, w := range truth.Waypoints {
		v.Steps = append(v.Steps, Step{w, w.Passed(program, run.Counters, tallies)})
	}
	if run.Outcome == runner.Crash {
		v.Crash = &Crash{Signal: run.Signal.String(), Stderr: strings.ToValidUTF8(string(run.Stderr), "?")}
		for _, call := range run.Trace() {
			v.Crash.Stack = append(v.Crash.Stack, call.Function.DisplayName())
		}
	}
	return v
}
