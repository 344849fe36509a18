package questions

import (
	"bytes"
	"slices"
	"sort"
)

// detail is how much of a function a slice shows.
type detail int

const (
	nameOnly     detail = iota
	pathOnly            // the statements and labels around the focus
	relevantCode        // and the executed statements that feed them
	executedCode        // and all other executed statements before the focus
)

// slicer chooses the statements that lead to one offset in a function.
type slicer struct {
	*function
	local []uint64 // the function's counters in the seed's run
	focus int      // negative in a function that is not on the stack
	kept  map[*statement]bool
	added map[*statement]bool // for one question; kept may be shared by several
}

func newSlicer(f *function, counters []uint64, focus int) *slicer {
	return &slicer{function: f, local: f.Counters(counters), focus: focus, kept: map[*statement]bool{}}
}

func (s *slicer) keeps(st *statement) bool { return s.kept[st] || s.added[st] }

// before returns the statements from which control gets to the focus, and keeps those around it.
func (s *slicer) before() (before []*statement) {
	path := s.pathTo(s.focus)
	for i, outer := range path {
		s.kept[outer] = true
		if i+1 < len(path) && outer.kind == blockStatement {
			before = append(before, s.leadingTo(outer, path[i+1])...)
		}
	}
	return before
}

// choose keeps the code that leads to the focus, and if that is a branch, some of the code behind it.
func (s *slicer) choose(level detail, isBranch bool) {
	path, before := s.pathTo(s.focus), s.before()
	switch level {
	case executedCode:
		for _, st := range before {
			s.keepExecuted(st)
		}
	case relevantCode:
		s.keepRelevant(path, before)
	}
	if isBranch {
		s.keepOutcomes(path, map[detail]int{pathOnly: 4, relevantCode: 10, executedCode: 18}[level])
	}
}

// pathTo returns the statements that hold an offset, outermost first.
func (f *function) pathTo(offset int) []*statement {
	var path []*statement
	for st := f.statementAt(offset); st != nil; st = st.parent {
		path = append(path, st)
	}
	slices.Reverse(path)
	return path
}

// statementAt returns the innermost statement that holds an offset, or else the body.
func (f *function) statementAt(offset int) *statement {
	for st := f.statements(); ; {
		i := sort.Search(len(st.inner), func(i int) bool { return st.inner[i].hi > offset })
		if i == len(st.inner) || !st.inner[i].holds(offset) {
			return st
		}
		st = st.inner[i]
	}
}

func (s *slicer) ran(st *statement) bool { return st.count.Eval(s.local) > 0 }

// leadingTo returns the statements of a block from which control gets to one of
// them, and keeps the labels among them. In a switch they start at the case.
func (s *slicer) leadingTo(block, goal *statement) []*statement {
	end := slices.Index(block.inner, goal)
	start := end
	for ; start > 0; start-- {
		previous := block.inner[start-1]
		if block.inner[start].alone || block.inner[start].kind == caseLabel && previous.kind != caseLabel && (s.endsInJump(previous) || !s.ran(previous)) {
			break
		}
	}
	const mostLabels = 8
	labels := 0
	for _, st := range slices.Backward(block.inner[start:end]) {
		if st.kind == caseLabel && labels < mostLabels || (st.kind == caseLabel || st.kind == gotoLabel) && s.ran(st) && labels < 2*mostLabels {
			s.kept[st] = true
			labels++
		}
	}
	return block.inner[start:end]
}

func (f *function) endsInJump(st *statement) bool {
	if st.kind == blockStatement && len(st.inner) > 0 {
		return f.endsInJump(st.inner[len(st.inner)-1])
	}
	return st.kind == plainStatement && jumpWords[wordAt(f.code(st.lo, st.hi), 0)]
}

func (s *slicer) keepExecuted(st *statement) {
	if !s.ran(st) && st.kind != blockStatement || s.isBareDeclaration(st) && !s.declaresForFocus(st) {
		return
	}
	for _, inner := range st.inner {
		s.keepExecuted(inner)
	}
	s.kept[st] = st.kind != blockStatement || slices.ContainsFunc(st.inner, func(inner *statement) bool { return s.kept[inner] })
}

// isBareDeclaration reports a declaration that gives no value.
func (f *function) isBareDeclaration(st *statement) bool {
	code := f.code(st.lo, st.hi)
	return st.kind == plainStatement && !bytes.ContainsAny(code, "=(+-<") && !jumpWords[wordAt(code, 0)]
}

// declaresForFocus reports the declaration of a name on the focus's line.
func (s *slicer) declaresForFocus(st *statement) bool {
	code, line := s.code(st.lo, st.hi), s.source.position(s.focus).Line
	focus := s.code(s.source.lines[line-1], s.source.lineEnd(line))
	_, name := wordBefore(code, len(bytes.TrimRight(code, "; ")))
	return mentions(focus, map[string]bool{name: true})
}

// keepRelevant walks back from the focus, and keeps what assigns to the variables
// seen so far and the early exits that test them.
func (s *slicer) keepRelevant(path, before []*statement) {
	live := map[string]bool{}
	use := func(st *statement) {
		for name := range variables(s.code(st.lo, st.headEnd())) {
			live[name] = true
		}
	}
	for _, st := range path[1:] {
		use(st)
	}
	budget := 14
	var visit func(st *statement) bool
	visit = func(st *statement) bool {
		if st.silent || budget <= 0 || !s.ran(st) && st.kind != blockStatement {
			return false
		}
		keep, exits, unlabelled := false, false, false
		for _, inner := range slices.Backward(st.inner) {
			if inner.kind == caseLabel && unlabelled {
				s.kept[inner], unlabelled = true, false
			} else if visit(inner) {
				keep, unlabelled = true, true
			}
			exits = exits || st.kind == controlStatement && s.endsInJump(inner)
		}
		for name, changed := range variables(s.code(st.lo, st.headEnd())) {
			keep = keep || live[name] && (changed || exits)
		}
		if keep {
			s.kept[st] = true
			use(st)
			if st.kind != blockStatement {
				budget--
			}
		}
		return keep
	}
	for _, st := range slices.Backward(before) {
		visit(st)
	}
}

// keepOutcomes keeps about a number of statements of the code behind the branch.
func (s *slicer) keepOutcomes(path []*statement, budget int) {
	branch := path[len(path)-1]
	shown := false
	for _, arm := range branch.inner {
		if branch.kind != controlStatement {
			break
		}
		left := budget / 3
		if !s.ran(arm) {
			left, shown = budget, true
		}
		s.keepStart([]*statement{arm}, &left)
	}
	if shown || len(path) < 2 {
		return
	}
	// The other outcome leads on to what follows.
	for i := len(path) - 1; i > 0; i-- {
		if block := path[i-1]; block.kind == blockStatement {
			rest := block.inner[slices.Index(block.inner, path[i])+1:]
			if len(rest) > 0 && s.ran(rest[0]) && (branch.kind != caseLabel || s.ran(branch)) {
				budget = min(budget, 2)
			}
			for j := 1; j < len(rest); j++ {
				if (rest[j].kind == caseLabel || rest[j].kind == gotoLabel) && rest[j-1].kind != caseLabel {
					rest = rest[:j]
				}
			}
			s.keepStart(rest, &budget)
			return
		}
	}
}

// keepStart keeps statements in order, executed or not, while the budget lasts.
func (s *slicer) keepStart(all []*statement, budget *int) {
	for _, st := range all {
		if *budget <= 0 {
			return
		}
		if s.kept[st] = true; st.kind != blockStatement && !st.silent {
			*budget -= 1 + bytes.Count(s.code(st.lo, st.headEnd()), []byte("\n"))/2
		}
		s.keepStart(st.inner, budget)
	}
}
