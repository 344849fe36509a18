package llvmcov

import (
	"slices"
	"strings"
)

// IsRust reports a function that rustc compiled. Its regions do not nest, and
// any of its counts may be derived from any others: see settleRust.
func (f *Function) IsRust() bool { return len(f.Files) > 0 && strings.HasSuffix(f.Files[0], ".rs") }

// flowClass stands for the regions that have one count, by the first of them.
type flowClass struct {
	*Region
	parent Count // the flow that it splits off from
	family int   // how many other ways that flow is known to have, or 0 if parent is a guess
}

// addArms adds a branch for each flow that has none of its own. Stable rustc
// records no branches, and nightly none for match, for and the operator ?.
func (f *Function) addArms() {
	var classes []*flowClass
	byCount := map[string]int{}
	for i := range f.Regions {
		r := &f.Regions[i]
		if _, seen := byCount[r.Count.key()]; !seen && r.Kind == Code && len(r.Count) > 0 {
			byCount[r.Count.key()] = len(classes)
			classes = append(classes, &flowClass{Region: r, parent: f.Regions[max(i-1, 0)].Count})
		}
	}
	for i := range classes {
		findFamily(classes, i, byCount)
	}
	known := map[string]bool{f.Regions[0].Count.key(): true}
	for _, b := range f.Branches {
		known[b.True.key()], known[b.False.key()] = true, true
	}
	for _, c := range classes {
		if !known[c.Count.key()] {
			f.Branches = append(f.Branches, Branch{Span: c.Span, Kind: Arm, True: c.Count, False: c.parent.plus(c.Count, -1)})
		}
	}
}

// findFamily looks for the decision that a class is the derived way of: the flow that exceeds it by the fewest
// counters, which are the other ways. That flow may come next, since a pattern stands before the value that it takes.
func findFamily(classes []*flowClass, own int, byCount map[string]int) {
	const farthest = 512
	c, parent := classes[own], -1
	var others Count
	for i := min(own+1, len(classes)-1); i >= max(own-farthest, 0) && len(others) != 1; i-- {
		rest := classes[i].Count.plus(c.Count, -1)
		if len(rest) > 0 && (parent < 0 || len(rest) < len(others)) && !slices.ContainsFunc(rest, func(t term) bool { return t.weight != 1 }) {
			parent, others = i, rest
		}
	}
	if parent < 0 {
		return
	}
	c.parent, c.family = classes[parent].Count, len(others)
	for _, t := range others {
		if i := byCount[Count{t}.key()]; i > parent && (classes[i].family == 0 || classes[i].family > c.family) {
			classes[i].parent, classes[i].family = c.parent, c.family
		}
	}
}

// settleRust widens the tallies by what cuts can have done to them. rustc counts the blocks outside
// a spanning tree of the function's flow, so a call that breaks off makes each other count wrong
// by one at most, in either direction. A counter is bumped in the first block that has its count.
func (f *Function) settleRust(tallies []Tally, cuts []Cut) {
	var doubt int64
	for _, cut := range cuts {
		doubt += cut.Times
	}
	for i, b := range f.Branches {
		for _, outcome := range []bool{true, false} {
			times := tallies[i].side(outcome)
			if times.Min -= doubt; len(b.Side(outcome)) > 0 && f.Derived(i, outcome) {
				times.Max += doubt
			}
		}
	}
}

// leadingTo returns the outcome that has a count, of a branch that starts before a position.
func (f *Function) leadingTo(count Count, before Position) (Outcome, bool) {
	for i, b := range f.Branches {
		if isTrue := slices.Equal(b.True, count); b.Start.Compare(before) < 0 && (isTrue || b.Kind != Arm && slices.Equal(b.False, count)) {
			return Outcome{i, isTrue}, true
		}
	}
	return Outcome{}, false
}

// Entering returns the count of the flow that a branch splits.
func (b *Branch) Entering() Count { return b.True.plus(b.False, 1) }

// guardsOfRust returns the outcomes that lead straight to a branch, outermost first.
func (f *Function) guardsOfRust(branch int, reached []Tally) (guards []Outcome) {
	for b := &f.Branches[branch]; ; {
		o, found := f.leadingTo(b.Entering(), b.Start)
		if !found || reached[o.Branch].Side(o.Value).Min == 0 {
			slices.Reverse(guards)
			return guards
		}
		guards, b = append(guards, o), &f.Branches[o.Branch]
	}
}
