package questions

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"branchflip/internal/ctext"
)

// isStartUp reports a branch that every seed passes in the same way, and that
// the input has not flowed to. A check of a magic number is also the same for
// all seeds, but there the input can be followed from the entry point.
func (b *builder) isStartUp(c *candidate, frames []frame) bool {
	if c.witness != none || c.survey.varies || int(c.survey.reachedBy) < b.survey.runs ||
		frames[0].name != harnessEntry && frames[0].name != "main" {
		return false
	}
	shared, passed := map[string]bool{}, frames[0].name == harnessEntry
	for i, fr := range frames {
		f := fr.source
		if f == nil {
			return false
		}
		path := f.pathTo(fr.focus)
		focus := path[len(path)-1]
		tainted := f.taint(passed, shared, focus.lo)
		code := f.code(focus.lo, focus.headEnd())
		if i > 0 && i == len(frames)-1 && passed {
			return false
		}
		if len(path) > 2 && focus.kind == caseLabel {
			code = f.code(path[len(path)-3].lo, path[len(path)-3].headEnd())
		}
		// Once the program opens or reads anything, any callee may have the input.
		passed = mentions(code, tainted) || readsInput.Match(f.code(f.lo, focus.headEnd())) ||
			i > 0 && passed && strings.Contains(fr.name, "::") || f.callsReader(focus.headEnd(), 3)
	}
	return !passed
}

// callsReader reports that a function calls, before an offset, one that reads a file.
func (f *function) callsReader(before, depth int) bool {
	if _, isHarness := f.tree.byName()[harnessEntry]; isHarness || depth == 0 {
		return false
	}
	return slices.ContainsFunc(f.callees(), func(c callee) bool {
		g := f.tree.function(c.Function)
		return c.at < before && g != nil && (readsInput.Match(g.code(g.lo, g.hi)) || g.callsReader(g.hi, depth-1))
	})
}

// taint returns the variables that hold input at an offset. It adds to shared
// those that are not the function's own.
func (f *function) taint(passed bool, shared map[string]bool, until int) map[string]bool {
	tainted := maps.Clone(shared)
	for name := range variables(f.code(f.head, f.lo)) {
		tainted[name] = tainted[name] || passed && f.locals()[name]
	}
	for code := range bytes.FieldsFuncSeq(f.code(f.lo, until), func(r rune) bool { return strings.ContainsRune(";{}", r) }) {
		if !mentions(code, tainted) {
			continue
		}
		calls := false
		for at, word := range ctext.Words(code) {
			calls = calls || !keywords[string(word)] && byteAt(code, skipSpace(code, at+len(word))) == '('
			if calls && !keywords[string(word)] && f.tree.byName()[string(word)] != nil {
				shared[anyGlobal] = true // the callee may keep the input anywhere
			}
		}
		for name, changed := range variables(code) {
			if changed || calls {
				if tainted[name] = true; !f.locals()[name] && f.lookupMacro(name) == nil {
					shared[name] = true
				}
			}
		}
	}
	tainted[anyGlobal] = shared[anyGlobal]
	return tainted
}

// anyGlobal is in a set of tainted names once they can no longer be listed.
const anyGlobal = "*"

func mentions(code []byte, names map[string]bool) bool {
	for _, word := range ctext.Words(code) {
		if names[string(word)] || names[anyGlobal] {
			return true
		}
	}
	return false
}
