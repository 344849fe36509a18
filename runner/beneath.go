package runner

import (
	"context"
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner/internal/shim"
)

// Counter names one of a function's counters. The first counts its calls.
type Counter struct {
	Function *llvmcov.Function
	Index    int
}

// Shares splits the counts of a run by the calls during which they were made.
type Shares struct {
	// ByRoot has what was counted while a root was the outermost one on the stack.
	ByRoot map[*llvmcov.Function]map[Counter]int64
	// Unknown has the counters of which not every change was seen.
	Unknown map[Counter]bool
}

// Beneath runs an input again, and says which counts were made by or beneath the
// functions that isRoot accepts. earlier is a result of the same input.
func (t *Target) Beneath(ctx context.Context, input []byte, earlier *Result, isRoot func(*llvmcov.Function) bool) (Shares, error) {
	const mostHits = 64
	hits, unseen, counters := map[address]int{}, map[Counter]int64{}, map[address]Counter{}
	for _, f := range t.Coverage().Functions {
		for i, n := range f.Counters(earlier.Counters) {
			if n == 0 {
				continue
			}
			unseen[Counter{f, i}] = int64(n)
			for _, at := range t.addressesOf(f, i) {
				hits[at], counters[at] = int(min(n+1, mostHits)), Counter{f, i}
			}
		}
	}
	var log hitLog
	var err error
	if t.launch.library != nil {
		log, err = t.watch(ctx, input, hits)
	}
	shares := Shares{map[*llvmcov.Function]map[Counter]int64{}, map[Counter]bool{}}
	for _, h := range log.hits {
		counter, watched := counters[h.counter]
		if !watched || len(h.stack) == 0 || len(h.stack) >= shim.MaxDepth {
			continue
		}
		unseen[counter] -= h.change
		calls := t.callsOf(h.stack, counter.Function, earlier.Counters)
		if at := slices.IndexFunc(calls, func(c Call) bool { return isRoot(c.Function) }); at >= 0 {
			root := calls[at].Function
			if shares.ByRoot[root] == nil {
				shares.ByRoot[root] = map[Counter]int64{}
			}
			shares.ByRoot[root][counter] += h.change
		}
	}
	for counter, n := range unseen {
		if n != 0 {
			shares.Unknown[counter] = true
		}
	}
	return shares, err
}
