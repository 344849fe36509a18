package runner

import (
	"context"
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner/internal/shim"
)

// raced reports that threads may have overwritten each other's increments of a function's counters.
func (r *Result) raced(f *llvmcov.Function) bool {
	return r.marks&shim.Threads != 0 && r.oneThread != f && f.Entries(r.Counters) > 1 && !r.target.countsAtomically(f)
}

// countsAtomically reports that all of a function's code was built with -fprofile-update=atomic.
func (t *Target) countsAtomically(f *llvmcov.Function) (atomic bool) {
	for _, m := range t.modules {
		x := m.index()
		for _, host := range x.hosts[f] {
			for _, store := range host.Stores {
				if x.owner[store.Counter] != f {
					continue
				}
				if !store.Atomic {
					return false
				}
				atomic = true
			}
		}
	}
	return atomic
}

// discountRaces takes away the outcomes that lost increments could have made up.
// Those are differences. A counter that is still 0 has lost nothing.
func discountRaces(f *llvmcov.Function, local []uint64, tallies []llvmcov.Tally) {
	discount := func(count llvmcov.Count, times *llvmcov.Bounds) {
		for counter, weight := range count.Terms {
			if weight < 0 && local[counter] != 0 {
				times.Min = 0
			}
		}
	}
	for i, b := range f.Branches {
		discount(b.True, &tallies[i].True)
		discount(b.False, &tallies[i].False)
	}
}

// examineThreads clears a function of races if a watched run has the same counts
// in it, and shows one thread making every call.
func (t *Target) examineThreads(ctx context.Context, input []byte, r *Result, f *llvmcov.Function) error {
	const mostEntries = 1 << 13
	entries := f.Entries(r.Counters)
	if !r.raced(f) || entries > mostEntries {
		return nil
	}
	hits := map[address]int{}
	for _, counter := range t.addressesOf(f, 0) {
		hits[counter] = int(entries) + 1
	}
	j := &job{input: input, watches: t.watchesFor(hits)}
	if err := t.do(ctx, j); err != nil {
		return err
	}
	defer j.result.Release()
	// A thread that slips past while another is stepped adds to the count, but not to the log.
	var seen int64
	for _, h := range j.log {
		if hits[h.counter] > 0 && h.change == 1 {
			seen++
		}
	}
	if seen == entries && j.result.marks&shim.SharedWatch == 0 && slices.Equal(f.Counters(j.result.Counters), f.Counters(r.Counters)) {
		r.oneThread = f
	}
	return nil
}
