package rewards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

// String words a waypoint as something for an input to do.
func (s Step) String() string {
	switch s.Kind {
	case questions.PassGuard:
		if s.Name == "" {
			return fmt.Sprintf("pass the condition on line %d", s.Line)
		}
		return fmt.Sprintf("make `%s` %t (line %d)", s.Name, s.Value, s.Line)
	case questions.EvaluateCondition:
		return fmt.Sprintf("evaluate `%s` (line %d)", s.Name, s.Line)
	}
	return "enter " + cmp.Or(s.Display, (&llvmcov.Function{Name: s.Name}).DisplayName())
}

// Explain adds the Ending and the Operands to a verdict of Score, and so to its Feedback.
// It takes up to three more runs, so it leaves out an input that ran out of time or memory.
func (v *Verdict) Explain(ctx context.Context, target *runner.Target, truth *questions.Truth) error {
	if v.Outcome == NotRun || v.Outcome == runner.Timeout || v.Outcome == runner.OOM {
		return nil
	}
	f, err := truth.Locate(target.Coverage())
	if err != nil {
		return err
	}
	run, err := target.Run(ctx, v.Input)
	if err != nil {
		return err
	}
	defer run.Release()
	if v.Ending = EndingOf(run); !run.Branches(f, &truth.Hints)[truth.Branch].Reached() {
		return nil
	}
	operands, err := target.Operands(ctx, v.Input, run, []runner.Probe{{Function: f, Outcome: llvmcov.Outcome{Branch: truth.Branch}, Hints: &truth.Hints}})
	if err == nil {
		v.Operands = operands[0].String()
	}
	return err
}

// Feedback says in a few sentences what the answer did and where it left the
// path, in words that can go back to the model.
func (v *Verdict) Feedback() string {
	var text []string
	say := func(format string, args ...any) { text = append(text, fmt.Sprintf(format, args...)) }
	switch left := slices.IndexFunc(v.Steps, func(s Step) bool { return !s.Passed }); {
	case v.Status == Malformed:
		say("The reply has no usable answer: %s.", strings.TrimSuffix(v.Problem, "."))
	case v.Status == Inverted:
		if say("The input made the condition %t.", v.want); v.Lowered != "" {
			say("Its score is lowered, because %s.", v.Lowered)
		}
	case v.Status == Copied:
		say("The input is the seed again.")
	case v.Status == Reached:
		say("The input evaluated the condition, but never made it %t.", v.want)
	case left > 0:
		say("The input did %s, but left the path there: it did not %s.", v.Steps[left-1], v.Steps[left])
	case left == 0:
		say("The input left the path at once: it did not %s.", v.Steps[left])
	}
	if v.Operands != "" {
		say("The compiled condition compared %s.", v.Operands)
	}
	switch {
	case v.Crash != nil && len(v.Crash.Stack) > 0:
		say("It crashed the program in %s (%s).", v.Crash.Stack[0], v.Crash.Signal)
	case v.Crash != nil:
		say("It crashed the program (%s).", v.Crash.Signal)
	case v.Outcome == runner.Timeout:
		say("It ran out of time.")
	case v.Outcome == runner.OOM:
		say("It used too much memory or disk space.")
	case v.Outcome == runner.Exit:
		say("It made the program exit.")
	}
	if v.Ending != nil {
		say("%s", v.Ending)
	}
	if v.Undecided {
		say("The counts of this run cannot tell whether the condition was %t, which is not paid.", v.want)
	}
	if v.Flaky {
		say("It made the condition %t in one run but not in another, which is not paid.", v.want)
	}
	return strings.Join(text, " ")
}
