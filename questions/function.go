package questions

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/ctext"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// function is a function's mapping together with its source.
type function struct {
	*llvmcov.Function
	tree   *sourceTree
	source *file
	// The signature starts at head, and the body runs from lo to hi.
	head, lo, hi int
	// active is the mask from head to hi without directives and what they exclude.
	active []byte

	statements func() *statement
	hints      func() *runner.Hints
	ways       func() []way
	callees    func() []callee
	usedMacros func() map[string]*macro
	locals     func() map[string]bool
	signature  func() string
	parameters func() []string
	accesses   func() functionAccesses

	definitionOf func(name string) string
}

// newFunction returns nil if the source is missing or has changed.
func (tree *sourceTree) newFunction(mapped *llvmcov.Function) *function {
	body := mapped.Body()
	f := &function{Function: mapped, tree: tree, source: tree.file(mapped.Files[body.File])}
	if f.source.text == nil || mapped.Direct != nil && body.Start == body.End || tree.check(mapped) != nil {
		return nil
	}
	var outline *statement
	if !f.source.preprocessed {
		outline = f.findBody()
	}
	if outline == nil {
		f.lo, f.hi = f.source.extent(body)
		f.head = f.signatureStart()
	}
	if f.active = bytes.Clone(f.source.code[f.head:f.hi]); f.source.preprocessed {
		f.blankInactive()
	}
	f.statements = sync.OnceValue(func() *statement {
		if outline == nil {
			outline = f.parseStatements()
		}
		return f.annotate(outline)
	})
	f.hints = sync.OnceValue(f.findHints)
	f.ways = sync.OnceValue(f.findWays)
	f.callees = sync.OnceValue(f.findCallees)
	f.usedMacros = sync.OnceValue(f.findUsedMacros)
	f.locals = sync.OnceValue(f.findLocals)
	f.signature = sync.OnceValue(f.findSignature)
	f.parameters = sync.OnceValue(f.findParameters)
	f.accesses = sync.OnceValue(f.findAccesses)
	f.definitionOf = memoize(f.findDefinition)
	return f
}

// signatureStart walks back from the body to the end of whatever precedes the function.
func (f *function) signatureStart() int {
	const longest = 1200
	code := f.source.code
	start := f.source.lines[max(f.source.position(f.lo).Line, 1)-1]
	for start > 0 && f.lo-start < longest {
		previous := bytes.LastIndexByte(code[:start-1], '\n') + 1
		line := bytes.TrimSpace(code[previous:start])
		unfinished := bytes.Count(code[start:f.lo], []byte(")")) > bytes.Count(code[start:f.lo], []byte("("))
		if len(line) == 0 && !bytes.Contains(code[start:f.lo], []byte("(")) {
			unfinished = true // a comment between the signature and the body
		}
		if bytes.HasSuffix(bytes.TrimRight(code[:previous], "\r\n"), []byte(`\`)) || !unfinished && (len(line) == 0 || line[0] == '#' || strings.IndexByte(";{}:", line[len(line)-1]) >= 0) {
			break
		}
		start = previous
	}
	return start
}

func (f *function) blankInactive() {
	blank := func(lo, hi int) {
		for i := max(lo, f.head); i < min(hi, f.hi); i++ {
			if f.active[i-f.head] != '\n' {
				f.active[i-f.head] = ' '
			}
		}
	}
	code := f.source.code
	for _, r := range f.Regions {
		// Comments are marked as skipped too, but less exactly.
		if lo, hi := f.source.extent(r.Span); r.Kind == llvmcov.Skipped && f.inBody(r.Span) && byteAt(code, skipSpace(code, lo)) == '#' {
			blank(lo, hi)
		}
	}
	for at := f.head; at < f.hi; at = f.source.directiveEnd(at) + 1 {
		if at = skipSpace(code, at); byteAt(code, at) == '#' {
			blank(at, f.source.directiveEnd(at))
		}
	}
}

func (f *function) inBody(s llvmcov.Span) bool { return s.File == f.Regions[0].File }

// code returns the active code between two offsets of the file.
func (f *function) code(lo, hi int) []byte {
	lo = min(max(lo, f.head), f.hi)
	return f.active[lo-f.head : min(max(hi, lo), f.hi)-f.head]
}

// seenAt returns the offset at which a reader sees a span.
func (f *function) seenAt(s llvmcov.Span) int {
	if s = f.Seen(s); f.inBody(s) {
		return min(max(f.source.offset(s.Start), f.lo), f.hi)
	}
	return f.lo
}

// countAt returns the count of the innermost region at an offset. Where regions leave gaps, as Rust's do, it is that of the next.
func (f *function) countAt(offset int) llvmcov.Count {
	at := f.source.position(offset)
	var best *llvmcov.Region
	for i := range f.Regions {
		r := &f.Regions[i]
		if !f.inBody(r.Span) || r.Start.Compare(at) > 0 {
			if best == nil && !f.source.preprocessed && f.inBody(r.Span) {
				best = r
			}
			break // regions are in order
		}
		if (r.Kind == llvmcov.Code || r.Kind == llvmcov.Expansion) && at.Compare(r.End) < 0 &&
			(best == nil || best.Start != r.Start || r.Kind == llvmcov.Code && r.End.Compare(best.End) <= 0) {
			best = r
		}
	}
	if best == nil {
		return nil
	}
	return best.Count
}

func (f *function) findHints() *runner.Hints {
	if f.IsRust() {
		h := &runner.Hints{}
		for _, w := range f.ways() {
			h.Ways = append(h.Ways, w.Way)
		}
		return h
	}
	if !f.source.preprocessed {
		return &runner.Hints{}
	}
	h, body := &runner.Hints{Coroutine: f.suspends()}, f.Body()
	for _, mark := range f.source.lineMarks {
		if mark[0] <= body.Start.Line {
			h.Lines = h.Lines[:0]
		} else if len(h.Lines) == 0 && mark[0] <= body.End.Line {
			h.Lines = [][2]int{{1, 1}}
		}
		if mark[0] <= body.End.Line {
			h.Lines = append(h.Lines, mark)
		}
	}
	macros := map[int]bool{}
	jumpAt := func(offset int) {
		p := f.source.position(offset)
		if jump := [2]int{p.Line, p.Column}; !slices.Contains(h.Jumps, jump) {
			h.Jumps = append(h.Jumps, jump)
		}
	}
	for _, r := range f.Regions {
		if r.Kind != llvmcov.Expansion {
			continue
		}
		macros[f.seenAt(r.Span)] = true
		if m := f.macro(r.Expanded); m != nil {
			h.Coroutine = h.Coroutine || m.suspends
			if m.jumps {
				jumpAt(f.seenAt(r.Span))
			}
		}
	}
	for _, at := range unseenJumps(f.source.text[f.lo:f.hi], f.code(f.lo, f.hi)) {
		jumpAt(f.lo + at)
	}
	h.Calls = f.callsAroundConditions(macros)
	return h
}

// callsAroundConditions finds the calls that have a branch among their arguments.
func (f *function) callsAroundConditions(macros map[int]bool) (calls [][4]int) {
	var branches []int
	for _, b := range f.Branches {
		branches = append(branches, f.seenAt(b.Span))
	}
	slices.Sort(branches)
	code := f.code(f.lo, f.hi)
	for at, word := range ctext.Words(code) {
		open := skipSpace(code, at+len(word))
		if byteAt(code, open) != '(' || keywords[string(word)] || macros[f.lo+at] {
			continue
		}
		end := ctext.PastBrackets(code, open)
		if i, _ := slices.BinarySearch(branches, f.lo+open); i == len(branches) || branches[i] >= f.lo+end {
			continue
		}
		// A method is placed at its name, and a pointer in a struct at the start of the path to it.
		last := f.source.position(f.lo + end - 1)
		for {
			first := f.source.position(f.lo + at)
			calls = append(calls, [4]int{first.Line, first.Column, last.Line, last.Column})
			path := len(bytes.TrimRight(code[:at], ".->:"))
			start, owner := wordBefore(code, path)
			if owner == "" || !ctext.IsMember(code, at) && !bytes.HasSuffix(code[:at], []byte("::")) {
				break
			}
			at = start
		}
	}
	return calls
}

// callee is a function that another names, and where.
type callee struct {
	*llvmcov.Function
	at int
}

// shortName returns a function's name as a call spells it.
func shortName(f *llvmcov.Function) string {
	name := strings.TrimSuffix(f.DisplayName(), ".<init>")
	return name[strings.LastIndexAny(name, ": .")+1:]
}

func (tree *sourceTree) indexNames() map[string][]*llvmcov.Function {
	index := map[string][]*llvmcov.Function{}
	for _, f := range tree.program.Functions {
		if f.NumCounters() > 0 {
			index[shortName(f)] = append(index[shortName(f)], f)
		}
	}
	return index
}

// findCallees returns the functions that the body and its macros name, in order.
func (f *function) findCallees() (callees []callee) {
	index := f.tree.byName()
	add := func(word []byte, at int) {
		for _, g := range index[string(word)] {
			callees = append(callees, callee{g, at})
		}
	}
	for at, word := range ctext.Words(f.code(f.lo, f.hi)) {
		add(word, f.lo+at)
	}
	for _, r := range f.Regions {
		if r.Kind != llvmcov.Expansion {
			continue
		}
		if m := f.macro(r.Expanded); m != nil {
			for _, word := range ctext.Words(m.code) {
				add(word, f.seenAt(r.Span))
			}
		}
	}
	slices.SortStableFunc(callees, func(a, b callee) int { return a.at - b.at })
	return callees
}
