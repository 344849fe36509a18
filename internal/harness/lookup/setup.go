package lookup

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
)

// A span is a part of a file's text.
type span struct{ lo, hi int }

// statements returns those of a part of the code, and with deep also the heads and the statements of
// its blocks. The braces of an initialiser are part of its statement.
func (f *file) statements(lo, hi int, deep bool) (all []span) {
	for at, start := lo, lo; at < hi; at++ {
		switch c := f.code[at]; {
		case c == '(' || c == '{' && bytes.HasSuffix(bytes.TrimSpace(f.code[start:at]), []byte("=")):
			at = max(at, ctext.PastBrackets(f.code[:hi], at)-1)
		case c == '{' && !deep:
			at = max(at, ctext.PastBrackets(f.code[:hi], at)-1)
			start = at + 1
		case c == ';' || c == '{':
			all = append(all, span{at + 1 - len(bytes.TrimLeft(f.code[start:at+1], " \t\n")), at + 1})
			fallthrough
		case c == '}':
			start = at + 1
		}
	}
	return all
}

// variablesIn returns the names in some code that are not called, and are no members.
func variablesIn(code []byte) map[string]bool {
	names := map[string]bool{}
	for at, word := range ctext.Words(code) {
		if !ctext.IsMember(code, at) && !bytes.HasPrefix(bytes.TrimSpace(code[at+len(word):]), []byte("(")) && !standardWord.Match(word) {
			names[string(word)] = true
		}
	}
	return names
}

var (
	typeBefore  = regexp.MustCompile(`^[\w\s:<>*&]*\w[\s*&>]+$`)
	notType     = regexp.MustCompile(`^(?:return|else|goto|case|delete)\b`)
	afterTarget = regexp.MustCompile(`^\s*(?:\[[^\]]*\]\s*)*(?:=[^=]|[;,({])`)
	assigned    = regexp.MustCompile(`^\s*=[^=]`)
	addressed   = regexp.MustCompile(`(\w+)\s*\(\s*&\s*(\w+)\s*[,)]`)
)

// gives returns those of some variables that a statement declares, and those that it assigns to.
func gives(code []byte, names map[string]bool) (declared, set []string) {
	for at, word := range ctext.Words(code) {
		switch name, before, after := string(word), code[:at], code[at+len(word):]; {
		case !names[name] || ctext.IsMember(code, at):
		case typeBefore.Match(before) && !notType.Match(before) && afterTarget.Match(after):
			declared = append(declared, name)
		case assigned.Match(after):
			set = append(set, name)
		}
	}
	return declared, set
}

// setUp returns those of some statements that give the wanted variables their values, and so on
// for the variables that these use. Afterwards only those are wanted that it found no declaration of.
func (f *file) setUp(statements []span, wanted map[string]bool) (kept []span) {
	const most = 16
	shown := map[string]bool{} // the variables whose last assignment is kept, and the functions that get an address
	for _, s := range slices.Backward(statements) {
		code := f.code[s.lo:s.hi]
		declared, set := gives(code, wanted)
		if set = slices.DeleteFunc(set, func(name string) bool { return shown[name] }); len(declared)+len(set) > 0 {
			maps.Copy(wanted, variablesIn(code))
		} else if m := addressed.FindSubmatch(code); m != nil && wanted[string(m[2])] && !shown[string(m[1])] {
			set = []string{string(m[1])}
		} else {
			continue
		}
		kept = slices.Insert(kept, 0, s)
		for _, name := range set {
			shown[name] = true
		}
		for _, name := range declared {
			delete(wanted, name)
		}
	}
	return first(kept, most)
}

const omission = "/* ... */"

// around returns a call with all that sets up its arguments: the file's variables, the function that fills those
// before a test, and of the calling function the whole if it is short, and else the statements that matter.
func (s *symbol) around(c callSite) Excerpt {
	f := s.file
	wanted := variablesIn(f.code[c.lo:c.hi])
	parts, globals := []string{s.upTo(c.lo, c.hi, wanted)}, f.statements(0, len(f.code), false)
	shared := map[string]bool{}
	for _, global := range globals {
		declared, _ := gives(f.code[global.lo:global.hi], wanted)
		for _, name := range declared {
			shared[name] = true
		}
	}
	if fixture, at := f.filler(shared); fixture != nil && fixture != s {
		maps.Copy(wanted, variablesIn(f.code[at.lo:at.hi]))
		parts = slices.Insert(parts, 0, fixture.upTo(at.lo, at.hi, wanted))
	}
	for _, global := range slices.Backward(f.setUp(globals, wanted)) {
		parts = slices.Insert(parts, 0, Clip(string(f.text[global.lo:global.hi]), callerLines))
	}
	if len(parts) == 1 && s.isShort() {
		return s.at(s.lo, parts[0])
	}
	return s.at(c.lo, strings.Join(parts, "\n"))
}

func (s *symbol) isShort() bool {
	return bytes.Count(s.file.text[s.lo:s.hi], []byte("\n")) < callerLines
}

// upTo returns a short function, or of a long one the lines around some code and the set-up of some variables.
func (s *symbol) upTo(lo, hi int, wanted map[string]bool) string {
	f := s.file
	const before, after = 4, 8
	setUp := f.setUp(f.statements(s.body+1, lo, true), wanted)
	for _, parameter := range identifiers(s.prototype()) {
		delete(wanted, parameter)
	}
	if s.isShort() {
		return s.source(callerLines).Text
	}
	lo = max(lineStart(f.text, lo), s.body+1)
	for i := 0; i < before && lineStart(f.text, lo-1) > s.body; i++ {
		lo = lineStart(f.text, lo-1)
	}
	for i := 0; i <= after && hi < s.hi; i++ {
		line, _, _ := bytes.Cut(f.text[hi:s.hi], []byte("\n"))
		hi = min(hi+len(line)+1, s.hi)
	}
	text, end := strings.TrimSuffix(s.prototype(), ";")+" {\n", s.body+1
	for _, part := range append(setUp, span{lo, hi}) {
		if part.hi > lo { // the lines around the code take it in
			part = span{min(part.lo, lo), hi}
		}
		if part.lo < end {
			continue
		}
		if len(bytes.TrimSpace(f.code[end:part.lo])) > 0 {
			text += omission + "\n"
		}
		text, end = text+Clip(string(f.text[max(lineStart(f.text, part.lo), end):part.hi]), callerLines)+"\n", part.hi
	}
	return text + omission
}

// filler returns the first function that sets one of some variables, and the statement in which it does.
func (f *file) filler(names map[string]bool) (*symbol, span) {
	for _, s := range f.symbols {
		if s.kind != function || s.body == 0 || len(names) == 0 {
			continue
		}
		for _, at := range f.statements(s.body+1, s.hi, true) {
			if _, set := gives(f.code[at.lo:at.hi], names); set != nil {
				return s, at
			}
		}
	}
	return nil, span{}
}
