package hosted

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"

	"branchflip/internal/syntax"
	"branchflip/llvmcov"
)

// Compiled code names only the line or the statement that a jump comes from, and a jump is as often taken for a false
// condition as for a true one. So the conditions of each statement are listed in the order of their jumps. They are tied
// only if there are as many jumps, and each tests what its condition compares, or the opposite, which gives its sense.

// scope is a function in the source.
type scope struct {
	extent
	name string
	// written is the name in the source, which for a constructor is that of its class.
	written string
	body    *sitter.Node
}

// tie gives the functions of a file their places in it, where those are certain.
func (f *sourceFile) tie(functions []pair, constantFlags map[string]bool) {
	d := dialects[filepath.Ext(f.path)]
	if d == nil || len(f.text) == 0 {
		return
	}
	tree := syntax.Parse(f.text, d.grammar)
	defer tree.Close()
	scopes, claims := f.scopesIn(tree.RootNode(), d, nil), map[*scope][]pair{}
	for _, p := range functions {
		if s := f.scopeOf(p.from, scopes); s != nil {
			claims[s] = append(claims[s], p)
		}
	}
	for s, all := range claims {
		if len(all) > 1 && !all[0].from.hasColumns() {
			continue // one of them only shares its lines
		}
		r := reader{dialect: d, text: f.text, constantFlags: constantFlags, statement: extentOf(s.body)}
		if !s.body.HasError() {
			r.read(s.body)
		}
		for _, p := range all {
			t := functionTie{file: f, pair: p, outline: &r.outline, bound: map[*condition]int{}}
			t.tie(extentOf(s.body))
		}
	}
}

// scopesIn adds the functions at and below a node, the outer ones first.
func (f *sourceFile) scopesIn(n *sitter.Node, d *dialect, scopes []*scope) []*scope {
	if name, ok := d.functions[n.Type()]; ok {
		var written string
		if own := n.ChildByFieldName("name"); own != nil {
			written = own.Content(f.text)
		}
		if body := cmp.Or(n.ChildByFieldName("body"), childOfKind(n, "block", "arrow_expression_clause")); body != nil {
			scopes = append(scopes, &scope{extentOf(n), cmp.Or(name, written), written, body})
		}
	}
	for _, child := range namedParts(n) {
		scopes = f.scopesIn(child, d, scopes)
	}
	return scopes
}

// scopeOf returns the innermost function of the source that has a compiled function's code, or nil if that is in doubt.
func (f *sourceFile) scopeOf(compiled *Function, scopes []*scope) (found *scope) {
	var code []extent
	for _, line := range compiled.Lines {
		code = append(code, f.extentOf(line.At))
	}
	name := compiled.sourceName()
	for _, s := range scopes {
		var has int
		if compiled.hasColumns() {
			has = count(code, func(e extent) bool { return extentOf(s.body).encloses(e) || s.name != lambda && s.encloses(e) })
		} else if s.name == name && (name != "<init>" || strings.HasSuffix(compiled.Display, strings.ReplaceAll(s.written, "$", ".")+".<init>")) {
			has = count(code, s.meets)
		}
		// A constructor also has the code of the fields' initializers.
		if has == 0 || has < len(code) && (name != "<init>" || s.name == lambda) || (name == lambda) != (s.name == lambda) {
			continue
		} else if found != nil && !found.encloses(s.extent) {
			return nil
		}
		found = s
	}
	return found
}

// functionTie ties one function.
type functionTie struct {
	file *sourceFile
	pair
	*outline
	bound map[*condition]int // to their branches
}

func (t *functionTie) tie(body extent) {
	t.tieJumps()
	first := len(t.from.Jumps)
	for _, s := range t.from.Switches {
		t.tieSwitch(s, first)
		first += len(s.Arms)
	}
	for c, branch := range t.bound {
		for _, guard := range c.guards {
			if other, ok := t.bound[guard.condition]; ok {
				t.Direct.Branches[branch].Guards = append(t.Direct.Branches[branch].Guards, llvmcov.Outcome{Branch: other, Value: guard.value})
			}
		}
	}
	t.Regions[0].Span = t.file.span(body)
	t.addRegions(body)
}

// bind makes a branch that of a condition, which has some value when the branch is taken.
func (t *functionTie) bind(branch int, c *condition, whenTaken bool) {
	b := &t.Branches[branch]
	if b.Span, t.bound[c] = t.file.span(c.extent), branch; !whenTaken {
		b.True, b.False, t.Direct.Branches[branch].Reversed = b.False, b.True, true
	}
}

func (t *functionTie) tieJumps() {
	groups := map[extent][]int{}
	for i, j := range t.from.Jumps {
		at := t.file.extentOf(j.At)
		// A statement's jumps may come from any of its lines, which it may share with other statements.
		for grown := !t.from.hasColumns(); grown; {
			before := at
			for _, c := range t.conditions {
				if c.statement.meets(at) {
					at = t.file.wholeLines(extent{min(at.lo, c.statement.lo), max(at.hi, c.statement.hi)})
				}
			}
			grown = at != before
		}
		groups[at] = append(groups[at], i)
	}
	for at, jumps := range groups {
		// What lies in a nested statement of its own, as in a case of a switch expression, is behind an unknown condition.
		conditions := slices.DeleteFunc(slices.Clone(t.conditions), func(c *condition) bool { return !at.encloses(c.extent) })
		if len(conditions) > 0 {
			t.tieGroup(jumps, conditions)
		}
	}
}

func (t *functionTie) tieGroup(jumps []int, conditions []*condition) {
	isWhole := func(jump int) bool { return strings.HasPrefix(t.from.Jumps[jump].Test, "whole-") }
	if last, whole := len(jumps)-1, conditions[len(conditions)-1].whole; whole != nil && isWhole(jumps[last]) && count(jumps, isWhole) == 1 {
		t.bind(jumps[last], whole, t.from.Jumps[jumps[last]].Test == "whole-true")
		jumps, conditions = jumps[:last], conditions[:len(conditions)-1]
	}
	tests := map[string]bool{}
	for _, jump := range jumps {
		tests[t.from.Jumps[jump].Test] = true
	}
	// The copy of one jump could make up for a constant, which has none.
	mayHaveCopies := len(tests) < len(jumps) && slices.ContainsFunc(conditions, func(c *condition) bool { return c.copied })
	if len(jumps) != len(conditions) || mayHaveCopies {
		return
	}
	values := make([]bool, len(jumps))
	for i, c := range conditions {
		var fits bool
		if values[i], fits = c.whenTaken(t.from.Jumps[jumps[i]].Test); !fits {
			return
		}
	}
	for i, c := range conditions {
		t.bind(jumps[i], c, values[i])
	}
}

// addRegions gives each statement the count of its first code. A statement
// that shares its line with a condition has no code of its own in the map, so an arm also has that of the ways into it.
func (t *functionTie) addRegions(body extent) {
	starts := map[int][]int{}
	for _, line := range t.from.Lines {
		at := t.file.extentOf(line.At).lo
		starts[at] = append(starts[at], line.Counter)
	}
	offsets, counters := slices.Sorted(maps.Keys(starts)), map[extent][]int{}
	for _, s := range t.statements {
		if i, _ := slices.BinarySearch(offsets, s.lo); i < len(offsets) && s.holds(offsets[i]) {
			counters[s] = starts[offsets[i]]
		}
	}
	for _, a := range t.arms {
		var ways []int
		for _, exit := range a.exits {
			if branch, ok := t.bound[exit.condition]; ok {
				for counter := range t.Branches[branch].Side(exit.value).Terms {
					ways = append(ways, counter)
				}
			}
		}
		if len(ways) > 0 && len(ways) == len(a.exits) && (counters[a.extent] == nil || t.file.text[a.lo] == '{') {
			counters[a.extent] = ways
		}
	}
	delete(counters, body)
	for _, s := range slices.SortedFunc(maps.Keys(counters), func(x, y extent) int { return cmp.Or(x.lo-y.lo, y.hi-x.hi) }) {
		t.Regions = append(t.Regions, llvmcov.Region{Span: t.file.span(s), Count: llvmcov.Sum(counters[s]...)})
	}
}
