package campaign

import (
	"context"
	"time"

	"branchflip/internal/attempt"
)

// nextWide returns the task of a wide ask, or nil if it has nothing to ask.
func (c *campaign) nextWide(ctx context.Context, r *rung) (task, error) {
	kind, start := attempt.Wides[r.kind], time.Now()
	subject := attempt.Subject{
		Target: c.target.Config().Name, Tracker: c.tracker, PromptTokens: c.Questions.MaxPromptTokens, Python: c.hasPython,
		Asked: c.results.Asks[r.kind].Requests + r.inFlight, Shown: c.results.shown,
	}
	if last := c.results.latest(r.kind); kind.Sampled && last != nil {
		event, err := c.results.read(last.At)
		if err != nil {
			return nil, err
		}
		subject.Last = &attempt.Turn{Response: event.Reply.Text, Feedback: last.feedback()}
	}
	request, err := kind.Prepare(ctx, subject)
	c.scheduler.pacer.spend(time.Now(), time.Since(start))
	if r.outcomes = c.tracker.Outcomes(); request == nil {
		r.fruitless = patience
		return nil, err
	}
	c.results.countShown(request.Gaps, 1) // at once, so that requests in flight together show different gaps
	return func(ctx context.Context) result {
		reply, err := request.Ask(ctx, c.solver)
		return result{err: err, apply: func() error {
			c.results.countShown(request.Gaps, -1) // the journal counts those of a reply
			if err != nil {
				r.outcomes = -1 // a failure is no reason for the kind to rest
				return nil
			}
			r.fruitless, r.refused = r.fruitless+1, 0 // until one of its inputs is kept
			numbered := &Reply{Number: c.results.nextReply(), Kind: r.kind, Model: c.solver.Label(), Gaps: request.Gaps, Reply: reply}
			return c.results.record(Event{Reply: numbered, Spent: c.solver.Spent()})
		}}
	}, nil
}
