package questions

import (
	"cmp"
	"context"
	"slices"
)

// Blocker is a branch outcome that no input has had, with code behind it that
// none has run. Its fields are those of the question about it.
type Blocker struct {
	ID        string `json:"id"`
	File      string `json:"file"`
	Function  string `json:"function"`
	Line      int    `json:"line"`
	Condition string `json:"condition"`
	Want      bool   `json:"want"`
	Unlocks   int    `json:"unlocks"`
}

// Blockers returns up to limit of the outcomes with the most uncovered code
// behind them, one for a line; with an aim, the nearest to it. It runs nothing. Other methods wait meanwhile.
func (t *Tracker) Blockers(ctx context.Context, limit int) ([]Blocker, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	open, err := t.b.uncovered(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(open, func(x, y *candidate) int { return cmp.Or(y.unlocks-x.unlocks, cmp.Compare(x.id, y.id)) })
	open, _ = t.b.narrow(open)
	var blockers []Blocker
	for _, c := range open {
		if c.unlocks == 0 && t.b.goals == nil || len(blockers) == limit {
			break
		}
		f := c.function
		seen := f.Seen(f.Branches[c.branch].Span)
		b := Blocker{c.id, f.Files[seen.File], f.DisplayName(), seen.Start.Line, c.condition.text, c.want, c.unlocks}
		if !slices.ContainsFunc(blockers, func(other Blocker) bool { return other.File == b.File && other.Line == b.Line }) {
			blockers = append(blockers, b)
		}
	}
	return blockers, nil
}

// Dropped says why Questions last left out a blocker that it might have asked about, or returns "".
func (t *Tracker) Dropped(id string) Reason {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.b.dropped[id]
}

// Counters returns the sum of the added inputs' counters.
func (t *Tracker) Counters() []uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.b.survey.total)
}
