package questions

import (
	"bytes"
	"slices"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"

	"branchflip/internal/syntax"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// A way is a branch outcome of a Rust function, tied to the decision in the source that it stands for.
// rustc's mapping alone does not say which decision that is, nor what lies behind it.
type way struct {
	runner.Way
	condition condition
	at        int // the offset at which a reader sees the decision
}

// findWays returns the ways of a Rust function. An outcome within a macro's arguments has none.
func (f *function) findWays() []way {
	if !f.IsRust() {
		return nil
	}
	root, unlock := f.source.lockSyntax()
	defer unlock()
	w := wayFinder{function: f, root: root, own: f.source.functionAround(nodeAt(root, f.Regions[0].Span))}
	if w.own == nil || w.own.HasError() {
		return nil
	}
	for i, b := range f.Branches {
		if b.Kind != llvmcov.Arm && f.inBody(b.Span) {
			w.addCondition(i)
		}
	}
	w.addArms(w.own)
	return w.ways
}

// wayOf returns the way of an outcome, which is empty if there is none.
func (f *function) wayOf(branch int, value bool) way {
	if i := slices.IndexFunc(f.ways(), func(w way) bool { return w.Branch == branch && w.Value == value }); i >= 0 {
		return f.ways()[i]
	}
	return way{}
}

const (
	functionNodes = "function_item closure_expression async_block"
	// In these, code may run before that which precedes it.
	unorderedNodes = "loop_expression while_expression for_expression match_expression assignment_expression compound_assignment_expr"
)

func is(n *sitter.Node, types string) bool {
	return n != nil && slices.Contains(strings.Fields(types), n.Type())
}

// isField reports that a node is its parent's child of one of some names.
func isField(n *sitter.Node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		child := n.Parent().ChildByFieldName(name)
		return child != nil && child.Equal(n)
	})
}

// logical returns the operator of a node that is && or ||, or else "".
func logical(n *sitter.Node) string {
	if is(n, "let_chain") {
		return "&&"
	} else if is(n, "binary_expression") && is(n.ChildByFieldName("operator"), "&& ||") {
		return n.ChildByFieldName("operator").Type()
	}
	return ""
}

// extent is a range of offsets in a file.
type extent struct{ lo, hi int }

func extentOf(n *sitter.Node) extent {
	if n == nil {
		return extent{}
	}
	return extent{int(n.StartByte()), int(n.EndByte())}
}

type wayFinder struct {
	*function
	root, own *sitter.Node
	ways      []way
}

func (w *wayFinder) text(n *sitter.Node) string {
	e := extentOf(n)
	return w.source.oneLine(e.lo, e.hi)
}

// add adds the way of an outcome, unless it has one. decision is the node that decides it.
func (w *wayFinder) add(o llvmcov.Outcome, c condition, decision *sitter.Node, behind extent) {
	if o.Branch < 0 || slices.ContainsFunc(w.ways, func(old way) bool { return old.Branch == o.Branch && old.Value == o.Value }) {
		return
	}
	found, settled := way{Way: runner.Way{Branch: o.Branch, Value: o.Value}, condition: c, at: extentOf(decision).lo}, 0
	if is(decision, "try_expression") { // a chain of calls may have many
		found.at = extentOf(decision).hi - 1
	}
	for n := decision; n.Parent() != nil && !n.Equal(w.own); n = n.Parent() {
		if is(n, unorderedNodes) || settled == 0 && (is(n.Parent(), "block") || n.Parent().Equal(w.own)) {
			settled = extentOf(n).hi
		}
		endless := is(n, "loop_expression") || is(n, "while_expression") && is(n.ChildByFieldName("condition"), "boolean_literal")
		found.MayEndLoop = found.MayEndLoop || endless || is(n.Parent(), "while_expression") && isField(n, "condition")
	}
	if byteAt(w.source.text, behind.hi-1) == '}' { // where values are dropped that other ways have too
		behind.hi--
	}
	from, to, end := w.source.position(behind.lo), w.source.position(behind.hi), w.source.position(settled)
	found.Behind, found.Settled = [4]int{from.Line, from.Column, to.Line, to.Column}, [2]int{end.Line, end.Column}
	w.ways = append(w.ways, found)
}

// restOfBlock returns what follows a node's statement, if the statement cannot end without the node.
func restOfBlock(n *sitter.Node) extent {
	for ; n.Parent() != nil && !isOptional(n); n = n.Parent() {
		if is(n.Parent(), "block") {
			return extent{extentOf(n).hi, extentOf(n.Parent()).hi}
		}
	}
	return extent{}
}

// isOptional reports a node that may not run although its parent does, or runs only after the rest of it.
func isOptional(n *sitter.Node) bool {
	parent := n.Parent()
	return is(parent, "match_block "+functionNodes) || isField(n, "consequence", "alternative", "pattern") ||
		is(parent, "while_expression for_expression") && isField(n, "body") || logical(parent) != "" && n.StartByte() > parent.StartByte()
}

// behind returns the code that runs only if the whole condition of an if, a while, a guard or a let has a value.
func behind(owner *sitter.Node, value bool) extent {
	then, otherwise := owner.ChildByFieldName("consequence"), owner.ChildByFieldName("alternative")
	switch {
	case !value && otherwise != nil:
		return extentOf(otherwise)
	case is(owner, "let_declaration") && otherwise != nil, !value && leavesBlock(then):
		return restOfBlock(owner)
	case !value:
		return extent{}
	case is(owner, "match_pattern"):
		return extentOf(owner.Parent().ChildByFieldName("value"))
	case is(owner, "while_expression"):
		return extentOf(owner.ChildByFieldName("body"))
	}
	return extentOf(then)
}

// leavesBlock reports a block whose last statement jumps away.
func leavesBlock(block *sitter.Node) bool {
	if block == nil || block.NamedChildCount() == 0 {
		return false
	}
	last := block.NamedChild(int(block.NamedChildCount()) - 1)
	if is(last, "expression_statement") {
		last = last.NamedChild(0)
	}
	return is(last, "return_expression break_expression continue_expression")
}

// addCondition adds both ways of a branch that rustc has recorded.
func (w *wayFinder) addCondition(branch int) {
	leaf := nodeAt(w.root, w.Branches[branch].Span)
	for n := leaf; !n.Equal(w.own); n = n.Parent() {
		if n.Parent() == nil || is(n, "token_tree macro_definition") {
			return
		}
	}
	var c condition
	if is(leaf.Parent(), "let_condition let_declaration") && isField(leaf, "pattern") { // rustc marks only the pattern
		c.text = "let " + w.text(leaf) + " = " + w.text(leaf.Parent().ChildByFieldName("value"))
		if is(leaf.Parent(), "let_condition") {
			leaf = leaf.Parent()
		}
	}
	for _, value := range []bool{true, false} {
		// The whole condition has the value whole only if the leaf has its own.
		n, whole := leaf, value
		for up := n.Parent(); is(up, "parenthesized_expression unary_expression") || logical(up) == map[bool]string{true: "&&", false: "||"}[whole]; up = n.Parent() {
			n, whole = up, whole != is(up, "unary_expression")
		}
		var code extent
		if isField(n, "condition", "pattern") {
			code = behind(n.Parent(), whole)
		}
		w.add(llvmcov.Outcome{Branch: branch, Value: value}, c, leaf, code)
	}
}

// addArm adds the way of the arm that has a count, and returns its branch, or -1.
func (w *wayFinder) addArm(count llvmcov.Count, c condition, decision *sitter.Node, behind extent) int {
	i := slices.IndexFunc(w.Branches, func(b llvmcov.Branch) bool { return b.Kind == llvmcov.Arm && slices.Equal(b.True, count) })
	w.add(llvmcov.Outcome{Branch: i, Value: true}, c, decision, behind)
	return i
}

// addArms adds the ways of the decisions in a node for which llvmcov has made branches.
func (w *wayFinder) addArms(n *sitter.Node) {
	field := n.ChildByFieldName
	arm := func(count llvmcov.Count, text string, decision *sitter.Node, code extent) int {
		return w.addArm(count, condition{text: text}, decision, code)
	}
	switch test := field("condition"); {
	case is(n, "match_arm"):
		value, pattern := w.text(n.Parent().Parent().ChildByFieldName("value")), field("pattern")
		matches := condition{text: value + " matches " + w.text(pattern), kind: armCondition}
		w.addArm(w.entryOf(field("value")), matches, pattern, extentOf(field("value")))
		// Strings are compared one after another, so an arm is not reached while an earlier one matches.
		if pattern.ChildCount() == 1 && is(pattern.Child(0), "string_literal") && n.PrevNamedSibling() != nil {
			arm(w.entryOf(pattern), value+" matches no arm before "+w.text(pattern), pattern, extentOf(field("value")))
		}
	case is(n, "if_expression"):
		arm(w.entryOf(field("consequence")), w.text(test), test, behind(n, true))
		otherwise := w.lastCharacter(n) // stands for an else that is not there
		if field("alternative") != nil {
			otherwise = w.entryOf(field("alternative"))
		}
		arm(otherwise, "!("+w.text(test)+")", test, behind(n, false))
	case is(n, "while_expression"):
		arm(w.entryOf(field("body")), w.text(test), test, behind(n, true))
	case is(n, "for_expression"):
		arm(w.entryOf(field("body")), w.text(field("value"))+" has an element", field("value"), extentOf(field("body")))
	case is(n, "let_declaration") && field("alternative") != nil:
		text := "let " + w.text(field("pattern")) + " = " + w.text(field("value"))
		if i := arm(w.entryOf(field("alternative")), "!("+text+")", n, behind(n, false)); i >= 0 {
			arm(w.complement(i, field("value")), text, n, behind(n, true))
		}
	case is(n, "try_expression"):
		if i := arm(w.lastCharacter(n), w.text(n)+" returns early", n, extent{}); i >= 0 {
			arm(w.complement(i, n.NamedChild(0)), w.text(n)+" goes on", n, restOfBlock(n))
		}
	}
	for child := range syntax.NamedChildren(n) {
		if !is(child, functionNodes) {
			w.addArms(child)
		}
	}
	// After the others, since a right operand may have the count of a whole condition.
	if is(n, "binary_expression") && logical(n) != "" {
		text := w.text(field("left"))
		if logical(n) == "||" {
			text = "!(" + text + ")"
		}
		arm(w.entryOf(field("right")), text, field("left"), extentOf(field("right")))
	}
}

// complement returns the count of the other way of an arm, if the flow that the two share is that of a region in a value.
func (w *wayFinder) complement(arm int, value *sitter.Node) llvmcov.Count {
	b, e := w.Branches[arm], extentOf(value)
	for _, r := range w.Regions {
		if lo, hi := w.source.extent(r.Span); e.lo <= lo && hi <= e.hi && slices.Equal(r.Count, b.Entering()) {
			return b.False
		}
	}
	return nil
}

// lastCharacter returns the count of the region that is just the last character of a node.
func (w *wayFinder) lastCharacter(n *sitter.Node) llvmcov.Count {
	for _, r := range slices.Backward(w.Regions) {
		if lo, hi := w.source.extent(r.Span); w.inBody(r.Span) && hi == extentOf(n).hi && lo == hi-1 {
			return r.Count
		}
	}
	return nil
}

// entryOf returns the count of the region that runs first in a node, if it runs whenever the node does.
func (w *wayFinder) entryOf(n *sitter.Node) (count llvmcov.Count) {
	e := extentOf(n)
	first := e.hi + 1
	for _, r := range w.Regions {
		lo, hi := w.source.extent(r.Span)
		if !w.inBody(r.Span) || lo < e.lo || hi > e.hi || hi == lo+1 && w.source.text[lo] == '}' {
			continue
		}
		sure, done := w.source.text[lo] != '?', hi
		for at := nodeAt(w.root, r.Span); at.Parent() != nil && extentOf(at) != e && extentOf(at).lo >= e.lo; at = at.Parent() {
			switch parent := at.Parent(); {
			case isField(at, "pattern"), is(parent, "assignment_expression") && isField(at, "left"):
				done = extentOf(parent).hi // after its value
			case isField(at, "function") && extentOf(at).hi == hi:
				done = extentOf(parent).hi // a name is counted with its call
			case is(parent, "token_tree"), is(parent, "macro_invocation") && bytes.ContainsRune(w.code(lo, extentOf(parent).hi), '?'):
				sure = false // a macro may run its arguments at any time
			case is(parent, "match_expression") && extentOf(at) == extent{lo, hi} && hasGuard(parent):
				sure = false // rustc gives this value the count of a guard
			}
			sure = sure && !isOptional(at)
		}
		if done < first {
			if first, count = done, nil; sure {
				count = r.Count
			}
		}
	}
	return count
}

func hasGuard(match *sitter.Node) bool {
	for arm := range syntax.NamedChildren(match.ChildByFieldName("body")) {
		if pattern := arm.ChildByFieldName("pattern"); pattern != nil && pattern.ChildByFieldName("condition") != nil {
			return true
		}
	}
	return false
}
