package campaign

import (
	"cmp"
	"math"
	"slices"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
)

// A Yield is what one kind of ask has cost and found. Only replies count: a request that failed says nothing of its kind.
type Yield struct {
	Requests    int     `json:"requests"`
	Tokens      int     `json:"tokens"`
	NewOutcomes int     `json:"new_outcomes"`
	Cost        float64 `json:"cost,omitempty"`

	// recent has the same sums, in which each reply fades as later ones of the kind come.
	recent struct{ tokens, cost, outcomes float64 }
	// last is the size of its latest reply, and waited is what other kinds have spent since, in tokens.
	last, waited int
}

// Yields are by kind.
type Yields map[string]Yield

const (
	// A reply leaves this much of the weight of its kind's earlier ones. A wide ask reaps most of what
	// its kind can find, so the last one says nearly all. What a question finds varies a hundredfold by luck.
	wideMemory, branchMemory = 0.1, 0.7
	// revisit is how many times the size of a kind's request the others may spend before it is tried again.
	revisit = 16
	// caution is how many times the tokens in flight must have been spent before another request joins them.
	caution = 8
	// patience is how many replies in a row may find nothing, or be refused, before a wide kind rests.
	patience = 4
)

func (yields Yields) replied(kind string, usage model.Usage) {
	for other, y := range yields {
		y.waited += usage.Tokens()
		yields[other] = y
	}
	y := yields[kind]
	y.Requests, y.Tokens, y.Cost, y.last, y.waited = y.Requests+1, y.Tokens+usage.Tokens(), y.Cost+usage.Cost, usage.Tokens(), 0
	r, fade := &y.recent, wideMemory
	if kind == attempt.BranchName {
		fade = branchMemory
	}
	r.tokens, r.cost, r.outcomes = r.tokens*fade+float64(usage.Tokens()), r.cost*fade+usage.Cost, r.outcomes*fade
	yields[kind] = y
}

func (yields Yields) gained(kind string, outcomes int) {
	y := yields[kind]
	y.NewOutcomes, y.recent.outcomes = y.NewOutcomes+outcomes, y.recent.outcomes+float64(outcomes)
	yields[kind] = y
}

// Total sums up all kinds.
func (yields Yields) Total() (total Yield) {
	for _, y := range yields {
		total.Requests, total.Tokens, total.NewOutcomes, total.Cost = total.Requests+y.Requests, total.Tokens+y.Tokens, total.NewOutcomes+y.NewOutcomes, total.Cost+y.Cost
	}
	return total
}

// ladder chooses the kind of the next ask. Every kind pays less the more it is used, so
// the one with the best recent yield is the best bet, and a stale yield errs on the side
// of another try. Like the scheduler, it does no I/O and reads no clock.
type ladder struct {
	yields Yields // the journal's
	rungs  []*rung
}

// A rung is a kind of ask that this run may use.
type rung struct {
	kind     string
	inFlight int
	// fruitless and refused count its latest requests in a row that were so.
	fruitless, refused int
	// outcomes is the coverage at its latest request.
	outcomes int
}

func newLadder(kinds []string, yields Yields) *ladder {
	l := &ladder{yields: yields}
	for _, kind := range kinds {
		l.rungs = append(l.rungs, &rung{kind: kind})
	}
	return l
}

// order returns the kinds that may be asked at some coverage, the best first: those that have
// never been tried, those that have waited too long, and then the rest by their recent yield.
func (l *ladder) order(outcomes int) (rungs []*rung) {
	if l.committed() {
		return nil
	}
	priced := true
	for _, r := range l.rungs {
		if y := l.yields[r.kind]; r.fruitless < patience || outcomes > r.outcomes {
			rungs, priced = append(rungs, r), priced && (y.Requests == 0 || y.recent.cost > 0)
		}
	}
	merit := func(r *rung) float64 {
		switch y := l.yields[r.kind]; {
		case y.Requests == 0:
			return math.Inf(1)
		case y.waited > revisit*y.last && r.inFlight == 0:
			return math.MaxFloat64
		case priced:
			return y.recent.outcomes / y.recent.cost
		default:
			return y.recent.outcomes / max(y.recent.tokens, 1)
		}
	}
	slices.SortStableFunc(rungs, func(a, b *rung) int {
		return cmp.Or(cmp.Compare(merit(b), merit(a)), a.inFlight-b.inFlight, l.yields[b.kind].waited-l.yields[a.kind].waited)
	})
	return rungs
}

// committed reports that enough is in flight. Requests that are sent together learn nothing from
// each other, so they may come to only a part of what has been spent. Questions alone leave nothing to choose.
func (l *ladder) committed() bool {
	if len(l.rungs) == 1 && l.rungs[0].kind == attempt.BranchName {
		return false
	}
	tokens := 0
	for _, r := range l.rungs {
		y := l.yields[r.kind]
		if tokens += r.inFlight * y.last; r.inFlight > 0 && y.Requests == 0 {
			return true
		}
	}
	return tokens > l.yields.Total().Tokens/caution
}

// rung returns nil for a kind that this run does not use.
func (l *ladder) rung(kind string) *rung {
	if i := slices.IndexFunc(l.rungs, func(r *rung) bool { return r.kind == kind }); i >= 0 {
		return l.rungs[i]
	}
	return nil
}

// drop gives up a kind for the rest of this run.
func (l *ladder) drop(r *rung) {
	l.rungs = slices.DeleteFunc(l.rungs, func(other *rung) bool { return other == r })
}
