package rewards

// Totals sums up results. The zero value is ready to use.
type Totals struct {
	Answers   int            `json:"answers"`
	Score     float64        `json:"total_score"`
	Statuses  map[Status]int `json:"statuses"`
	Undecided int            `json:"undecided"`
	Flaky     int            `json:"flaky"`
}

// Add counts a result.
func (t *Totals) Add(r Result) {
	if t.Statuses == nil {
		t.Statuses = map[Status]int{}
	}
	t.Answers++
	t.Score += r.Score
	t.Statuses[r.Status]++
	if r.Undecided {
		t.Undecided++
	}
	if r.Flaky {
		t.Flaky++
	}
}

// Mean returns the mean score, or 0 if there are no results.
func (t Totals) Mean() float64 { return t.Score / float64(max(t.Answers, 1)) }
