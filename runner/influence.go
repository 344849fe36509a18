package runner

import (
	"context"
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner/internal/shim"
)

// Influence is what changes to single pieces of an input did to a condition. Pieces are
// numbered from 0. It lists what was seen: other changes to other pieces may matter too.
type Influence struct {
	// Pieces are those that changed what the condition compares, or where its switch jumps.
	Pieces []int
	// Checks had to pass for a changed input to get to the condition.
	Checks []Check
}

// Check is a comparison of two values that are equal, such as a checksum and its stored copy,
// and that differ if one of some pieces of the input changes.
type Check struct {
	Call
	Pieces []int
}

// Influences changes one bit in each piece of an input in turn, and returns what that did to
// each probe's condition. It takes at most two runs for a piece, whatever the number of probes.
// earlier is a result of the input.
//
// A checksum would hide all that lies behind it. So if a change breaks an equality that
// held throughout the input's own run, it is tried again with such equalities made to hold.
func (t *Target) Influences(ctx context.Context, input []byte, earlier *Result, probes []Probe, pieceSize int) ([]Influence, error) {
	influences := make([]Influence, len(probes))
	if t.launch.library == nil || earlier.stopped() {
		return influences, nil
	}
	tied, err := t.tie(ctx, input, earlier, probes)
	if err != nil {
		return nil, err
	}
	equalities, err := t.equalities(ctx, input, earlier)
	if err != nil {
		return nil, err
	}
	e := experiment{Target: t, probes: probes, tied: tied, equalities: equalities}
	usual, err := e.try(ctx, input, false)
	breakers, needed := map[site][]int{}, make([][]site, len(probes))
	for at := 0; err == nil && at < len(input); at += pieceSize {
		changed := slices.Clone(input)
		changed[min(at+pieceSize, len(input))-1] ^= 1
		var plain, forced trial
		if plain, err = e.try(ctx, changed, false); err != nil || plain.stopped {
			break
		}
		if forced = plain; len(plain.broken) > 0 {
			if forced, err = e.try(ctx, changed, true); err != nil || forced.stopped {
				break
			}
		}
		for _, s := range forced.broken {
			breakers[s] = append(breakers[s], at/pieceSize)
		}
		for i := range probes {
			seen := plain.seen[i]
			if forced.seen[i].times > seen.times && seen.times < usual.seen[i].times {
				seen, needed[i] = forced.seen[i], append(needed[i], forced.broken...)
			}
			if seen.differs(usual.seen[i]) {
				influences[i].Pieces = append(influences[i].Pieces, at/pieceSize)
			}
		}
	}
	for i := range probes {
		influences[i].Checks = checksAt(needed[i], breakers, earlier.Counters)
	}
	return influences, err
}

// checksAt names some instructions by their places in the source. breakers has the pieces that break each.
func checksAt(sites []site, breakers map[site][]int, counters []uint64) (checks []Check) {
	seen := map[site]bool{}
	for _, s := range sites {
		calls := s.address().locate().calls(counters)
		if seen[s] || len(calls) == 0 || calls[0].Line == 0 {
			continue
		}
		i := slices.IndexFunc(checks, func(c Check) bool { return c.Call == calls[0] })
		if seen[s] = true; i < 0 {
			i, checks = len(checks), append(checks, Check{Call: calls[0]})
		}
		checks[i].Pieces = slices.Compact(slices.Sorted(slices.Values(slices.Concat(checks[i].Pieces, breakers[s]))))
	}
	return checks
}

// equalities returns the instructions that compare two variables, and always find them equal in an input's run.
func (t *Target) equalities(ctx context.Context, input []byte, earlier *Result) ([]site, error) {
	var sites []site
	seen := map[site]bool{}
	for _, f := range t.coverage.Functions {
		if f.Entries(earlier.Counters) == 0 {
			continue
		}
		for _, s := range t.sitesIn(f) {
			if s.Size > 0 && s.Equality && !s.Masks && !s.Operands[1].Constant() && !seen[s] && len(sites) < shim.MaxWatches/2 {
				seen[s], sites = true, append(sites, s)
			}
		}
	}
	j := &job{input: input, watches: compareWatches(sites, nil)}
	log, err := t.logCompares(ctx, j)
	if err != nil {
		return nil, err
	}
	j.result.Release()
	return slices.DeleteFunc(sites, func(s site) bool {
		all := log.at([]site{s})
		return len(all) == 0 || slices.ContainsFunc(all, func(c Comparison) bool { return c.Left != c.Right || c.Left == addressLike })
	}), nil
}

type experiment struct {
	*Target
	probes     []Probe
	tied       []tiedCondition
	equalities []site
}

// trial is what one run of an experiment showed.
type trial struct {
	seen    []observation // by probe
	broken  []site        // the equalities that did not hold
	stopped bool          // it was too slow or too large, which further trials should not repeat
}

type observation struct {
	times    int64 // that the condition was evaluated
	operands Operands
	outcomes []int64 // the counts of one side of it, or of each label of its switch
}

func (e experiment) try(ctx context.Context, input []byte, force bool) (trial, error) {
	var watched, forced []site
	for _, c := range e.tied {
		watched = append(watched, c.sites...)
	}
	if force {
		forced = e.equalities
	}
	j := &job{input: input, watches: compareWatches(append(watched, e.equalities...), forced)}
	log, err := e.logCompares(ctx, j)
	if err != nil {
		return trial{}, err
	}
	defer j.result.Release()
	result := trial{stopped: j.result.stopped()}
	for i, p := range e.probes {
		result.seen = append(result.seen, observe(p.Function, p.Branch, j.result.Counters, log.at(e.tied[i].sites)))
	}
	for _, s := range e.equalities {
		if slices.ContainsFunc(log.at([]site{s}), func(c Comparison) bool { return c.Left != c.Right }) {
			result.broken = append(result.broken, s)
		}
	}
	return result, nil
}

func observe(f *llvmcov.Function, branch int, counters []uint64, operands Operands) observation {
	local := f.Counters(counters)
	o := observation{times: f.Branches[branch].True.Eval(local) + f.Branches[branch].False.Eval(local), operands: operands}
	if len(operands) > 0 {
		o.times = int64(len(operands)) // counts go wrong where a run is cut short
	}
	for i := range f.Branches {
		if i == branch || f.SameSwitch(i, branch) {
			o.outcomes = append(o.outcomes, f.Branches[i].Side(!f.Derived(i, true)).Eval(local))
		}
	}
	return o
}

// differs compares two runs as far as both got.
func (o observation) differs(usual observation) bool {
	n := min(len(o.operands), len(usual.operands))
	return !slices.Equal(o.operands[:n], usual.operands[:n]) || o.times == usual.times && !slices.Equal(o.outcomes, usual.outcomes)
}
