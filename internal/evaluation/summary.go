package evaluation

import (
	"maps"
	"slices"

	"branchflip/internal/model"
	"branchflip/rewards"
	"branchflip/runner"
)

// A Summary sums up the questions that have all their samples.
type Summary struct {
	Version  int       `json:"version"`
	Settings *Settings `json:"settings"`
	// Questions is less than Settings.Questions if the evaluation is unfinished.
	Questions int     `json:"questions"`
	Targets   []Table `json:"targets"`
	Overall   Table   `json:"overall"`
	// Unanswered counts the requests that got no reply. Their questions are in no table.
	Unanswered map[rewards.Status]int `json:"unanswered,omitempty"`
	// Spent is the usage of all stored replies, also to unfinished questions.
	Spent model.Usage `json:"spent"`
}

// A Table compares the solvers on the same questions. The evaluated one is first.
type Table struct {
	Target    string `json:"target,omitempty"`
	Questions int    `json:"questions"`
	Rows      []Row  `json:"solvers"`
	// Lift is the evaluated solver's. A single question has none.
	Lift *Lift `json:"lift,omitempty"`
}

// A Row has one solver's figures.
type Row struct {
	Solver     string  `json:"solver"`
	Label      string  `json:"label"`
	Samples    int     `json:"samples"`
	Pass       []Pass  `json:"pass_at_k"`
	MeanReward float64 `json:"mean_reward"`
	// Solved counts the questions that some sample solved, and Alone those of
	// them that no other solver of the table did.
	Solved   int                    `json:"solved"`
	Alone    int                    `json:"solved_alone"`
	Statuses map[rewards.Status]int `json:"statuses"`
	Crashes  int                    `json:"crashes"`
	// ByTurn counts the samples that had inverted their branch by each turn, if there may be several.
	ByTurn []int `json:"inverted_by_turn,omitempty"`
	// Truncated counts the replies that the output limit ended, with or without an answer.
	Truncated  int         `json:"truncated"`
	PromptsCut int         `json:"prompts_cut"`
	Usage      model.Usage `json:"usage"`
}

// Pass is the share of questions that K samples solve, with its 95% interval.
type Pass struct {
	K     int     `json:"k"`
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// A record holds what the solvers did with one question.
type record struct {
	target, function string
	tallies          map[string]tally
}

// A tally keeps no replies, so that memory does not grow with their length.
type tally struct {
	scores                         map[int]float64 // by attempt
	lifts                          map[int]liftSum // likewise
	invertedAt                     []int           // the turns
	statuses                       map[rewards.Status]int
	crashes, truncated, promptsCut int
	usage                          model.Usage
}

func (r *record) add(s *Sample) {
	t := r.tallies[s.Solver]
	if t.scores == nil {
		t = tally{scores: map[int]float64{}, lifts: map[int]liftSum{}, statuses: map[rewards.Status]int{}, usage: t.usage}
	} else if _, again := t.scores[s.Attempt]; again {
		return
	}
	t.scores[s.Attempt], t.lifts[s.Attempt] = s.Score, liftOf(s)
	t.statuses[s.Status]++
	t.usage.Add(s.Usage)
	if s.Status == rewards.Inverted {
		t.invertedAt = append(t.invertedAt, s.Turn)
	}
	if s.Outcome == runner.Crash {
		t.crashes++
	}
	if s.Truncated {
		t.truncated++
	}
	if s.PromptCut {
		t.promptsCut++
	}
	r.tallies[s.Solver] = t
}

func (r *record) missing(solver string, samples int) (attempts []int) {
	for n := range samples {
		if _, has := r.tallies[solver].scores[n]; !has {
			attempts = append(attempts, n)
		}
	}
	return attempts
}

func (r *record) solvers() (n int) {
	for _, t := range r.tallies {
		n += min(1, t.statuses[rewards.Inverted])
	}
	return n
}

func summarize(settings *Settings, records []*record) *Summary {
	summary := &Summary{Version: Format.Version, Settings: settings, Questions: len(records), Overall: tabulate(settings, "", records)}
	byTarget := map[string][]*record{}
	for _, r := range records {
		byTarget[r.target] = append(byTarget[r.target], r)
	}
	for _, target := range slices.Sorted(maps.Keys(byTarget)) {
		summary.Targets = append(summary.Targets, tabulate(settings, target, byTarget[target]))
	}
	return summary
}

func tabulate(settings *Settings, target string, records []*record) Table {
	table := Table{Target: target, Questions: len(records)}
	var lift liftSum
	for _, name := range append([]string{Evaluated}, settings.Baselines...) {
		row, n := Row{Solver: name, Label: settings.label(name), Statuses: map[rewards.Status]int{}}, settings.samplesOf(name)
		if settings.Turns > 1 {
			row.ByTurn = make([]int, settings.Turns)
		}
		for _, r := range records {
			t := r.tallies[name]
			for _, turn := range t.invertedAt {
				for i := max(turn, 1) - 1; i < len(row.ByTurn); i++ {
					row.ByTurn[i]++
				}
			}
			for attempt := range n { // in order, so that rounding is the same on every run
				row.MeanReward += t.scores[attempt]
				lift.add(t.lifts[attempt])
			}
			for status, count := range t.statuses {
				row.Statuses[status] += count
			}
			if t.statuses[rewards.Inverted] > 0 {
				if row.Solved++; r.solvers() == 1 {
					row.Alone++
				}
			}
			row.Crashes, row.Truncated, row.PromptsCut = row.Crashes+t.crashes, row.Truncated+t.truncated, row.PromptsCut+t.promptsCut
			row.Usage.Add(t.usage)
		}
		row.Samples = n * len(records)
		row.MeanReward /= float64(row.Samples)
		for k := 1; k < 2*settings.Samples; k *= 2 {
			row.Pass = append(row.Pass, pass(records, name, n, min(k, settings.Samples)))
		}
		table.Rows = append(table.Rows, row)
	}
	table.Lift = lift.lift()
	return table
}

func pass(records []*record, solver string, samples, k int) Pass {
	var clusters []cluster
	index := map[[2]string]int{}
	for _, r := range records {
		key := [2]string{r.target, r.function}
		if _, known := index[key]; !known {
			index[key], clusters = len(clusters), append(clusters, cluster{})
		}
		c := &clusters[index[key]]
		c.sum += passAtK(samples, r.tallies[solver].statuses[rewards.Inverted], min(k, samples))
		c.questions++
	}
	p := Pass{K: k}
	p.Value, p.Low, p.High = estimate(clusters)
	return p
}
