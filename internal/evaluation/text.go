package evaluation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"branchflip/rewards"
)

// String lays a summary out for a terminal.
func (s *Summary) String() string {
	var out strings.Builder
	tables := s.Targets
	if len(tables) > 1 {
		overall := s.Overall
		overall.Target = "all targets"
		tables = append(slices.Clip(tables), overall)
	}
	for _, table := range tables {
		fmt.Fprintf(&out, "%s: %d questions, %d samples each, %s preset\n", table.Target, table.Questions, s.Settings.Samples, s.Settings.Preset)
		out.WriteString(columns(table.rates()) + "\n" + columns(table.statuses()) + "\n")
		if row := table.Rows[0]; row.ByTurn != nil {
			counts := strings.ReplaceAll(strings.Trim(fmt.Sprint(row.ByTurn), "[]"), " ", ", ")
			fmt.Fprintf(&out, "  A sample had up to %d turns. Inverted by the end of each: %s of %d.\n", len(row.ByTurn), counts, row.Samples)
		}
		if table.Lift != nil {
			fmt.Fprintf(&out, "  %s\n\n", table.Lift)
		}
	}
	out.WriteString("In brackets: 95% intervals. Alone: questions that no other row solved.\n")
	if u := s.Spent; u.Tokens() > 0 {
		fmt.Fprintf(&out, "Tokens: %d in prompts, %d in replies", u.PromptTokens, u.CompletionTokens)
		if u.Estimated {
			out.WriteString(" (estimated)")
		}
		if u.Cost > 0 {
			fmt.Fprintf(&out, "; cost %.4g", u.Cost)
		}
		out.WriteString(".\n")
	}
	if row := s.Overall.Rows[0]; row.Truncated > 0 {
		fmt.Fprintf(&out, "The output limit of %d tokens ended %d of %d replies; --max-tokens raises it.\n", s.Settings.MaxTokens, row.Truncated, row.Samples)
	}
	if row := s.Overall.Rows[0]; row.PromptsCut > 0 {
		fmt.Fprintf(&out, "The server seems to have cut %d prompts; give it a larger context.\n", row.PromptsCut)
	}
	if s.Questions < s.Settings.Questions {
		fmt.Fprintf(&out, "Unfinished: these figures cover %d of %d questions.\n", s.Questions, s.Settings.Questions)
	}
	if len(s.Unanswered) > 0 {
		fmt.Fprintf(&out, "Requests without a reply: %s.\n", byStatus(s.Unanswered))
	}
	return out.String()
}

func byStatus(counts map[rewards.Status]int) string {
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[status], " ", status))
	}
	return strings.Join(parts, ", ")
}

// rates shows the least and the greatest k; the JSON has those between.
func (t Table) rates() (lines [][]string) {
	for i, row := range t.Rows {
		header, cells := []string{"solver"}, []string{row.Label}
		for j, p := range row.Pass {
			if j == 0 || j == len(row.Pass)-1 {
				header = append(header, fmt.Sprintf("pass@%d", p.K))
				cells = append(cells, fmt.Sprintf("%.1f%% [%.1f, %.1f]", 100*p.Value, 100*p.Low, 100*p.High))
			}
		}
		if i == 0 {
			lines = append(lines, append(header, "reward", "solved", "alone"))
		}
		lines = append(lines, append(cells, fmt.Sprintf("%.3f", row.MeanReward), fmt.Sprint(row.Solved), fmt.Sprint(row.Alone)))
	}
	return lines
}

func (t Table) statuses() [][]string {
	shown := []rewards.Status{rewards.Inverted, rewards.Reached, rewards.Missed, rewards.Copied, rewards.Malformed}
	if t.Rows[0].Statuses[Truncated] > 0 {
		shown = append(shown, Truncated)
	}
	header := []string{"samples"}
	for _, status := range shown {
		header = append(header, string(status))
	}
	lines := [][]string{append(header, "crashes")}
	for _, row := range t.Rows {
		cells := []string{row.Label}
		for _, status := range shown {
			cells = append(cells, fmt.Sprint(row.Statuses[status]))
		}
		lines = append(lines, append(cells, fmt.Sprint(row.Crashes)))
	}
	return lines
}

func columns(lines [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range lines {
		_, _ = fmt.Fprintln(w, "  "+strings.Join(cells, "\t")) // a Builder cannot fail
	}
	_ = w.Flush()
	return out.String()
}
