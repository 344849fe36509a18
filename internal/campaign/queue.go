package campaign

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	"branchflip/internal/attempt"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// pending is a question that may still be asked.
type pending struct {
	*questions.Question
	truth    *questions.Truth
	attempts int
	history  []attempt.Turn
	recorded bool // this form of it is in the journal
	busy     bool // it is being asked
}

// waitsFor reports that the answer to another question, which is being asked, may well cover this one too:
// they are in one function, or one seed reaches them by way of the same function or caller.
func (p *pending) waitsFor(other *pending) bool {
	innermost := func(stack []string) []string { return stack[max(len(stack)-2, min(len(stack), 1)):] } // never the harness
	shared := func(function string) bool { return slices.Contains(innermost(other.Stack), function) }
	return other.busy && (other.truth.Function == p.truth.Function || bytes.Equal(other.Seed, p.Seed) && slices.ContainsFunc(innermost(p.Stack), shared))
}

// queue orders questions by the code that they unlock, less for each failure on
// the same branch or in the same function. A failure changes the rank of many
// questions and there are few, so it is a list and not a heap.
type queue struct {
	maxAttempts int
	burst       int // attempts in a row at one question
	batch       int // questions made at once, since making any has a high fixed cost
	// dropsHangs gives up a question at the first answer that hangs.
	dropsHangs bool
	// spreads keeps questions that one input may answer from being asked at once.
	spreads bool

	items    []*pending
	known    map[string]bool    // the ids of all that have been in it
	refused  map[string]bool    // those of them that the server would not take
	failures map[string]float64 // by function, in units of maxAttempts
	supply   supply
}

// supply is what is known of the questions that have not been made yet.
type supply struct {
	made     time.Time
	outcomes int     // the coverage then
	more     bool    // the batch was full
	floor    float64 // no question that was left has a higher priority
}

// newQueue returns the queue for a solver. A model's failures are costly and tell much, the built-in solver's neither.
func newQueue(builtin bool, maxAttempts, concurrency int) *queue {
	q := &queue{maxAttempts: cmp.Or(maxAttempts, 4), burst: 1, batch: max(32, 2*concurrency), spreads: true}
	if builtin {
		// A burst shares one plan. Other edits of a seed that hangs would hang too, each at the cost of a thousand runs.
		q = &queue{maxAttempts: cmp.Or(maxAttempts, 64), burst: 8, batch: 128, dropsHangs: true}
	}
	q.known, q.refused, q.failures = map[string]bool{}, map[string]bool{}, map[string]float64{}
	return q
}

const (
	// branchDecay is what is left of a priority after all attempts.
	branchDecay = 0.25
	// functionPatience is how many hopeless questions halve the priorities in their function.
	functionPatience = 4
	// refreshEvery is how often new coverage is searched for better questions than those at hand.
	refreshEvery = time.Minute
)

func (q *queue) priority(p *pending) float64 {
	return p.Priority * math.Pow(branchDecay, float64(p.attempts)/float64(q.maxAttempts)) / (1 + q.failures[p.truth.Function]/functionPatience)
}

// best returns the best question that is not being asked, or nil. It drops those
// that it finds covered.
func (q *queue) best(covered func(*questions.Truth) bool) *pending {
	for {
		var best *pending
		top := math.Inf(-1)
		for _, p := range q.items {
			if priority := q.priority(p); !p.busy && priority > top && (!q.spreads || !slices.ContainsFunc(q.items, p.waitsFor)) {
				best, top = p, priority
			}
		}
		if best == nil || !covered(best.truth) {
			return best
		}
		q.remove(best)
	}
}

// needsMore reports whether it pays to make questions, given the best one at hand, if any, and the coverage.
func (q *queue) needsMore(now time.Time, best *pending, outcomes int) bool {
	grown, age := outcomes > q.supply.outcomes, now.Sub(q.supply.made)
	if best == nil {
		return q.supply.more || grown && age > time.Second
	}
	return q.unasked() < q.batch && (q.supply.more && q.priority(best) < q.supply.floor || grown && age > refreshEvery)
}

// refill adds a batch of questions, which has the best first.
func (q *queue) refill(now time.Time, batch []*pending, outcomes int) {
	q.supply = supply{made: now, outcomes: outcomes, more: len(batch) == q.batch}
	for _, p := range batch {
		q.items, q.known[p.ID], q.supply.floor = append(q.items, p), true, p.Priority
	}
}

// isLast reports an answer after which its question is not asked again, whatever attempts are left.
func (q *queue) isLast(r attempt.Record) bool {
	return r.Status == rewards.Inverted || q.dropsHangs && r.Outcome == runner.Timeout
}

// answered notes an attempt at a question.
func (q *queue) answered(p *pending, r attempt.Record) {
	if r.Status == rewards.Inverted {
		q.failures[p.truth.Function] /= 2 // which speaks for the function's other questions
	} else if !q.isLast(r) {
		q.failures[p.truth.Function] += 1 / float64(q.maxAttempts)
		p.history = append(p.history[max(0, len(p.history)-attempt.ShownTurns+1):], r.Turn())
	}
	if p.attempts++; p.attempts >= q.maxAttempts || q.isLast(r) {
		q.remove(p)
	}
}

func (q *queue) remove(p *pending) {
	q.items = slices.DeleteFunc(q.items, func(other *pending) bool { return other == p })
}

// unasked counts the questions that have had no attempt.
func (q *queue) unasked() (n int) {
	for _, p := range q.items {
		if p.attempts == 0 && !p.busy {
			n++
		}
	}
	return n
}
