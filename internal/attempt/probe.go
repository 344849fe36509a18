package attempt

import (
	"context"

	"branchflip/internal/model"
)

// Probe tests a language model's settings with a request that any model can answer.
func (s *Solver) Probe(ctx context.Context) error {
	if s.client == nil {
		return nil
	}
	_, err := s.client.Complete(ctx, []model.Message{{Role: "user", Content: "Reply with the word OK."}})
	return err
}
