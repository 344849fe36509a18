package hosted

import (
	"slices"

	sitter "github.com/smacker/go-tree-sitter"

	"branchflip/internal/syntax"
)

// choice is a switch in the source.
type choice struct {
	head, operand extent
	cases         []*caseGroup
	guards        []outcome
	// unsure reports that a jump to one case's code may stand for another case, or come before a further test.
	unsure bool
}

// caseGroup is some labels in a row, and the code that they lead to.
type caseGroup struct {
	labels    condition
	code      extent // from the first label on
	keys      int
	isDefault bool
}

func (r *reader) readSwitch(n *sitter.Node) {
	parts := namedParts(n)
	operand, sections := parts[0], parts[1:] // of a switch expression in C#
	s := &choice{head: extent{int(n.StartByte()), int(operand.EndByte())}, operand: extentOf(unwrapped(operand)), guards: r.guards}
	if body := n.ChildByFieldName("body"); body != nil {
		sections, r.statement = namedParts(body), s.head
	}
	r.read(operand)
	r.switches = append(r.switches, s)
	s.unsure = slices.Contains(word.FindAllString(n.Content(r.text), -1), "goto")
	var group *caseGroup
	for _, section := range sections {
		if group == nil {
			group = &caseGroup{code: extentOf(section), labels: condition{extent: extentOf(section), guards: r.guards}}
			s.cases = append(s.cases, group)
		}
		code := s.readLabels(section, group, r.text)
		if group.code.hi = int(section.EndByte()); len(code) == 0 {
			continue
		}
		r.statements = append(r.statements, group.code)
		r.arms = append(r.arms, arm{group.code, []outcome{{&group.labels, true}}})
		r.behind([]outcome{{&group.labels, true}}, func() {
			for _, statement := range code {
				r.read(statement)
			}
		})
		group = nil
	}
}

// readLabels adds the labels of a section to a group, and returns the code after them.
func (s *choice) readLabels(section *sitter.Node, group *caseGroup, text []byte) (code []*sitter.Node) {
	parts := syntax.Parts(section)
	for i, part := range slices.Backward(parts) {
		if kind := part.Type(); kind != ":" && kind != "->" && kind != "=>" || i == 0 {
			continue
		} else if group.labels.hi = int(parts[i-1].EndByte()); kind == "=>" {
			group.labels.hi = int(part.EndByte()) // a bare pattern would not read as a label
		}
		parts, code = parts[:i], slices.DeleteFunc(parts[i+1:], func(n *sitter.Node) bool { return !n.IsNamed() })
		break
	}
	for _, part := range parts {
		label := []*sitter.Node{part}
		if part.Type() == "switch_label" {
			label = syntax.Parts(part)
		}
		for _, piece := range label {
			switch kind := piece.Type(); {
			case piece.Content(text) == "default", kind == "discard":
				group.isDefault = true
			case kind == "when_clause", kind == "guard", kind == "pattern", kind == "preproc_if":
				s.unsure = true
			case piece.IsNamed():
				group.keys++
			}
		}
	}
	return code
}

// tieSwitch ties the arms of a compiled switch, whose branches start at an index.
func (t *functionTie) tieSwitch(compiled Switch, first int) {
	s := t.sourceOf(compiled)
	if s == nil || s.unsure || count(t.from.Switches, func(other Switch) bool { return t.sourceOf(other) == s }) != 1 {
		return
	}
	hasDefault := slices.ContainsFunc(s.cases, func(g *caseGroup) bool { return g.isDefault })
	arms := slices.DeleteFunc(slices.Clone(compiled.Arms), func(a Arm) bool { return a.Default && !hasDefault })
	marked := slices.ContainsFunc(compiled.Arms, func(a Arm) bool { return a.Default })
	groups := map[int]*caseGroup{} // by counter
	claims := map[*caseGroup]int{}
	for i, a := range arms {
		// The cases of one line are told apart by their order.
		near := slices.DeleteFunc(slices.Clone(s.cases), func(g *caseGroup) bool {
			at := t.file.extentOf(a.At)
			if !t.from.hasColumns() {
				return !g.code.meets(at)
			}
			// The code of a switch that starts a case can run together with that of the outer one.
			return !g.code.encloses(at) || slices.ContainsFunc(t.switches, func(inner *choice) bool { return extent{g.code.lo, at.lo}.holds(inner.head.lo) })
		})
		if len(near) > 1 && len(arms) == len(s.cases) && !t.from.hasColumns() && slices.Contains(near, s.cases[i]) {
			near = s.cases[i : i+1]
		}
		if len(near) != 1 {
			continue
		}
		if claims[near[0]]++; (!marked || a.Default == near[0].isDefault) && (a.Default || a.Keys == 0 || a.Keys == near[0].keys) {
			groups[a.Counter] = near[0]
		}
	}
	tied := 0
	for i, a := range compiled.Arms {
		if g := groups[a.Counter]; g != nil && claims[g] == 1 {
			t.bind(first+i, &g.labels, true)
			tied++
		}
	}
	// A default that is not written is the false side of "the operand matches a case".
	if i := slices.IndexFunc(compiled.Arms, func(a Arm) bool { return a.Default }); i >= 0 && !hasDefault && tied == len(s.cases) && t.file.text[s.operand.lo-1] == '(' {
		t.bind(first+i, &condition{extent: s.operand, guards: s.guards}, false)
		t.Direct.Branches[first+i].Switch = 0
	}
}

// sourceOf returns the only switch that a compiled one can stand for, or nil.
func (t *functionTie) sourceOf(compiled Switch) *choice {
	at := t.file.extentOf(compiled.At)
	found := slices.DeleteFunc(slices.Clone(t.switches), func(s *choice) bool { return !s.head.meets(at) })
	if len(found) == 1 {
		return found[0]
	}
	next := slices.IndexFunc(t.switches, func(s *choice) bool { return s.head.lo >= at.hi || slices.Contains(compiled.At[1:], 0) })
	if len(found) > 0 || next < 0 || !t.from.hasColumns() {
		return nil
	}
	return t.switches[next]
}

func count[T any](all []T, is func(T) bool) (n int) {
	for _, item := range all {
		if is(item) {
			n++
		}
	}
	return n
}
