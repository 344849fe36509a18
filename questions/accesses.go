package questions

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"sort"
	"strings"

	"branchflip/internal/ctext"
)

// access is a name in code, and what the code does with it. Of a path such as
// a->b[i].c, it is the last member that is read or written. Members are known by
// their names alone, so those of one name in several types are taken for one.
type access struct {
	name string
	at   int
	use  use
}

type use uint8

const (
	isRead use = 1 << iota
	isWritten
	isCalled
	isCompared // or used as a label or a mask
	isPassed   // as a whole argument
	isIndexed
	isBase // of a path to a member
	isMember
)

func (a access) has(u use) bool { return a.use&u != 0 }

var (
	fillsArgument = regexp.MustCompile(`^(?:mem(?:cpy|move|set)|str[nl]?(?:cpy|cat)|sn?printf|fread)$`)
	changesObject = regexp.MustCompile(`^(?i:push|pop|emplace|insert|append|assign|resize|erase|clear|reset|swap|add|set)`)
)

// accessesIn yields the names in masked code.
func accessesIn(code []byte) iter.Seq[access] {
	return func(yield func(access) bool) {
		text := string(code)
		for at, word := range ctext.Words(code) {
			if name := text[at : at+len(word)]; !keywords[name] && !yield(access{name, at, useOf(code, at, at+len(word))}) {
				return
			}
		}
	}
}

func useOf(code []byte, at, end int) (u use) {
	if ctext.IsMember(code, at) {
		u |= isMember
	}
	if end = skipSpace(code, end); byteAt(code, end) == '(' {
		return u | isCalled
	}
	for ; byteAt(code, end) == '['; end = skipSpace(code, ctext.PastBrackets(code, end)) {
		u |= isIndexed
	}
	after := code[end:min(end+4, len(code))]
	if bytes.HasPrefix(after, []byte(".")) || bytes.HasPrefix(after, []byte("->")) {
		member := skipSpace(code, end+1+bytes.Count(after[:1], []byte("-")))
		switch name := wordAt(code, member); {
		case byteAt(code, skipSpace(code, member+len(name))) != '(':
			return u | isBase
		case changesObject.MatchString(name):
			return u | isWritten
		}
		return u | isRead
	}
	if byteAt(after, 0) == '=' && byteAt(after, 1) != '=' {
		return u | isWritten
	}
	before := code[:skipSpaceBack(code, pathStart(code, at))]
	endsIn := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(s string) bool { return bytes.HasSuffix(before, []byte(s)) })
	}
	switch next := byteAt(after, 0); {
	case strings.IndexByte("+-*/%&|^<>", next) >= 0 && assignment.Match(after), endsIn("++", "--"),
		endsIn("&") && strings.IndexByte("(,", byteAt(code, skipSpaceBack(code, len(before)-1)-1)) >= 0:
		u |= isWritten
	case endsIn("==", "!=", "<=", ">=", " <", " >", "&", "~", "case") || next == '=' || next == '!':
		u |= isCompared
	case endsIn("(", ",") && (next == ',' || next == ')') && u&isIndexed == 0:
		if _, callee := wordBefore(code, len(before)-1); fillsArgument.MatchString(callee) {
			u |= isWritten
		}
		u |= isPassed
	}
	return u | isRead
}

// pathStart returns the start of the path that leads to the member at an offset, as far as that has only names.
func pathStart(code []byte, at int) int {
	for ctext.IsMember(code, at) {
		start, owner := wordBefore(code, len(bytes.TrimRight(code[:at], " \t\r\n.->")))
		if owner == "" {
			break
		}
		at = start
	}
	return at
}

// functionAccesses are a function's accesses, in order. Those in a macro lie at its use.
type functionAccesses struct {
	all    []access
	locals map[string][]access
	uses   map[string]use // all uses of each local
}

func (f *function) findAccesses() functionAccesses {
	found := functionAccesses{locals: map[string][]access{}, uses: map[string]use{}}
	code, skip := f.code(f.lo, f.hi), 0
	for a := range accessesIn(code) {
		if a.at < skip {
			continue
		}
		m := f.lookupMacro(a.name)
		if a.has(isCalled) && (m != nil && m.doesNothing() || (m != nil || a.name == "assert") && assertionName.MatchString(a.name)) {
			skip = ctext.PastBrackets(code, a.at)
			continue
		}
		a.at += f.lo
		for _, inner := range append([]access{a}, f.tree.macroAccesses(m, 3)...) {
			inner.at = a.at
			if found.all = append(found.all, inner); f.isLocal(inner) {
				found.locals[inner.name] = append(found.locals[inner.name], inner)
				found.uses[inner.name] |= inner.use
			}
		}
	}
	return found
}

func (f *function) isLocal(a access) bool { return !a.has(isMember) && f.locals()[a.name] }

// between returns the accesses from one offset to another.
func (found functionAccesses) between(lo, hi int) []access {
	first := func(at int) int {
		return sort.Search(len(found.all), func(i int) bool { return found.all[i].at >= at })
	}
	return found.all[first(lo):first(max(lo, hi))]
}

type macroDepth struct {
	*macro
	depth int
}

// macroAccesses returns the first accesses of a macro, and of those that it uses down to some depth.
func (tree *sourceTree) macroAccesses(m *macro, depth int) []access {
	if m == nil || depth == 0 || m.params != nil && assertionName.MatchString(m.name) {
		return nil
	}
	return tree.inMacro(macroDepth{m, depth})
}

func (tree *sourceTree) findMacroAccesses(m macroDepth) (all []access) {
	const most = 16
	for a := range accessesIn(m.code) {
		if slices.Contains(m.params, a.name) {
			continue
		}
		for _, inner := range append([]access{a}, tree.macroAccesses(tree.definitions().macros[a.name], m.depth-1)...) {
			if inner.at = 0; len(all) < most && !slices.Contains(all, inner) {
				all = append(all, inner)
			}
		}
	}
	return all
}

// isConstant reports the name of an enumerator, a constant, a table or a macro without parameters.
func (tree *sourceTree) isConstant(a access) bool {
	defined := tree.definitions()
	m := defined.macros[a.name]
	return !a.has(isMember|isCalled) && (m != nil && m.params == nil || defined.constants[a.name] != "" || defined.tables[a.name] != nil && !a.has(isWritten))
}

// findSuppliers returns, by name, the places that write a member or a variable at file
// scope, that use a constant other than to compare with it, or that name a function.
func (tree *sourceTree) findSuppliers() map[string][]place {
	suppliers := map[string][]place{}
	for _, mapped := range tree.program.Functions {
		f := tree.function(mapped)
		if f == nil {
			continue
		}
		for _, a := range f.accesses().all {
			if !f.isLocal(a) && (a.has(isWritten) || !a.has(isCompared) && (tree.isConstant(a) || tree.namesFunction(a))) {
				suppliers[a.name] = append(suppliers[a.name], place{f, a.at})
			}
		}
	}
	return suppliers
}

func (tree *sourceTree) namesFunction(a access) bool {
	return (a.has(isCalled) || !a.has(isMember|isBase)) && tree.byName()[a.name] != nil
}

// findParameters returns the names of a function's parameters.
func (f *function) findParameters() (names []string) {
	head, open := f.code(f.head, f.lo), -1
	for at, word := range ctext.Words(head) {
		// A macro's syntax may stand between the name and the list.
		if i := bytes.IndexByte(head[at:], '('); open < 0 && i >= 0 && string(word) == shortName(f.Function) {
			open = at + i
		}
	}
	if open < 0 {
		return nil
	}
	for _, param := range splitTop(string(head[open+1:max(ctext.PastBrackets(head, open)-1, open+1)]), ",") {
		param, _, _ = strings.Cut(param, "=")
		nameEnd := ":"
		if f.source.preprocessed {
			nameEnd = "["
		}
		param, _, _ = strings.Cut(param, nameEnd)
		if _, name := wordBefore([]byte(param), len(param)); name != "self" || f.source.preprocessed { // a call has that before its dot
			names = append(names, name)
		}
	}
	return names
}

// argument returns the extent of an argument of the call of a name at an offset. It fails if there is no such call.
func (f *function) argument(call int, name string, index int) (lo, hi int, ok bool) {
	code := f.code(call, f.hi)
	open := skipSpace(code, len(name))
	if wordAt(code, 0) != name || byteAt(code, open) != '(' {
		return 0, 0, false
	}
	end := ctext.PastBrackets(code, open) - 1
	for at := open + 1; at <= end; at++ {
		for lo = at; at < end && code[at] != ','; at++ {
			if strings.IndexByte("([{", code[at]) >= 0 {
				at = ctext.PastBrackets(code, at) - 1
			}
		}
		if index--; index < 0 {
			return call + lo, call + min(at, end), true
		}
	}
	return 0, 0, false
}
