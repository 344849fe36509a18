package campaign

import (
	"context"
	"crypto/sha256"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

// spool keeps a copy of each input that a question may need, because fuzzers
// trim, rename and delete theirs. Its file has no name.
type spool struct {
	file *os.File
	size int64
}

func newSpool(dir string) (*spool, error) {
	file, err := os.CreateTemp(dir, store.TempPrefix)
	if err != nil {
		return nil, err
	}
	return &spool{file: file}, os.Remove(file.Name())
}

func (s *spool) add(data []byte) (questions.Seed, error) {
	offset, size := s.size, int64(len(data))
	_, err := s.file.WriteAt(data, offset)
	s.size += size
	return questions.Seed{Name: "of the campaign", Size: size, Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(s.file, offset, size)), nil
	}}, err
}

// Looking for new files takes at most one part in pollRatio of the time.
const pollRatio, shortestPoll, longestPoll = 100, 250 * time.Millisecond, 15 * time.Second

func (c *campaign) poll() error {
	start := time.Now()
	if start.Before(c.nextPoll) || len(c.backlog) > 0 {
		return nil
	}
	entries, err := c.engine.Poll()
	c.nextPoll = time.Now().Add(min(max(time.Since(start)*pollRatio, shortestPoll), longestPoll))
	c.addEntries(entries)
	return err
}

// addEntries passes crashes on at once, and adds the other entries to the backlog.
func (c *campaign) addEntries(entries []engines.Entry) {
	// The starting seeds come first, so that they get the credit that is theirs.
	slices.SortStableFunc(entries, func(a, b engines.Entry) int { return int(a.Kind - b.Kind) })
	for _, entry := range entries {
		if entry.Kind != engines.Crash {
			c.backlog = append(c.backlog, entry)
		} else if crash, ok := crashOf(entry); ok && c.firstSight(crash.Input, true) {
			c.crashes.Push(crash)
		}
	}
}

// follow runs the next few inputs of the backlog.
func (c *campaign) follow(ctx context.Context) error {
	workers := c.target.Config().Workers
	batch := c.backlog[:min(len(c.backlog), 8*workers)]
	if c.backlog = c.backlog[len(batch):]; len(c.backlog) == 0 {
		c.backlog = nil
	}
	inputs, runs := make([][]byte, len(batch)), make([]*runner.Result, len(batch))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i, entry := range batch {
		data, err := entry.Read(c.target.Config().MaxInput)
		if err != nil || !c.firstSight(data, false) {
			continue // replaced by a better one, too large, or shared between instances
		}
		inputs[i] = data
		group.Go(func() (err error) {
			runs[i], err = c.target.Run(ctx, data)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, run := range runs {
		if run != nil {
			if err := c.addRun(batch[i], inputs[i], run); err != nil {
				return err
			}
			run.Release()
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

func (c *campaign) addRun(entry engines.Entry, data []byte, run *runner.Result) error {
	if run.Outcome == runner.Crash {
		c.crashes.Push(findings.Crash{Input: data, FoundBy: byFuzzer, Report: findings.FromRun(run)})
		return nil
	}
	c.inputs++
	gain, err := c.track(data, run)
	if entry.Kind == engines.Initial {
		c.seedGain += gain
	}
	if gain > 0 {
		c.lastFind = time.Now()
	}
	return err
}

func finished(outcome runner.Outcome) bool { return outcome == runner.OK || outcome == runner.Exit }

// track adds an input to the campaign's coverage, unless it cannot serve as a seed.
func (c *campaign) track(data []byte, run *runner.Result) (gain int, err error) {
	if !finished(run.Outcome) {
		return 0, nil
	}
	seed, err := c.spool.add(data)
	if err != nil {
		return 0, err
	}
	return c.tracker.Add(seed, run), nil
}
