package questions

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
	"branchflip/llvmcov"
)

// condition is a branch as a reader would state it.
type condition struct {
	text   string   // "" if it cannot be told apart from its neighbours
	macros []*macro // the uses that it lies in, outermost first
	inside string   // the innermost of them, unless text is that use itself
	kind   conditionKind
}

type conditionKind int

const (
	expressionCondition conditionKind = iota
	caseCondition
	switchCondition // whether any case matches, in a switch without default
	armCondition    // of a match
)

// spanText returns the text of a span. Clang ends a span at the name of a macro,
// so the arguments and the parentheses that are still open are added.
func (f *function) spanText(s llvmcov.Span) string {
	source := f.tree.file(f.Files[s.File])
	lo, hi := source.extent(s)
	if lo == hi {
		return ""
	}
	code := source.code
	if !source.preprocessed {
		return source.oneLine(lo, hi)
	} else if open := skipSpace(code, hi); ctext.IsWordByte(code[hi-1]) && byteAt(code, open) == '(' {
		hi = ctext.PastBrackets(code, open)
	}
	for bytes.Count(code[lo:hi], []byte("(")) > bytes.Count(code[lo:hi], []byte(")")) && byteAt(code, skipSpace(code, hi)) == ')' {
		hi = skipSpace(code, hi) + 1
	}
	if f.inBody(s) && hi <= f.hi {
		return oneLine(source.text[lo:hi], f.code(lo, hi))
	}
	return source.oneLine(lo, hi)
}

// condition spells out a branch. One inside a macro is given in terms of the
// arguments at the macro's use.
func (f *function) condition(branch int) condition {
	b := f.Branches[branch]
	if c := f.wayOf(branch, true).condition; c.text != "" || b.Kind == llvmcov.Arm {
		return c
	}
	c, text := condition{}, f.spanText(b.Span)

	// Follow the uses inwards, to learn what each macro's parameters stand for.
	if !f.inBody(f.Seen(b.Span)) {
		return c // clang records no use of a nested macro that is a loop's whole condition
	}
	var bound map[string]string
	var useTexts []string
	uses, ids := f.Uses(b.File), []int{b.File}
	for _, use := range uses {
		ids = append(ids, use.File)
	}
	for i, use := range slices.Backward(uses) {
		m := f.macro(ids[i])
		if m == nil {
			return c // an included file, or a missing header
		}
		useText := m.nthUse(substitute(f.spanText(use), bound), f.usesBefore(use, ids[i], m))
		c.macros, useTexts, bound = append(c.macros, m), append(useTexts, useText), m.bind(useText)
	}

	var twins []int
	for i, other := range f.Branches {
		if other.Span == b.Span {
			twins = append(twins, i)
		}
	}
	switch depth := len(c.macros); {
	case len(twins) > 1 || depth > 0 && bound[text] != "":
		// All leaves of a compound argument lie on the parameter's name.
		text = substitute(text, bound)
		if all := leaves(text); len(all) == len(twins) {
			text = all[slices.Index(twins, branch)]
		} else {
			text = ""
		}
	case depth > 0 && unwrap(text) == unwrap(c.macros[depth-1].body) && useTexts[depth-1] != "":
		// The condition is the whole macro, which reads best by its name.
		for text = useTexts[depth-1]; depth > 1 && useTexts[depth-2] != "" &&
			unwrap(c.macros[depth-2].body) == unwrap(f.spanText(uses[len(uses)-depth])); depth-- {
			text = useTexts[depth-2]
		}
		if depth > 1 {
			c.inside = c.macros[0].name
		}
	case depth > 0:
		text, c.inside = substitute(text, bound), c.macros[0].name
	}
	c.text, c.kind = f.describe(branch, unwrap(text))
	return c
}

// usesBefore counts earlier expansions of a macro at the same span. That happens
// when they all lie in one argument of an outer macro.
func (f *function) usesBefore(use llvmcov.Span, id int, m *macro) (n int) {
	for _, r := range f.Regions {
		if r.Kind == llvmcov.Expansion && r.Span == use && r.Expanded < id && f.macro(r.Expanded) == m {
			n++
		}
	}
	return n
}

var beforeOperand = regexp.MustCompile(`\bswitch\s*\(\s*$`)

// describe words the branches that are not expressions.
func (f *function) describe(branch int, text string) (string, conditionKind) {
	b := f.Branches[branch]
	source := f.tree.file(f.Files[b.File])
	lo, _ := source.extent(b.Span)
	switch {
	case text == "":
		return "", expressionCondition
	case f.IsCase(branch):
		return strings.TrimSuffix(text, ":"), caseCondition
	case text == ":", text == "in" && !source.preprocessed:
		return "the loop has another element", expressionCondition
	case beforeOperand.Match(source.code[max(lo-40, 0):lo]) && !f.isLeafOfOperand(b.Span):
		if f.Derived(branch, true) {
			return text + " matches no case", switchCondition
		}
		return text + " matches a case", switchCondition
	}
	return text, expressionCondition
}

// isLeafOfOperand tells the condition in "switch (a ? b : c)" from the operand.
func (f *function) isLeafOfOperand(s llvmcov.Span) bool {
	source := f.tree.file(f.Files[s.File])
	_, hi := source.extent(s)
	return strings.IndexByte("?&|", byteAt(source.code, skipSpace(source.code, hi))) >= 0
}

// leaves returns the leaf conditions of an expression in the order in which
// clang lists them: a logical operator's operands come after all theirs.
func leaves(text string) []string {
	left, right, ok := splitLogical(text)
	if !ok {
		return []string{text}
	}
	var nested, own []string
	for _, operand := range []string{left, right} {
		if _, _, compound := splitLogical(operand); compound {
			nested = append(nested, leaves(operand)...)
		} else {
			own = append(own, operand)
		}
	}
	return append(nested, own...)
}

// splitLogical splits at the outermost || or &&, looking through negations.
func splitLogical(text string) (left, right string, ok bool) {
	for text = unwrap(text); ; text = unwrap(text[1:]) {
		for _, operator := range []string{"||", "&&"} {
			if parts := splitTop(text, operator); len(parts) > 1 {
				return strings.Join(parts[:len(parts)-1], " "+operator+" "), parts[len(parts)-1], true
			}
		}
		if !strings.HasPrefix(text, "!") {
			return "", "", false
		}
	}
}
