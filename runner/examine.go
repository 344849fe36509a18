package runner

import (
	"context"
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner/internal/shim"
)

// Examine narrows the bounds that an input's result gives for one function, where
// a second, watched run can tell more. It must not be called while the result is
// in use elsewhere.
//
// If a helper that unwinds is inlined twice, the optimiser may let both copies
// share one call of longjmp or throw, whose position is then unknown. The copies
// still increment the helper's counters apart, so the last increment before the
// frame was abandoned shows how far the function had got.
func (t *Target) Examine(ctx context.Context, input []byte, r *Result, f *llvmcov.Function) error {
	if t.launch.library == nil || r.lost || r.stopped() {
		return nil
	}
	if err := t.examineThreads(ctx, input, r, f); err != nil {
		return err
	}
	const patience = 1024
	r.locateExits()
	vague := func(e exit) bool {
		l := e.location
		return (e.kind == shim.Left || e.kind == shim.Landed) && l.frames != nil && l.merged() && slices.Contains(l.guests, f)
	}
	j := &job{input: input}
	for _, e := range r.exits {
		if !vague(e) {
			continue
		}
		for _, store := range e.location.host.Stores {
			if w := (watch{at: address{e.at.module, store.PC}, counter: store.Counter, width: store.Count, hits: patience}); !slices.Contains(j.watches, w) {
				j.watches = append(j.watches, w)
			}
		}
	}
	if len(j.watches) == 0 || len(j.watches) > shim.MaxWatches {
		return nil
	}
	if err := t.do(ctx, j); err != nil {
		return err
	}
	defer j.result.Release()
	if !slices.Equal(j.result.Counters, r.Counters) {
		return nil
	}
	passed := lastPassed(j.log, f)
	var exits []exit
	for _, e := range r.exits {
		if !vague(e) || int64(len(passed[e.at])) != e.times {
			exits = append(exits, e)
			continue
		}
		for _, l := range passed[e.at] {
			e.times, e.passed = 1, l
			exits = append(exits, e)
		}
	}
	r.exits, r.examined = exits, f
	return nil
}

// lastPassed returns, for each frame that was abandoned at an address, the last
// place where it was seen in a function inlined into f, or nil. An increment of
// f's own may start another call or another pass of a loop, and so voids that.
func lastPassed(log []hit, f *llvmcov.Function) map[address][]*location {
	passed, bySP := map[address][]*location{}, map[uint64]*location{}
	for _, h := range log {
		switch m := h.counter.module; {
		case len(h.stack) == 0:
			return nil // a watch gave up
		case m == nil:
			passed[h.stack[0]] = append(passed[h.stack[0]], bySP[h.sp])
			delete(bySP, h.sp)
		case m.ownerAt(h.counter.pc) == f:
			delete(bySP, h.sp)
		default:
			if l := h.stack[0].ofIncrement(m.ownerAt(h.counter.pc)); !l.merged() {
				bySP[h.sp] = l
			}
		}
	}
	return passed
}

// ownerAt returns the function whose counter lies at an address, or nil.
func (m *module) ownerAt(addr uint64) *llvmcov.Function {
	if owners, i := m.index().owner, (addr-m.CounterAddr)/8; i < uint64(len(owners)) {
		return owners[i]
	}
	return nil
}
