package project

import (
	"context"

	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// Questions makes a target's questions from its corpus. opened is the target, started.
func (t Target) Questions(ctx context.Context, opened *runner.Target, options questions.Options) (*questions.Set, error) {
	corpus, err := questions.OpenCorpus(t.Corpus...)
	if err != nil {
		return nil, err
	}
	defer corpus.Close()
	options.Sources = t.Sources()
	return questions.Build(ctx, opened, corpus.Seeds, options)
}

// OpenScorer starts some targets as one scorer, which the caller must Close.
func (s *Selection) OpenScorer(ctx context.Context, targets []Target) (scorer *rewards.Scorer, err error) {
	var opened []*runner.Target
	defer func() {
		for i := 0; i < len(opened) && err != nil; i++ {
			opened[i].Close()
		}
	}()
	for _, target := range targets {
		t, err := s.Open(ctx, target)
		if err != nil {
			return nil, err
		}
		opened = append(opened, t)
	}
	return rewards.NewScorer(opened...)
}
