package campaign

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/parallel"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

// Looking for new files takes at most one part in pollRatio of the time.
const pollRatio, shortestPoll, longestPoll = 100, 250 * time.Millisecond, 15 * time.Second

func (c *campaign) poll() error {
	start := time.Now()
	if start.Before(c.nextPoll) || len(c.backlog) > 0 {
		return nil
	}
	entries, err := c.engine.Poll()
	c.nextPoll = time.Now().Add(min(max(time.Since(start)*pollRatio, shortestPoll), longestPoll))
	received, inboxErr := c.readInbox()
	c.addEntries(append(entries, received...))
	return cmp.Or(err, inboxErr)
}

// addEntries passes crashes on at once, and adds the other entries to the backlog.
func (c *campaign) addEntries(entries []engines.Entry) {
	// The starting seeds come first, so that they get the credit that is theirs.
	slices.SortStableFunc(entries, func(a, b engines.Entry) int { return int(a.Kind - b.Kind) })
	for _, entry := range entries {
		if entry.Kind != engines.Crash {
			c.backlog = append(c.backlog, entry)
		} else if crash, ok := c.crashOf(entry); ok && c.firstSight(crash.Input, true) {
			c.crashes.Push(crash)
		}
	}
}

func (c *campaign) batchSize() int { return 8 * c.target.Config().Workers }

// follow runs the next few inputs of the backlog.
func (c *campaign) follow(ctx context.Context) error {
	batch := c.backlog[:min(len(c.backlog), c.batchSize())]
	if c.backlog = c.backlog[len(batch):]; len(c.backlog) == 0 {
		c.backlog = nil
	}
	var inputs []Input
	for _, entry := range batch {
		switch data, err := entry.Read(c.target.Config().MaxInput); {
		case errors.Is(err, fs.ErrPermission):
			return fmt.Errorf("%w; run as the same user as the fuzzer", err)
		case err != nil: // replaced by a better one, or too large
		case entry.Kind == engines.Initial:
			inputs = append(inputs, Input{By: bySeeds, Data: data})
		default:
			inputs = append(inputs, Input{By: byFuzzer, Data: data})
		}
	}
	return c.measure(ctx, inputs, func(input Input, _ *runner.Result, gain int) error {
		if gain == 0 {
			return nil
		}
		if c.lastFind, input.Gain = time.Now(), c.credit(gain); len(input.Data) > store.MaxLine/2 {
			input.Data = nil // it would not fit in a line
		}
		return c.results.record(Event{Input: &input})
	})
}

// credit returns the part of the tracker's last gain that the campaign has not counted before.
func (c *campaign) credit(gain int) int {
	return c.results.Coverage.uncounted(gain, c.tracker.Outcomes())
}

// measure runs the inputs that it has not seen, tracks them in order, and tells tracked the gain of each.
func (c *campaign) measure(ctx context.Context, inputs []Input, tracked func(input Input, run *runner.Result, gain int) error) error {
	inputs = slices.DeleteFunc(slices.Clone(inputs), func(input Input) bool {
		return len(input.Data) > c.target.Config().MaxInput || !c.firstSight(input.Data, false)
	})
	runs, err := parallel.Map(ctx, c.target.Config().Workers, inputs, nil, func(ctx context.Context, input Input) (*runner.Result, error) {
		return c.target.Run(ctx, input.Data)
	})
	if err != nil {
		return err
	}
	for i, run := range runs {
		defer run.Release()
		if run.Outcome == runner.Crash {
			c.crashes.Push(findings.Crash{Input: inputs[i].Data, FoundBy: finder(inputs[i].By), Report: findings.FromRun(run)})
		} else if inputs[i].By != byModel {
			c.inputs++
		}
		gain := 0
		if inputs[i].Reply == 0 || c.tracker.Gain(run) > 0 { // a reply's other inputs are not kept, so no question may rest on them
			gain, err = c.track(inputs[i].Data, run)
		}
		if err = cmp.Or(err, tracked(inputs[i], run, gain)); err != nil {
			return err
		}
	}
	return nil
}

// sighting identifies an input, and whether the fuzzer called it a crash.
type sighting struct {
	sum   [16]byte
	crash bool
}

func (c *campaign) firstSight(data []byte, crash bool) bool {
	sum := sha256.Sum256(data)
	key := sighting{[16]byte(sum[:]), crash}
	known := c.seen[key]
	c.seen[key] = true
	return !known
}

func finished(outcome runner.Outcome) bool { return outcome == runner.OK || outcome == runner.Exit }

// track adds an input to the campaign's coverage, unless it cannot serve as a seed.
func (c *campaign) track(data []byte, run *runner.Result) (gain int, err error) {
	if !finished(run.Outcome) {
		return 0, nil
	}
	seed, err := spoolSeed(c.spool, data)
	if err != nil {
		return 0, err
	}
	return c.tracker.Add(seed, run), nil
}

func spoolSeed(spool *store.Spool, data []byte) (questions.Seed, error) {
	at, err := spool.Add(data)
	return questions.Seed{Name: "of the campaign", Size: at.Size, Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(spool, at.Offset, at.Size)), nil
	}}, err
}

// offer gives the fuzzer what an event about an answer has for it.
func (c *campaign) offer(event *Event) error {
	switch input := event.input(); {
	case input != nil && input.Crash:
		return c.engine.OfferCrash(input.Data)
	case input != nil:
		return c.engine.Offer(input.Data)
	case event.Ask.isCrashSample():
		return c.engine.OfferCrash(event.Ask.Input)
	}
	return nil
}
