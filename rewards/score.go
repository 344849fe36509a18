// Package rewards scores a model's answer to a question by running it.
package rewards

import (
	"context"
	"errors"

	"branchflip/questions"
	"branchflip/runner"
)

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
	// Breadth is the share of other questions that an inverting answer flips too, under the preset
	// Aimed, which forgives one. If it is above 0, the score is below 2, and Lowered says so in words.
	Breadth float64 `json:"breadth,omitempty"`
	Lowered string  `json:"lowered,omitempty"`
	// Problem says why the answer is malformed.
	Problem string `json:"problem,omitempty"`
}

// Verdict is a Result with the evidence for it.
type Verdict struct {
	Result
	// Problem is that of the Result.
	Problem string `json:"problem,omitempty"`
	Input   []byte `json:"input_b64"`
	// Steps are the question's waypoints.
	Steps []Step `json:"steps"`
	// Crash is set if the input crashed the target.
	Crash *Crash `json:"crash,omitempty"`
	// Ending and Operands, which are what the condition compared, are set by Explain if there are any.
	Ending   *Ending `json:"ending,omitempty"`
	Operands string  `json:"operands,omitempty"`

	want bool
}

// Passed says of each of the question's waypoints whether the answer passed it.
// It is nil if the answer was not run.
func (v *Verdict) Passed() (passed []bool) {
	for _, step := range v.Steps {
		passed = append(passed, step.Passed)
	}
	return passed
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
	input, problem := Extract(response)
	return score(ctx, target, truth, input, problem, preset)
}

// ScoreInput is Score for the bytes of an input, in place of a response that holds them.
func ScoreInput(ctx context.Context, target *runner.Target, truth *questions.Truth, input []byte, preset Preset) (*Verdict, error) {
	return score(ctx, target, truth, input, nil, preset)
}

// score checks the question even if a problem with the answer means that there is no input.
func score(ctx context.Context, target *runner.Target, truth *questions.Truth, input []byte, problem error, preset Preset) (*Verdict, error) {
	rule, err := ruleFor(truth, target.Coverage(), preset, withEvidence)
	if err != nil {
		return nil, err
	}
	return rule.score(ctx, target, input, problem)
}

func (r *rule) score(ctx context.Context, target *runner.Target, input []byte, problem error) (v *Verdict, err error) {
	if program := new(ProgramError); errors.As(problem, &program) {
		var fault string
		if input, fault, err = program.Run(ctx, target); err != nil {
			return nil, err
		} else if problem = nil; fault != "" {
			problem = errors.New(fault)
		}
	}
	if problem == nil {
		if v, err = r.judge(ctx, target, input); errors.Is(err, runner.ErrInputTooLarge) {
			problem = err
		} else if err != nil {
			return nil, err
		}
	}
	if problem != nil {
		return &Verdict{Result: Result{ID: r.truth.ID, Status: Malformed, Outcome: NotRun, Problem: problem.Error()}, Problem: problem.Error()}, nil
	}
	r.grade(v)
	return v, nil
}
