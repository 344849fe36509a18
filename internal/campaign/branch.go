package campaign

import (
	"context"
	"time"

	"branchflip/internal/attempt"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// nextBranch returns the task of asking about the best open branch, or nil if there is none.
func (c *campaign) nextBranch(ctx context.Context) (task, error) {
	p := c.queue.best(c.tracker.Covers)
	if c.queue.needsMore(time.Now(), p, c.tracker.Outcomes()) {
		if err := c.makeQuestions(ctx); err != nil {
			return nil, err
		}
		p = c.queue.best(c.tracker.Covers)
	}
	if p == nil {
		return nil, nil
	}
	p.busy = true
	return func(ctx context.Context) result { return c.askBranch(ctx, p) }, nil
}

// makeQuestions adds a batch to the queue.
func (c *campaign) makeQuestions(ctx context.Context) error {
	start := time.Now()
	set, err := c.tracker.Questions(ctx, c.queue.batch, func(id string) bool {
		t := c.results.threads[id]
		return c.queue.known[id] || t != nil && (t.solved() || len(t.asks) >= c.queue.maxAttempts)
	})
	if err != nil {
		return err
	}
	defer set.Close()
	if c.queue.supply.made.IsZero() {
		for _, warning := range set.Report.Warnings {
			c.Notify.Notef("%s", warning)
		}
	}
	var batch []*pending
	for q, err := range set.All() {
		if err != nil {
			return err
		}
		p, err := c.pendingOf(q)
		if err != nil {
			return err
		}
		batch = append(batch, p)
	}
	c.queue.refill(time.Now(), batch, c.tracker.Outcomes())
	c.scheduler.pacer.spend(time.Now(), time.Since(start))
	return nil
}

// pendingOf gives a question the attempts that earlier runs have made.
func (c *campaign) pendingOf(q *questions.Question) (p *pending, err error) {
	p = &pending{Question: q}
	t := c.results.threads[q.ID]
	if p.truth, err = questions.ParseTruth(q.GroundTruth); err != nil || t == nil {
		return p, err
	}
	p.attempts = len(t.asks)
	asks, err := c.results.readAsks(t.asks[max(0, len(t.asks)-attempt.ShownTurns):])
	for _, ask := range asks {
		p.history = append(p.history, ask.Turn())
	}
	return p, err
}

// An answer is a scored reply to a question.
type answer struct {
	attempt.Record
	verdict *rewards.Verdict
	run     *runner.Result // if the input may be worth keeping
}

// askBranch runs on a worker, which has the question to itself.
func (c *campaign) askBranch(ctx context.Context, p *pending) (r result) {
	var answers []answer
	for i := range min(c.queue.burst, c.queue.maxAttempts-p.attempts) {
		var a answer
		start := time.Now()
		ask := attempt.Branch{Question: p.Question, Attempt: p.attempts + i, History: p.history}
		ask.Score = func(ctx context.Context, response string) (*rewards.Verdict, error) {
			if !c.solver.IsBuiltin() {
				start = time.Now() // waiting is not work
			}
			v, err := rewards.Score(ctx, c.target, p.truth, response, rewards.Strict)
			if err == nil && v.Status != rewards.Inverted && !c.solver.IsBuiltin() {
				err = v.Explain(ctx, c.target, p.truth)
			}
			return v, err
		}
		if a.Record, a.verdict, r.err = ask.Ask(ctx, c.solver); r.err == nil && finished(a.Outcome) {
			a.run, r.err = c.target.Run(ctx, a.verdict.Input)
		}
		if r.err != nil {
			break
		}
		if answers, r.work = append(answers, a), r.work+time.Since(start); c.queue.isLast(a.Record) {
			break
		}
	}
	r.apply = func() error {
		if p.busy = false; attempt.Triage(r.err) == attempt.Skip {
			c.queue.remove(p)
			c.queue.refused[p.ID] = true
		}
		for _, a := range answers {
			if err := c.recordAnswer(p, a); err != nil {
				return err
			}
		}
		return nil
	}
	return r
}

// recordAnswer also hands an answer to the fuzzer if it inverts its branch, adds coverage or crashes.
func (c *campaign) recordAnswer(p *pending, a answer) (err error) {
	input, inverted, gain := a.verdict.Input, a.Status == rewards.Inverted, 0
	ask := &Ask{ID: p.ID, Seconds: secondsSince(c.results.resumed), Model: c.solver.Label(), Record: a.Record}
	if a.run != nil {
		defer a.run.Release()
		if ask.Accepted = finished(a.run.Outcome) && (inverted || c.tracker.Gain(a.run) > 0); ask.Accepted {
			c.firstSight(input, false)
			if gain, err = c.track(input, a.run); err != nil {
				return err
			}
			ask.Gain = c.credit(gain)
		}
	}
	if a.verdict.Crash != nil && c.answerCrashed(input, a.verdict.Crash) || ask.Accepted || inverted {
		ask.Input = input
	}
	if !p.recorded {
		if err := c.results.record(Event{Question: p.Question}); err != nil {
			return err
		}
		p.recorded = true
	}
	// The journal comes first, since a restart offers all that is in it.
	event := Event{Ask: ask, Spent: c.solver.Spent()}
	if err := c.results.record(event); err != nil {
		return err
	}
	c.scheduler.pacer.answered(gain)
	c.queue.answered(p, a.Record)
	return c.offer(&event)
}
