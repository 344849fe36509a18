package campaign

import (
	"context"
	"time"

	"branchflip/internal/attempt"
)

// A task runs on a worker: it asks the model, and runs the answers. It must not touch the campaign's state.
type task func(ctx context.Context) result

// A result is what a worker hands back.
type result struct {
	work time.Duration // without the wait for a language model
	err  error
	rung *rung // nil if it only tested the model
	// apply, if set, takes in the answers on the campaign's goroutine, even after an error.
	apply func() error
}

// The states in which nothing is asked for as long as the coverage stays the same.
const nothingToAsk, budgetSpent = "no open question", "budget spent"

// dispatch starts as many tasks as may run.
func (c *campaign) dispatch(ctx context.Context) (err error) {
	for c.scheduler.hasRoom() && !c.inOvertime() {
		var next task
		var from *rung
		if c.state = c.scheduler.obstacle(time.Now(), progress{c.inputs, len(c.backlog), c.lastFind, c.answersPay()}); c.state == "" {
			if next, from, err = c.nextAsk(ctx); err != nil {
				return err
			}
		}
		if next == nil && c.scheduler.probeDue(time.Now()) {
			next = func(ctx context.Context) result { return result{err: c.solver.Probe(ctx)} }
		}
		if next != nil {
			c.start(ctx, next, from)
		} else if c.state != "" {
			return nil
		} else {
			break
		}
	}
	switch {
	case c.scheduler.inFlight > 0:
		c.state = "asking"
	case c.nextSource() != nil:
		c.state = runningAnswers
	case c.unaffordable != nil:
		c.state = budgetSpent
		c.scheduler.outOfBudget(c.unaffordable)
	default:
		c.state = nothingToAsk
	}
	return nil
}

// nextAsk returns a task of the best kind that has one. A kind that is only busy is waited for.
func (c *campaign) nextAsk(ctx context.Context) (next task, _ *rung, err error) {
	for _, r := range c.ladder.order(c.tracker.Outcomes()) {
		switch wide, last := attempt.Wides[r.kind], c.results.latest(r.kind); {
		case wide == nil:
			next, err = c.nextBranch(ctx)
		case wide.Sampled && (r.inFlight > 0 || last != nil && last.unproven()): // its next request tells what came of the last
			return nil, nil, nil
		default:
			next, err = c.nextWide(ctx, r)
		}
		if next != nil {
			return next, r, nil
		} else if err != nil || r.inFlight > 0 {
			break
		}
	}
	return nil, nil, err
}

// exhausted reports that only a fuzzer could bring more coverage or more to ask.
func (c *campaign) exhausted() bool {
	if c.scheduler.inFlight > 0 || len(c.backlog) > 0 || c.nextSource() != nil {
		return false
	}
	mayGetQuestions := c.ladder.rung(attempt.BranchName) != nil && c.tracker.Outcomes() > c.queue.supply.outcomes
	return c.state == budgetSpent || c.state == nothingToAsk && !mayGetQuestions
}

func (c *campaign) inOvertime() bool {
	return c.Turn != nil && time.Since(c.scheduler.started) > c.Duration
}

// turnIsOver reports that the time is up, and that the inputs of every reply have been run.
func (c *campaign) turnIsOver() bool {
	if !c.inOvertime() || c.scheduler.inFlight > 0 {
		return false
	}
	next := c.nextSource()
	return next == nil || next.Rounds > 0
}

func (c *campaign) start(ctx context.Context, t task, from *rung) {
	if c.scheduler.begin(time.Now()); from != nil {
		from.inFlight++
	}
	go func() {
		r := t(ctx)
		r.rung = from
		c.done <- r
	}()
}

// receive takes in a task's result.
func (c *campaign) receive(ctx context.Context, r result) (err error) {
	start := time.Now()
	if r.apply != nil {
		err = r.apply()
	}
	c.scheduler.pacer.spend(time.Now(), r.work+time.Since(start))
	if spent := c.solver.Spent(); err == nil && spent.Tokens > c.results.Spent.Tokens {
		err = c.results.record(Event{Spent: spent})
	}
	if err != nil || ctx.Err() != nil && r.err != nil {
		c.scheduler.inFlight-- // a request that was cut short says nothing of the model
		return err
	}
	if r.rung != nil {
		r.rung.inFlight--
		switch attempt.Triage(r.err) {
		case attempt.OutOfBudget:
			c.ladder.drop(r.rung)
			c.unaffordable = r.err
			c.scheduler.inFlight--
			return nil
		case attempt.Skip:
			if r.rung.refused++; r.rung.refused == patience && r.rung.kind != attempt.BranchName {
				c.ladder.drop(r.rung)
				c.Notify.Notef("this run goes on without the ask %s, which is refused: %v", r.rung.kind, r.err)
			}
		}
	}
	return c.scheduler.end(time.Now(), r.rung == nil, r.err)
}
