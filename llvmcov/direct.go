package llvmcov

import "slices"

// Direct is what a function has besides its mapping if it was instrumented by other means than
// LLVM's, so that every line and every outcome has a counter of its own. No such count is derived.
type Direct struct {
	// Display is the result of Function.DisplayName.
	Display string
	// Harness reports the function that takes the input.
	Harness bool
	// Input tells a reader how a harness splits its input, or is "".
	Input string
	// Counters is how many counters the function has.
	Counters int
	// Lines has the counts of the pieces of code on each line.
	Lines map[int][]Count
	// Branches has an entry for each of the function's.
	Branches []DirectBranch
}

// DirectBranch is what a mapping would reveal about a branch.
type DirectBranch struct {
	// Switch is the same for the labels of one switch, and 0 for any other branch.
	Switch int
	// Guards are the outcomes that a call must have before it gets here, in source order.
	Guards []Outcome
	// Reversed reports that the source's condition is true when the compiled branch is not taken.
	Reversed bool
}

// Sum returns the count that is the sum of some of a function's counters.
func Sum(counters ...int) (sum Count) {
	for _, counter := range slices.Compact(slices.Sorted(slices.Values(counters))) {
		sum = append(sum, term{int32(counter), 1})
	}
	return sum
}

// NewProgram returns the program of some functions that are Direct. Their counters lie end to end.
func NewProgram(functions []*Function) *Program {
	p := &Program{Functions: functions, byName: map[string][]*Function{}}
	for _, f := range functions {
		f.firstCounter, f.numCounters = p.NumCounters, f.Direct.Counters
		p.NumCounters += f.numCounters
		p.byName[f.Name] = append(p.byName[f.Name], f)
	}
	return p
}

// Reversed reports a branch whose outcomes are named the other way round if the program is read without its sources.
func (f *Function) Reversed(branch int) bool {
	return f.Direct != nil && f.Direct.Branches[branch].Reversed
}

// Reverse returns a copy of a Direct function in which some branches have their outcomes exchanged.
func (f *Function) Reverse(branches []int) *Function {
	direct := *f.Direct
	direct.Branches = slices.Clone(direct.Branches)
	g := &Function{
		Name: f.Name, Fingerprint: f.Fingerprint, Files: f.Files, Regions: f.Regions, Branches: slices.Clone(f.Branches), Direct: &direct,
		firstCounter: f.firstCounter, numCounters: f.numCounters,
	}
	for _, i := range branches {
		b := &g.Branches[i]
		b.True, b.False, direct.Branches[i].Reversed = b.False, b.True, !direct.Branches[i].Reversed
	}
	return g
}

func (d *Direct) lines(local []uint64) map[int]Bounds {
	lines := make(map[int]Bounds, len(d.Lines))
	for line, counts := range d.Lines {
		var most int64
		for _, count := range counts {
			most = max(most, count.Eval(local))
		}
		lines[line] = Bounds{most, most}
	}
	return lines
}
