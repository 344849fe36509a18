package llvmcov

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// flow is the control structure of a function, as far as its mapping reveals
// it. Macro uses are spliced into the body, so that every region boundary has
// a place in one total order.
type flow struct {
	expandedBy []int // by file id: the Expansion region, or -1
	places     []place
	sites      map[int32]site // by counter; absent if no region shows where it is bumped
	branches   []branchFlow
	extents    [][2]int // by region: the order of its start and end

	mu       sync.Mutex
	phantoms map[int][]phantom // by place
}

// place is a stretch of code between two region boundaries.
type place struct {
	order    int
	count    Count
	from, to Position // in the body; inside a macro, both are the start of its use
}

// site is where a counter is incremented.
type site struct {
	order     int
	enclosing []int // the code regions around it, outermost first; nil if flow arrives by a jump
}

type branchFlow struct {
	order   int   // where the condition has been evaluated
	entries Count // True + False
	counted bool  // the outcome that has counters of its own; the other is derived
	isCase  bool
	tied    bool // other conditions share its span, so their order is unknown
}

func (f *Function) flow() *flow {
	f.flowOnce.Do(func() { f.flowData = newFlow(f) })
	return f.flowData
}

// boundary is an event in the walk over one file id.
type boundary struct {
	at    Position
	step  int
	index int // into Regions, or into Branches for the condition steps
}

// The steps at one position, in order.
const (
	regionEnds = iota
	conditionEnds
	regionStarts
	macroExpands
	emptyRegionEnds
	emptyConditionEnds
)

type flowBuilder struct {
	*flow
	f      *Function
	events [][]boundary
	open   []int // code regions around the walk
	order  int
	shared map[Span]int // how many code regions have a span
}

func newFlow(f *Function) *flow {
	b := flowBuilder{
		flow: &flow{
			expandedBy: slices.Repeat([]int{-1}, len(f.Files)),
			sites:      map[int32]site{},
			branches:   make([]branchFlow, len(f.Branches)),
			extents:    make([][2]int, len(f.Regions)),
			phantoms:   map[int][]phantom{},
		},
		f: f, events: make([][]boundary, len(f.Files)), shared: map[Span]int{},
	}
	b.collect()
	for file, by := range b.expandedBy {
		if by < 0 {
			b.walk(file, nil)
		}
	}
	b.classifyBranches()
	return b.flow
}

func (b *flowBuilder) collect() {
	add := func(s Span, at Position, step, index int) {
		if step <= conditionEnds && s.End.Compare(s.Start) <= 0 {
			at, step = s.Start, step+emptyRegionEnds
		}
		b.events[s.File] = append(b.events[s.File], boundary{at, step, index})
	}
	for i, r := range b.f.Regions {
		switch r.Kind {
		case Code:
			add(r.Span, r.Start, regionStarts, i)
			add(r.Span, r.End, regionEnds, i)
			b.shared[r.Span]++
		case Expansion:
			add(r.Span, r.Start, macroExpands, i)
			b.expandedBy[r.Expanded] = i
		}
	}
	for i, br := range b.f.Branches {
		add(br.Span, br.End, conditionEnds, i)
	}
	for _, events := range b.events {
		slices.SortStableFunc(events, func(x, y boundary) int {
			if c := cmp.Or(x.at.Compare(y.at), cmp.Compare(x.step, y.step)); c != 0 || x.step != regionStarts {
				return c
			}
			// Outer regions first. Clang lists inner ones first where spans are equal.
			return cmp.Or(b.f.Regions[y.index].End.Compare(b.f.Regions[x.index].End), cmp.Compare(y.index, x.index))
		})
	}
}

// walk orders the events of a file id. use is the outermost macro use that it
// belongs to, or nil for the body.
func (b *flowBuilder) walk(file int, use *Position) {
	events := b.events[file]
	for i, e := range events {
		b.order++
		next, ambiguous := e.at, false
		if i+1 < len(events) {
			next = events[i+1].at
		}
		switch e.step {
		case regionStarts:
			r := &b.f.Regions[e.index]
			if c, ok := r.Count.single(); ok {
				if _, seen := b.sites[c]; !seen {
					b.sites[c] = site{b.order, slices.Clone(b.open)}
				}
			}
			b.open = append(b.open, e.index)
			b.extents[e.index][0] = b.order
			// One macro parameter, or one system macro, can stand for many regions.
			ambiguous = b.shared[r.Span] > 1 || r.Start == r.End
		case regionEnds, emptyRegionEnds:
			b.open = slices.DeleteFunc(b.open, func(r int) bool { return r == e.index })
			b.extents[e.index][1] = b.order
		case conditionEnds, emptyConditionEnds:
			b.branches[e.index].order = b.order
		case macroExpands:
			outermost := cmp.Or(use, &e.at)
			b.addPlace(*outermost, *outermost)
			b.walk(b.f.Regions[e.index].Expanded, outermost)
			b.order++
		}
		switch last := i+1 == len(events); {
		case next == e.at && !ambiguous && !last:
		case use != nil:
			b.addPlace(*use, *use)
		default:
			b.addPlace(e.at, next)
		}
	}
}

func (b *flowBuilder) addPlace(from, to Position) {
	if len(b.open) > 0 {
		b.places = append(b.places, place{b.order, b.f.Regions[b.open[len(b.open)-1]].Count, from, to})
	}
}

func (b *flowBuilder) classifyBranches() {
	startingAt := map[Span][]int{}
	for i, r := range b.f.Regions {
		if r.Kind == Code {
			key := Span{File: r.File, Start: r.Start}
			startingAt[key] = append(startingAt[key], i)
		}
	}
	conditions := map[Span]int{}
	for _, br := range b.f.Branches {
		conditions[br.Span]++
	}
	for i, br := range b.f.Branches {
		bf := &b.branches[i]
		bf.entries = br.Entering()
		bf.counted = newestCounter(br.True) >= newestCounter(br.False)
		bf.tied = conditions[br.Span] > 1
		// A case label starts a region that is longer than the label and that its counter feeds.
		if c, ok := br.True.single(); ok && !b.f.IsRust() {
			for _, at := range startingAt[Span{File: br.File, Start: br.Start}] {
				if r := b.f.Regions[at]; r.End.Compare(br.End) > 0 && slices.Contains(r.Count, term{c, 1}) {
					bf.isCase, bf.counted = true, true
					b.sites[c] = site{order: b.extents[at][0]}
				}
			}
		}
	}
	// All labels of a switch are decided together, before the first of them.
	first := map[string]int{}
	for i, bf := range b.branches {
		if key := bf.entries.key(); bf.isCase {
			c, _ := b.f.Branches[i].True.single()
			first[key] = min(cmp.Or(first[key], math.MaxInt), bf.order, b.sites[c].order)
		}
	}
	for i, bf := range b.branches {
		if bf.isCase {
			b.branches[i].order = first[bf.entries.key()]
		}
	}
}

// newestCounter returns the last counter in a pure sum, and -1 for a
// difference. Clang numbers counters in source order, so the side of a branch
// that is counted, not derived, is the sum with the newest one. That holds even
// for a loop, whose derived exit count often simplifies to an older counter.
func newestCounter(c Count) int32 {
	if len(c) == 0 || slices.ContainsFunc(c, func(t term) bool { return t.weight < 0 }) {
		return -1
	}
	return c[len(c)-1].counter
}

func (c Count) key() string {
	key := make([]rune, 0, 2*len(c))
	for _, t := range c {
		key = append(key, t.counter>>15, t.counter&(1<<15-1), t.weight&(1<<15-1))
	}
	return string(key)
}

// before reports that a counter is known to be incremented before an order.
func (fl *flow) before(counter int32, order int) bool {
	s, ok := fl.sites[counter]
	return ok && s.order <= order
}

// parent returns the count of the code from which flow enters a counter's region.
func (f *Function) parent(counter int32) Count {
	if f.IsRust() {
		if o, found := f.leadingTo(Count{{counter, 1}}, f.Body().End); found {
			return f.Branches[o.Branch].Entering()
		}
	} else if s := f.flow().sites[counter]; len(s.enclosing) > 0 {
		return f.Regions[s.enclosing[len(s.enclosing)-1]].Count
	}
	return nil
}

// IsCase reports whether a branch is a case or default label.
func (f *Function) IsCase(branch int) bool {
	if f.Direct != nil {
		return f.Direct.Branches[branch].Switch != 0
	}
	return f.flow().branches[branch].isCase
}

// SameSwitch reports whether two branches are labels of one switch.
func (f *Function) SameSwitch(a, b int) bool {
	if f.Direct != nil {
		return f.IsCase(a) && f.Direct.Branches[a].Switch == f.Direct.Branches[b].Switch
	}
	x, y := f.flow().branches[a], f.flow().branches[b]
	return x.isCase && y.isCase && x.order == y.order
}

// Derived reports whether an outcome's count is computed from those of other
// code, and so may be wrong when a call to the function is cut short.
func (f *Function) Derived(branch int, outcome bool) bool {
	if f.IsRust() {
		_, counted := f.Branches[branch].Side(outcome).single()
		return !counted
	}
	return f.Direct == nil && f.flow().branches[branch].counted != outcome
}
