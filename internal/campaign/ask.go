package campaign

import (
	"context"
	"errors"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/findings"
	"branchflip/internal/model"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

const (
	// A model's failures are costly and tell much, the built-in solver's neither.
	modelAttempts, builtinAttempts = 4, 64
	// builtinBurst is how many attempts the built-in solver makes in a row, with one plan.
	builtinBurst = 8
	// builtinPatience is how many fruitless answers halve its share of the time.
	builtinPatience = 500
	// Making questions has a high fixed cost, so they come in batches.
	modelBatch, builtinBatch = 32, 128
	// refreshEvery is how often new coverage is searched for better questions than those at hand.
	refreshEvery = time.Minute
	// probeAfter is how long the model's settings may go untested.
	probeAfter = 3 * time.Second

	shortestPause, longestPause = 2 * time.Second, 2 * time.Minute
	keptTurns                   = 2
)

// supply is what is known of the questions that have not been made yet.
type supply struct {
	made     time.Time
	outcomes int     // the coverage then
	more     bool    // the batch was full
	floor    float64 // no question that was left has a higher priority
}

// errand is a worker's task and its result. Without a question, it only tests the model.
type errand struct {
	question *pending
	tries    []try
	work     time.Duration
	// modelErr ended the asking, and err is a failure of ours.
	modelErr, err error
}

type try struct {
	reply   model.Reply
	verdict *rewards.Verdict
	run     *runner.Result // if the input may be worth keeping
}

// obstacle says why nothing is asked now, or is "".
func (c *campaign) obstacle(now time.Time) string {
	switch {
	case c.budgetSpent:
		return "budget spent"
	case now.Before(c.pausedUntil):
		return "model unavailable"
	case c.inputs == 0:
		return "waiting for the fuzzer"
	case len(c.backlog) > 0:
		return "reading the queue"
	case now.Sub(c.lastFind) < c.Plateau:
		return "waiting for a plateau"
	case !c.pacer.allows(now):
		return "yielding to the fuzzer"
	}
	return ""
}

// dispatch starts as many errands as may run.
func (c *campaign) dispatch(ctx context.Context) error {
	for c.inFlight < c.concurrency && (c.pause == 0 || c.inFlight == 0) {
		if c.state = c.obstacle(time.Now()); c.state != "" {
			if !c.contacted && !c.builtin && time.Since(c.started) > probeAfter {
				c.send(ctx, &errand{})
			}
			return nil
		}
		p := c.queue.best(c.tracker.Covers)
		if c.needsQuestions(p) {
			if err := c.refill(ctx); err != nil {
				return err
			}
			p = c.queue.best(c.tracker.Covers)
		}
		if p == nil {
			break
		}
		p.busy = true
		c.send(ctx, &errand{question: p})
	}
	if c.state = "asking"; c.inFlight == 0 {
		c.state = "no open question"
	}
	return nil
}

func (c *campaign) needsQuestions(best *pending) bool {
	grown, age := c.tracker.Outcomes() > c.supply.outcomes, time.Since(c.supply.made)
	if best == nil {
		return c.supply.more || grown && age > time.Second
	}
	return c.queue.unasked() < c.batch && (c.supply.more && c.queue.priority(best) < c.supply.floor || grown && age > refreshEvery)
}

func (c *campaign) refill(ctx context.Context) error {
	start := time.Now()
	set, err := c.tracker.Questions(ctx, c.batch, func(id string) bool {
		t := c.results.threads[id]
		return c.made[id] || t != nil && (t.solution.size > 0 || len(t.asks) >= c.queue.maxAttempts)
	})
	if err != nil {
		return err
	}
	defer set.Close()
	if c.supply.made.IsZero() {
		for _, warning := range set.Report.Warnings {
			c.notef("%s", warning)
		}
	}
	c.supply = supply{made: time.Now(), outcomes: c.tracker.Outcomes(), more: set.Len() == c.batch}
	for q, err := range set.All() {
		if err == nil {
			err = c.enqueue(q)
		}
		if err != nil {
			return err
		}
		c.supply.floor = q.Priority
	}
	c.pacer.spend(time.Now(), time.Since(start))
	return nil
}

func (c *campaign) enqueue(q *questions.Question) (err error) {
	p := &pending{Question: q}
	if p.truth, err = questions.ParseTruth(q.GroundTruth); err != nil {
		return err
	}
	if t := c.results.threads[q.ID]; t != nil { // from before a restart
		p.attempts = len(t.asks)
		asks, err := c.results.readAsks(t.asks[max(0, len(t.asks)-keptTurns):])
		if err != nil {
			return err
		}
		for _, ask := range asks {
			p.remember(ask)
		}
	}
	c.made[q.ID], c.queue.items = true, append(c.queue.items, p)
	return nil
}

func (p *pending) remember(ask *Ask) {
	p.history = append(p.history[max(0, len(p.history)-keptTurns+1):], attempt.Turn{Response: ask.Reply.Text, Feedback: ask.Feedback})
}

func (c *campaign) send(ctx context.Context, e *errand) {
	c.inFlight, c.contacted = c.inFlight+1, true
	go func() {
		if e.question == nil {
			e.modelErr = c.Solver.Probe(ctx)
		} else {
			c.attempt(ctx, e)
		}
		c.done <- e
	}()
}

// attempt runs on a worker, which has the question to itself.
func (c *campaign) attempt(ctx context.Context, e *errand) {
	p, burst, start := e.question, 1, time.Now()
	defer func() { e.work = time.Since(start) }()
	if c.builtin {
		burst = min(builtinBurst, c.queue.maxAttempts-p.attempts)
	}
	for i := range burst {
		var t try
		waited := func() {
			if !c.builtin {
				start = time.Now() // waiting is not work
			}
		}
		ask := attempt.Branch{Question: p.Question, Attempt: p.attempts + i, History: p.history}
		ask.Score = func(ctx context.Context, response string) (*rewards.Verdict, error) {
			waited()
			return rewards.Score(ctx, c.Target, p.truth, response, rewards.Strict)
		}
		var record attempt.Record
		if record, t.verdict, e.modelErr = ask.Ask(ctx, c.Solver); e.modelErr != nil {
			waited()
			return
		}
		t.reply = record.Reply
		if outcome := t.verdict.Outcome; outcome == runner.OK || outcome == runner.Exit {
			if t.run, e.err = c.Target.Run(ctx, t.verdict.Input); e.err != nil {
				return
			}
		}
		if e.tries = append(e.tries, t); t.verdict.Status == rewards.Inverted || t.verdict.Outcome == runner.Timeout {
			return
		}
	}
}

// receive takes in an errand's result.
func (c *campaign) receive(ctx context.Context, e *errand) error {
	c.inFlight--
	start := time.Now()
	if e.question != nil {
		e.question.busy = false
	}
	for _, t := range e.tries {
		if err := c.judge(e.question, t); err != nil {
			return err
		}
	}
	c.pacer.spend(time.Now(), e.work+time.Since(start))
	if spent := c.Solver.Stats().Spent; spent.Tokens > c.results.spent.Tokens {
		if err := c.results.add(record{Spent: spent}); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return nil
	} else if e.err != nil {
		return e.err
	}
	return c.heed(e.question, e.modelErr)
}

// heed reacts to how a request ended.
func (c *campaign) heed(p *pending, err error) error {
	switch {
	case err == nil:
		if c.pause > 0 {
			c.notef("the model answers again")
		}
		c.pause, c.pausedUntil, c.answeredOnce = 0, time.Time{}, true
	case errors.Is(err, model.ErrBudget):
		if !c.budgetSpent {
			c.notef("no more questions will be asked, and fuzzing goes on: %v", err)
		}
		c.budgetSpent = true
	case errors.Is(err, model.ErrConfig) && !c.answeredOnce && c.pause == 0:
		return err
	case errors.Is(err, model.ErrConfig), errors.Is(err, model.ErrUnavailable):
		// A key that expires after hours is no reason to lose the fuzzer's time.
		if time.Now().After(c.pausedUntil) {
			if wrong := errors.Is(err, model.ErrConfig); c.pause == 0 || wrong {
				c.notef("fuzzing goes on, and asking resumes when the model answers: %v", err)
			}
			c.pause = min(max(2*c.pause, shortestPause), longestPause)
			c.pausedUntil = time.Now().Add(c.pause)
		}
	case p == nil:
	case errors.Is(err, model.ErrTooLong) && len(p.history) > 0:
		p.history = nil
	case errors.Is(err, model.ErrTooLong), errors.Is(err, model.ErrRejected):
		if c.skipped++; c.skipped&(c.skipped-1) == 0 { // ever more rarely
			c.notef("questions skipped so far: %d; the last because: %v", c.skipped, err)
		}
		c.queue.remove(p)
	default:
		return err
	}
	return nil
}

// judge records an answer, and hands it to the fuzzer if it inverts its branch or
// adds coverage. One that crashes or hangs is held back: it would stop libFuzzer.
func (c *campaign) judge(p *pending, t try) (err error) {
	v := t.verdict
	ask := &Ask{ID: p.ID, Seconds: c.results.seconds(), Reply: t.reply, Status: v.Status, Outcome: v.Outcome, Feedback: v.Feedback(), Passed: v.Passed()}
	if t.reply.Truncated && v.Status == rewards.Malformed {
		ask.Feedback = "The reply reached the output limit before its answer. Reason more briefly."
	}
	if t.run != nil {
		defer t.run.Release()
		if ask.Accepted = finished(t.run) && (v.Status == rewards.Inverted || c.tracker.Gain(t.run) > 0); ask.Accepted {
			c.firstSight(v.Input, false)
			if ask.Gain, err = c.track(v.Input, t.run); err != nil {
				return err
			}
		}
	}
	if ask.Accepted || v.Status == rewards.Inverted {
		ask.Input = v.Input
	}
	if v.Crash != nil {
		c.crashes.Push(findings.Crash{Input: v.Input, FoundBy: "an answer", Report: findings.FromAnswer(v.Crash.Signal, v.Crash.Stderr, v.Crash.Stack)})
	}
	if !p.recorded {
		if err := c.results.add(record{Question: p.Question}); err != nil {
			return err
		}
		p.recorded = true
	}
	// The journal comes first, since a restart offers all that it has accepted.
	if err := c.results.add(record{Ask: ask, Spent: c.Solver.Stats().Spent}); err != nil {
		return err
	}
	c.pacer.answered(ask.Gain)
	switch {
	case v.Status == rewards.Inverted:
		c.queue.solve(p)
	case c.builtin && v.Outcome == runner.Timeout:
		c.queue.remove(p) // other edits of this seed would hang too, each at the cost of a thousand runs
	default:
		p.remember(ask)
		c.queue.fail(p)
	}
	if ask.Accepted {
		return c.Engine.Offer(v.Input)
	}
	return nil
}
