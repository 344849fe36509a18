package questions

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"branchflip/llvmcov"
	"branchflip/runner"
)

// A lead is something that may explain a condition: a piece of code, a definition, or a
// question whose answers are further leads. Leads are found by names in the source and
// weighed by what a run executed. That is a guess, which decides only what a prompt shows.
type lead struct {
	kind   leadKind
	f      *function
	st     *statement
	lo, hi int // the part of st that matters, if not all; for an argument, lo is its index
	name   string
	text   string
}

type leadKind int

const (
	statementLead leadKind = iota // st in f
	textLead                      // a definition, or a row of the table called name
	writersLead                   // what writes name?
	producersLead                 // where does the constant name come from?
	argumentLead                  // what is passed to f?
	callersLead                   // what calls f?
	resultsLead                   // what does f return?
	bodyLead                      // what else does f do?
	pastLead                      // what did f do on its way to the offset lo?
)

// link leads on, and says what share of a lead's weight goes along.
type link struct {
	lead
	share float64
}

// origins finds the links between leads for one run.
type origins struct {
	*builder
	counters []uint64
	nodes    map[lead]*node
	searches int
}

func (o *origins) ran(f *function, st *statement) bool {
	return st.count.Eval(f.Counters(o.counters)) > 0
}

func codeLead(f *function, st *statement) lead { return lead{f: f, st: st} }

// from returns a lead's links.
func (o *origins) from(l lead) []link {
	switch l.kind {
	case statementLead:
		return o.fromStatement(l)
	case textLead:
		return o.fromText(l)
	case writersLead:
		return o.writers(l.name)
	case producersLead:
		return append(o.spread(o.statementsAt(o.reachableSuppliers(l.name)), 0.9, 0.9), o.rows(l.name, 0.9)...)
	case resultsLead:
		return o.results(l.f)
	case bodyLead:
		return o.body(l.f)
	case pastLead:
		return o.past(l.f, l.lo)
	}
	return o.callers(l)
}

// mostLinks bounds the statements that one name leads to. A name with more explains little.
const mostLinks = 32

// statementsAt returns the statements at some places, leaving out functions that did not run if they are too many.
func (o *origins) statementsAt(places []place) (leads []lead) {
	if len(places) > mostLinks {
		places = slices.DeleteFunc(places, func(s place) bool { return s.Entries(o.counters) == 0 })
	}
	for _, s := range places {
		if len(places) > 4*mostLinks {
			break
		}
		if l := codeLead(s.function, s.statementAt(s.at)); l.st.kind != blockStatement && !slices.Contains(leads, l) {
			leads = append(leads, l)
		}
	}
	return leads
}

// spread shares out one weight among the statements that ran, and another among the rest.
func (o *origins) spread(leads []lead, ran, others float64) (links []link) {
	n := map[bool]float64{}
	for _, l := range leads {
		n[o.ran(l.f, l.st)]++
	}
	for _, l := range leads {
		did, share := o.ran(l.f, l.st), others
		if did {
			share = ran
		}
		if n[did] <= mostLinks {
			links = append(links, link{l, share / math.Sqrt(n[did])})
		}
	}
	return links
}

// resets reports an assignment of nothing.
func resets(code []byte) bool {
	target, value, _ := bytes.Cut(code, []byte("="))
	return strings.IndexByte("|&^+-", byteAt(target, len(target)-1)) < 0 &&
		slices.Contains([]string{"0;", "NULL;", "nullptr;", "false;"}, string(bytes.TrimSpace(value)))
}

// writers prefers the statements that compute a value to those that reset it, or that run as often
// for junk. If none of them ran, the ones that did not are what an answer has to reach.
func (o *origins) writers(name string) []link {
	var telling, dull []lead
	others := 0.8
	for _, l := range o.statementsAt(o.reachableSuppliers(name)) {
		times := l.st.count.Eval(l.f.Counters(o.counters))
		differs := func(junk *runner.Result) bool { return l.st.count.Eval(l.f.Counters(junk.Counters)) != times }
		if resets(l.f.code(l.st.lo, l.st.hi)) || times > 0 && !slices.ContainsFunc(o.nulls, differs) {
			dull = append(dull, l)
		} else if telling = append(telling, l); times > 0 {
			others = 0.4
		}
	}
	return append(o.spread(telling, 1, others), o.spread(dull, 0.4, 0.1)...)
}

func (o *origins) fromStatement(l lead) (links []link) {
	f, st := l.f, l.st
	found := f.accesses().between(l.lo, l.hi)
	if l.hi == 0 {
		found = f.ownAccesses(st)
	}
	links = make([]link, 0, len(found)+3)
	for _, a := range found {
		// A parameter that has members is most often a context, which every function hands on.
		if l.hi > 0 || !f.isLocal(a) || f.accesses().uses[a.name]&isBase == 0 || !slices.Contains(f.parameters(), a.name) {
			links = append(links, o.fromAccess(f, st, a)...)
		}
	}
	// Of code that did not run, the way to it matters more than its data.
	way := 0.6
	if !o.ran(f, st) {
		way = 0.9
		for i := range links {
			if kind := links[i].kind; st.kind == plainStatement && kind != textLead {
				links[i].share *= 0.6
			}
		}
	}
	guard := st.guard()
	switch {
	case guard == nil:
		links = append(links, link{lead{kind: callersLead, f: f}, way})
	case guard.kind == caseLabel:
		links = append(links, link{codeLead(f, guard), 0.9})
	case len(guard.inner) > 1 && !guard.inner[0].holds(st.lo):
		links = append(links, link{codeLead(f, guard), way / 2}) // there are many ways to an else
	default:
		links = append(links, link{codeLead(f, guard), way})
	}
	if st.kind == controlStatement && len(st.inner) > 0 && f.endsInJump(st.inner[0]) {
		links = append(links, link{codeLead(f, st.inner[0].first()), 0.5}) // its message says what is checked
	}
	return append(links, link{lead{kind: bodyLead, f: f}, 0.5})
}

// ownAccesses returns those of a statement without those of its arms.
func (f *function) ownAccesses(st *statement) []access {
	found := f.accesses().between(st.lo, st.headEnd())
	if len(st.inner) > 0 {
		return slices.Concat(found, f.accesses().between(st.inner[len(st.inner)-1].hi, st.hi))
	}
	return found
}

func (o *origins) fromAccess(f *function, st *statement, a access) (links []link) {
	if f.isLocal(a) {
		if a.has(isRead) {
			return o.local(f, st, a, 1)
		} else if a.has(isBase) && !slices.Contains(f.parameters(), a.name) {
			return o.local(f, st, a, 0.5)
		}
		return nil
	}
	if !a.has(isMember) && f.definitionOf(a.name) != "" {
		links = append(links, link{lead{kind: textLead, f: f, text: f.definitionOf(a.name)}, 0.7})
	}
	switch {
	case o.tree.isConstant(a):
		// A parser tests a token by passing it to a helper.
		if a.has(isCompared) || a.has(isPassed) && st.kind == controlStatement {
			links = append(links, link{lead{kind: producersLead, name: a.name}, 1})
		}
	case a.has(isCalled) && o.tree.byName()[a.name] != nil:
		// A helper that is called from everywhere says little about one caller.
		share := min(0.85, 2/math.Sqrt(float64(len(o.tree.suppliers()[a.name])+1)))
		for _, g := range o.callees(a.name) {
			links = append(links, link{lead{kind: resultsLead, f: g}, share}, link{lead{kind: bodyLead, f: g}, share * 0.8})
		}
	case a.has(isRead | isCalled):
		links = append(links, link{lead{kind: writersLead, name: a.name}, 0.9})
	}
	return links
}

// callees returns the first few functions of a name, preferring those that ran.
func (o *origins) callees(name string) (callees []*function) {
	all := o.tree.byName()[name]
	anyRan := slices.ContainsFunc(all, func(g *llvmcov.Function) bool { return g.Entries(o.counters) > 0 })
	for _, mapped := range all {
		if g := o.tree.function(mapped); g != nil && len(callees) < 2 && anyRan == (g.Entries(o.counters) > 0) {
			callees = append(callees, g)
		}
	}
	return callees
}

// local links a use of a local variable to the statements that set it, nearest first, and to the checks on it.
func (o *origins) local(f *function, user *statement, use access, weight float64) (links []link) {
	all, share, settled := f.accesses().locals[use.name], 0.95*weight, false
	isBuffer := f.accesses().uses[use.name]&isIndexed != 0
	next, _ := slices.BinarySearchFunc(all, use.at, func(a access, at int) int { return a.at - at })
	for i := next - 1; i >= 0 && !settled && len(links) < 8; i-- {
		a, st := all[i], f.statementAt(all[i].at)
		switch {
		case st == user || st.kind == blockStatement:
		case a.has(isWritten) || isBuffer && a.has(isPassed):
			if !o.ran(f, st) && o.ran(f, user) {
				links = append(links, link{codeLead(f, st), share / 2})
				continue
			}
			links, share = append(links, link{codeLead(f, st), share}), share*0.85
			settled = !a.has(isRead|isIndexed) && st.parent.holds(use.at)
		case st.checks && st.parent.holds(use.at):
			links = append(links, link{codeLead(f, st), 0.6 * weight})
		}
	}
	if i := slices.Index(f.parameters(), use.name); i >= 0 && !settled {
		links = append(links, link{lead{kind: argumentLead, f: f, lo: i}, 1})
	}
	// A later statement may set it for a loop's next pass.
	var later []lead
	for _, a := range all[next:min(next+mostLinks, len(all))] {
		if a.has(isWritten) {
			later = append(later, codeLead(f, f.statementAt(a.at)))
		}
	}
	if !settled || len(later) < 4 {
		links = append(links, o.spread(later, 0.35*weight, 0.2*weight)...)
	}
	return links
}

func argumentAt(call place, callee *function, index int) lead {
	l := codeLead(call.function, call.statementAt(call.at))
	l.lo, l.hi, _ = call.argument(call.at, shortName(callee.Function), index)
	return l
}

func (o *origins) callers(l lead) (links []link) {
	name, entered := shortName(l.f.Function), l.f.Entries(o.counters) > 0
	places := slices.DeleteFunc(o.reachableSuppliers(name), func(s place) bool { return entered && s.Entries(o.counters) == 0 })
	if len(places) > mostLinks {
		return nil
	}
	places = slices.DeleteFunc(places, func(s place) bool { return entered && !o.ran(s.function, s.statementAt(s.at)) })
	for _, s := range places {
		call := codeLead(s.function, s.statementAt(s.at))
		if call.lo, call.hi = s.at, s.at; l.kind == argumentLead {
			call = argumentAt(s, l.f, l.lo)
		}
		links = append(links, link{call, 0.95 / math.Pow(float64(len(places)), 0.75)})
	}
	return append(links, o.rows(name, 0.9)...)
}

// results returns the statements that return a value or store one through a parameter.
func (o *origins) results(f *function) []link {
	var leads []lead
	f.statements().walk(func(st *statement) {
		if code := f.code(st.lo, st.hi); st.kind == plainStatement && wordAt(code, 0) == "return" && len(code) > len("return;") {
			leads = append(leads, codeLead(f, st))
		}
	})
	for _, name := range f.parameters() {
		for _, a := range f.accesses().locals[name] {
			if a.has(isWritten) {
				leads = append(leads, codeLead(f, f.statementAt(a.at)))
			}
		}
	}
	return o.spread(leads, 1, 0.6)
}

// body returns all of a function's statements, with more weight the fewer they are.
func (o *origins) body(f *function) (links []link) {
	const most = 120
	n := 0
	f.statements().walk(func(st *statement) {
		if st.kind == blockStatement || st.silent || n > most || f.isBareDeclaration(st) {
			return
		}
		share := 0.45
		if o.ran(f, st) {
			if n, share = n+1, 0.8; st.checks {
				share = 1
			}
		}
		links = append(links, link{codeLead(f, st), share})
	})
	if len(links) > most {
		links = slices.DeleteFunc(links, func(l link) bool { return n > most || !o.ran(f, l.st) })
	}
	for i := range links {
		links[i].share *= min(1, 2.5/math.Sqrt(float64(len(links))))
	}
	return links
}

// rows returns the rows of the tables that hold a name.
func (o *origins) rows(name string, share float64) (links []link) {
	all := o.tree.definitions().rows[name]
	for _, r := range all[:min(len(all), 4)] {
		links = append(links, link{lead{kind: textLead, name: r.table.name, text: r.String()}, share / math.Sqrt(float64(len(all)))})
	}
	return links
}

// fromText leads from a row to the code that uses its table, and from a definition to those that it needs.
func (o *origins) fromText(l lead) (links []link) {
	if l.f == nil {
		return o.spread(o.statementsAt(o.reachableSuppliers(l.name)), 0.8, 0.6)
	}
	for _, name := range namesIn(l.text) {
		if text := l.f.definitionOf(name); text != "" {
			links = append(links, link{lead{kind: textLead, f: l.f, text: text}, 0.7})
		}
	}
	for i := range links {
		links[i].share *= min(1, 2/math.Sqrt(float64(len(links))))
	}
	return links
}

// start returns the first leads of a question, with their weights: the condition, the
// checks that guard the input's bytes, and what each function on the stack did on the way.
func (o *origins) start(c *candidate, frames []frame, checks []place) (links []link) {
	f := c.function
	condition := codeLead(f, f.statementAt(c.at))
	if condition.st.kind == caseLabel && condition.st.guard() != nil {
		links = append(links, link{codeLead(f, condition.st.guard()), 1})
	} else if c.condition.inside == "" {
		condition.lo, condition.hi = c.at, min(c.at+len(c.condition.text), condition.st.hi)
	}
	links = append(links, link{condition, 1})
	for _, s := range checks {
		links = append(links, link{codeLead(s.function, s.statementAt(s.at)), 0.85})
	}
	for i, fr := range slices.Backward(frames) {
		if fr.source == nil {
			continue
		}
		g, weight := fr.source, max(math.Pow(0.7, float64(len(frames)-1-i)), 0.15)
		if i == 0 {
			weight = max(weight, 0.4) // where the input comes in
		}
		links = append(links, link{codeLead(g, g.statementAt(fr.focus)), 0.7 * weight})
		links = append(links, o.rows(shortName(g.Function), max(weight, 0.6))...)
		if outer := o.tree.enclosing(g); outer != nil {
			links = append(links, link{codeLead(outer, outer.statementAt(g.lo)), weight})
		}
		links = append(links, link{lead{kind: pastLead, f: g, lo: fr.focus}, weight})
	}
	return links
}

// past returns the last statements that a function ran on its way to an offset.
func (o *origins) past(f *function, focus int) (links []link) {
	fading := 1.0
	for _, outer := range slices.Backward(newSlicer(f, o.counters, focus).before()) {
		outer.walk(func(st *statement) {
			if st.kind == blockStatement || st.silent || fading < 0.3 || !o.ran(f, st) || f.isBareDeclaration(st) {
				return
			}
			if fading *= 0.97; st.checks {
				links = append(links, link{codeLead(f, st), 0.5 * fading})
			} else {
				links = append(links, link{codeLead(f, st), 0.35 * fading})
			}
		})
	}
	return links
}

// enclosing returns the function in which a lambda or a local class's method is written, or nil.
func (tree *sourceTree) enclosing(f *function) *function {
	if name := shortName(f.Function); name != "operator()" && name != "<lambda>" {
		return nil
	}
	around := slices.DeleteFunc(slices.Clone(tree.program.Functions), func(g *llvmcov.Function) bool {
		outer, inner := g.Regions[0], f.Regions[0]
		return outer.Start.Compare(inner.Start) >= 0 || outer.End.Compare(inner.End) <= 0 || g.Files[outer.File] != f.Files[inner.File]
	})
	if len(around) == 0 {
		return nil
	}
	return tree.function(slices.MaxFunc(around, func(x, y *llvmcov.Function) int {
		return cmp.Or(x.Regions[0].Start.Compare(y.Regions[0].Start), x.NumCounters()-y.NumCounters())
	}))
}
