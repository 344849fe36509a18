// Package rewards scores a model's answer to a question by running it.
package rewards

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

// Preset is a way to turn what an answer did into a score.
type Preset string

// The presets. The empty Preset is Strict.
const (
	// Strict pays only for progress that junk does not make too.
	Strict Preset = "strict"
	// Classic pays 2 for an inversion and 1 for a reach, as R1-Fuzz does.
	Classic Preset = "classic"
)

// ParsePreset returns the preset of a name.
func ParsePreset(name string) (Preset, error) {
	switch preset := Preset(strings.ToLower(name)); preset {
	case "":
		return Strict, nil
	case Strict, Classic:
		return preset, nil
	}
	return "", fmt.Errorf("unknown preset %q: use strict or classic", name)
}

// Status says how far an answer got.
type Status string

// The statuses.
const (
	Inverted  Status = "inverted"  // the wanted outcome really happened
	Reached   Status = "reached"   // the condition was evaluated, never with that outcome
	Missed    Status = "missed"    // it was not evaluated
	Copied    Status = "copied"    // the seed again
	Malformed Status = "malformed" // no usable answer
)

// NotRun is the outcome of a malformed answer.
const NotRun runner.Outcome = "not_run"

// Result is the verdict on one answer.
type Result struct {
	ID      string         `json:"id"`
	Score   float64        `json:"score"`
	Status  Status         `json:"status"`
	Outcome runner.Outcome `json:"outcome"`
	// Undecided marks an answer that may have had the wanted outcome, in a run
	// that was cut short where its counts cannot tell. It is not paid for that.
	Undecided bool `json:"undecided"`
	// Flaky marks an answer that had the wanted outcome in one run but not in
	// another. It is scored by the run that did not.
	Flaky bool `json:"flaky"`
}

// Verdict is a Result with the evidence for it.
type Verdict struct {
	Result
	// Problem says why the answer is malformed.
	Problem string `json:"problem,omitempty"`
	Input   []byte `json:"input_b64"`
	// Steps are the question's waypoints.
	Steps []Step `json:"steps"`
	// Crash is set if the input crashed the target.
	Crash *Crash `json:"crash,omitempty"`

	want bool
}

// Step is a waypoint, and whether an answer passed it.
type Step struct {
	questions.Waypoint
	Passed bool `json:"passed"`
}

// Crash describes how an input crashed the target.
type Crash struct {
	Signal string   `json:"signal"`
	Stack  []string `json:"stack"` // innermost first
	Stderr string   `json:"stderr"`
}

// Score runs the answer in a response on the question's target. An error is a
// failure of ours, such as a question from another build, and never a score.
func Score(ctx context.Context, target *runner.Target, truth *questions.Truth, response string, preset Preset) (*Verdict, error) {
	preset, err := ParsePreset(string(preset))
	if err != nil {
		return nil, err
	}
	f, err := truth.Locate(target.Coverage())
	if err != nil {
		return nil, err
	}
	input, problem := Extract(response)
	var v *Verdict
	if problem == nil {
		if v, err = judge(ctx, target, truth, f, input); errors.Is(err, runner.ErrInputTooLarge) {
			problem = err
		} else if err != nil {
			return nil, err
		}
	}
	if problem != nil {
		return &Verdict{Result: Result{ID: truth.ID, Status: Malformed, Outcome: NotRun}, Problem: problem.Error()}, nil
	}
	if v.Status != Inverted && isCopy(input, truth.Seed, preset) {
		v.Status = Copied
	}
	v.Score = preset.score(v)
	return v, nil
}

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

func isCopy(input, seed []byte, preset Preset) bool {
	if preset == Strict && questions.IsText(seed) {
		input, seed = bytes.Join(bytes.Fields(input), nil), bytes.Join(bytes.Fields(seed), nil)
	}
	return bytes.Equal(input, seed)
}

func (p Preset) score(v *Verdict) float64 {
	switch {
	case v.Status == Inverted:
		return 2
	case p == Strict && v.Status == Copied:
		return 0
	case p == Strict:
		d := share(v.Steps, func(s Step) bool { return !s.Free })
		return 0.1 + 0.9*d*d
	case v.Status == Copied:
		return 0.1
	case v.Status == Reached:
		return 1
	default:
		d := share(v.Steps, func(s Step) bool { return s.Kind == questions.EnterFunction })
		return d * d
	}
}

// share returns how many of the steps that count were passed, or 0 if none count.
func share(steps []Step, counts func(Step) bool) float64 {
	var passed, all float64
	for _, s := range steps {
		if counts(s) {
			if all++; s.Passed {
				passed++
			}
		}
	}
	return passed / max(all, 1)
}
