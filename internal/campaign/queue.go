package campaign

import (
	"math"
	"slices"

	"branchflip/internal/attempt"
	"branchflip/questions"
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

// queue orders questions by the code that they unlock, less for each failure on
// the same branch or in the same function. A failure changes the rank of many
// questions and there are few, so it is a list and not a heap.
type queue struct {
	maxAttempts int
	items       []*pending
	failures    map[string]float64 // by function, in units of maxAttempts
}

const (
	// branchDecay is what is left of a priority after all attempts.
	branchDecay = 0.25
	// functionPatience is how many hopeless questions halve the priorities in their function.
	functionPatience = 4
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
			if priority := q.priority(p); !p.busy && priority > top {
				best, top = p, priority
			}
		}
		if best == nil || !covered(best.truth) {
			return best
		}
		q.remove(best)
	}
}

// fail notes an answer that did not invert its branch.
func (q *queue) fail(p *pending) {
	q.failures[p.truth.Function] += 1 / float64(q.maxAttempts)
	if p.attempts++; p.attempts >= q.maxAttempts {
		q.remove(p)
	}
}

// solve notes a success, which speaks for the function's other questions.
func (q *queue) solve(p *pending) {
	q.failures[p.truth.Function] /= 2
	q.remove(p)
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
