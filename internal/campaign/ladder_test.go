package campaign

import (
	"testing"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
)

// A payer says what a kind costs, and how many outcomes it finds with its nth reply.
type payer func(kind string, n int) (model.Usage, int)

// climb makes some requests one after another, and returns the share of the tokens that each kind got.
func climb(l *ladder, requests int, pay payer) map[string]float64 {
	shares, total := map[string]float64{}, 0.0
	for range requests {
		kind := l.order(0)[0].kind
		usage, gain := pay(kind, l.yields[kind].Requests)
		l.yields.replied(kind, usage)
		l.yields.gained(kind, gain)
		shares[kind], total = shares[kind]+float64(usage.Tokens()), total+float64(usage.Tokens())
	}
	for kind := range shares {
		shares[kind] /= total
	}
	return shares
}

// best pays one kind ten times as much per token as the others. Questions are small.
func best(winner string) payer {
	return func(kind string, _ int) (model.Usage, int) {
		tokens := 5000
		if kind == attempt.BranchName {
			tokens = 1500
		}
		if kind == winner {
			return model.Usage{PromptTokens: tokens}, tokens / 50
		}
		return model.Usage{PromptTokens: tokens}, tokens / 500
	}
}

func TestTheLadderFollowsYieldsThatChange(t *testing.T) {
	l := newLadder(attempt.Kinds, Yields{})
	for _, winner := range []string{"gaps", "branch", "generator", "seeds", "gaps"} {
		climb(l, 40, best(winner))
		shares := climb(l, 120, best(winner))
		for _, kind := range attempt.Kinds {
			if kind == winner && shares[kind] < 0.75 || shares[kind] < 0.03 {
				t.Errorf("while %s pays best, the tokens are shared as %v", winner, shares)
			}
		}
	}
}

func TestAKindThatFoundNothingIsTriedAgain(t *testing.T) {
	l := newLadder([]string{"seeds", "gaps"}, Yields{})
	shares := climb(l, 60, func(kind string, n int) (model.Usage, int) {
		return model.Usage{PromptTokens: 4000}, map[string]int{"seeds": 10, "gaps": min(n, 1) * 100}[kind]
	})
	if shares["gaps"] < 0.6 {
		t.Errorf("the tokens are shared as %v", shares)
	}
}

func TestTheLadderLeavesAKindThatWearsOut(t *testing.T) {
	l := newLadder(attempt.Kinds, Yields{})
	climb(l, 12, func(kind string, n int) (model.Usage, int) {
		return model.Usage{PromptTokens: 5000}, map[string]int{"seeds": 2000 >> (3 * n), "gaps": 300}[kind]
	})
	if seeds, gaps := l.yields["seeds"].Requests, l.yields["gaps"].Requests; seeds < 2 || seeds > 3 || seeds+gaps != 10 {
		t.Errorf("got %+v", l.yields)
	}
}

func TestPricesDecideIfTheyAreKnown(t *testing.T) {
	for price, want := range map[float64]string{0: "seeds", 1: "gaps"} {
		shares := climb(newLadder([]string{"seeds", "gaps"}, Yields{}), 20, func(kind string, _ int) (model.Usage, int) {
			if kind == "seeds" { // output costs more
				return model.Usage{CompletionTokens: 4000, Cost: 5 * price}, 120
			}
			return model.Usage{PromptTokens: 4000, Cost: price}, 100
		})
		if shares[want] < 0.8 {
			t.Errorf("at the price %v, the tokens are shared as %v", price, shares)
		}
	}
}

func TestConcurrencyGrowsWithWhatIsKnown(t *testing.T) {
	slots := func(l *ladder) (n int) {
		for ; n < 100 && len(l.order(0)) > 0; n++ {
			l.order(0)[0].inFlight++
		}
		return n
	}
	for requests, want := range map[int][2]int{0: {1, 1}, 4: {1, 1}, 100: {10, 16}} {
		l := newLadder(attempt.Kinds, Yields{})
		climb(l, requests, best("gaps"))
		if n := slots(l); n < want[0] || n > want[1] {
			t.Errorf("after %d requests, %d are sent at once, want %d to %d", requests, n, want[0], want[1])
		}
	}
	if n := slots(newLadder([]string{attempt.BranchName}, Yields{})); n != 100 {
		t.Errorf("questions alone are asked %d at once", n)
	}
}

func TestAFruitlessKindRestsUntilTheCoverageGrows(t *testing.T) {
	l := newLadder([]string{"seeds"}, Yields{})
	l.rungs[0].fruitless, l.rungs[0].outcomes = patience, 50
	if len(l.order(50)) != 0 || len(l.order(51)) != 1 {
		t.Errorf("got %v, then %v", l.order(50), l.order(51))
	}
}

func TestOneRichReplyDoesNotHoldTheLadder(t *testing.T) {
	l := newLadder([]string{"seeds", "generator"}, Yields{})
	climb(l, 8, func(kind string, n int) (model.Usage, int) {
		switch {
		case kind == "generator":
			return model.Usage{PromptTokens: 3200}, 150
		case n == 0:
			return model.Usage{PromptTokens: 7400}, 780
		}
		return model.Usage{PromptTokens: 2000}, 10
	})
	if y := l.yields["seeds"]; y.Requests != 2 {
		t.Errorf("got %+v", y)
	}
}
