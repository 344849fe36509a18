package campaign

import (
	"context"
	"time"
)

// A task runs on a worker: it asks the model, and runs the answers. It must not touch the campaign's state.
type task func(ctx context.Context) result

// A result is what a worker hands back.
type result struct {
	work  time.Duration // without the wait for a language model
	err   error
	probe bool // it only tested the model
	// apply, if set, takes in the answers on the campaign's goroutine, even after an error.
	apply func() error
}

// dispatch starts as many tasks as may run.
func (c *campaign) dispatch(ctx context.Context) (err error) {
	for c.scheduler.hasRoom() {
		var next task
		if c.state = c.scheduler.obstacle(time.Now(), progress{c.inputs, len(c.backlog), c.lastFind}); c.state == "" {
			if next, err = c.nextBranch(ctx); err != nil {
				return err
			}
		}
		if next == nil && c.scheduler.probeDue(time.Now()) {
			next = func(ctx context.Context) result { return result{probe: true, err: c.solver.Probe(ctx)} }
		}
		if next != nil {
			c.start(ctx, next)
		} else if c.state != "" {
			return nil
		} else {
			break
		}
	}
	if c.state = "asking"; c.scheduler.inFlight == 0 {
		c.state = "no open question"
	}
	return nil
}

func (c *campaign) start(ctx context.Context, t task) {
	c.scheduler.begin(time.Now())
	go func() { c.done <- t(ctx) }()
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
	return c.scheduler.end(time.Now(), r.probe, r.err)
}
