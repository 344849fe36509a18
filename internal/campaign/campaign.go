// Package campaign runs the question loop beside a fuzzer: it follows the
// fuzzer's queue, asks for inputs with branch outcomes that nothing has had, in the
// kind of ask that pays best (ladder.go), and hands the useful answers back as seeds.
//
// One goroutine owns all state. Workers only ask the model and score its answers.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/store"
	"branchflip/questions"
)

type campaign struct {
	*parts
	tracker *questions.Tracker
	crashes *findings.Queue
	spool   *store.Spool // a copy of each input that a question may need, because fuzzers trim, rename and delete theirs
	state   string

	// Following the fuzzer.
	backlog            []engines.Entry
	seen               map[sighting]bool
	received           map[string]bool // the names in the inbox
	nextPoll, lastFind time.Time
	inputs             int
	resumption         resumption
	measured           bool // the fuzzer's queue has been read to its end at least once

	// Asking.
	scheduler  scheduler
	queue      *queue
	done       chan result
	crashKinds map[string]int // of answers
	ladder     *ladder
	round      *round
	// unaffordable is why a kind was dropped for the budget, which may still cover another.
	unaffordable  error
	warnedOfLimit bool

	nextStatus, nextPoint, nextStats time.Time
	snapshots                        snapshots
}

// inputPatience is the shortest run that must have measured an input.
const inputPatience = time.Minute

func (p *parts) runWithSolver(ctx context.Context) (Stats, error) {
	c, err := newCampaign(ctx, p)
	if err != nil {
		return Stats{}, err
	}
	defer func() { _ = c.spool.Close() }()
	c.crashes = c.collect(ctx)
	running, stop, fuzzer := c.startFuzzer(ctx)
	defer stop()
	if err = c.loop(running); running.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
	timeUp := running.Err() != nil && ctx.Err() == nil
	if stop(); timeUp {
		c.scheduler.timeUp(time.Now())
	}
	for c.scheduler.inFlight > 0 {
		err = cmp.Or(err, c.receive(running, <-c.done))
	}
	if err = cmp.Or(err, <-fuzzer); err == nil {
		err = c.readLastFinds(context.WithoutCancel(ctx))
	}
	if err == nil && timeUp && c.tracker.Outcomes() == 0 && time.Since(c.scheduler.started) > inputPatience {
		err = fmt.Errorf("no input of the fuzzer in %s could be measured, so nothing was asked: check that it fuzzes there, and that branchflip cover runs the seeds", c.out)
	}
	c.crashes.Close()
	c.state, err = "stopped", cmp.Or(err, c.noteFindings(c.crashes.Tally().IDs))
	return c.stats(), cmp.Or(err, c.publish(), c.snapshot(context.WithoutCancel(ctx), true))
}

// startFuzzer runs the engine for the duration. When it stops, so does running.
func (p *parts) startFuzzer(ctx context.Context) (running context.Context, stop func(), result <-chan error) {
	running, stop = context.WithCancel(ctx)
	fuzzer := make(chan error)
	go func() {
		if p.Turn != nil && p.Model != nil {
			defer time.AfterFunc(max(p.Duration, time.Until(p.Turn.Deadline)), stop).Stop()
		} else if p.Duration > 0 {
			defer time.AfterFunc(p.Duration, stop).Stop()
		}
		err := p.engine.Run(running)
		stop()
		fuzzer <- err
	}()
	return running, stop, fuzzer
}

func newCampaign(ctx context.Context, p *parts) (c *campaign, err error) {
	p.StatsInterval = cmp.Or(p.StatsInterval, DefaultStatsInterval)
	builtin, concurrency := p.solver.IsBuiltin(), p.solver.Concurrency()
	c = &campaign{
		parts: p, seen: map[sighting]bool{}, received: map[string]bool{}, done: make(chan result),
		crashKinds: map[string]int{}, queue: newQueue(builtin, p.MaxAttempts, concurrency),
		ladder: newLadder(p.kinds, p.results.Asks),
	}
	if c.tracker, err = questions.NewTracker(ctx, c.target, c.Questions); err != nil {
		return nil, err
	}
	if err := c.resume(); err != nil {
		return nil, err
	}
	now := time.Now()
	c.scheduler, c.lastFind, c.nextStats = newScheduler(now, p.Job, builtin, concurrency), now, now.Add(c.StatsInterval)
	c.scheduler.repliedBefore = c.results.Asks.Total().Requests > 0
	c.spool, err = store.NewSpool(p.Results)
	return c, err
}

func (c *campaign) loop(ctx context.Context) error {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if err := c.step(ctx); err != nil {
			return err
		}
		if err := c.snapshot(ctx, false); err != nil {
			return err
		}
		if err := c.noteFindings(c.crashes.Tally().IDs); err != nil || c.stopsAt(c.crashes.Tally()) {
			return err
		}
		if goOn, err := c.report(); err != nil || !goOn || c.scheduler.givesUp(time.Now()) || c.Standalone && c.exhausted() || c.turnIsOver() {
			return err
		}
		wake := ticker.C
		if len(c.backlog) > 0 || !c.resumption.done || c.round != nil {
			wake = time.After(0)
		}
		select {
		case r := <-c.done:
			if err := c.receive(ctx, r); err != nil {
				return err
			}
		case <-wake:
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *campaign) step(ctx context.Context) error {
	if !c.resumption.done {
		c.state = "resuming"
		return c.restore(ctx)
	}
	if err := c.poll(); err != nil {
		return err
	}
	if err := c.follow(ctx); err != nil {
		return err
	}
	c.measured = c.measured || c.inputs > 0 && len(c.backlog) == 0
	// Asks come first, or generators would take every opening that the pacer leaves.
	if err := c.dispatch(ctx); err != nil {
		return err
	}
	return c.runAnswers(ctx)
}

// lastFiles is how long it takes until a stopped fuzzer's last files count as complete.
const lastFiles = 100 * time.Millisecond

// readLastFinds reads the fuzzer's last finds, for a few seconds at most.
func (c *campaign) readLastFinds(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	time.Sleep(lastFiles)
	entries, err := c.engine.Poll()
	for c.addEntries(entries); err == nil && c.resumption.done && len(c.backlog) > 0; {
		err = c.follow(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}
