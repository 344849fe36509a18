package rewards

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"branchflip/questions"
	"branchflip/runner"
)

// Check is one response whose due is known, and what the scorer gave it.
type Check struct {
	Name    string `json:"name"`
	Due     string `json:"due"`
	Got     Result `json:"got"`
	Correct bool   `json:"correct"`
}

// junk is none of the null inputs, so that it tests what they are meant to stand for.
var junk = []byte("%%)(Wx~ 3$]{ jq!")

// SelfTestReport is the result of SelfTest.
type SelfTestReport struct {
	// Question is the best one with a witness, or else the best, and Checks are its checks.
	Question *questions.Question `json:"question"`
	Checks   []Check             `json:"checks"`
	// Sampled other questions were checked too, Witnesses of them with a witness.
	Sampled   int     `json:"sampled"`
	Witnesses int     `json:"witnesses"`
	JunkMean  float64 `json:"junk_mean"`
	Failures  []Check `json:"failures"`
	// Inversions counts the checks that were paid as one. With none, the test has
	// not shown that a right answer is paid, and Unchecked says so.
	Inversions int      `json:"inversions"`
	Unchecked  []string `json:"unchecked"`
	// Blind is what replies earn that ignore their question.
	Blind *Blind `json:"blind"`
}

// SelfTest checks the scorer on one question of a set that is not empty, and on a
// sample from all over the set. It scores responses whose due is known: the seed,
// a near copy, junk, a malformed reply and, if there is one, the witness. It ends with TryBlind.
func SelfTest(ctx context.Context, target *runner.Target, set *questions.Set, preset Preset, sample int) (*SelfTestReport, error) {
	report := &SelfTestReport{Failures: []Check{}, Unchecked: []string{}}
	for q, err := range set.All() {
		if err != nil {
			return nil, err
		}
		if report.Question == nil || q.Witness != nil {
			report.Question = q
		}
		if q.Witness != nil || set.Report.WithWitness == 0 {
			break
		}
	}
	var junkTotals Totals
	test := func(q *questions.Question) ([]Check, error) {
		checks, err := checkQuestion(ctx, target, q, preset)
		for _, check := range checks {
			if !check.Correct {
				report.Failures = append(report.Failures, check)
			}
			if check.Got.Status == Inverted {
				report.Inversions++
			}
			if check.Name == "junk" {
				junkTotals.Add(check.Got)
			}
		}
		return checks, err
	}
	var err error
	if report.Checks, err = test(report.Question); err != nil {
		return nil, err
	}
	sample = min(sample, set.Len())
	for i := range sample {
		q, err := set.At(i * set.Len() / sample)
		if err != nil {
			return nil, err
		}
		if q.ID == report.Question.ID {
			continue
		}
		if _, err := test(q); err != nil {
			return nil, err
		}
		if report.Sampled++; q.Witness != nil {
			report.Witnesses++
		}
	}
	report.JunkMean = junkTotals.Mean()
	if report.Inversions == 0 {
		report.Unchecked = append(report.Unchecked, "that a right answer is paid, because no input is known that inverts any question; "+
			"add a seed that takes the wanted side of one")
	}
	report.Blind, err = TryBlind(ctx, target, set.All(), preset)
	return report, err
}

func checkQuestion(ctx context.Context, target *runner.Target, q *questions.Question, preset Preset) (checks []Check, err error) {
	truth, err := questions.ParseTruth(q.GroundTruth)
	if err != nil {
		return nil, err
	}
	if preset, err = preset.For(truth); err != nil {
		return nil, err
	}
	check := func(name, response, due string, correct func(*Verdict) bool) {
		var v *Verdict
		if err != nil {
			return
		}
		if v, err = Score(ctx, target, truth, response, preset); err == nil {
			checks = append(checks, Check{name, due, v.Result, correct(v)})
		}
	}
	copyScore := 0.0
	if preset == Classic {
		copyScore = 0.1
	}
	check("seed", Format(q.Seed), fmt.Sprintf("copied, %g, all waypoints passed", copyScore), func(v *Verdict) bool {
		return v.Status == Copied && v.Score == copyScore && !v.Undecided && !slices.ContainsFunc(v.Steps, func(s Step) bool { return !s.Passed })
	})

	// White space can matter to a target, and junk can be lucky. Either is
	// due 2 only if a run of its own, apart from the scorer, shows why.
	for _, trial := range []struct {
		name  string
		input []byte
	}{{"near copy", append(bytes.Clone(q.Seed), ' ')}, {"junk", junk}} {
		due, correct, runErr := dueOf(ctx, target, truth, trial.input, preset)
		if runErr != nil {
			return nil, runErr
		}
		check(trial.name, Format(trial.input), due, correct)
	}

	check("malformed", "<think>I could say <answer>1</answer>.</think> But I will not.", "malformed, 0", func(v *Verdict) bool {
		return v.Status == Malformed && v.Score == 0 && v.Outcome == NotRun
	})
	if q.Witness != nil {
		check("witness", "<think>Another seed does it.</think>\n"+Format(q.Witness), preset.inversionDue(), preset.paysInversion)
	}
	return checks, err
}

func dueOf(ctx context.Context, target *runner.Target, truth *questions.Truth, input []byte, preset Preset) (string, func(*Verdict) bool, error) {
	f, err := truth.Locate(target.Coverage())
	if err != nil {
		return "", nil, err
	}
	if len(input) > target.Config().MaxInput {
		return "malformed, 0: too large", func(v *Verdict) bool { return v.Status == Malformed && v.Score == 0 }, nil
	}
	run, err := target.Run(ctx, input)
	if err != nil {
		return "", nil, err
	}
	defer run.Release()
	if err := target.Examine(ctx, input, run, f); err != nil {
		return "", nil, err
	}
	switch tally := run.Branches(f, &truth.Hints)[truth.Branch]; {
	case tally.Side(truth.Want).Min > 0:
		return preset.inversionDue() + ": it happens to flip the branch", preset.paysInversion, nil
	case preset != Classic && questions.IsText(truth.Seed) && bytes.Equal(bytes.TrimSpace(input), bytes.TrimSpace(truth.Seed)):
		return "copied, 0", func(v *Verdict) bool { return v.Status == Copied && v.Score == 0 }, nil
	default:
		status, most := Missed, 1.0
		if tally.Reached() {
			status = Reached
		}
		if preset == Aimed {
			most = 0.1
		}
		return fmt.Sprintf("%s, at most %g", status, most), func(v *Verdict) bool { return v.Status == status && v.Score <= most }, nil
	}
}

func (p Preset) inversionDue() string {
	if p == Aimed {
		return fmt.Sprintf("inverted, from %g to 2 by its breadth", leastAimed)
	}
	return "inverted, 2"
}

func (p Preset) paysInversion(v *Verdict) bool {
	return v.Status == Inverted && (v.Score == 2 || p == Aimed && v.Lowered != "" && v.Score >= leastAimed && v.Score < 2)
}
