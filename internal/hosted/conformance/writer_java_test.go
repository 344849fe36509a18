package conformance

import "fmt"

// javaStatement writes what only Java has, and for which javac adds code of its own.
func (w *writer) javaStatement(s scope) string {
	apart := scope{depth: s.depth, function: s.function}
	switch w.IntN(7) {
	case 0:
		return "synchronized (Recorder.class) " + w.block(s)
	case 1:
		return fmt.Sprintf("try (var r%d = resource()) %s", w.id(), w.block(s))
	case 2:
		return "call(new Runnable() {" + w.gap() + "public void run() " + w.block(apart) + " });"
	case 3:
		return "if (t(0)) try " + w.block(s) + " finally {" + w.gap() + w.statements(apart) + "throw new Boom(); }"
	case 4:
		return "keep(" + w.arrows(func() string {
			return w.pick("step();", "("+w.test()+") ? 1 : step();", "{"+w.gap()+w.statements(apart)+"yield 2; }")
		}, true) + ");"
	}
	return w.arrows(func() string { return w.pick("step();", "{ }", w.block(s), w.block(s)) }, w.IntN(2) == 0)
}

// arrows writes a switch with rules, on a number or on an enum.
func (w *writer) arrows(body func() string, hasDefault bool) string {
	id, onEnum := w.id(), w.IntN(2) == 0
	operand, values := fmt.Sprintf("k(%d, 1)", id), w.Perm(4)
	if onEnum {
		operand = fmt.Sprintf("Way.values()[n(%d)]", id)
	}
	text := "switch (" + operand + ") {" + w.gap()
	for _, v := range values[:2] {
		label := fmt.Sprint("case ", 10000*id+v)
		if onEnum {
			label = fmt.Sprintf("%scase %c", mark(id), 'A'+v)
		}
		w.define(label, id, func(value int) bool { return value == v })
		text += label + " -> " + body() + w.gap()
	}
	listed := func(v int) bool { return v == values[0] || v == values[1] }
	if w.define(operand, id, listed); hasDefault {
		w.define(mark(id)+"default", id, func(v int) bool { return !listed(v) })
		text += mark(id) + "default -> " + body() + w.gap()
	}
	return text + "}"
}
