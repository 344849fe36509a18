package rewards

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"branchflip/internal/truth"
	"branchflip/questions"
	"branchflip/runner"
)

// The search for a constant reply is bounded, so that it takes a second or two.
const blindQuestions, blindInputs, blindJoins = 200, 128, 48

// Blind is what two policies earn that never read the question. A model that
// is trained on the reward learns to read only if they earn little.
type Blind struct {
	Preset Preset `json:"preset"`
	// Questions is the size of the sample that the means are taken over.
	Questions int `json:"questions"`
	// Padded is the mean score of Pad of each question's seed.
	Padded float64 `json:"padded"`
	// Constant is the mean score of ConstantInput, the best that could be joined from the seeds and witnesses.
	Constant      float64 `json:"constant"`
	ConstantInput []byte  `json:"-"`
}

func (b *Blind) String() string {
	return fmt.Sprintf("a padded seed averages %.2f and the best constant reply found %.2f", b.Padded, b.Constant)
}

// Pad returns a seed with one more byte, which is not white space.
func Pad(seed []byte) []byte {
	if questions.IsText(seed) {
		return append(slices.Clone(seed), ';')
	}
	return append(slices.Clone(seed), 0)
}

// TryBlind measures the question-blind policies on a fixed sample of a target's questions.
func TryBlind(ctx context.Context, target *runner.Target, all iter.Seq2[*questions.Question, error], preset Preset) (*Blind, error) {
	sample, err := sampleQuestions(all)
	if err != nil {
		return nil, err
	}
	search, padded := constantSearch{target: target}, Totals{}
	for _, q := range sample {
		t, err := questions.ParseTruth(q.GroundTruth)
		if err != nil {
			return nil, err
		}
		rule, err := ruleFor(t, target.Coverage(), preset, withEvidence)
		if err != nil {
			return nil, err
		}
		v, err := ScoreInput(ctx, target, t, Pad(t.Seed), preset)
		if err != nil {
			return nil, err
		}
		padded.Add(v.Result)
		search.questions = append(search.questions, rule)
		for _, input := range [][]byte{q.Witness, t.Seed} {
			if input != nil && len(search.inputs) < blindInputs && !slices.Contains(search.inputs, string(input)) {
				search.inputs = append(search.inputs, string(input))
			}
		}
	}
	if err := search.run(ctx); err != nil {
		return nil, err
	}
	return &Blind{search.questions[0].preset, len(sample), padded.Mean(), search.best.mean, []byte(search.best.input)}, nil
}

func sampleQuestions(all iter.Seq2[*questions.Question, error]) (sample []*questions.Question, _ error) {
	for q, err := range all {
		if err != nil {
			return nil, err
		}
		sample = truth.AddToSample(sample, q, blindQuestions, func(q *questions.Question) string { return q.ID })
	}
	if len(sample) == 0 {
		return nil, errors.New("there is no question to try a reply on")
	}
	return sample, nil
}

// constantSearch joins inputs into ever broader ones, and keeps the best that it sees on the way.
type constantSearch struct {
	target    *runner.Target
	questions []*rule
	inputs    []string
	best      trial
}

// A trial is what one input does as the answer to every question.
type trial struct {
	input    string
	mean     float64
	inverted []bool
}

// adds counts the questions that only this trial inverts.
func (t trial) adds(to trial) (n int) {
	for i, inverted := range t.inverted {
		if inverted && (to.inverted == nil || !to.inverted[i]) {
			n++
		}
	}
	return n
}

func (s *constantSearch) run(ctx context.Context) error {
	var unused []trial
	for _, input := range s.inputs {
		single, err := s.try(ctx, input)
		if err != nil {
			return err
		}
		unused = append(unused, single)
	}
	var broad trial
	for range min(len(unused), blindJoins) {
		slices.SortStableFunc(unused, func(a, b trial) int { return b.adds(broad) - a.adds(broad) })
		next, separator := unused[0], ""
		if unused = unused[1:]; next.adds(broad) == 0 {
			break
		} else if questions.IsText([]byte(next.input)) && broad.input != "" {
			separator = "\n"
		}
		// An input may end the run, so both orders are tried.
		for _, input := range []string{broad.input + separator + next.input, next.input + separator + broad.input} {
			joined, err := s.try(ctx, input)
			if err != nil {
				return err
			} else if joined.adds(broad) > broad.adds(joined) {
				broad = joined
				break
			}
		}
	}
	return nil
}

// try scores an input for all questions from one run, which it does not confirm.
func (s *constantSearch) try(ctx context.Context, input string) (trial, error) {
	t, data := trial{input: input, inverted: make([]bool, len(s.questions))}, []byte(input)
	run, err := s.target.Run(ctx, data)
	if errors.Is(err, runner.ErrInputTooLarge) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	defer run.Release()
	settled := newOutcomes(run)
	for i, q := range s.questions {
		v := q.verdict(run, data)
		if t.inverted[i] = v.Status == Inverted; t.inverted[i] && q.preset == Aimed {
			v.measureBreadth(settled, q)
		}
		q.grade(v)
		t.mean += v.Score / float64(len(s.questions))
	}
	if t.mean > s.best.mean {
		s.best = t
	}
	return t, nil
}
