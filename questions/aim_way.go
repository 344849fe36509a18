package questions

import (
	"fmt"
	"slices"
	"strings"

	"branchflip/internal/ctext"
	"branchflip/llvmcov"
)

// OffAim is the Reason for an outcome that is neither in the code of Options.Aim nor on the way to it.
const OffAim Reason = "off_aim"

// A place is an offset in a function.
type place struct {
	*function
	at int
}

// findCallers returns, for each function, the places that name it.
func (tree *sourceTree) findCallers() map[*llvmcov.Function][]place {
	callers := map[*llvmcov.Function][]place{}
	for _, mapped := range tree.program.Functions {
		if f := tree.function(mapped); f != nil && mapped.NumCounters() > 0 {
			for _, callee := range f.callees() {
				callers[callee.Function] = append(callers[callee.Function], place{f, callee.at})
			}
		}
	}
	return callers
}

// narrow returns the candidates that the aim chooses, or all of them if there is none. Those
// in the goals come first, and then the blockers on the way. lost has the goals that have neither.
func (b *builder) narrow(all []*candidate) (chosen []*candidate, lost []goal) {
	if b.goals == nil {
		return all, nil
	}
	byFunction, calls := map[*function][]*candidate{}, map[*candidate]int{}
	for _, c := range all {
		byFunction[c.function] = append(byFunction[c.function], c)
	}
	for _, g := range b.goals {
		found, distance := b.blockersOf(g, byFunction)
		for _, c := range byFunction[g.function] {
			if g.from <= c.at && c.at < g.to {
				found = append(found, c)
			}
		}
		for _, c := range found {
			if old, known := calls[c]; !known || distance < old {
				calls[c] = distance
			}
		}
		if len(found) == 0 {
			lost = append(lost, g)
		}
	}
	asked := map[sourcePlace]bool{}
	for _, c := range all {
		place := sourcePlace{c.function.source, c.at, c.branch, c.want}
		if _, aimed := calls[c]; aimed && (b.options.All || !asked[place]) {
			chosen, asked[place] = append(chosen, c), true
		}
	}
	slices.SortStableFunc(chosen, func(x, y *candidate) int { return calls[x] - calls[y] })
	return chosen, lost
}

// blockersOf returns the nearest candidates that keep all seeds from a goal, and how many calls they lie before it.
func (b *builder) blockersOf(g goal, byFunction map[*function][]*candidate) (blockers []*candidate, calls int) {
	var places []place
	at := g.from
	for line := range strings.Lines(string(g.code(g.from, g.to))) {
		if word := strings.IndexFunc(line, func(r rune) bool { return ctext.IsWordByte(byte(r)) }); word >= 0 {
			places = append(places, place{g.function, at + word})
		}
		at += len(line)
	}
	places = append(places, place{g.function, g.lo})
	for seen := map[*function]bool{}; len(places) > 0; calls++ {
		var callers []place
		for _, p := range places {
			if p.Entries(b.survey.total) > 0 {
				blockers = append(blockers, b.blockersAt(p, byFunction[p.function], map[*statement]bool{})...)
			} else if !seen[p.function] {
				seen[p.function], callers = true, append(callers, b.callers()[p.Function]...)
			}
		}
		if places = callers; len(blockers) > 0 {
			return blockers, calls
		}
	}
	return nil, 0
}

// blockersAt returns those of a function's candidates that stand right before a place in it, if no seed gets there.
func (b *builder) blockersAt(p place, candidates []*candidate, followed map[*statement]bool) (blockers []*candidate) {
	ran := func(s *statement) bool { return s.count.Eval(p.Counters(b.survey.total)) > 0 }
	open := func(accept func(*candidate) bool) []*candidate {
		return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.witness != none || !accept(c) })
	}
	inHead := func(s *statement) func(*candidate) bool {
		return func(c *candidate) bool { return p.statementAt(c.at) == s }
	}
	path := p.pathTo(p.at)
	for depth := len(path) - 1; depth > 0 && !ran(path[depth]) && len(blockers) == 0; depth-- {
		parent := path[depth-1]
		index := slices.Index(parent.inner, path[depth])
		if parent.kind == controlStatement {
			// The first arm follows a true condition, unless the whole of a compound one is negated.
			if blockers = open(func(c *candidate) bool { return inHead(parent)(c) && c.want == (index == 0) }); len(blockers) == 0 {
				blockers = open(inHead(parent))
			}
			continue
		}
		// Go back to a label that leads here, or to the statement by which all seeds leave.
		for ; index >= 0 && len(blockers) == 0; index-- {
			switch s := parent.inner[index]; {
			case ran(s):
				if blockers = open(inHead(s)); len(blockers) == 0 {
					return open(func(c *candidate) bool { return s.holds(c.at) })
				}
			case s.kind == caseLabel:
				blockers = open(func(c *candidate) bool { return s.holds(c.at) && c.want })
				if index == 0 || parent.inner[index-1].kind != caseLabel {
					return blockers
				}
			case s.kind == gotoLabel && !followed[s]:
				followed[s] = true // or a generated lexer's labels would be walked once for each way to them
				for at, word := range ctext.Words(p.code(p.lo, s.lo)) {
					if string(word) == wordAt(p.source.code, s.lo) {
						blockers = append(blockers, b.blockersAt(place{p.function, p.lo + at}, candidates, followed)...)
					}
				}
			}
		}
	}
	return blockers
}

// aimed narrows a set's candidates, and reports on that. ranked lacks those of all that are over
// a function's quota, which does not hold for code that is aimed at.
func (b *builder) aimed(ranked, all []*candidate) []*candidate {
	if b.goals == nil {
		return ranked
	}
	slices.SortFunc(all, byPriority)
	chosen, lost := b.narrow(slices.Concat(ranked, slices.DeleteFunc(slices.Clone(all), b.decoys.has)))
	delete(b.report.Dropped, FunctionQuota)
	delete(b.report.Dropped, Duplicate)
	b.report.countDropped(OffAim, len(all)-len(chosen))
	b.warnOfAim(chosen, lost)
	return chosen
}

// warnOfAim tells of the goals that have no questions of their own.
func (b *builder) warnOfAim(chosen []*candidate, lost []goal) {
	var behind, hidden, settled []string
	for _, g := range b.goals {
		switch entered := g.Entries(b.survey.total) > 0; {
		case !entered && !slices.Contains(lost, g):
			behind = append(behind, g.DisplayName())
		case !entered:
			hidden = append(hidden, g.DisplayName())
		case !slices.ContainsFunc(chosen, func(c *candidate) bool { return c.function == g.function }):
			settled = append(settled, g.DisplayName())
		}
	}
	note := func(format string, names []string) {
		const most = 5
		slices.Sort(names)
		if names = slices.Compact(names); len(names) > most {
			names = append(names[:most], fmt.Sprint("and ", len(names)-most, " more"))
		}
		if len(names) > 0 {
			b.warn(fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	note("no seed enters %s, so the questions are about the nearest blockers on the way", behind)
	note("no seed enters %s, and no question leads there: the harness may have no way to it, or only one through a table of pointers", hidden)
	note("no question is left about the chosen code in %s; --all adds those that are of little use", settled)
}
