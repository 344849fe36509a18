package llvmcov

import "slices"

// Cut describes calls of a function whose flow broke off somewhere, through
// longjmp, an exception, exit or a signal; or, with Resume, whose flow appeared
// from nowhere, as when setjmp returns again.
type Cut struct {
	// At is where, in the function's body. Column 0 means anywhere on the
	// line, and line 0 anywhere in the function.
	At Position
	// Onward widens At to wherever flow can get from there without entering a loop's body again.
	Onward bool
	// Ahead says that the break lies somewhere in the expression that starts at At,
	// so that the counts of that expression's own conditions do not rule it out.
	Ahead  bool
	Times  int64
	Maybe  bool // it happened any number of times up to Times
	Resume bool
}

// Bounds is what is known of how often something happened.
type Bounds struct{ Min, Max int64 }

// Tally is how often a branch had each outcome.
type Tally struct{ True, False Bounds }

// Side returns the bounds of one outcome.
func (t Tally) Side(outcome bool) Bounds { return *t.side(outcome) }

func (t *Tally) side(outcome bool) *Bounds {
	if outcome {
		return &t.True
	}
	return &t.False
}

// Reached reports that the condition was certainly evaluated.
func (t Tally) Reached() bool { return t.True.Min > 0 || t.False.Min > 0 }

// Tally is what Settle returns for one branch if there are no cuts.
func (f *Function) Tally(all []uint64, branch int) Tally {
	tally := f.Branches[branch].tally(f.Counters(all))
	return Tally{tally.True.atLeastZero(), tally.False.atLeastZero()}
}

func (b *Branch) tally(local []uint64) Tally {
	t, e := b.True.Eval(local), b.False.Eval(local)
	return Tally{Bounds{t, t}, Bounds{e, e}}
}

func (b Bounds) atLeastZero() Bounds { return Bounds{max(b.Min, 0), max(b.Max, 0)} }

// phantom is a branch whose derived side counts a call that ends at some place.
type phantom struct {
	branch int
	unsure bool
}

// Settle returns how often each branch really had each outcome, given a run's
// counters and the function's cuts in that run.
//
// Clang counts one side of a branch and derives the other on the assumption
// that every call runs to the function's end. A call that is cut short thus
// seems to go on along the derived side of each condition that it would have
// met. Settle takes those phantom outcomes away again. Where a cut's position
// is vague, it tries every place that the counters allow and returns bounds.
func (f *Function) Settle(all []uint64, cuts []Cut) []Tally {
	local := f.Counters(all)
	tallies := make([]Tally, len(f.Branches))
	for i := range tallies {
		tallies[i] = f.Branches[i].tally(local)
	}
	if len(local) > 0 && len(cuts) > 0 && f.IsRust() {
		f.settleRust(tallies, cuts)
	} else if len(local) > 0 && len(cuts) > 0 {
		f.applyCuts(tallies, local, cuts)
	}
	for i, tally := range tallies {
		tallies[i] = Tally{tally.True.atLeastZero(), tally.False.atLeastZero()}
	}
	return tallies
}

func (f *Function) applyCuts(tallies []Tally, local []uint64, cuts []Cut) {
	fl := f.flow()
	derived := func(branch int) *Bounds { return tallies[branch].side(!fl.branches[branch].counted) }

	// Resumed flow comes first, since it can be what a later cut takes away.
	var resumed int64
	for _, cut := range cuts {
		if cut.Resume {
			resumed += cut.Times
			f.spread(cut, f.placesAt(cut.At, func(int) bool { return true }), func(branch int, least, most int64) {
				derived(branch).Min += least
				derived(branch).Max += most
			})
		}
	}
	// A place is impossible if nothing got there, or if a call that ended
	// there would have left a phantom that the counters do not show.
	room := make([]int64, len(tallies))
	for i := range room {
		room[i] = derived(i).Max
	}
	reached := func(at int) bool { return fl.places[at].count.Eval(local)+resumed > 0 }
	possible := func(at int) bool {
		return reached(at) && !slices.ContainsFunc(f.phantomsOf(at), func(p phantom) bool { return !p.unsure && room[p.branch] <= 0 })
	}
	for _, cut := range cuts {
		if cut.Resume {
			continue
		}
		places := f.placesAt(cut.At, possible)
		if cut.Onward {
			places = f.placesFrom(cut.At, possible)
		} else if cut.Ahead {
			places = f.placesAt(cut.At, reached)
		}
		if len(places) == 0 && !cut.Maybe {
			// The position or the counters are off, as optimised code allows. Trust neither.
			places = f.placesAt(Position{}, reached)
			cut.Maybe = true
		}
		f.spread(cut, places, func(branch int, least, most int64) {
			derived(branch).Min -= most
			derived(branch).Max -= least
		})
	}
}

// placesAt returns the places that match a position and pass a test.
func (f *Function) placesAt(at Position, keep func(int) bool) []int {
	var found []int
	for i, p := range f.flow().places {
		match := at.Line == 0 || p.from == at || p.from.Compare(at) < 0 && at.Compare(p.to) < 0
		if at.Column == 0 && p.from.Line <= at.Line && at.Line <= p.to.Line {
			match = true
		}
		if match && keep(i) {
			found = append(found, i)
		}
	}
	return found
}

// placesFrom returns the places from a position on, and those in the heads of
// loops, that pass a test.
func (f *Function) placesFrom(at Position, keep func(int) bool) []int {
	fl := f.flow()
	start := f.placesAt(at, func(int) bool { return true })
	return f.placesAt(Position{}, func(i int) bool {
		p := fl.places[i]
		revisited := slices.ContainsFunc(p.count, func(t term) bool { return !fl.before(t.counter, p.order) })
		return (len(start) == 0 || i >= start[0] || revisited) && keep(i)
	})
}

// spread reports, for each branch that a cut at one of the places may affect,
// the least and the most that it does.
func (f *Function) spread(cut Cut, places []int, affect func(branch int, least, most int64)) {
	sure := map[int]int{}
	for _, at := range places {
		for _, p := range f.phantomsOf(at) {
			n := sure[p.branch]
			if !p.unsure {
				n++
			}
			sure[p.branch] = n
		}
	}
	for branch, n := range sure {
		if n == len(places) && !cut.Maybe {
			affect(branch, cut.Times, cut.Times)
		} else {
			affect(branch, 0, cut.Times)
		}
	}
}

// phantomsOf returns the branches that seem to be evaluated after a call has
// ended at a place. It makes up the counters of one shortest call that gets
// there, and sees which conditions further on they claim as reached.
func (f *Function) phantomsOf(at int) []phantom {
	fl := f.flow()
	fl.mu.Lock()
	defer fl.mu.Unlock()
	if found, ok := fl.phantoms[at]; ok {
		return found
	}
	p := fl.places[at]
	path, bodyDone := f.pathTo(p)
	var found []phantom
	for i, b := range fl.branches {
		pending := b.order > p.order && (b.order < bodyDone[0] || b.order > bodyDone[1])
		var entries int32
		unsure := false
		for _, t := range b.entries {
			// An earlier condition is met again only by flow from further down: a loop's back edge.
			if path[t.counter] && (pending || !b.isCase && !fl.before(t.counter, b.order)) {
				entries += t.weight
				// No region may show where a switch ends, and so whether that is further down.
				_, placed := fl.sites[t.counter]
				unsure = unsure || !pending && !placed
			}
		}
		switch {
		case b.tied && b.entries.dot(path) > 0 && f.Seen(f.Branches[i].Span).Start == p.from:
			found = append(found, phantom{i, true})
		case entries > 0:
			found = append(found, phantom{i, unsure})
		}
	}
	fl.phantoms[at] = found
	return found
}

func (c Count) dot(path map[int32]bool) (sum int32) {
	for _, t := range c {
		if path[t.counter] {
			sum += t.weight
		}
	}
	return sum
}

// pathTo returns the counters that a shortest call increments on its way to a
// place. The third clause of a for loop runs after the body that follows it in
// the source; for such a place, bodyDone is the extent of that body.
func (f *Function) pathTo(p place) (path map[int32]bool, bodyDone [2]int) {
	fl := f.flow()
	path = map[int32]bool{}
	for count := p.count; ; {
		// Any counter with a positive weight leads here; the oldest skips optional code.
		at := slices.IndexFunc(count, func(t term) bool { return t.weight > 0 })
		if at < 0 || path[count[at].counter] {
			return path, bodyDone
		}
		c := count[at].counter
		path[c] = true
		if s, ok := fl.sites[c]; ok && s.order > p.order {
			bodyDone = f.regionAfter(p.order, s.order)
		}
		count = f.parent(c)
	}
}

// regionAfter returns the extent of the outermost region that starts after one
// order and holds another.
func (f *Function) regionAfter(after, holds int) (extent [2]int) {
	for _, e := range f.flow().extents {
		if after < e[0] && e[0] <= holds && holds <= e[1] && (extent[0] == 0 || e[0] < extent[0]) {
			extent = e
		}
	}
	return extent
}

// Misleads reports whether a cut at a position can add a phantom to an outcome.
func (f *Function) Misleads(at Position, o Outcome) bool {
	return f.Derived(o.Branch, o.Value) && len(f.placesAt(at, func(place int) bool {
		return slices.ContainsFunc(f.phantomsOf(place), func(p phantom) bool { return p.branch == o.Branch })
	})) > 0
}
