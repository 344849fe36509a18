// Package campaign runs the question loop beside a fuzzer: it follows the
// fuzzer's queue, asks about branch outcomes that nothing has had, and hands the
// useful answers back as seeds.
//
// One goroutine owns all state. Workers only ask the model and run its answers.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/questions"
	"branchflip/runner"
)

// The defaults of Options.
const (
	DefaultStatsInterval = 15 * time.Minute
	DefaultCPUShare      = 0.3
)

// Options describe a campaign. The first four are required.
type Options struct {
	Target   *runner.Target // the coverage binary
	Engine   engines.Engine
	Solver   *attempt.Solver
	Findings *findings.Collector

	Questions questions.Options
	// Duration is how long this run lasts. Zero is until the context ends.
	Duration      time.Duration
	StatsInterval time.Duration
	// Plateau is how long the fuzzer must have found nothing before anything is asked.
	Plateau time.Duration
	// MaxAttempts bounds the asks about one question. The default depends on the solver.
	MaxAttempts int
	// CPUShare bounds the time spent making questions and running answers, in cores.
	CPUShare float64
	// StopAtFinding ends the run when it meets a bug, new or known.
	StopAtFinding bool

	// Notify is told what the user should know. It may be called from any goroutine.
	Notify func(message string)
	// Status is called about once a second, and ends the run by returning false.
	Status func(Stats) bool
}

type campaign struct {
	Options
	results *Results
	tracker *questions.Tracker
	crashes *findings.Queue
	spool   *spool
	started time.Time
	state   string

	// Following the fuzzer.
	backlog            []engines.Entry
	seen               map[sighting]bool
	nextPoll, lastFind time.Time
	inputs, seedGain   int
	// restored reports that what earlier runs covered is in the tracker again.
	restored bool

	// Asking.
	builtin                              bool
	batch, concurrency, inFlight         int
	queue                                queue
	supply                               supply
	made                                 map[string]bool // questions, by id
	pacer                                pacer
	done                                 chan *errand
	pause                                time.Duration // while the model fails
	pausedUntil                          time.Time
	contacted, answeredOnce, budgetSpent bool
	skipped                              int

	nextStatus, nextPoint, nextStats time.Time
	snapshots                        snapshots
}

// Run runs or resumes a campaign, until its duration or ctx ends or the fuzzer
// stops. It returns the statistics that it wrote last.
func Run(ctx context.Context, results *Results, options Options) (Stats, error) {
	c, err := newCampaign(ctx, results, options)
	if err != nil {
		return Stats{}, err
	}
	defer func() { _ = c.spool.file.Close() }()
	c.crashes = c.collect(ctx)
	running, stop, fuzzer := c.startFuzzer(ctx)
	defer stop()
	if err = c.loop(running); running.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
	stop()
	for c.inFlight > 0 {
		err = cmp.Or(err, c.receive(running, <-c.done))
	}
	if err = cmp.Or(err, <-fuzzer); err == nil {
		err = c.windUp(context.WithoutCancel(ctx))
	}
	c.crashes.Close()
	c.state, err = "stopped", cmp.Or(err, c.noteFindings())
	return c.stats(), cmp.Or(err, c.publish(), c.snapshot(context.WithoutCancel(ctx), true))
}

// startFuzzer runs the engine for the duration. When it stops, so does running.
func (o *Options) startFuzzer(ctx context.Context) (running context.Context, stop func(), result <-chan error) {
	running, stop = context.WithCancel(ctx)
	fuzzer := make(chan error)
	go func() {
		if o.Duration > 0 {
			defer time.AfterFunc(o.Duration, stop).Stop()
		}
		err := o.Engine.Run(running)
		stop()
		fuzzer <- err
	}()
	return running, stop, fuzzer
}

func newCampaign(ctx context.Context, results *Results, options Options) (c *campaign, err error) {
	options.StatsInterval = cmp.Or(options.StatsInterval, DefaultStatsInterval)
	c = &campaign{
		Options: options, results: results, seen: map[sighting]bool{}, made: map[string]bool{}, done: make(chan *errand),
		builtin: options.Solver.IsBuiltin(), concurrency: options.Solver.Concurrency(),
		queue: queue{maxAttempts: cmp.Or(options.MaxAttempts, modelAttempts), failures: map[string]float64{}},
		pacer: pacer{share: cmp.Or(options.CPUShare, DefaultCPUShare)},
	}
	c.batch = max(modelBatch, 2*c.concurrency)
	if c.builtin {
		c.queue.maxAttempts, c.batch = cmp.Or(options.MaxAttempts, builtinAttempts), builtinBatch
		c.concurrency, c.pacer.patience = 1+int(c.pacer.share-0.001), builtinPatience
	}
	if c.tracker, err = questions.NewTracker(ctx, c.Target, c.Questions); err != nil {
		return nil, err
	}
	if err := c.eachAccepted(c.Engine.Offer); err != nil {
		return nil, err
	}
	c.started = time.Now()
	c.lastFind, c.nextStats = c.started, c.started.Add(c.StatsInterval)
	c.spool, err = newSpool(results.dir)
	return c, err
}

func (c *campaign) eachAccepted(use func(input []byte) error) error {
	for _, at := range c.results.accepted {
		rec, err := c.results.journal.read(at)
		if err == nil {
			err = use(rec.Ask.Input)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
		if err := c.noteFindings(); err != nil || c.stopsAt(c.crashes.Tally()) {
			return err
		}
		if goOn, err := c.report(); err != nil || !goOn {
			return err
		}
		wake := ticker.C
		if len(c.backlog) > 0 {
			wake = time.After(0)
		}
		select {
		case e := <-c.done:
			if err := c.receive(ctx, e); err != nil {
				return err
			}
		case <-wake:
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *campaign) step(ctx context.Context) error {
	if err := c.poll(); err != nil {
		return err
	}
	if err := c.follow(ctx); err != nil {
		return err
	}
	if !c.restored && c.inputs > 0 && len(c.backlog) == 0 {
		// The fuzzer need not have kept all that it was offered.
		err := c.eachAccepted(func(input []byte) error {
			if !c.firstSight(input, false) || len(input) > c.Target.Config().MaxInput {
				return nil
			}
			run, err := c.Target.Run(ctx, input)
			if err == nil {
				_, err = c.track(input, run)
				run.Release()
			}
			return err
		})
		if c.restored = err == nil; err != nil {
			return err
		}
	}
	return c.dispatch(ctx)
}

// lastFiles is how long it takes until a stopped fuzzer's last files count as complete.
const lastFiles = 100 * time.Millisecond

// windUp reads the fuzzer's last finds, for a few seconds at most.
func (c *campaign) windUp(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	time.Sleep(lastFiles)
	entries, err := c.Engine.Poll()
	for c.takeIn(entries); err == nil && len(c.backlog) > 0; {
		err = c.follow(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (o *Options) notef(format string, args ...any) {
	if o.Notify != nil {
		o.Notify(fmt.Sprintf(format, args...))
	}
}
