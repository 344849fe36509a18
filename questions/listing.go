package questions

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/ctext"
)

// The marks in a listing.
const (
	omitted     = "... (OMITTED CODE)"
	notRun      = "... (NOT RUN)" // omitted code of which the seed ran nothing
	shownNotRun = "/* NOT RUN */"
)

// listing writes out the statements of a function that a slicer keeps.
type listing struct {
	*slicer
	marker string // goes above the focus
	margin []byte // the indentation of a method in its class, which is left out

	out        strings.Builder
	line       []byte // the one being written
	number     int    // of that line in the file
	lineEnd    int
	end        int // the offset up to which the source has been written
	endsInCode bool
}

// render returns the kept code, with a mark for each gap. Only comments and code that is compiled out go without one.
func (s *slicer) render(marker string) string {
	l := &listing{slicer: s, marker: marker, lineEnd: -1}
	if !s.source.preprocessed {
		l.margin = indentOf(s.source.text[s.source.lines[s.source.position(s.head).Line-1]:])
	}
	l.out.Grow(1024)
	l.out.WriteString(s.fileComment())
	body := s.statements()
	l.moveTo(body.lo)
	if l.line, l.end = l.line[:0], body.lo; !s.entered() {
		l.line = append(l.line, shownNotRun+" "...)
	}
	l.line = append(l.line, s.signature()...)
	l.statement(body, s.entered())
	l.write(body.hi, s.hi)
	l.endLine()
	return l.out.String()
}

func (f *function) fileComment() string { return "// " + path.Base(f.source.path) + "\n" }

// findSignature returns what precedes a function's body, on one line.
func (f *function) findSignature() string {
	end := f.statements().lo
	return strings.TrimLeft(oneLine(f.source.text[f.head:end], f.code(f.head, end))+" ", " ")
}

func (s *slicer) entered() bool { return s.Regions[0].Count.Eval(s.local) > 0 }

// ranAny reports whether any part of a statement may have run: a label can be jumped to.
func (s *slicer) ranAny(st *statement) bool {
	return st.count.Eval(s.local) != 0 || slices.ContainsFunc(st.inner, s.ranAny)
}

// statement writes one with its kept parts. ran is false inside code that is already marked as not run.
func (l *listing) statement(st *statement, ran bool) {
	at, flowing := st.lo, ran // a mark holds up to the next case
	for rest := st.inner; len(rest) > 0; {
		l.write(at, rest[0].lo)
		n := 1
		if l.shows(rest[0]) {
			flowing = l.shown(rest[0], ran && (flowing || st.kind != blockStatement || rest[0].kind == caseLabel && !l.followsLabel(rest[0])))
		} else {
			for st.kind == blockStatement && n < len(rest) && !l.shows(rest[n]) {
				n++
			}
			flowing = l.gap(rest[:n], ran && (flowing || st.kind != blockStatement))
		}
		at, rest = rest[n-1].hi, rest[n:]
	}
	l.write(at, st.hi)
}

func (f *function) followsLabel(st *statement) bool {
	return st.label != nil && st.label.hi >= skipSpaceBack(f.source.code, st.lo)
}

func (l *listing) shows(st *statement) bool {
	inControl := st.parent.kind == controlStatement
	return st.holds(l.focus) || l.keeps(st) && (!st.silent || inControl) || inControl && st.kind == blockStatement && len(st.inner) == 0
}

// shown writes a statement, after a mark if it is the first that did not run, and reports whether it ran.
func (l *listing) shown(st *statement, mayMark bool) bool {
	ran := l.ranAny(st)
	if mayMark && !ran {
		l.mark(st.lo, shownNotRun)
	}
	l.statement(st, ran)
	return ran
}

// gap marks statements that are left out, or writes them if that is no longer. It reports whether
// code that did not run needs a mark after it.
func (l *listing) gap(all []*statement, mayMark bool) bool {
	if all[0].parent.kind == blockStatement {
		if all = slices.DeleteFunc(slices.Clone(all), l.compiledOut); len(all) == 0 {
			return mayMark
		}
	}
	switch st := all[0]; {
	case len(all) == 1 && len(st.inner) == 0 && st.hi-st.lo <= len(omitted):
		return l.shown(st, mayMark || st.kind == caseLabel)
	case slices.ContainsFunc(all, l.ranAny):
		l.mark(st.lo, omitted)
	default:
		l.mark(st.lo, notRun)
	}
	return true
}

// compiledOut tells a macro that does nothing from an assertion that is checked.
func (f *function) compiledOut(st *statement) bool { return st.silent && !st.branches }

func (l *listing) mark(at int, text string) {
	l.moveTo(at)
	l.line, l.end, l.endsInCode = append(l.line, text...), at-1, false
}

// write adds source code without its comments, and with single spaces.
func (l *listing) write(lo, hi int) {
	lo = max(lo, l.head)
	for i, c := range l.code(lo, hi) {
		if !ctext.IsSpace(c) {
			if lo+i != l.end || l.end > l.lineEnd {
				l.moveTo(lo + i)
			}
			l.line, l.end, l.endsInCode = append(l.line, l.source.text[lo+i]), lo+i+1, true
		}
	}
}

// moveTo starts the line that holds an offset, or adds a space if something is skipped.
func (l *listing) moveTo(at int) {
	text := l.source.text
	switch {
	case at > l.lineEnd:
		l.endLine()
		l.number = l.source.position(at).Line
		l.lineEnd = l.source.lineEnd(l.number)
		whole := text[l.source.lines[l.number-1]:l.lineEnd]
		l.line = append(l.line, bytes.TrimPrefix(indentOf(whole), l.margin)...)
	case at > l.end && (strings.IndexByte(",);", text[at]) < 0 || !bytes.HasSuffix(text[:at], []byte("*/"))):
		l.line = append(l.line, ' ')
	}
}

func indentOf(line []byte) []byte { return line[:len(line)-len(bytes.TrimLeft(line, " \t"))] }

// endLine keeps a comment that follows shown code and ends on its line.
func (l *listing) endLine() {
	if len(l.line) == 0 {
		return
	}
	if l.endsInCode && len(bytes.TrimSpace(l.source.code[l.end:l.lineEnd])) == 0 {
		comment := bytes.TrimSpace(l.source.text[l.end:l.lineEnd])
		if bytes.HasPrefix(comment, []byte("//")) || bytes.HasPrefix(comment, []byte("/*")) && bytes.HasSuffix(comment, []byte("*/")) {
			l.line = append(append(l.line, ' '), comment...)
		}
	}
	text := asUTF8(string(l.line))
	if l.marker != "" && l.source.lines[l.number-1] <= l.focus && l.focus <= l.lineEnd {
		indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]
		for line := range strings.Lines(asUTF8(l.commentAbove(l.number))) {
			l.out.WriteString(strings.TrimPrefix(line, string(l.margin)))
		}
		l.out.WriteString(indent + l.marker + "\n")
	} else {
		opens := strings.HasSuffix(text, "{")
		if text = clip.Short(text, 300); opens && !strings.HasSuffix(text, "{") {
			text += " {" // or the block's end would close nothing
		}
	}
	l.out.WriteString(text)
	l.out.WriteByte('\n')
	l.line = l.line[:0]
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
