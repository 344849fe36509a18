package questions

import (
	"bytes"
	"slices"

	"branchflip/internal/ctext"
	"branchflip/llvmcov"
)

// findReachable returns the functions that some input may run, which leaves out most of
// a library's API. If the harness's source is not at hand, it may call any.
func (b *builder) findReachable() map[*llvmcov.Function]bool {
	all, chances := b.target.Coverage().Functions, b.callChances()
	seesHarness := slices.ContainsFunc(all, func(f *llvmcov.Function) bool { return f.IsHarness() && b.tree.function(f) != nil })
	reachable := map[*llvmcov.Function]bool{}
	for _, f := range all {
		reachable[f] = chances[f] > 0 || !seesHarness
	}
	return reachable
}

// reachableSuppliers returns those of a name's suppliers that some input may run.
func (b *builder) reachableSuppliers(name string) []place {
	return slices.DeleteFunc(slices.Clone(b.tree.suppliers()[name]), func(s place) bool { return !b.reachable()[s.Function] })
}

// isSetting reports a condition that only the harness's calls decide: one on the
// constants that it passes, or on what it sets, or leaves unset, through a library's API.
func (b *builder) isSetting(c *candidate) bool {
	if c.witness != none || c.condition.kind != expressionCondition || c.condition.inside != "" {
		return false
	}
	const deepest = 4
	return b.isFixed(c.function, ctext.Mask([]byte(c.condition.text)), deepest)
}

// isFixed reports an expression whose value is the same for all inputs.
func (b *builder) isFixed(f *function, code []byte, depth int) bool {
	if depth == 0 || bytes.ContainsAny(code, "[*") {
		return false
	}
	var flags []string
	if bytes.Contains(code, []byte("&")) {
		flags = b.tree.constantsIn(code)
	}
	for a := range accessesIn(code) {
		switch {
		case a.has(isBase), !f.isLocal(a) && b.tree.isConstant(a) && !b.tree.hidesVariable(a.name):
		case a.has(isCalled), f.isLocal(a) && !b.isFixedLocal(f, a.name, depth), !f.isLocal(a) && !b.isFixedMember(a.name, flags, depth):
			return false
		}
	}
	return true
}

// constantsIn returns the constants in some code, with those that they are made of.
func (tree *sourceTree) constantsIn(code []byte) (names []string) {
	for a := range accessesIn(code) {
		for _, inner := range append([]access{a}, tree.macroAccesses(tree.definitions().macros[a.name], 3)...) {
			if tree.isConstant(inner) {
				names = append(names, inner.name)
			}
		}
	}
	return names
}

// hidesVariable reports a macro that only looks like a constant.
func (tree *sourceTree) hidesVariable(name string) bool {
	return slices.ContainsFunc(tree.macroAccesses(tree.definitions().macros[name], 3), func(a access) bool { return !tree.isConstant(a) })
}

// isFixedLocal reports a variable of the harness that is set once and not from the input,
// or a parameter for which all callers pass, or hand on, the same fixed value.
func (b *builder) isFixedLocal(f *function, name string, depth int) bool {
	if f.Name == harnessEntry {
		writes := slices.DeleteFunc(slices.Clone(f.accesses().locals[name]), func(a access) bool { return !a.has(isWritten) })
		tainted := func(a access) bool {
			st := f.statementAt(a.at)
			return st.parent != f.statements() || mentions(f.code(st.lo, st.hi), f.taint(true, map[string]bool{}, st.lo))
		}
		// The last use of a handle is to pass its address to what frees it.
		if all := f.accesses().locals[name]; len(writes) == 2 && writes[1] == all[len(all)-1] && byteAt(f.source.code, writes[1].at-1) == '&' {
			writes = writes[:1]
		}
		return !slices.Contains(f.parameters(), name) && len(writes) <= 1 && !slices.ContainsFunc(writes, tainted)
	}
	type parameter struct {
		*function
		name string
	}
	var value []byte
	for queue, next := []parameter{{f, name}}, 0; next < len(queue); next++ {
		p := queue[next]
		callee, index := shortName(p.Function), slices.Index(p.parameters(), p.name)
		calls := b.reachableSuppliers(callee)
		if index < 0 || p.accesses().uses[p.name]&isWritten != 0 || len(calls) == 0 || b.tree.definitions().rows[callee] != nil || next > mostHandings {
			return false
		}
		for _, call := range calls {
			lo, hi, ok := call.argument(call.at, callee, index)
			text := bytes.TrimSpace(call.source.text[lo:hi])
			switch handed := (parameter{call.function, string(text)}); {
			case slices.Contains(queue, handed):
			case call.Name != harnessEntry && slices.Contains(call.parameters(), handed.name):
				queue = append(queue, handed)
			case !ok || value != nil && !bytes.Equal(text, value) || !b.isFixed(call.function, call.code(lo, hi), depth-1):
				return false
			default:
				value = text
			}
		}
	}
	return value != nil
}

// mostHandings bounds the functions through which an argument is traced.
const mostHandings = 100

// isFixedMember reports a member, or some flags in it, that the API can set, and that
// either nothing within reach does set, or only calls that the harness makes for every input.
func (b *builder) isFixedMember(name string, flags []string, depth int) bool {
	var settable, set, cleared bool
	for _, s := range b.tree.suppliers()[name] {
		st := s.statementAt(s.at)
		code := s.code(st.lo, st.headEnd())
		target, value, _ := bytes.Cut(code, []byte("="))
		if changed := b.tree.constantsIn(value); len(flags) > 0 && len(changed) > 0 && bytes.ContainsAny(target, "|&") &&
			!slices.ContainsFunc(changed, func(flag string) bool { return slices.Contains(flags, flag) }) {
			continue // other flags
		}
		switch {
		case resets(code) || bytes.HasSuffix(target, []byte("&")):
			cleared = cleared || b.reachable()[s.Function] && !b.alwaysRuns(s)
		case !b.reachable()[s.Function]:
			settable = true
		case st.kind == plainStatement && len(value) > 0 && b.alwaysRuns(s) && b.isFixed(s.function, value, depth-1):
			settable, set = true, true
		default:
			return false
		}
	}
	return settable && (!set || !cleared)
}

// alwaysRuns reports code that the harness calls, under no condition on the input.
func (b *builder) alwaysRuns(s place) bool {
	isEntry := s.Name == harnessEntry
	for guard := s.statementAt(s.at).guard(); guard != nil; guard = guard.guard() {
		if !isEntry || mentions(s.code(guard.lo, guard.headEnd()), s.taint(true, map[string]bool{}, guard.lo)) {
			return false
		}
	}
	calls := b.reachableSuppliers(shortName(s.Function))
	return isEntry || len(calls) > 0 && !slices.ContainsFunc(calls, func(call place) bool {
		return call.Name != harnessEntry || !b.alwaysRuns(call)
	})
}
