package rewards

import (
	"context"

	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

// An inversion is confirmed by a second run, and by more if luck may play a part.
var confirmations = runner.Repeats{Calm: 1, Clocked: 2, Shaky: 5, Lucky: 20}

func judge(ctx context.Context, target *runner.Target, truth *questions.Truth, f *llvmcov.Function, input []byte, preset Preset) (*Verdict, error) {
	decide := func(run *runner.Result) (*Verdict, error) {
		v := verdictOf(run, target.Coverage(), truth, f, input)
		if !v.Undecided {
			return v, nil
		}
		err := target.Examine(ctx, input, run, f)
		return verdictOf(run, target.Coverage(), truth, f, input), err
	}
	first, err := target.Run(ctx, input)
	if err != nil {
		return nil, err
	}
	defer first.Release()
	v, err := decide(first)
	if err != nil || v.Status != Inverted {
		return v, err
	}
	for again, err := range target.Replays(ctx, input, first, confirmations) {
		if err != nil {
			return nil, err
		}
		second, err := decide(again)
		again.Release()
		if second.Flaky = true; err != nil || second.Status != Inverted {
			return second, err
		}
	}
	if preset == Aimed {
		err = v.measureBreadth(newOutcomes(target, first), truth, f)
	}
	return v, err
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
	v.Crash = CrashOf(run)
	return v
}
