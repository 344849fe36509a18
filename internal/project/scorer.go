package project

import (
	"context"

	"branchflip/rewards"
	"branchflip/runner"
)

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
