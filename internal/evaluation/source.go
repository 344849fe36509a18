package evaluation

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"slices"

	"branchflip/questions"
)

// A Source yields the same questions each time that it is iterated.
type Source = iter.Seq2[*questions.Question, error]

// Select keeps each target's first limit questions, and of those a sample of
// pick that is the same on every run. A count of 0 keeps all.
func Select(source Source, limit, pick int) (Source, error) {
	if limit <= 0 && pick <= 0 {
		return source, nil
	}
	type entry struct {
		position int
		lot      string
	}
	byTarget, position := map[string][]entry{}, 0
	for q, err := range source {
		if err != nil {
			return nil, err
		}
		if lot := sha256.Sum256([]byte("pick" + q.ID)); limit <= 0 || len(byTarget[q.Target]) < limit {
			byTarget[q.Target] = append(byTarget[q.Target], entry{position, string(lot[:8])})
		}
		position++
	}
	kept := map[int]bool{}
	for _, entries := range byTarget {
		slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.lot, b.lot) })
		for i, e := range entries {
			kept[e.position] = pick <= 0 || i < pick
		}
	}
	return func(yield func(*questions.Question, error) bool) {
		position := 0
		for q, err := range source {
			if (err != nil || kept[position]) && !yield(q, err) {
				return
			}
			position++
		}
	}, nil
}
