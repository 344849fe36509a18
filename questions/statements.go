package questions

import (
	"bytes"
	"slices"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"

	"branchflip/internal/ctext"
	"branchflip/internal/syntax"
	"branchflip/llvmcov"
)

// statement is a node of a function's outline. A slice is made by leaving out
// whole statements, so its braces stay balanced.
type statement struct {
	kind   statementKind
	lo, hi int // offsets in the file
	inner  []*statement
	count  llvmcov.Count
	silent bool // an assertion, or a macro that is compiled out
	// branches is set for a silent statement that is compiled in all the same.
	branches bool
	checks   bool // it is a condition with an arm that leaves, or that reports an error
	alone    bool // it is a case that the one before cannot fall through to
	tokens   int  // of its own text
	parent   *statement
	label    *statement // the last case label before it in its block
}

type statementKind int

const (
	plainStatement   statementKind = iota
	blockStatement                 // inner are the statements between its braces
	controlStatement               // inner are its arms or its body
	caseLabel
	gotoLabel
)

// maxNesting bounds the outline's depth. What lies deeper stays in one piece.
const maxNesting = 200

// headEnd returns the end of a statement's own text, before any inner one.
func (s *statement) headEnd() int {
	if len(s.inner) > 0 {
		return s.inner[0].lo
	}
	return s.hi
}

func (s *statement) holds(offset int) bool { return s.lo <= offset && offset < s.hi }

// guard returns the nearest label or control statement that decides whether s runs, or nil.
func (s *statement) guard() *statement {
	for at := s; at.parent != nil; at = at.parent {
		if at.label != nil && at.kind != caseLabel {
			return at.label
		} else if at.parent.kind == controlStatement {
			return at.parent
		}
	}
	return nil
}

// first returns the first statement in a block, or any other statement itself.
func (s *statement) first() *statement {
	if s.kind == blockStatement && len(s.inner) > 0 {
		return s.inner[0].first()
	}
	return s
}

func (s *statement) walk(visit func(*statement)) {
	visit(s)
	for _, inner := range s.inner {
		inner.walk(visit)
	}
}

// parseStatements outlines a function without the syntax of its file.
func (f *function) parseStatements() *statement {
	lo := f.lo
	// A constructor's first region starts at its initialisers.
	for code := f.source.code; lo < f.hi && (code[lo] != '{' || ctext.PastBrackets(f.code(lo, f.hi), 0) < len(bytes.TrimSpace(f.code(lo, f.hi)))); {
		if lo++; lo-f.lo > 4096 {
			lo = f.hi
		}
	}
	if lo == f.hi {
		lo = f.lo
	}
	code := f.code(lo, f.hi)
	body := parseWithTreeSitter(code, f.source.grammar)
	if body == nil {
		body = splitStatements(code)
	}
	body.walk(func(s *statement) { s.lo, s.hi = s.lo+lo, s.hi+lo })
	return body
}

// annotate fills in all of an outline but its shape.
func (f *function) annotate(body *statement) *statement {
	var branches []int
	for _, b := range f.Branches {
		if len(b.True) > 0 && len(b.False) > 0 {
			branches = append(branches, f.seenAt(b.Span))
		}
	}
	body.walk(func(s *statement) {
		s.checks = f.isCheck(s)
		s.count = f.countAt(s.lo)
		s.silent = s.kind == plainStatement && f.isSilent(f.code(s.lo, s.hi))
		s.branches = s.silent && slices.ContainsFunc(branches, s.holds)
		s.tokens = estimateTokens(oneLine(f.source.text[s.lo:s.headEnd()], f.code(s.lo, s.headEnd())))
		var label *statement
		for _, inner := range s.inner {
			if inner.parent, inner.label = s, label; inner.kind == caseLabel {
				label = inner
			}
		}
	})
	return body
}

func (f *function) isCheck(st *statement) bool {
	return st.kind == controlStatement && wordAt(f.code(st.lo, st.hi), 0) == "if" && slices.ContainsFunc(st.inner, func(arm *statement) bool {
		return f.endsInJump(arm) || leadsToError.MatchString(wordAt(f.code(arm.first().lo, arm.hi), 0))
	})
}

func (f *function) isSilent(code []byte) bool {
	name := wordAt(code, 0)
	rest := skipSpace(code, len(name))
	if byteAt(code, rest) == '(' {
		rest = skipSpace(code, ctext.PastBrackets(code, rest))
	}
	if rest < len(code)-1 {
		return false
	}
	if f.usedMacros()[name] == nil && f.tree.definitions().vanishing[name] {
		return true // its other definitions would have left a trace in the mapping
	}
	m := f.lookupMacro(name)
	return name == "" || name == "assert" || m != nil && (m.doesNothing() || assertionName.MatchString(name))
}

// parseWithTreeSitter outlines a function body, or returns nil if it does not
// parse cleanly, as happens when macros stand for syntax.
func parseWithTreeSitter(code []byte, grammar *sitter.Language) *statement {
	const prefix = "void f()"
	tree := syntax.Parse(append([]byte(prefix), code...), grammar)
	defer tree.Close()
	root := tree.RootNode()
	if root.HasError() || root.NamedChildCount() != 1 || root.NamedChild(0).ChildByFieldName("body") == nil {
		return nil
	}
	outline := fromSyntax(root.NamedChild(0).ChildByFieldName("body"), 0)
	if len(outline) != 1 {
		return nil
	}
	outline[0].walk(func(s *statement) { s.lo, s.hi = s.lo-len(prefix), s.hi-len(prefix) })
	return outline[0]
}

// fromSyntax converts a statement. A label becomes a sibling of what it labels.
func fromSyntax(n *sitter.Node, depth int) []*statement {
	s := &statement{lo: int(n.StartByte()), hi: int(n.EndByte())}
	var inner []*statement
	collect := func(keep func(child *sitter.Node) bool) {
		for _, child := range syntax.Parts(n) {
			if depth < maxNesting && keep(child) && child.IsNamed() {
				inner = append(inner, fromSyntax(child, depth+1)...)
			}
		}
	}
	switch kind := n.Type(); kind {
	case "compound_statement":
		s.kind = blockStatement
		collect(func(*sitter.Node) bool { return true })
	case "case_statement", "labeled_statement":
		s.kind = map[bool]statementKind{true: caseLabel, false: gotoLabel}[kind == "case_statement"]
		labelled := false
		collect(func(child *sitter.Node) bool {
			if !labelled && child.Type() == ":" {
				labelled, s.hi = true, int(child.EndByte())
			}
			return labelled
		})
		return append([]*statement{s}, inner...)
	case "else_clause", "catch_clause":
		collect(func(child *sitter.Node) bool { return child != n.ChildByFieldName("parameters") })
		return inner
	case "if_statement", "switch_statement", "while_statement", "do_statement", "for_statement", "for_range_loop", "try_statement":
		s.kind = controlStatement
		collect(func(child *sitter.Node) bool { return isArmOf(n, child) || child.Type() == "catch_clause" })
	}
	s.inner = inner
	return []*statement{s}
}

// splitStatements outlines any text by its brackets, semicolons and keywords.
func splitStatements(code []byte) *statement {
	p := splitter{code: code}
	all := p.until(0, len(code), 0)
	if len(all) == 1 && all[0].kind == blockStatement {
		return all[0]
	}
	return &statement{kind: blockStatement, hi: len(code), inner: all}
}

type splitter struct{ code []byte }

func (p splitter) until(at, end, depth int) (all []*statement) {
	p.code = p.code[:end]
	for at = skipSpace(p.code, at); at < end; at = skipSpace(p.code, at) {
		s := p.one(at, depth)
		all, at = append(all, s), s.hi
	}
	return all
}

// one reads the statement at an offset, which is at least one byte long.
func (p splitter) one(at, depth int) *statement {
	code, s := p.code, &statement{lo: at}
	word := wordAt(code, at)
	next := skipSpace(code, at+len(word))
	arm := func(from int) {
		if s.hi, s.kind = from, controlStatement; skipSpace(code, from) < len(code) {
			s.inner = append(s.inner, p.one(skipSpace(code, from), depth+1))
			s.hi = s.inner[len(s.inner)-1].hi
		}
	}
	following := func() (string, int) {
		at := skipSpace(code, s.hi)
		return wordAt(code, at), at + len(wordAt(code, at))
	}
	switch {
	case depth > maxNesting:
		s.hi = p.plainEnd(at)
	case code[at] == '{':
		s.kind, s.hi = blockStatement, ctext.PastBrackets(code, at)
		s.inner = p.until(at+1, max(s.hi-1, at+1), depth+1)
	case word == "case" || word != "" && byteAt(code, next) == ':' && byteAt(code, next+1) != ':':
		s.kind, s.hi = gotoLabel, p.labelEnd(next)
		if word == "case" || word == "default" {
			s.kind = caseLabel
		}
	case word == "do":
		if arm(next); s.hi < len(code) {
			s.hi = p.plainEnd(s.hi)
		}
	case word == "try":
		arm(next)
		for word, end := following(); word == "catch"; word, end = following() {
			arm(ctext.PastBrackets(code, end))
		}
	case word == "if" || word == "while" || word == "for" || word == "switch":
		arm(ctext.PastBrackets(code, next))
		if after, end := following(); word == "if" && after == "else" {
			arm(end)
		}
	case word != "" && !keywords[word] && byteAt(code, next) == '{':
		arm(next) // a macro that stands for a loop or a label
	case word != "" && !keywords[word] && byteAt(code, next) == '(' && p.startsStatement(ctext.PastBrackets(code, next)):
		if s.hi = ctext.PastBrackets(code, next); code[skipSpace(code, s.hi)] == '{' {
			arm(s.hi)
		}
	default:
		s.hi = p.plainEnd(at)
	}
	return s
}

// startsStatement reports that what is at an offset cannot continue an expression.
func (p splitter) startsStatement(at int) bool {
	c := byteAt(p.code, skipSpace(p.code, at))
	return c == '{' || ctext.IsWordByte(c)
}

func (p splitter) plainEnd(at int) int {
	for at < len(p.code) {
		switch c := p.code[at]; {
		case c == ';':
			return at + 1
		case strings.IndexByte("([{", c) >= 0:
			at = ctext.PastBrackets(p.code, at)
		default:
			at++
		}
	}
	return len(p.code)
}

func (p splitter) labelEnd(at int) int {
	for ; at < len(p.code); at++ {
		if p.code[at] == ':' && byteAt(p.code, at+1) != ':' && byteAt(p.code, at-1) != ':' {
			return at + 1
		}
	}
	return len(p.code)
}
