package campaign

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"branchflip/internal/engines"
	"branchflip/internal/store"
	"branchflip/runner"
)

// A resumed campaign goes on from the figures in its journal. It cannot count them again from
// the fuzzer's queue, since fuzzers trim, rename and delete their inputs. So the journal has
// every input that added coverage, and those are run again before anything else.
//
// A target that varies, or a journal without inputs, can leave the tracker short of what was
// counted. Then nobody is credited until it has caught up: see [Coverage.uncounted].
type resumption struct {
	pending []store.Extent // the inputs that have yet to run again
	recount Coverage
	done    bool
	// The fuzzer's figures when the last run ended, and when this one began.
	earlier, atStart engines.Stats
}

// resume does what must come before the fuzzer starts.
func (c *campaign) resume() error {
	last, err := c.results.lastSnapshot()
	if err != nil {
		return err
	}
	if err := c.noteFindings(last.Findings); err != nil { // runs without a model add nothing to the journal
		return err
	}
	if c.results.unlabelled {
		if err := c.results.record(Event{EarlierModel: cmp.Or(last.Model, "an unknown model")}); err != nil {
			return err
		}
	}
	for _, at := range c.results.offered { // a kill may have come between the journal and the fuzzer
		event, err := c.results.read(at)
		if err == nil {
			err = c.offer(event)
		}
		if err != nil {
			return err
		}
	}
	for _, s := range c.results.sources { // the coverage may have changed, and every round has new inputs
		s.dry = min(s.dry, max(dryRounds, s.paid)-1)
	}
	c.resumption = resumption{pending: slices.Concat(c.results.seeds, c.results.finds), earlier: last.Stats.Stats, atStart: c.engine.Stats()}
	return nil
}

// restore runs the next few inputs of the journal again.
func (c *campaign) restore(ctx context.Context) error {
	r := &c.resumption
	var inputs []Input
	for ; len(r.pending) > 0 && len(inputs) < c.batchSize(); r.pending = r.pending[1:] {
		event, err := c.results.read(r.pending[0])
		if err != nil {
			return err
		}
		inputs = append(inputs, *event.input())
	}
	err := c.measure(ctx, inputs, func(input Input, _ *runner.Result, gain int) error {
		if input.By == byModel && gain > input.Gain { // the journal may lack the fuzzer's inputs that came before it
			r.recount.add(byFuzzer, gain-input.Gain)
			gain = input.Gain
		}
		r.recount.add(input.By, gain)
		return nil
	})
	if r.done = err == nil && len(r.pending) == 0; !r.done {
		return err
	}
	switch program := c.programID(); c.results.program {
	case program:
		return nil
	case "":
		return c.results.record(Event{Program: program})
	default:
		c.Notify.Notef("the coverage binary or the choice of sources has changed, so the campaign's inputs were measured again: they have %d branch outcomes, and had %d",
			r.recount.Total, c.results.Coverage.Total)
		return c.results.record(Event{Program: program, Coverage: &r.recount})
	}
}

// programID changes when branch outcomes can no longer be compared with those counted before.
func (c *campaign) programID() string {
	var sum uint64 // of hashes, so that the order of linking does not matter
	add := func(parts ...any) {
		hash := fnv.New64a()
		_, _ = fmt.Fprintln(hash, parts...) // a hash cannot fail
		sum += hash.Sum64()
	}
	for _, f := range c.target.Coverage().Functions {
		add(f.Name, f.Fingerprint)
	}
	add(c.Questions.Sources.Only)
	return fmt.Sprintf("%016x", sum)
}

// overAllRuns adds the earlier runs to a fuzzer's figures. AFL++ counts on by itself, though
// not while it starts, and libFuzzer begins at zero.
func (r *resumption) overAllRuns(now engines.Stats) engines.Stats {
	now.Offered, now.Read = max(now.Offered, r.earlier.Offered), max(now.Read, r.earlier.Read)
	if r.earlier.Kept != nil {
		now.Kept = new(max(orZero(now.Kept), *r.earlier.Kept))
	}
	if r.earlier.Executions != nil {
		executions := orZero(now.Executions)
		now.Executions = new(max(executions, *r.earlier.Executions+max(0, executions-orZero(r.atStart.Executions))))
	}
	return now
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }
