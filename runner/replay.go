package runner

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sync"

	"branchflip/internal/sandbox"
	"branchflip/runner/internal/shim"
)

// Repeats says how often to run an input again, by what its runs show of luck.
type Repeats struct {
	// Calm is for runs that show none.
	Calm int
	// Clocked is for a run that read the clock or its process id no more often than
	// junk does, as for a log or the seed of a hash table.
	Clocked int
	// Shaky is for runs that differ, and the most for one that had to be stopped.
	Shaky int
	// Lucky is for a run that drew random bytes, or read the clock more often than junk.
	Lucky int
}

// KeepsState reports that what [Target.Run] does may depend on earlier inputs, as through the static fields of a warm virtual machine.
func (t *Target) KeepsState() bool { return t.hosted != nil && !t.config.NoForkServer }

// RunFresh is [Target.Run] from a state that no earlier input has touched. It is slower.
func (t *Target) RunFresh(ctx context.Context, input []byte) (*Result, error) {
	j := &job{input: input, fresh: true}
	if err := t.do(ctx, j); err != nil {
		return nil, err
	}
	return j.result, nil
}

// Replays yields further runs of the input that gave first, to show whether what
// it did was luck. Each starts from a state that no earlier input has touched. Where luck may play a part,
// they take turns on variants of the fork server, each with a start-up, a clock and a process id of its own.
func (t *Target) Replays(ctx context.Context, input []byte, first *Result, repeats Repeats) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		needed, varies, err := t.replaysFor(ctx, first, repeats)
		if err != nil {
			yield(nil, err)
			return
		}
		// Runs that are stopped are slow, and always differ in how far they got.
		stopped := first.stopped()
		if stopped {
			needed = min(needed, repeats.Shaky)
		}
		usual := first.Counters
		for n := 0; n < needed; n++ {
			j := &job{input: input, fresh: true}
			if varies && !t.config.Deterministic {
				j.variant = 1 + n%shim.MaxVariant
			}
			if err := t.do(ctx, j); err != nil {
				yield(nil, err)
				return
			}
			if n == 0 && t.hosted != nil && needed > 1 { // a fresh run also has the static initializers
				usual = slices.Clone(j.result.Counters)
			} else if (n > 0 || t.hosted == nil) && !stopped && !slices.Equal(j.result.Counters, usual) {
				needed = max(needed, repeats.Shaky)
			}
			if !yield(j.result, nil) {
				return
			}
		}
	}
}

// replaysFor returns how many replays a run needs, and whether luck may play a part in it.
func (t *Target) replaysFor(ctx context.Context, r *Result, repeats Repeats) (n int, varies bool, err error) {
	switch reads := r.allClockReads(); {
	case r.marks&shim.Random != 0:
		return repeats.Lucky, true, nil
	case reads > 0:
		usual, err := t.usualClockReads(ctx)
		if reads > usual {
			return repeats.Lucky, true, err
		}
		return repeats.Clocked, true, err
	case t.hosted == nil && !t.config.Deterministic && !addressesAreFixed():
		return repeats.Clocked, true, nil
	}
	return repeats.Calm, false, nil
}

// allClockReads counts the cycle counter as one, since only its first read is seen.
func (r *Result) allClockReads() uint64 {
	if r.marks&shim.Cycles != 0 {
		return r.clockReads + 1
	}
	return r.clockReads
}

// usualClockReads returns how often a run of junk reads a clock.
func (t *Target) usualClockReads(ctx context.Context) (uint64, error) {
	if known := t.junkClockReads.Load(); known != nil {
		return *known, nil
	}
	junk, err := t.Run(ctx, bytes.Repeat([]byte("0"), min(64, t.config.MaxInput)))
	if err != nil {
		return 0, err
	}
	defer junk.Release()
	reads := junk.allClockReads()
	t.junkClockReads.Store(&reads)
	return reads, nil
}

var addressesAreFixed = sync.OnceValue(func() bool {
	restore, fixed := sandbox.FixAddresses()
	restore()
	return fixed
})
