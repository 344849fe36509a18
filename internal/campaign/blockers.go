package campaign

import (
	"slices"

	"branchflip/internal/attempt"
	"branchflip/questions"
)

// A Blocker is a questions.Blocker, and what the campaign has done about it.
type Blocker struct {
	questions.Blocker
	// Unasked says why no question about it has had a reply. It is a questions.Reason, or one of those below.
	Unasked string `json:"unasked,omitempty"`
	// Sheets counts the requests that listed it among the gaps.
	Sheets int `json:"sheets,omitempty"`
}

// Why a blocker that could be asked about has not been.
const (
	kindLeftOut  = "kind_left_out" // the run has no ask of the kind branch
	refused      = "refused"       // the server would not take the question
	coveredSince = "covered_since" // an input has had the outcome since the blockers were listed
	beingAsked   = "being_asked"
	overBudget   = "over_budget"
	modelFailing = "model_failing"
	noPlateau    = "no_plateau"  // the fuzzer has not stalled for long enough
	notYet       = "not_yet"     // nothing has been asked
	otherKinds   = "other_kinds" // they have had all the turns so far
	outranked    = "outranked"   // other questions promise more
)

// explain adds to some blockers why they have not been asked about.
func (c *campaign) explain(blockers []questions.Blocker) (explained []Blocker) {
	for _, b := range blockers {
		explained = append(explained, Blocker{b, c.whyUnasked(b.ID), c.results.shown[b.ID]})
	}
	return explained
}

// whyUnasked tries the causes that lie in the branch before those that hold for every branch.
func (c *campaign) whyUnasked(id string) string {
	at := slices.IndexFunc(c.queue.items, func(p *pending) bool { return p.ID == id })
	switch dropped := c.tracker.Dropped(id); {
	case c.results.threads[id] != nil:
		return ""
	case !slices.Contains(c.kinds, attempt.BranchName):
		return kindLeftOut
	case c.queue.refused[id]:
		return refused
	case c.queue.known[id] && at < 0:
		return coveredSince
	case at >= 0 && c.queue.items[at].busy:
		return beingAsked
	case at < 0 && dropped != "":
		return string(dropped)
	case c.scheduler.budgetSpent || c.ladder.rung(attempt.BranchName) == nil:
		return overBudget
	case c.scheduler.failure() != nil:
		return modelFailing
	case c.results.Asked > 0:
		return outranked
	case c.results.Asks.Total().Requests > 0:
		return otherKinds
	case c.Plateau > 0:
		return noPlateau
	}
	return notYet
}
