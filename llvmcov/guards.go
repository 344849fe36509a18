package llvmcov

import (
	"cmp"
	"slices"
)

// Outcome names one side of a function's branch.
type Outcome struct {
	Branch int
	Value  bool
}

// Guards returns outcomes of other branches that a call must have before it can
// evaluate a branch, in source order: those of enclosing conditions and case
// labels, and of the early exits before it. The mapping does not say whether a
// compound condition is negated, so the tallies of a run that reached the branch
// decide that. The list errs on the short side.
func (f *Function) Guards(branch int, reached []Tally) []Outcome {
	if f.Direct != nil {
		return slices.DeleteFunc(slices.Clone(f.Direct.Branches[branch].Guards), func(o Outcome) bool { return reached[o.Branch].Side(o.Value).Min == 0 })
	} else if f.IsRust() {
		return f.guardsOfRust(branch, reached)
	}
	fl := f.flow()
	g := guardFinder{f: f, tallies: reached, entering: map[int32][]Outcome{}}
	guards := slices.DeleteFunc(g.of(fl.branches[branch].entries, fl.branches[branch].order), func(o Outcome) bool {
		return o.Branch == branch || reached[o.Branch].Side(o.Value).Min == 0
	})
	slices.SortFunc(guards, func(a, b Outcome) int {
		return cmp.Or(cmp.Compare(fl.branches[a.Branch].order, fl.branches[b.Branch].order), cmp.Compare(a.Branch, b.Branch))
	})
	return slices.Compact(guards)
}

type guardFinder struct {
	f        *Function
	tallies  []Tally
	entering map[int32][]Outcome
}

// of returns the guards of code that has a count and lies at an order. Its
// positive terms are the ways in, and its negative terms the ways out.
func (g *guardFinder) of(count Count, order int) []Outcome {
	fl := g.f.flow()
	var guards []Outcome
	ways := map[int32]bool{}
	for _, t := range count {
		if t.weight < 0 || !fl.before(t.counter, order) {
			continue
		}
		if way := g.enter(t.counter); len(ways) == 0 {
			guards = slices.Clone(way)
		} else {
			guards = slices.DeleteFunc(guards, func(o Outcome) bool { return !slices.Contains(way, o) })
		}
		ways[t.counter] = true
	}
	for _, t := range count {
		if t.weight < 0 && fl.before(t.counter, order) && g.f.parent(t.counter).dot(ways) > 0 && !g.leadsBack(t.counter, ways) {
			guards = append(guards, g.deciding(t.counter, false)...)
		}
	}
	return guards
}

func (g *guardFinder) enter(counter int32) []Outcome {
	guards, known := g.entering[counter]
	if !known {
		g.entering[counter] = nil // damaged mappings can have cycles
		guards = append(g.of(g.f.parent(counter), g.f.flow().sites[counter].order), g.deciding(counter, true)...)
		g.entering[counter] = guards
	}
	return guards
}

// leadsBack reports that one of the ways in starts inside a counter's region.
func (g *guardFinder) leadsBack(counter int32, ways map[int32]bool) bool {
	for way := range ways {
		for _, r := range g.f.flow().sites[way].enclosing {
			if c, ok := g.f.Regions[r].Count.single(); ok && c == counter {
				return true
			}
		}
	}
	return false
}

// deciding returns the outcomes that are needed to enter a counter's region, or
// to avoid it. A statement's counter is numbered before those in its condition,
// which is how the leaves of that condition are found.
func (g *guardFinder) deciding(counter int32, enter bool) []Outcome {
	fl := g.f.flow()
	var leaves []Outcome
	for i, b := range fl.branches {
		own, ok := g.f.Branches[i].Side(b.counted).single()
		switch {
		case !ok || own < counter:
		case b.isCase && own == counter:
			return []Outcome{{i, enter}}
		case b.order < fl.sites[counter].order:
			if b.isCase {
				return nil // the counter is that of a switch's exit
			}
			if own == counter {
				return []Outcome{{i, b.counted == enter}}
			}
			leaves = append(leaves, Outcome{i, b.counted})
		}
	}
	// All leaves are needed only for a chain of && that is true or of || that is false.
	for _, leaf := range leaves {
		if len(leaves) < 2 || leaf.Value != leaves[0].Value || g.tallies[leaf.Branch].Side(!leaf.Value).Max > 0 {
			return nil
		}
	}
	return leaves
}
