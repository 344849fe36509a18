package hosted

import (
	"slices"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"

	"branchflip/internal/syntax"
)

// A condition is a place in the source for which the compiler makes one jump.
type condition struct {
	extent
	// statement is the statement that it belongs to, or the head of that.
	statement extent
	// test is a comparison's name in Jump.Test, or one of the constants below.
	test string
	// zero reports a comparison with a literal 0.
	zero bool
	// negated reports a "!" before it, which is part of its extent.
	negated bool
	// copied reports that the compiler repeats its jump.
	copied bool
	guards []outcome
	// whole is the statement's whole condition, if this is the last part of that.
	whole *condition
}

// The tests that are not comparisons.
const (
	unknown     = ""     // any number of jumps
	isSet       = "flag" // a boolean
	hasElements = "more" // the head of a loop over a collection
)

// outcome is a value of a condition.
type outcome struct {
	*condition
	value bool
}

var (
	comparisons = map[string]string{"==": "eq", "!=": "ne", "<": "lt", ">=": "ge", ">": "gt", "<=": "le"}
	opposites   = map[string]string{
		"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt",
		"zero": "nonzero", "nonzero": "zero", "false": "true", "true": "false",
	}
)

// whenTaken returns a condition's value when a jump with some test is taken, and reports whether the jump can be its own.
// A test is a comparison, "zero" or "nonzero" for one operand, or "false" or "true" for the result of an operator's method.
func (c *condition) whenTaken(test string) (value, ok bool) {
	var holds []string
	switch c.test {
	case unknown:
	case isSet:
		holds = []string{"nonzero"}
	case hasElements:
		holds = []string{"nonzero", "lt"}
	default:
		if holds = []string{c.test, "true"}; c.test == "eq" {
			holds = append(holds, "zero")
		} else if c.test == "ne" || c.test == "gt" && c.zero { // what cannot be negative is tested for being zero
			holds = append(holds, "nonzero")
		}
	}
	value = slices.Contains(holds, test)
	return value != c.negated, value || slices.Contains(holds, opposites[test])
}

// A decision says of each value of a boolean expression by which outcomes it is reached, and which all ways to it have.
type decision struct{ exits, needs map[bool][]outcome }

func decisionOf(c *condition) decision {
	sides := map[bool][]outcome{true: {{c, true}}, false: {{c, false}}}
	return decision{sides, sides}
}

// An arm is a statement that runs once for each of some outcomes.
type arm struct {
	extent
	exits []outcome
}

// outline is what a function's source says of its jumps.
type outline struct {
	conditions []*condition // in the order of their jumps, within a line or a statement
	switches   []*choice
	arms       []arm
	statements []extent
}

// reader makes the outline of one function.
type reader struct {
	outline
	*dialect
	text          []byte
	constantFlags map[string]bool

	statement extent
	guards    []outcome
	depth     int
	copying   bool
}

func extentOf(n *sitter.Node) extent { return extent{int(n.StartByte()), int(n.EndByte())} }

// namedParts returns a node's children without comments, keywords and signs.
func namedParts(n *sitter.Node) []*sitter.Node {
	return slices.DeleteFunc(syntax.Parts(n), func(part *sitter.Node) bool { return !part.IsNamed() })
}

func childOfKind(n *sitter.Node, kinds ...string) *sitter.Node {
	all := syntax.Parts(n)
	if i := slices.IndexFunc(all, func(child *sitter.Node) bool { return slices.Contains(kinds, child.Type()) }); i >= 0 {
		return all[i]
	}
	return nil
}

func unwrapped(n *sitter.Node) *sitter.Node {
	for n.Type() == "parenthesized_expression" {
		n = namedParts(n)[0]
	}
	return n
}

// operatorOf returns "" for anything but a unary or binary expression or an assignment.
func operatorOf(n *sitter.Node) string {
	switch n.Type() {
	case "unary_expression", "prefix_unary_expression":
		return n.Child(0).Type()
	case "binary_expression", "assignment_expression":
		return syntax.Parts(n)[1].Type()
	}
	return ""
}

func (r *reader) add(at extent, test string) *condition {
	c := &condition{extent: at, statement: r.statement, test: test, copied: r.copying, guards: r.guards}
	r.conditions = append(r.conditions, c)
	return c
}

// behind reads something that only runs after some outcomes.
func (r *reader) behind(needs []outcome, read func()) {
	outer := r.guards
	r.guards = slices.Concat(outer, needs)
	read()
	r.guards = outer
}

// read reads a statement, or an expression that is evaluated for its value. n may be nil.
func (r *reader) read(n *sitter.Node) {
	const deepest = 1000
	if n == nil {
		return
	}
	kind, operator := n.Type(), operatorOf(n)
	if _, nested := r.functions[kind]; nested || kind == "class_body" {
		return
	}
	r.depth++
	defer func(outer extent, copying bool) { r.statement, r.copying, r.depth = outer, copying, r.depth-1 }(r.statement, r.copying)
	r.copying = r.copying || r.copied[kind]
	if isStatement(n) {
		r.statement, r.statements = extentOf(n), append(r.statements, extentOf(n))
	}
	if r.opaque[kind] || operator == "??" || operator == "??=" || r.depth > deepest {
		if r.add(extentOf(n), unknown); r.depth > deepest {
			return
		}
	}
	switch {
	case kind == "if_statement", kind == "while_statement", kind == "do_statement", kind == "for_statement":
		r.readControl(n)
	case kind == "enhanced_for_statement", kind == "foreach_statement":
		body := n.ChildByFieldName("body")
		r.statement.hi = int(body.PrevSibling().EndByte())
		r.readChildren(n, body)
		r.readArm(body, decisionOf(r.add(extentOf(childOfKind(n, ":", "in")), hasElements)), true)
	case kind == "ternary_expression", kind == "conditional_expression":
		r.readTernary(n)
	case kind == "switch_statement", kind == "switch_expression":
		r.readSwitch(n)
	case r.jumpsForValues && (operator == "!" || operator == "&&" || operator == "||" || comparisons[operator] != "" ||
		kind == "instanceof_expression" && n.ChildByFieldName("name") != nil):
		r.decide(n)
	case operator == "&&", operator == "||":
		r.doubtWaiting(n)
		left := r.decide(n.ChildByFieldName("left"))
		r.behind(left.needs[operator == "&&"], func() { r.read(n.ChildByFieldName("right")) })
	default:
		r.readChildren(n, nil)
	}
}

func (r *reader) readChildren(n, except *sitter.Node) {
	outer := r.guards
	for _, child := range namedParts(n) {
		if child != except {
			r.read(child)
		}
	}
	r.guards = outer // an early exit guards the rest of its block
}

func isStatement(n *sitter.Node) bool {
	kind := n.Type()
	return kind == "local_variable_declaration" || kind == "explicit_constructor_invocation" || kind == "block" || kind == "catch_clause" ||
		strings.HasSuffix(kind, "_statement") || kind == "switch_expression" && n.Parent().Type() == "block"
}

// readControl reads an if statement or a loop with a condition.
func (r *reader) readControl(n *sitter.Node) {
	test, body, first := n.ChildByFieldName("condition"), n.ChildByFieldName("body"), n.Type() == "do_statement"
	if body == nil {
		body = n.ChildByFieldName("consequence")
	}
	if first {
		r.read(body)
		r.statement.lo = int(body.NextSibling().StartByte())
	} else {
		r.statement.hi = int(body.PrevSibling().EndByte())
	}
	var d decision
	var updates []*sitter.Node
	semicolons := 0
	for _, child := range syntax.Parts(n) {
		switch {
		case child == test && unwrapped(test).Content(r.text) != "true":
			d = r.decideWhole(test)
		case child == test || n.Type() != "for_statement" || child == body:
		case semicolons == 2:
			updates = append(updates, child)
		default:
			if r.read(child); child.Type() == ";" || child.Type() == "local_variable_declaration" {
				semicolons++
			}
		}
	}
	if first {
		return
	}
	r.readArm(body, d, true)
	for _, update := range updates {
		r.read(update)
	}
	if other := n.ChildByFieldName("alternative"); other != nil {
		r.readArm(other, d, false)
	} else if n.Type() == "if_statement" && leaves(body) {
		r.guards = slices.Concat(r.guards, d.needs[false])
	}
}

func (r *reader) readArm(n *sitter.Node, d decision, value bool) {
	r.arms = append(r.arms, arm{extentOf(n), d.exits[value]})
	r.behind(d.needs[value], func() { r.read(n) })
}

var jumpStatements = syntax.KindsOf("return_statement throw_statement break_statement continue_statement")

func leaves(n *sitter.Node) bool {
	if inner := namedParts(n); n.Type() == "block" && len(inner) > 0 {
		return leaves(inner[len(inner)-1])
	}
	return jumpStatements[n.Type()]
}

func (r *reader) readTernary(n *sitter.Node) {
	r.doubtWaiting(n)
	d := r.decide(n.ChildByFieldName("condition"))
	start := len(r.conditions)
	r.behind(d.needs[true], func() { r.read(n.ChildByFieldName("consequence")) })
	middle := len(r.conditions)
	r.behind(d.needs[false], func() { r.read(n.ChildByFieldName("alternative")) })
	if !r.jumpsForValues && start < middle && middle < len(r.conditions) {
		r.add(extentOf(n), unknown) // Roslyn puts either arm first
	}
}

// doubtWaiting gives up on an expression with "await" in it, whose parts are tested through variables of the compiler's.
func (r *reader) doubtWaiting(n *sitter.Node) {
	if !r.jumpsForValues && slices.Contains(word.FindAllString(n.Content(r.text), -1), "await") {
		r.add(extentOf(n), unknown)
	}
}

// decideWhole reads the condition of a statement. Without optimisation, Roslyn stores its value and then tests that.
func (r *reader) decideWhole(n *sitter.Node) decision {
	d, whole := r.decide(n), &condition{extent: extentOf(unwrapped(n)), guards: r.guards}
	r.conditions[len(r.conditions)-1].whole = whole
	for _, value := range []bool{true, false} {
		d.needs = map[bool][]outcome{value: append(slices.Clip(d.needs[value]), outcome{whole, value}), !value: d.needs[!value]}
	}
	return d
}

// decide reads an expression that is evaluated to choose a way. It adds at least one condition.
func (r *reader) decide(n *sitter.Node) decision {
	n = unwrapped(n)
	inner, negated := n, false
	for operatorOf(inner) == "!" {
		inner, negated = unwrapped(namedParts(inner)[0]), !negated
	}
	operator := operatorOf(inner)
	if operator != "&&" && operator != "||" {
		c := r.readLeaf(inner)
		c.extent, c.negated = extentOf(n), c.negated != negated
		return decisionOf(c)
	}
	r.doubtWaiting(inner)
	goesOn := operator == "&&"
	left, right := r.decide(inner.ChildByFieldName("left")), decision{}
	r.behind(left.needs[goesOn], func() { right = r.decide(inner.ChildByFieldName("right")) })
	return decision{
		exits: map[bool][]outcome{goesOn != negated: right.exits[goesOn], goesOn == negated: slices.Concat(left.exits[!goesOn], right.exits[!goesOn])},
		needs: map[bool][]outcome{goesOn != negated: slices.Concat(left.needs[goesOn], right.needs[goesOn])},
	}
}

// readLeaf adds the conditions inside a boolean expression without logical operators, and then its own.
func (r *reader) readLeaf(n *sitter.Node) *condition {
	operator, test := operatorOf(n), unknown
	switch {
	case n.Type() == "is_pattern_expression":
		r.read(n.ChildByFieldName("expression"))
		return r.readPattern(n.ChildByFieldName("pattern"))
	case r.flags[n.Type()]:
		test = isSet
	case n.Type() != "binary_expression" || r.foldsIn(n):
	case operator == "&", operator == "|":
		test = isSet
	default:
		test = comparisons[operator]
	}
	r.readChildren(n, nil)
	c := r.add(extentOf(n), test)
	c.zero = test == "gt" && n.ChildByFieldName("right").Content(r.text) == "0"
	return c
}

// foldsIn reports an operator with a boolean constant, which leaves nothing but a test of its other operand.
func (r *reader) foldsIn(n *sitter.Node) bool {
	return !r.jumpsForValues && slices.ContainsFunc(namedParts(n), func(operand *sitter.Node) bool {
		for operand = unwrapped(operand); operatorOf(operand) == "!"; {
			operand = unwrapped(namedParts(operand)[0])
		}
		if operand.Type() == "member_access_expression" {
			operand = operand.ChildByFieldName("name")
		}
		return operand.Type() == "boolean_literal" || r.constantFlags[operand.Content(r.text)]
	})
}

// readPattern knows the patterns that are one test. A bare name may be a type or a constant, which differ in their jumps.
func (r *reader) readPattern(n *sitter.Node) *condition {
	switch text := n.Content(r.text); {
	case n.Type() == "negated_pattern":
		c := r.readPattern(namedParts(n)[0])
		c.negated = !c.negated
		return c
	case text == "null":
		return r.add(extentOf(n), "eq")
	case n.Type() == "declaration_pattern" && word.FindString(text) != "var":
		return r.add(extentOf(n), isSet)
	}
	return r.add(extentOf(n), unknown)
}
