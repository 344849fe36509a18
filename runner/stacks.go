package runner

import (
	"cmp"
	"context"
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner/internal/machine"
	"branchflip/runner/internal/shim"
)

// Probe names a branch outcome to be observed.
type Probe struct {
	Function *llvmcov.Function
	llvmcov.Outcome
	// Hints are the function's, and may be nil.
	Hints *Hints
}

// watch is a shim.Watch at link time.
type watch struct {
	at                   address
	counter, width, hits int
	compare              *machine.Compare // in place of counters
	forced               bool
}

// hit is an entry in the log of a watched run.
type hit struct {
	counter address // zero: the frame at sp was abandoned
	change  int64   // 0: the counter is no longer watched
	sp      uint64
	stack   []address // innermost first
}

// Stacks runs an input again and returns, for each probe, the instrumented calls
// that were active, outermost first, when the input had that outcome. earlier is
// a result of the same input. A stack is nil if it could not be observed.
//
// A derived outcome has no counter to watch. All counters in its sum are watched
// instead, to find a call that added to it and did not take that back.
func (t *Target) Stacks(ctx context.Context, input []byte, earlier *Result, probes []Probe) ([][]Call, error) {
	if t.hosted != nil {
		return t.hostedStacks(ctx, input, earlier, probes)
	}
	stacks := make([][]Call, len(probes))
	if t.launch.library == nil {
		return stacks, nil
	}
	for _, patience := range []int{48, 4096} {
		sums, hits := make([]map[address]int64, len(probes)), map[address]int{}
		for i, p := range probes {
			if stacks[i] == nil {
				sums[i] = t.watchSum(p, earlier, hits, patience)
			}
		}
		log, err := t.watch(ctx, input, hits)
		if err != nil {
			return nil, err
		}
		for i, sum := range sums {
			if h := log.lastingHit(sum); h != nil {
				stacks[i] = t.callsOf(h.stack, probes[i].Function, earlier.Counters)
			}
		}
	}
	return stacks, t.stacksOfEntries(ctx, input, earlier, probes, stacks)
}

// NoStacks says why Stacks can observe none, with the cure, or is "".
func (t *Target) NoStacks() string {
	if t.launch.library == nil && t.hosted == nil {
		return "they need the fork server, and " + t.launch.fallback
	}
	for _, m := range t.modules {
		// Such code adds a bias to each counter's address, so no instruction names the counter that it changes.
		biased := m.image.Symbol("__llvm_profile_counter_bias") != m.image.Symbol("__llvm_profile_counter_bias_default")
		named := slices.ContainsFunc(m.index().Functions, func(f *machine.Function) bool { return len(f.Stores) > 0 })
		if biased && m.image.Symbol("__llvm_profile_counter_bias_default") != 0 || !named && m.NumCounters > 0 {
			return m.Path + " has counters for continuous mode: build it without -mllvm -runtime-counter-relocation and -fprofile-continuous"
		}
	}
	return ""
}

// stacksOfEntries fills in the missing stacks of functions whose calls all had the
// same stack. It helps where the optimiser increments counters through a pointer.
func (t *Target) stacksOfEntries(ctx context.Context, input []byte, earlier *Result, probes []Probe, stacks [][]Call) error {
	const mostEntries = 256
	hits, entries := map[address]int{}, make([][]address, len(probes))
	for i, p := range probes {
		if n := p.Function.Entries(earlier.Counters); stacks[i] == nil && n <= mostEntries {
			entries[i] = t.addressesOf(p.Function, 0)
			for _, counter := range entries[i] {
				hits[counter] = int(n) + 1
			}
		}
	}
	log, err := t.watch(ctx, input, hits)
	for i, p := range probes {
		var common []Call
		unseen := p.Function.Entries(earlier.Counters)
		for _, counter := range entries[i] {
			for _, at := range log.byCounter[counter] {
				calls := t.callsOf(log.hits[at].stack, p.Function, earlier.Counters)
				if common == nil || slices.EqualFunc(calls, common, func(a, b Call) bool { return a.Function == b.Function }) {
					common, unseen = calls, unseen-log.hits[at].change
				}
			}
		}
		if common != nil && unseen == 0 {
			stacks[i] = common
		}
	}
	return err
}

// hitLog is the log of a watched run, with the indexes of each counter's hits.
type hitLog struct {
	hits      []hit
	byCounter map[address][]int
}

// watch runs an input and logs the first so many changes of some counters.
func (t *Target) watch(ctx context.Context, input []byte, hits map[address]int) (hitLog, error) {
	j := &job{input: input, watches: t.watchesFor(hits)}
	if len(j.watches) == 0 {
		return hitLog{}, nil
	}
	if err := t.do(ctx, j); err != nil {
		return hitLog{}, err
	}
	j.result.Release()
	return indexHits(j.log), nil
}

func indexHits(hits []hit) hitLog {
	log := hitLog{hits, map[address][]int{}}
	for i, h := range hits {
		log.byCounter[h.counter] = append(log.byCounter[h.counter], i)
	}
	return log
}

// addressesOf returns where one of a function's counters lies, in each module that has it.
func (t *Target) addressesOf(f *llvmcov.Function, counter int) (all []address) {
	for _, m := range t.modules {
		if first, ok := m.index().first[f]; ok {
			all = append(all, address{m, m.CounterAddr + 8*uint64(first+counter)})
		}
	}
	return all
}

// watchSum returns the weights of the counters that make up a probe's count in a
// run, and raises the number of hits to log for each.
func (t *Target) watchSum(p Probe, run *Result, hits map[address]int, patience int) map[address]int64 {
	local, sum := p.Function.Counters(run.Counters), map[address]int64{}
	needed := uint64(1)
	if len(run.exits) > 0 && p.Function.Derived(p.Branch, p.Value) {
		needed += 2 // some calls may be abandoned before they get there
	}
	for counter, weight := range p.Function.Branches[p.Branch].Side(p.Value).Terms {
		if len(local) == 0 || local[counter] == 0 {
			continue
		}
		if weight < 0 {
			needed += 2 * local[counter]
		}
		for _, at := range t.addressesOf(p.Function, counter) {
			sum[at] = int64(weight)
		}
	}
	for counter := range sum {
		hits[counter] = max(hits[counter], int(min(needed, uint64(patience))))
	}
	return sum
}

func (t *Target) watchesFor(hits map[address]int) (watches []watch) {
	if len(hits) == 0 {
		return nil
	}
	for _, m := range t.modules {
		for _, host := range m.index().Functions {
			for _, store := range host.Stores {
				most := 0
				for k := range store.Count {
					most = max(most, hits[address{m, m.CounterAddr + 8*uint64(store.Counter+k)}])
				}
				if most > 0 && len(watches) < shim.MaxWatches {
					watches = append(watches, watch{at: address{m, store.PC}, counter: store.Counter, width: store.Count, hits: most})
				}
			}
		}
	}
	return watches
}

func (s *forkServer) setWatches(watches []watch) int {
	table := s.journal.Watches[:len(watches)]
	for i, w := range watches {
		m, bias := w.at.module, s.space.bias(w.at.module)
		table[i] = shim.Watch{PC: bias + w.at.pc, Counter: bias + m.CounterAddr + 8*uint64(w.counter), Width: uint64(w.width), Hits: uint64(w.hits)}
		if w.compare != nil {
			table[i].Size, table[i].Forced = uint8(w.compare.Size), w.forced
			table[i].Operands = [2]shim.Operand{loadedOperand(w.compare.Operands[0], bias), loadedOperand(w.compare.Operands[1], bias)}
		}
	}
	slices.SortFunc(table, func(a, b shim.Watch) int { return cmp.Compare(a.PC, b.PC) })
	return len(table)
}

func loadedOperand(o machine.Operand, bias uint64) shim.Operand {
	if o.InImage {
		o.Offset += bias
	}
	return shim.Operand{Offset: o.Offset, Base: uint8(o.Base), Index: uint8(o.Index), Scale: uint8(o.Scale), InMemory: o.InMemory}
}

func (s *forkServer) readLog(report shim.Summary) []hit {
	if report.LogSize > uint64(len(s.journal.Log)) {
		return nil // a log without its end would make taken-back hits look lasting
	}
	return parseLog(s.journal.Log[:report.LogSize], s.space)
}

func parseLog(words []uint64, space *addressSpace) (log []hit) {
	const head = 4
	for len(words) >= head && words[3] <= uint64(len(words)-head) {
		h := hit{counter: space.resolve(words[0]), change: int64(words[1]), sp: words[2]}
		for _, pc := range words[head:][:words[3]] {
			h.stack = append(h.stack, space.resolve(pc))
		}
		log, words = append(log, h), words[head+words[3]:]
	}
	return log
}

// lastingHit returns a hit that adds to a sum and that its call does not take
// back. One whose call ran to its end is preferred to one that was abandoned.
func (l hitLog) lastingHit(sum map[address]int64) *hit {
	log, byCounter := l.hits, l.byCounter
	if len(sum) == 0 {
		return nil
	}
	order, subtracts := slices.Clone(byCounter[address{}]), false
	for counter, weight := range sum {
		if weight < 0 && len(byCounter[counter]) == 0 && counter.module == firstModule(sum, byCounter) {
			return nil // its increments are made through a pointer, which cannot be watched
		}
		order, subtracts = append(order, byCounter[counter]...), subtracts || weight < 0
	}
	slices.Sort(order)

	var open []*hit
	var abandoned *hit
	for _, i := range order {
		h := &log[i]
		switch weight := sum[h.counter]; {
		case h.counter.module == nil:
			if at := slices.IndexFunc(open, func(o *hit) bool { return o.sp <= h.sp }); at >= 0 {
				abandoned, open = cmp.Or(abandoned, open[at]), open[:at]
			}
		case h.change == 0 && subtracts:
			return nil
		case h.change == 0:
		case weight < 0:
			if n := len(open); n > 0 && open[n-1].sp == h.sp {
				open = open[:n-1]
			} else if n > 0 && open[n-1].sp < h.sp {
				return open[n-1] // that deeper call has returned
			}
		case len(open) > 0 && open[len(open)-1].sp <= h.sp:
			return open[len(open)-1]
		default:
			open = append(open, h)
		}
	}
	if len(open) > 0 {
		return open[0]
	}
	return abandoned
}

// firstModule returns the module in which a sum's counters were seen to change.
func firstModule(sum map[address]int64, byCounter map[address][]int) *module {
	for counter := range sum {
		if len(byCounter[counter]) > 0 {
			return counter.module
		}
	}
	return nil
}

// callsOf turns machine frames into calls that end in a function, outermost first.
func (t *Target) callsOf(stack []address, last *llvmcov.Function, counters []uint64) []Call {
	var calls []Call
	for i, at := range stack {
		l := at.locate()
		if i == 0 {
			l = at.ofIncrement(last)
		}
		calls = append(calls, l.calls(counters)...)
		if i == 0 {
			// The increment may have been scheduled among the instructions of another inlined function.
			if own := slices.IndexFunc(calls, func(c Call) bool { return c.Function == last }); own >= 0 {
				calls = calls[own:]
			} else {
				calls = append([]Call{{Function: last}}, calls...)
			}
		}
		if l.host == nil || i+1 == len(stack) {
			continue
		}
		// Tail calls leave no frame, but the caller's instruction shows where they began.
		var called uint64
		if caller := stack[i+1].locate(); caller.host != nil && caller.module == at.module {
			call, _ := caller.host.CallAt(caller.pc)
			called = call.Target
		} else if at.module.image == t.launch.program && !slices.ContainsFunc(stack[i+1:], func(a address) bool { return len(a.locate().guests) > 0 }) {
			called = at.module.image.Symbol(t.launch.entryName())
		}
		for _, jump := range slices.Backward(tailPath(at.module.index(), called, l.host.Start, maxTailChain)) {
			calls = append(calls, address{at.module, jump}.locate().calls(counters)...)
		}
	}
	slices.Reverse(calls)
	return calls
}

func (l *launch) entryName() string {
	if l.harness {
		return "LLVMFuzzerTestOneInput"
	}
	return "main"
}
