package model

import (
	"context"
	"fmt"
	"sync"
)

// Spend is an amount counted against the budgets.
type Spend struct {
	Tokens int     `json:"tokens"`
	Cost   float64 `json:"cost"`
}

func (s Spend) plus(t Spend) Spend { return Spend{s.Tokens + t.Tokens, s.Cost + t.Cost} }

func (u Usage) spend() Spend { return Spend{u.Tokens(), u.Cost} }

// priced returns u with its cost filled in.
func (c Config) priced(u Usage) Usage {
	u.Cost = (float64(u.PromptTokens-u.CachedTokens)*c.InputPrice +
		float64(u.CachedTokens)**c.CachedInputPrice +
		float64(u.CompletionTokens)*c.OutputPrice) / 1e6
	return u
}

// A budget keeps spending under a limit. The price of a request is known only
// afterwards, so each one first reserves the most that it can come to.
type budget struct {
	limit Spend // a zero field is unlimited

	mu       sync.Mutex
	spent    Spend
	reserved Spend
	holders  int
	settled  chan struct{} // closed and replaced whenever a reservation ends
}

func newBudget(limit, spent Spend) *budget {
	return &budget{limit: limit, spent: spent, settled: make(chan struct{})}
}

func (b *budget) overTokens(s Spend) bool { return b.limit.Tokens > 0 && s.Tokens > b.limit.Tokens }
func (b *budget) overCost(s Spend) bool   { return b.limit.Cost > 0 && s.Cost > b.limit.Cost }

// reserve sets most aside until settle is called. If only other reservations
// are in the way it waits, since they usually return most of what they hold.
func (b *budget) reserve(ctx context.Context, most Spend) error {
	for {
		wait, err := b.tryReserve(most)
		if wait == nil {
			return err
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *budget) tryReserve(most Spend) (wait <-chan struct{}, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	alone := b.spent.plus(most)
	switch all := alone.plus(b.reserved); {
	case b.overTokens(alone):
		return nil, fmt.Errorf("%w: %d of %d tokens are used and the next request may take %d: raise token_budget to go on",
			ErrBudget, b.spent.Tokens, b.limit.Tokens, most.Tokens)
	case b.overCost(alone):
		return nil, fmt.Errorf("%w: %.4f of %g is used and the next request may cost %.4f: raise cost_budget to go on",
			ErrBudget, b.spent.Cost, b.limit.Cost, most.Cost)
	case b.overTokens(all) || b.overCost(all):
		return b.settled, nil
	}
	b.reserved = b.reserved.plus(most)
	b.holders++
	return nil, nil
}

// settle replaces a reservation with what the request really took.
func (b *budget) settle(most, actual Spend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = b.spent.plus(actual)
	b.reserved = b.reserved.plus(Spend{-most.Tokens, -most.Cost})
	if b.holders--; b.holders == 0 {
		// A rounding remainder could keep a request waiting for nobody.
		b.reserved = Spend{}
	}
	close(b.settled)
	b.settled = make(chan struct{})
}

func (b *budget) total() Spend {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}
