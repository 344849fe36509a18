package questions

import (
	"bytes"
	"slices"
	"strings"

	"branchflip/internal/ctext"
)

// omitted marks a gap in a slice.
const omitted = "... (OMITTED CODE)"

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
	focus int
	kept  map[*statement]bool
}

// slice renders the code that leads to an offset. If marker is not empty, the
// offset is a branch: the marker goes above it, and the code behind it is shown.
func (f *function) slice(counters []uint64, focus int, level detail, marker string) string {
	s := slicer{function: f, local: f.Counters(counters), focus: focus, kept: map[*statement]bool{}}
	path := f.pathTo(focus)
	var before []*statement
	for i, outer := range path {
		s.kept[outer] = true
		if i+1 < len(path) && outer.kind == blockStatement {
			before = append(before, s.leadingTo(outer, path[i+1])...)
		}
	}
	switch level {
	case executedCode:
		for _, st := range before {
			s.keepExecuted(st)
		}
	case relevantCode:
		s.keepRelevant(path, before)
	}
	if marker != "" {
		s.keepOutcomes(path, map[detail]int{pathOnly: 4, relevantCode: 10, executedCode: 18}[level])
	}
	return s.render(marker)
}

// pathTo returns the statements that hold an offset, outermost first.
func (f *function) pathTo(offset int) []*statement {
	path := []*statement{f.statements()}
	for {
		inner := path[len(path)-1].inner
		at := slices.IndexFunc(inner, func(s *statement) bool { return s.holds(offset) })
		if at < 0 {
			return path
		}
		path = append(path, inner[at])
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
		if block.inner[start].kind == caseLabel && previous.kind != caseLabel && (s.endsInJump(previous) || !s.ran(previous)) {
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

func (s *slicer) endsInJump(st *statement) bool {
	if st.kind == blockStatement && len(st.inner) > 0 {
		return s.endsInJump(st.inner[len(st.inner)-1])
	}
	return st.kind == plainStatement && jumpWords[wordAt(s.code(st.lo, st.hi), 0)]
}

func (s *slicer) keepExecuted(st *statement) {
	if !s.ran(st) && st.kind != blockStatement || s.isBareDeclaration(st) {
		return
	}
	for _, inner := range st.inner {
		s.keepExecuted(inner)
	}
	s.kept[st] = st.kind != blockStatement || slices.ContainsFunc(st.inner, func(inner *statement) bool { return s.kept[inner] })
}

// isBareDeclaration reports a declaration that gives no value and that the focus does not need.
func (s *slicer) isBareDeclaration(st *statement) bool {
	code := s.code(st.lo, st.hi)
	if st.kind != plainStatement || bytes.ContainsAny(code, "=(+-") || jumpWords[wordAt(code, 0)] {
		return false
	}
	line := s.source.position(s.focus).Line
	focus := s.code(s.source.lines[line-1], s.source.lineEnd(line))
	_, name := wordBefore(code, len(bytes.TrimRight(code, "; ")))
	for _, word := range ctext.Words(focus) {
		if string(word) == name {
			return false
		}
	}
	return true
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
		if left := budget; !s.ran(arm) {
			s.keepStart([]*statement{arm}, &left)
			shown = true
		} else {
			left = budget / 3
			s.keepStart([]*statement{arm}, &left)
		}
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

// The treatment of each byte of a function's text.
const (
	showByte byte = iota
	dropByte
	gapByte // the first byte of an omitted statement
)

func (s *slicer) render(marker string) string {
	marks := make([]byte, s.hi-s.head)
	var hide func(st *statement, parent *statement)
	hide = func(st, parent *statement) {
		braces := st.kind == blockStatement && (parent == nil || parent.kind == controlStatement)
		if st.holds(s.focus) || braces || s.kept[st] && (!st.silent || parent.kind == controlStatement) {
			for _, inner := range st.inner {
				hide(inner, st)
			}
			return
		}
		for i := st.lo; i < st.hi; i++ {
			marks[i-s.head] = dropByte
		}
		if quiet := st.silent || s.isBareDeclaration(st) && s.ran(st); !quiet || parent.kind == controlStatement {
			marks[st.lo-s.head] = gapByte
		}
	}
	hide(s.statements(), nil)

	var out strings.Builder
	inGap, focusLine := false, s.source.position(s.focus).Line
	for line := s.source.position(s.head).Line; line <= len(s.source.lines) && s.source.lines[line-1] < s.hi; line++ {
		lo, hi := max(s.source.lines[line-1], s.head), min(s.source.lineEnd(line), s.hi)
		text := s.renderLine(lo, hi, marks[lo-s.head:hi-s.head], &inGap)
		if line == focusLine && marker != "" {
			indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]
			out.WriteString(s.commentAbove(line) + indent + marker + "\n")
		} else {
			text = shorten(text, 300)
		}
		if text != "" {
			out.WriteString(text + "\n")
		}
	}
	return strings.ToValidUTF8(out.String(), "?")
}

// renderLine returns "" for a line with nothing to show. Of comments, it keeps
// those that start and end on a line of shown code.
func (s *slicer) renderLine(lo, hi int, marks []byte, inGap *bool) string {
	code, text := s.code(lo, hi), s.source.text[lo:hi]
	if !slices.Contains(marks, gapByte) && !slices.Contains(marks, showByte) {
		return ""
	}
	line, shown := bytes.Clone(text[:len(text)-len(bytes.TrimLeft(text, " \t"))]), false
	for i := len(line); i < len(code); i++ {
		switch {
		case marks[i] == gapByte && !*inGap:
			line, shown, *inGap = append(line, omitted...), true, true
		case marks[i] != showByte:
		case !ctext.IsSpace(code[i]):
			if strings.IndexByte(",);", code[i]) >= 0 && bytes.HasSuffix(text[:i], []byte("*/")) {
				line = bytes.TrimRight(line, " ")
			}
			line, shown, *inGap = append(line, text[i]), true, false
		case shown && !ctext.IsSpace(line[len(line)-1]):
			line = append(line, ' ')
		}
	}
	if !shown {
		return ""
	}
	line = bytes.TrimRight(line, " ")
	comment := bytes.TrimSpace(text[len(bytes.TrimRight(code, " \t\r")):])
	if !*inGap && (bytes.HasPrefix(comment, []byte("//")) || bytes.HasPrefix(comment, []byte("/*")) && bytes.HasSuffix(comment, []byte("*/"))) {
		line = append(append(line, ' '), comment...)
	}
	return string(line)
}

// commentAbove returns the comment that ends right above a line, if it is short.
func (s *slicer) commentAbove(line int) string {
	const longest = 6
	source, first := s.source, line
	isComment := func(line int) bool {
		lo, hi := source.lines[line-1], source.lineEnd(line)
		return lo > s.lo && len(bytes.TrimSpace(source.code[lo:hi])) == 0 && len(bytes.TrimSpace(source.text[lo:hi])) > 0
	}
	for first > 1 && isComment(first-1) {
		first--
	}
	comment := string(source.text[source.lines[first-1]:source.lines[line-1]])
	if start := strings.TrimSpace(comment); line-first > longest || !strings.HasPrefix(start, "/*") && !strings.HasPrefix(start, "//") {
		return ""
	}
	return strings.ReplaceAll(comment, "\r", "")
}
