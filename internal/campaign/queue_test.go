package campaign

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

func question(id, function string, priority float64) *pending {
	return &pending{Question: &questions.Question{ID: id, Priority: priority}, truth: &questions.Truth{ID: id, Function: function}}
}

func uncovered(*questions.Truth) bool { return false }

var missed = attempt.Record{Status: rewards.Missed, Outcome: runner.OK}

func TestQueueOrder(t *testing.T) {
	q, covered := newQueue(false, 2, 1), ""
	q.refill(epoch, []*pending{question("big", "f", 10), question("sibling", "f", 6.5), question("other", "g", 6), question("small", "h", 1)}, 0)
	var order []string
	isCovered := func(truth *questions.Truth) bool { return truth.ID == covered }
	for p := q.best(isCovered); p != nil; p = q.best(isCovered) {
		order, covered = append(order, p.ID), "small"
		q.answered(p, missed)
	}
	// One failure in f puts g ahead of it, repeats wait their turn, and what is covered leaves.
	if want := []string{"big", "other", "sibling", "big", "other", "sibling"}; !slices.Equal(order, want) {
		t.Errorf("asked %q, want %q", order, want)
	}
}

func TestAQuestionHasOneWorker(t *testing.T) {
	q, first, second := newQueue(false, 0, 2), question("a", "f", 2), question("b", "g", 1)
	q.refill(epoch, []*pending{first, second}, 0)
	if first.busy = true; q.best(uncovered) != second {
		t.Error("the second worker does not get the second question")
	}
	if second.busy = true; q.best(uncovered) != nil {
		t.Error("a third worker gets a question")
	}
}

func TestQuestionsThatOneInputMayAnswerAreNotAskedAtOnce(t *testing.T) {
	about := func(seed string, stack ...string) *pending {
		p := question(seed+strings.Join(stack, " "), stack[len(stack)-1], 1)
		p.Seed, p.Stack = []byte(seed), stack
		return p
	}
	for p, want := range map[*pending]bool{
		about("other", "main", "eval", "sort"):         false,
		about("seed", "main", "array", "splice"):       false,
		about("seed", "main", "array", "sort", "swap"): false,
		about("other", "main", "array", "splice"):      true,
		about("seed", "main", "date", "format"):        true,
		about("seed", "main", "parse"):                 true,
	} {
		q, asked := newQueue(false, 0, 2), about("seed", "main", "array", "sort")
		q.refill(epoch, []*pending{asked, p}, 0)
		if asked.busy = true; (q.best(uncovered) == p) != want {
			t.Errorf("%s is asked at the same time: %t", p.ID, !want)
		}
		if q.remove(asked); q.best(uncovered) != p {
			t.Errorf("%s is not asked afterwards", p.ID)
		}
	}
}

func TestRetries(t *testing.T) {
	hang := attempt.Record{Status: rewards.Missed, Outcome: runner.Timeout}
	for _, test := range []struct {
		builtin     bool
		maxAttempts int
		answer      attempt.Record
		want        int
	}{
		{false, 0, missed, 4}, {true, 0, missed, 64}, {true, 3, missed, 3},
		{false, 0, hang, 4}, {true, 0, hang, 1},
		{false, 0, attempt.Record{Status: rewards.Inverted}, 1},
	} {
		q, p := newQueue(test.builtin, test.maxAttempts, 1), question("a", "f", 1)
		for q.refill(epoch, []*pending{p}, 0); q.best(uncovered) != nil; {
			q.answered(p, test.answer)
		}
		if p.attempts != test.want || !q.known["a"] {
			t.Errorf("%+v: %d attempts, and the known questions are %v", test, p.attempts, q.known)
		}
	}
}

func TestARepeatHasTheLastTurns(t *testing.T) {
	q, p := newQueue(false, 9, 1), question("a", "f", 1)
	for _, text := range []string{"1", "2", "3"} {
		q.answered(p, attempt.Record{Reply: model.Reply{Text: text}, Feedback: "no"})
	}
	if got := fmt.Sprint(p.history); got != "[{2 no} {3 no}]" {
		t.Errorf("the history is %s", got)
	}
}

func TestASolutionRaisesItsFunction(t *testing.T) {
	q, hard, sibling := newQueue(false, 0, 1), question("a", "f", 1), question("b", "f", 1)
	q.answered(hard, missed)
	lowered := q.priority(sibling)
	q.answered(hard, attempt.Record{Status: rewards.Inverted})
	if raised := q.priority(sibling); !(lowered < raised && raised < 1) {
		t.Errorf("the priority went from 1 to %v and %v", lowered, raised)
	}
}

func TestWhenQuestionsAreMade(t *testing.T) {
	const full, outcomes = 32, 100
	for name, test := range map[string]struct {
		made, failed, gained int
		none                 bool
		seconds              float64
		want                 bool
	}{
		"none is left, and there are more":    {made: full, none: true, want: true},
		"none is left, and that was all":      {made: 3, none: true, seconds: 1000},
		"none is left, and coverage grew":     {made: 3, none: true, gained: 1, seconds: 2, want: true},
		"none is left, but they are just new": {made: 3, none: true, gained: 1, seconds: 0.5},
		"coverage grew a moment ago":          {made: 3, gained: 1, seconds: 30},
		"coverage grew a while ago":           {made: 3, gained: 1, seconds: 61, want: true},
		"a whole batch is unasked":            {made: full, gained: 1, seconds: 61},
		"some have failed":                    {made: full, failed: 5},
		"all have sunk below the unmade":      {made: full, failed: full, want: true},
	} {
		q := newQueue(false, 0, 1)
		var batch []*pending
		for i := range test.made {
			batch = append(batch, question(fmt.Sprint(i), fmt.Sprint("f", i), 1))
		}
		q.refill(epoch, batch, outcomes)
		for _, p := range batch[:test.failed] {
			q.answered(p, missed)
		}
		best := q.best(func(*questions.Truth) bool { return test.none })
		if got := q.needsMore(after(test.seconds), best, outcomes+test.gained); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
