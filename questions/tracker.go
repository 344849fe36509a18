package questions

import (
	"context"
	"sync"

	"branchflip/runner"
)

// Tracker follows a corpus that grows, such as a fuzzer's queue, and asks only
// about outcomes that no input has had. It is safe for concurrent use.
type Tracker struct {
	mu       sync.Mutex
	b        *builder
	outcomes int
}

// NewTracker returns a tracker that has seen no input. It ignores the options
// MaxSeeds and Limit.
func NewTracker(ctx context.Context, target *runner.Target, options Options) (*Tracker, error) {
	b, err := newBuilder(ctx, target, options)
	return &Tracker{b: b}, err
}

// Gain returns how many branch outcomes a run had that no added input has had.
func (t *Tracker) Gain(run *runner.Result) (gain int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.b.selected {
		if f.Entries(run.Counters) == 0 {
			continue
		}
		known := t.b.survey.branches[f]
		for i, tally := range run.Branches(f, t.b.hintsOf(f)) {
			if known == nil {
				gain += unreached.news(tally)
			} else {
				gain += known[i].news(tally)
			}
		}
	}
	return gain
}

// Add records a run of a seed and returns its Gain. The seed may be opened at
// any later time, to serve in a question, so it should not crash or hang.
func (t *Tracker) Add(seed Seed, run *runner.Result) (gain int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.b.seeds = append(t.b.seeds, seed)
	t.b.noteDenials(run)
	gain = t.b.addRun(t.b.keyOf(len(t.b.seeds)-1), run)
	t.outcomes += gain
	return gain
}

// Outcomes returns how many branch outcomes the added inputs have had.
func (t *Tracker) Outcomes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcomes
}

// Covers reports whether some added input has had the outcome that a question wants.
func (t *Tracker) Covers(truth *Truth) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	f, err := truth.Locate(t.b.target.Coverage())
	known := t.b.survey.branches[f]
	return err == nil && known != nil && known[truth.Branch].side(truth.Want).witness != none
}

// Questions returns up to limit of the best questions about outcomes that no
// input has had, leaving out the ids that skip accepts; skip must be safe for
// concurrent use. Other methods wait meanwhile.
func (t *Tracker) Questions(ctx context.Context, limit int, skip func(id string) bool) (*Set, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.b.ask(ctx, limit, func(c *candidate) bool { return c.witness == none && !skip(c.id) })
}
