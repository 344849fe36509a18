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

// priority weighs the chance that an outcome can be had against the code behind it.
func (b *builder) priority(c *candidate) float64 {
	chance := b.steerability(c)
	return chance * chance * (1 + math.Log2(1+float64(c.unlocks))/4)
}

// steerability guesses how likely it is that some ordinary input has a candidate's
// wanted outcome. It adds up evidence as log-odds. The weights are rounded from a
// logistic regression on which outcomes the example corpora flip.
func (b *builder) steerability(c *candidate) float64 {
	text, odds := bare(c.condition.text), -1.0
	weigh := func(evidence bool, weight float64) {
		if evidence {
			odds += weight
		}
	}
	share := float64(c.survey.reachedBy) / float64(b.survey.runs)
	if c.witness != none {
		odds += 2.2 + 2*share
	} else {
		// What every seed passes in the same way has had its chances.
		odds += 0.15*math.Log2(1+float64(c.unlocks)) - 0.5*share
		weigh(c.survey.varies, 0.7)
	}
	if c.condition.kind == caseCondition && c.want {
		odds += 1.75*b.takenCases(c) - 0.3
		weigh(text == "default", -1.25)
	}
	arm := b.untakenArm(c)
	weigh(c.condition.kind == expressionCondition && comparesData.MatchString(text), 0.4)
	weigh(checksLimit.MatchString(text), -0.75)
	weigh(checksStatus.MatchString(text), -1.25)
	weigh(leadsToError.Match(arm[:min(len(arm), 120)]), -1)
	weigh(c.condition.inside != "", -0.9)
	weigh(text != c.condition.text, -0.75) // the author marked it as rare
	return 1 / (1 + math.Exp(-odds))
}

// takenCases returns the share of the labels of a candidate's switch that seeds
// jump to: a sign that the input chooses among them.
func (b *builder) takenCases(c *candidate) float64 {
	var labels, taken float64
	for i, s := range b.survey.branches[c.function.Function] {
		if c.function.SameSwitch(i, c.branch) {
			if labels++; s.side(true).witness != none {
				taken++
			}
		}
	}
	return taken / labels
}

func byPriority(x, y *candidate) int {
	return cmp.Or(cmp.Compare(y.priority, x.priority), cmp.Compare(x.id, y.id))
}

// rank orders candidates by priority. Each further one from a function counts
// for less, so that no function fills the top.
func (b *builder) rank(all []*candidate) []*candidate {
	slices.SortFunc(all, byPriority)
	asked, perFunction := map[sourcePlace]bool{}, map[sourcePlace]int{}
	all = slices.DeleteFunc(all, func(c *candidate) bool {
		home := sourcePlace{file: c.function.source, at: c.function.lo}
		place := sourcePlace{c.function.source, c.at, c.branch, c.want}
		switch {
		case b.options.All:
		case asked[place]:
			return b.drop(c, Duplicate)
		case b.options.MaxPerFunction > 0 && perFunction[home] >= b.options.MaxPerFunction:
			return b.drop(c, FunctionQuota)
		}
		c.priority = math.Round(c.priority/(1+float64(perFunction[home])/40)*1e4) / 1e4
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
