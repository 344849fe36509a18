package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// A record says that the call with some id returned a value from 0 to 3.
type record struct{ id, value int }

// A proof has the records of which each shows that a condition was once false, and once true.
type proof map[bool][]record

// writer writes a random program around testdata/Recorder, whose calls read the input and record what they return.
type writer struct {
	*rand.Rand
	java bool
	ids  int
	// proofs are by a condition's text. One that has no id in it follows a comment that has.
	proofs map[string]proof
	leaves []string
	text   string
}

func (w *writer) input() []byte {
	input := make([]byte, 150)
	for i := range input {
		input[i] = byte(w.Uint32())
	}
	return input
}

func (w *writer) id() int { w.ids++; return w.ids }

func (w *writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w *writer) either(java, csharp string) string {
	if w.java {
		return java
	}
	return csharp
}

// gap mostly starts a line, so that some statements share theirs.
func (w *writer) gap() string { return w.pick("\n", "\n", "\n", "\n", " ") }

func (w *writer) define(text string, id int, holds func(value int) bool) proof {
	p := proof{}
	for value := range 4 {
		p[holds(value)] = append(p[holds(value)], record{id, value})
	}
	w.proofs[text] = p
	return p
}

func (w *writer) leaf() (string, proof) {
	id, limit, operator := w.id(), w.IntN(3), w.pick("==", "!=", "<", "<=", ">", ">=")
	compare := func(a, b float64) bool {
		return map[string]bool{"==": a == b, "!=": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}[operator]
	}
	compared := func(v int) bool { return compare(float64(v), float64(limit)) }
	odd, even := func(v int) bool { return v%2 == 1 }, func(v int) bool { return v%2 == 0 }
	forms := []struct {
		text  string
		holds func(int) bool
	}{
		{"t(#)", odd}, {"t(#)", odd}, {"n(#) ~ %", compared}, {"n(#) ~ %", compared}, {"l(#) ~ %", compared},
		{"% ~ n(#)", func(v int) bool { return compare(float64(limit), float64(v)) }},
		{"d(#) ~ %", func(v int) bool { return compare([]float64{0, 1, 2, math.NaN()}[v], float64(limit)) }},
		{"o(#) == null", even}, {"null != o(#)", odd}, {"n(#) != ZERO", func(v int) bool { return v != 0 }},
		{w.either("o(#) instanceof String s#", "o(#) is string s#"), func(v int) bool { return v == 1 }},
		{w.either("o(#) != null", "o(#) is not null"), odd},
		{w.either(`s(#).equals("1")`, `s(#) != "1"`), func(v int) bool { return v == 1 == w.java }},
		{w.either("a(#).length > 0", "a(#).Length > 0"), func(v int) bool { return v > 0 }},
	}
	traps := []struct {
		text  string
		holds func(int) bool
	}{
		{"t(#) == false", even}, {"t(#) == ON", odd}, {"t(#) != true", even}, {"(n(#) == 1) == false", func(v int) bool { return v != 1 }},
		{w.either("(boolean) (n(#) == 0)", "(bool) (n(#) == 0)"), func(v int) bool { return v == 0 }},
		{w.either("t(#) ^ ON", "n(#) is ZERO"), func(v int) bool { return v == 0 || w.java && v == 2 }},
	}
	form := forms[w.IntN(len(forms))]
	if w.IntN(12) == 0 {
		form = traps[w.IntN(len(traps))]
		w.define(fmt.Sprintf("n(%d) == 1", id), id, func(v int) bool { return v == 1 })
		w.define(fmt.Sprintf("n(%d) == 0", id), id, func(v int) bool { return v == 0 })
	}
	text := strings.NewReplacer("#", fmt.Sprint(id), "~", operator, "%", fmt.Sprint(limit)).Replace(form.text)
	w.leaves = append(w.leaves, fmt.Sprintf("(%d)", id))
	return text, w.define(text, id, form.holds)
}

func (w *writer) condition(depth int) (text string, p proof) {
	switch kind := w.IntN(8); {
	case depth == 0 || kind < 4:
		return w.leaf()
	case kind == 4:
		text, p = w.condition(depth - 1)
		text, p = "!("+text+")", proof{true: p[false], false: p[true]}
	case kind == 5 && w.IntN(4) == 0:
		text, p = w.condition(depth - 1)
		text = "ON && (" + text + ")"
	default:
		left, first := w.condition(depth - 1)
		right, second := w.condition(depth - 1)
		goesOn := w.IntN(2) == 0
		text = "(" + left + ")" + w.pick(" ", " ", "\n") + map[bool]string{true: "&&", false: "||"}[goesOn] + " (" + right + ")"
		p = proof{goesOn: second[goesOn], !goesOn: slices.Concat(first[!goesOn], second[!goesOn])}
	}
	w.proofs[text] = p
	return text, p
}

func (w *writer) test() string {
	text, _ := w.condition(2)
	return text
}

// scope says what a statement may do.
type scope struct {
	depth, function int
	inLoop, async   bool
}

func (w *writer) statements(s scope) (text string) {
	for range 1 + w.IntN(2) {
		text += w.statement(s) + w.gap()
	}
	return text
}

func (w *writer) block(s scope) string { return "{" + w.gap() + w.statements(s) + "}" }

func (w *writer) statement(s scope) string {
	if s.depth++; s.depth > 3 {
		return "step();"
	} else if w.java && w.IntN(6) == 0 {
		return w.javaStatement(s)
	}
	loop, apart := s, scope{depth: s.depth, function: s.function}
	loop.inLoop = true
	switch w.IntN(17) {
	case 0, 1:
		return "if (" + w.test() + ") " + w.block(s)
	case 2:
		return "if (" + w.test() + ") " + w.block(s) + " else if (" + w.test() + ")" + w.gap() + "step();" + w.gap() + "else " + w.block(s)
	case 3:
		return "while (" + w.test() + ") " + w.block(loop)
	case 4:
		return "do " + w.block(loop) + " while (" + w.test() + ");"
	case 5:
		i := fmt.Sprint("i", w.id())
		return "for (int " + i + " = (" + w.test() + ") ? 3 : step(); " + w.test() + "; " + i + " += (" + w.test() + ") ? step() : 5) " + w.block(loop)
	case 6:
		if s.inLoop {
			return "if (" + w.test() + ") " + w.pick("break;", "continue;")
		}
		return "if (" + w.test() + ") throw new Boom();"
	case 7:
		return "try " + w.block(s) + w.gap() + "catch (Boom" + w.either(fmt.Sprint(" e", w.id()), "") + ") " + w.block(s)
	case 8:
		return "try " + w.block(s) + w.gap() + "finally " + w.block(apart)
	case 9:
		return "keep(" + w.test() + ");"
	case 10:
		return "keep(((" + w.test() + ") ? ((" + w.test() + ") ? 7 : step()) : " + w.pick("step()", "(t(0) ? 9 : step())") + "));"
	case 11, 12:
		return w.choice(s)
	case 13:
		return "call(() " + w.either("->", "=>") + " " + w.pick(w.block(apart), "keep("+w.test()+")") + ");"
	case 14:
		apart.async = true
		return w.either("async(() -> ", "wait(async () => ") + "{" + w.gap() + w.either("", "await Task.Yield();\n") + w.statements(apart) + "});"
	case 15:
		if s.async && !w.java {
			id := w.id()
			text := fmt.Sprintf("await later(%d)", id)
			w.define(text, id, func(v int) bool { return v%2 == 1 })
			return "if (" + text + ") " + w.block(s)
		}
		id := w.id()
		w.proofs[mark(id)+w.either(":", "in")] = nil // it has no record of its own
		return fmt.Sprintf("%s (var x%d %s%s a(%[2]d)) %[5]s", w.either("for", "foreach"), id, mark(id), w.either(":", "in"), w.block(loop))
	}
	if s.function > 0 {
		return fmt.Sprintf("f%d();", w.IntN(s.function))
	}
	return "step();"
}

func mark(id int) string { return fmt.Sprintf("/*%05d*/", id) }

// choice writes a switch on numbers that are dense or sparse, or on strings.
func (w *writer) choice(s scope) (whole string) {
	id, step, quote := w.id(), []int{1, 1000}[w.IntN(2)], w.pick("", "", `"`)
	operand := fmt.Sprintf("k(%d, %d)", id, step)
	if quote != "" {
		operand = `"" + ` + operand
	}
	text, values, taken := "switch ("+operand+") {"+w.gap(), w.Perm(4), map[int]bool{}
	if name := fmt.Sprint("v", id); w.IntN(2) == 0 { // which leaves Roslyn no code of the switch's own
		text, operand = "{ var "+name+" = "+operand+"; keep("+name+");"+w.gap()+"switch ("+name+") {"+w.gap(), name
		defer func() { whole += " }" }()
	}
	for range 1 + w.IntN(3) {
		own := values[:min(1+w.IntN(2), len(values)-1)]
		var labels []string
		for _, v := range own {
			labels, taken[v] = append(labels, fmt.Sprint("case ", quote, 10000*id+step*v, quote)), true
		}
		if values = values[len(own):]; len(own) > 0 {
			w.define(strings.Join(labels, ": "), id, func(v int) bool { return slices.Contains(own, v) })
			text += strings.Join(labels, ": ") + ":" + w.gap()
			if operand[0] == 'v' && !w.java && w.IntN(2) == 0 { // whose code runs together with that of the outer switch
				never := fmt.Sprint("case ", quote, -w.id(), quote)
				w.proofs[never] = proof{false: w.proofs[strings.Join(labels, ": ")][true]}
				text += "switch (" + operand + ") { " + never + ": step(); break; }" + w.gap()
			}
			text += w.pick("", "step(); ", w.statements(s), w.statements(s)) +
				w.pick("break;", "break;", w.either("step();", "break;")) + w.gap()
		}
	}
	w.define(operand, id, func(v int) bool { return taken[v] })
	if w.IntN(2) == 0 {
		w.define(mark(id)+"default", id, func(v int) bool { return !taken[v] })
		text += mark(id) + "default:" + w.gap() + w.statements(s) + "break;" + w.gap()
	}
	return text + "}"
}

// program returns some functions, and a table of them.
func (w *writer) program(functions int) (text string) {
	table := ""
	for i := range functions {
		s := scope{function: i}
		text += fmt.Sprintf("static void f%d() {\n%s%s}\n", i, w.statements(s), w.statements(s))
		table += fmt.Sprint(w.either("Recorder::f", "f"), i, ", ")
	}
	return text + "static " + w.either("Runnable", "Action") + "[] functions = {" + table + "};\n"
}
