package rewards

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"branchflip/internal/truth"
	"branchflip/questions"
	"branchflip/runner"
)

// Scorer scores answers to questions about several targets. It is safe for concurrent
// use. The function Open in package branchflip makes one from a config or a dataset.
type Scorer struct {
	targets []*runner.Target
	names   []string
}

// NewScorer returns a scorer that sends each question to the target that it names. If
// there is only one target, all questions go to it, whatever they call theirs.
func NewScorer(targets ...*runner.Target) (*Scorer, error) {
	if len(targets) == 0 {
		return nil, errors.New("a scorer needs a target")
	}
	s := &Scorer{targets: slices.Clone(targets)}
	for _, target := range targets {
		name := target.Config().Name
		if slices.Contains(s.names, name) {
			return nil, fmt.Errorf("two targets are named %q: rename one", name)
		}
		s.names = append(s.names, name)
	}
	return s, nil
}

// Targets returns the scorer's targets.
func (s *Scorer) Targets() []*runner.Target { return slices.Clone(s.targets) }

// Item decodes a question's ground truth and finds its target. It runs nothing, so an
// error is the question's own: it is damaged, or about another target or another build.
func (s *Scorer) Item(groundTruth, response string) (Item, error) {
	t, err := questions.ParseTruth(groundTruth)
	if err != nil {
		return Item{}, err
	}
	i, err := truth.Route(t.ID, t.Target, s.names)
	if err != nil {
		return Item{}, err
	}
	_, err = t.Locate(s.targets[i].Coverage())
	return Item{s.targets[i], t, response}, err
}

// Score runs the answer in a model's response. An error is never a score.
func (s *Scorer) Score(ctx context.Context, groundTruth, response string, preset Preset) (*Verdict, error) {
	item, err := s.Item(groundTruth, response)
	if err != nil {
		return nil, err
	}
	return Score(ctx, item.Target, item.Truth, response, preset)
}

// ScoreInput is Score for the bytes of an input.
func (s *Scorer) ScoreInput(ctx context.Context, groundTruth string, input []byte, preset Preset) (*Verdict, error) {
	item, err := s.Item(groundTruth, "")
	if err != nil {
		return nil, err
	}
	return ScoreInput(ctx, item.Target, item.Truth, input, preset)
}

// Close closes the scorer's targets.
func (s *Scorer) Close() {
	for _, target := range s.targets {
		target.Close()
	}
}
