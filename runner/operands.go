package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"branchflip/llvmcov"
	"branchflip/runner/internal/machine"
)

// mostComparisons is how often one instruction's operands are logged in a run.
const mostComparisons = 32

// Comparison has the two integers that an instruction compared. They are those of the
// compiled code, which may test x < 8 as x <= 7, or c - '0' == 1 as c == '1'.
type Comparison struct {
	Left, Right uint64
	Size        int // in bytes
}

// Operands are a condition's first comparisons in a run, in order.
type Operands []Comparison

// String lists the first few distinct comparisons, as in "3 with 7, then 4 with 7".
func (all Operands) String() string {
	const most = 6
	var parts []string
	for _, c := range all {
		if text := c.show(c.Left) + " with " + c.show(c.Right); !slices.Contains(parts, text) {
			parts = append(parts, text)
		}
	}
	if len(parts) > most || len(all) >= mostComparisons {
		return strings.Join(parts[:min(len(parts), most)], ", then ") + ", and so on"
	}
	return strings.Join(parts, ", then ")
}

// addressLike stands for all values that may be addresses, which depend on the machine.
const addressLike = 1 << 32

func (c Comparison) show(value uint64) string {
	spare := 64 - 8*c.Size
	switch signed := int64(value<<spare) >> spare; {
	case value == addressLike:
		return "a pointer-like value"
	case value < 10:
		return fmt.Sprint(value)
	case value < 1<<16:
		return fmt.Sprintf("%d (%#x)", value, value)
	case -1<<16 < signed && signed < 0:
		return fmt.Sprintf("%d (%#x)", signed, value)
	}
	return fmt.Sprintf("%#x", value)
}

// Operands runs an input twice more and returns, for each probe, what its condition
// compared, whatever the outcome. earlier is a result of the same input.
//
// An entry is nil unless the line tables put exactly one comparison of integers inside
// the condition, it ran as often as the condition did, and both runs agree on its values.
func (t *Target) Operands(ctx context.Context, input []byte, earlier *Result, probes []Probe) ([]Operands, error) {
	tied, err := t.tie(ctx, input, earlier, probes)
	operands := make([]Operands, len(probes))
	for i, c := range tied {
		// What a test of some bits found is told by its outcome.
		if !slices.ContainsFunc(c.sites, func(s site) bool { return s.Masks }) {
			operands[i] = c.operands
		}
	}
	return operands, err
}

// site is a compare instruction.
type site struct {
	module *module
	*machine.Compare
}

func (s site) address() address { return address{s.module, s.PC} }

// sitesIn returns the compare instructions of the code that a function was compiled into.
func (t *Target) sitesIn(f *llvmcov.Function) (sites []site) {
	for _, m := range t.modules {
		for _, host := range m.index().hosts[f] {
			known, ok := m.compares.Load(host)
			if !ok {
				known, _ = m.compares.LoadOrStore(host, m.image.Compares(host))
			}
			for i, all := 0, known.([]machine.Compare); i < len(all); i++ {
				sites = append(sites, site{m, &all[i]})
			}
		}
	}
	return sites
}

// sitesOf returns the copies of the one comparison that a probe's condition holds, or nil.
func (t *Target) sitesOf(p Probe) (sites []site) {
	f := p.Function
	span := f.Seen(f.Branches[p.Branch].Span)
	holds := func(at llvmcov.Position) bool { return span.Start.Compare(at) <= 0 && at.Compare(span.End) < 0 }
	for i, other := range f.Branches {
		if s := f.Seen(other.Span); i != p.Branch && s.Start.Compare(span.End) < 0 && span.Start.Compare(s.End) < 0 {
			return nil // all that a macro expands to has one position
		}
	}
	for _, s := range t.sitesIn(f) {
		if at, ok := p.Hints.Position(f, s.Line, s.Column); !ok || !holds(at) {
			continue
		}
		if frames := s.address().locate().frames; len(frames) == 0 || !slices.Contains(frames[0].named, f) {
			continue // another function's line of that number
		} else if len(frames[0].named) > 1 || s.Size == 0 || len(sites) > 0 && (s.Line != sites[0].Line || s.Column != sites[0].Column) {
			return nil
		}
		sites = append(sites, s)
	}
	return sites
}

// tiedCondition has a condition's compare instructions and what they saw in a run, or neither.
type tiedCondition struct {
	sites    []site
	operands Operands
}

func (t *Target) tie(ctx context.Context, input []byte, earlier *Result, probes []Probe) ([]tiedCondition, error) {
	tied := make([]tiedCondition, len(probes))
	var watched []site
	for i, p := range probes {
		if !p.Function.IsCase(p.Branch) {
			tied[i].sites = t.sitesOf(p)
			watched = append(watched, tied[i].sites...)
		}
	}
	if t.launch.library == nil || len(watched) == 0 || earlier.stopped() {
		return make([]tiedCondition, len(probes)), nil
	}
	_, varies, err := t.replaysFor(ctx, earlier, Repeats{})
	if err != nil {
		return nil, err
	}
	var logs [2]compareLog
	for i := range logs {
		j := &job{input: input, watches: compareWatches(watched, nil)}
		if varies && !t.config.Deterministic {
			j.variant = i // what comes from the clock or from chance then differs
		}
		if logs[i], err = t.logCompares(ctx, j); err != nil {
			return nil, err
		}
		j.result.Release()
	}
	tallies := map[*llvmcov.Function][]llvmcov.Tally{}
	for i, p := range probes {
		if tied[i].sites == nil {
			continue
		} else if tallies[p.Function] == nil {
			tallies[p.Function] = earlier.Branches(p.Function, p.Hints)
		}
		tally, seen := tallies[p.Function][p.Branch], logs[0].at(tied[i].sites)
		asOften := min(tally.True.Min+tally.False.Min, mostComparisons) <= int64(len(seen)) && int64(len(seen)) <= tally.True.Max+tally.False.Max
		if tied[i].operands = seen; !asOften || len(seen) == 0 || !slices.Equal(seen, logs[1].at(tied[i].sites)) {
			tied[i] = tiedCondition{}
		}
	}
	return tied, nil
}

// compareWatches watches some instructions, and makes others find their operands equal.
func compareWatches(watched, forced []site) (watches []watch) {
	seen := map[site]bool{}
	for i, s := range slices.Concat(forced, watched) {
		if !seen[s] {
			seen[s], watches = true, append(watches, watch{at: s.address(), hits: mostComparisons, compare: s.Compare, forced: i < len(forced)})
		}
	}
	return watches
}

// compareLog is the log of a run in which compare instructions were watched. A hit has
// its instruction for a counter, and its operands for a change and a stack pointer.
type compareLog hitLog

func (t *Target) logCompares(ctx context.Context, j *job) (compareLog, error) {
	if err := t.do(ctx, j); err != nil {
		return compareLog{}, err
	}
	return compareLog(indexHits(j.log)), nil
}

// at returns the first comparisons that some instructions made.
func (l compareLog) at(sites []site) (all Operands) {
	var order []int
	byAddress := map[address]site{}
	for _, s := range sites {
		order, byAddress[s.address()] = append(order, l.byCounter[s.address()]...), s
	}
	slices.Sort(order)
	for _, i := range order[:min(len(order), mostComparisons)] {
		s, left, right := byAddress[l.hits[i].counter], uint64(l.hits[i].change), l.hits[i].sp
		if s.Masks {
			left &= right // the other bits play no part
		}
		value := func(register uint64) uint64 {
			if register &= 1<<(8*s.Size) - 1; addressLike <= register && register < 1<<47 {
				return addressLike
			}
			return register
		}
		all = append(all, Comparison{value(left), value(right), s.Size})
	}
	return all
}
