package questions

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"branchflip/llvmcov"
)

// mostUnlocks bounds the search for uncovered code behind one branch.
const mostUnlocks = 2000

// unlocks counts the regions that no seed ran and that lie behind a candidate's
// wanted outcome, in its function and in the functions called from there.
func (b *builder) unlocks(c *candidate) int {
	if c.witness != none {
		return 0
	}
	f, local := c.function, c.function.Counters(b.survey.total)
	lo, hi := f.behind(c, local)
	n := 0
	for _, r := range f.Regions {
		if r.Kind == llvmcov.Code && len(r.Count) > 0 && r.Count.Eval(local) <= 0 {
			if at := f.seenAt(r.Span); lo <= at && at < hi {
				n++
			}
		}
	}
	seen := map[*llvmcov.Function]bool{}
	var queue []*llvmcov.Function
	visit := func(g *function, lo, hi int) {
		for _, callee := range g.callees() {
			if lo <= callee.at && callee.at < hi && !seen[callee.Function] && callee.Entries(b.survey.total) == 0 {
				seen[callee.Function], queue = true, append(queue, callee.Function)
			}
		}
	}
	for visit(f, lo, hi); len(queue) > 0 && n < mostUnlocks; queue = queue[1:] {
		n += 1 + len(queue[0].Branches)
		if g := b.tree.function(queue[0]); g != nil {
			visit(g, g.lo, g.hi)
		}
	}
	return min(n, mostUnlocks)
}

// behind returns the extent of the uncovered code that a candidate leads to.
func (f *function) behind(c *candidate, local []uint64) (lo, hi int) {
	path := f.pathTo(c.at)
	s := path[len(path)-1]
	uncovered := func(s *statement) bool { return s.count.Eval(local) <= 0 }
	// The first arm follows a true condition and the others a false one.
	for i, arm := range s.inner {
		if s.kind == controlStatement && uncovered(arm) && (i == 0) == c.want {
			return c.at, arm.hi
		}
	}
	lo, hi = c.at, s.headEnd()
	if len(path) < 2 || s.kind == caseLabel != c.want && s.kind != plainStatement {
		return lo, hi
	}
	siblings := path[len(path)-2].inner
	for i := slices.Index(siblings, s) + 1; i < len(siblings) && uncovered(siblings[i]); i++ {
		if siblings[i].kind == caseLabel && siblings[i-1].kind != caseLabel {
			break
		}
		hi = siblings[i].hi
	}
	return lo, hi
}

var (
	comparesData = regexp.MustCompile(`'.+'|".*"|(?i:cmp|\bis(?:digit|alpha|space|alnum))|[!=]=\s*\(?(?:[A-Z][A-Z0-9]*_\w+|0x\w+|[1-9])`)
	checksLimit  = regexp.MustCompile(`(?i)max|limit|overflow|too_?(?:big|long|many)|0x7?f{4}|\d{5}`)
	checksStatus = regexp.MustCompile(`(?i)\b(?:rc|ret|res|status|err(?:or|no)?)\b|_ok\b|fail|corrupt|interrupt`)
	leadsToError = regexp.MustCompile(`(?i)err|fail|throw|abort|fatal|panic|corrupt`)
)

// steerability guesses, between 0 and 1, how likely it is that some ordinary
// input has a candidate's wanted outcome. It adds up evidence as log-odds.
func (b *builder) steerability(c *candidate) float64 {
	if c.witness != none {
		return 1
	}
	text, odds := bare(c.condition.text), 0.0
	weigh := func(evidence bool, weight float64) {
		if evidence {
			odds += weight
		}
	}
	path := c.function.pathTo(c.at)
	local := c.function.Counters(b.survey.total)
	evaluations := c.function.Branches[c.branch].Side(!c.want).Eval(local)

	// A branch that has gone the same way very often is likely to keep doing so.
	odds -= 0.25 * math.Log2(float64(max(evaluations, 1)))
	weigh(c.condition.kind == caseCondition && c.want, 2)
	weigh(c.condition.kind == switchCondition, -1)
	weigh(comparesData.MatchString(text), 1)
	weigh(checksLimit.MatchString(text), -1.5)
	weigh(checksStatus.MatchString(text), -1)
	weigh(leadsToError.Match(b.untakenArm(c.function, path[len(path)-1])), -1)
	weigh(c.condition.inside != "", -0.5)
	odds += 2 * b.twoSidedNeighbours(c)
	return 1 / (1 + math.Exp(-odds))
}

// twoSidedNeighbours returns the share of the function's evaluated branches that
// the seeds take both ways: a sign that the input gets there.
func (b *builder) twoSidedNeighbours(c *candidate) float64 {
	reached, both := 1.0, 0.0
	for _, s := range b.survey.branches[c.function.Function] {
		if s.reachedBy > 0 {
			reached++
		}
		if s.sides[0].witness != none && s.sides[1].witness != none {
			both++
		}
	}
	return both / reached
}

// rank orders candidates by priority. Each further one from a function counts
// for less, so that no function fills the top.
func (b *builder) rank(all []*candidate) []*candidate {
	byPriority := func(x, y *candidate) int { return cmp.Or(cmp.Compare(y.priority, x.priority), cmp.Compare(x.id, y.id)) }
	slices.SortFunc(all, byPriority)
	asked, perFunction := map[sourcePlace]bool{}, map[sourcePlace]int{}
	all = slices.DeleteFunc(all, func(c *candidate) bool {
		home := sourcePlace{file: c.function.source, at: c.function.lo}
		place := sourcePlace{c.function.source, c.at, c.branch, c.want}
		switch {
		case b.options.All:
		case asked[place]:
			return b.drop(Duplicate)
		case b.options.MaxPerFunction > 0 && perFunction[home] >= b.options.MaxPerFunction:
			return b.drop(FunctionQuota)
		}
		c.priority = math.Round(c.priority/(1+float64(perFunction[home])/12)*1e4) / 1e4
		asked[place] = true
		perFunction[home]++
		return false
	})
	slices.SortFunc(all, byPriority)
	return all
}

// sourcePlace identifies source that several functions can share: templates,
// and static functions in headers.
type sourcePlace struct {
	file       *file
	at, branch int
	want       bool
}
