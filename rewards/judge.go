package rewards

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"branchflip/internal/truth"
	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

// An inversion is confirmed by a second run, and by more if luck may play a part.
var confirmations = runner.Repeats{Calm: 1, Clocked: 2, Shaky: 5, Lucky: 20}

// A rule is what scores the answers to one question on one build.
type rule struct {
	truth     *questions.Truth
	function  *llvmcov.Function
	preset    Preset
	waypoints []questions.Waypoint // the question's, or none if nothing depends on them
	entries   []llvmcov.Count      // by waypoint, of the functions to enter, which saves looking them up for each answer
	isCopy    func(input []byte) bool
	decoys    func() truth.Samples // under Aimed, where only an inversion needs them
}

// detail says what a caller reads of a verdict.
type detail int

const (
	withEvidence detail = iota
	resultOnly
)

// A question usually has several answers, so the rules of this many are kept.
const recentQuestions = 512

// ruleFor refuses a question that does not fit the build or the preset, so that this does not depend on the answer.
func ruleFor(t *questions.Truth, program *llvmcov.Program, preset Preset, wanted detail) (r *rule, err error) {
	r = &rule{truth: t}
	if r.function, err = t.Locate(program); err != nil {
		return nil, err
	}
	if r.preset, err = preset.For(t); err != nil {
		return nil, err
	}
	if wanted == withEvidence || r.preset != Aimed { // which pays nothing for waypoints
		r.waypoints = t.Waypoints
	}
	r.isCopy, r.entries = r.preset.copyTest(t.Seed), make([]llvmcov.Count, len(r.waypoints))
	for i, w := range r.waypoints {
		if w.Kind == questions.EnterFunction {
			r.entries[i] = program.Entries(w.Name)
		}
	}
	if r.preset != Aimed {
		return r, nil
	}
	if err := truth.CheckSamples(t.Decoys, program); err != nil {
		return nil, fmt.Errorf("question %s: %w", t.ID, err)
	}
	r.decoys = sync.OnceValue(func() truth.Samples {
		samples, _ := truth.DecodeSamples(t.Decoys, program) // they have been checked
		return samples
	})
	return r, nil
}

func (r *rule) judge(ctx context.Context, target *runner.Target, input []byte) (*Verdict, error) {
	// settle runs an input again if its counts cannot tell.
	settle := func(v *Verdict, run *runner.Result) (*Verdict, error) {
		if !v.Undecided {
			return v, nil
		}
		err := target.Examine(ctx, input, run, r.function)
		return r.verdict(run, input), err
	}
	var v *Verdict
	first, err := target.Glance(ctx, input, func(run *runner.Result) bool {
		v = r.verdict(run, input)
		return v.Undecided || v.Status == Inverted
	})
	if err != nil {
		return nil, err
	}
	defer first.Release()
	if v, err = settle(v, first); err != nil {
		return v, err
	} else if v.Status != Inverted {
		return r.confirmProgress(ctx, target, v)
	}
	measured := r.preset != Aimed
	for again, err := range target.Replays(ctx, input, first, confirmations) {
		if err != nil {
			return nil, err
		}
		second, err := settle(r.verdict(again, input), again)
		if !measured && target.KeepsState() { // what earlier answers have left in a cache must not hide breadth
			v.measureBreadth(newOutcomes(again), r)
			measured = true
		}
		again.Release()
		if second.Flaky = true; err != nil || second.Status != Inverted {
			return second, err
		}
	}
	if !measured {
		v.measureBreadth(newOutcomes(first), r)
	}
	return v, nil
}

// confirmProgress keeps the state that earlier answers have left from earning a share of the score for one that does not invert.
func (r *rule) confirmProgress(ctx context.Context, target *runner.Target, v *Verdict) (*Verdict, error) {
	if !target.KeepsState() || r.preset.score(v) <= r.preset.score(&Verdict{}) {
		return v, nil
	}
	run, err := target.RunFresh(ctx, v.Input)
	if err != nil {
		return nil, err
	}
	defer run.Release()
	if fresh := r.verdict(run, v.Input); r.preset.score(fresh) < r.preset.score(v) {
		return fresh, nil
	}
	return v, nil
}

func (r *rule) verdict(run *runner.Result, input []byte) *Verdict {
	t := r.truth
	v := &Verdict{Result: Result{ID: t.ID, Status: Missed, Outcome: run.Outcome}, Input: input, want: t.Want}
	tally := run.Tallies(r.function, &t.Hints)
	wanted := tally(t.Branch).Side(t.Want)
	v.Undecided = wanted.Min == 0 && wanted.Max > 0
	if wanted.Min > 0 {
		v.Status = Inverted
	} else if tally(t.Branch).Reached() {
		v.Status = Reached
	}
	v.Crash, v.Steps = CrashOf(run), slices.Grow(v.Steps, len(r.waypoints))
	for i, w := range r.waypoints {
		if w.Kind == questions.EnterFunction {
			v.Steps = append(v.Steps, Step{w, r.entries[i].Eval(run.Counters) > 0})
		} else {
			v.Steps = append(v.Steps, Step{w, w.PassedAt(tally(w.Branch))})
		}
	}
	return v
}
