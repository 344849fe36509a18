package campaign

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/project"
)

func (s Stats) elapsed() time.Duration { return time.Duration(s.Seconds) * time.Second }

// Line describes a campaign in one line, for a log.
func (s Stats) Line() string {
	if s.Model == "" {
		return fmt.Sprintf("%s, %v: %s, %s, %s in the corpus, %s",
			s.Target, s.elapsed(), project.Counted(int(*s.Executions), "execution"), project.Counted(s.Edges, "edge"), project.Counted(s.Inputs, "input"), project.Counted(s.Bugs, "bug"))
	}
	return fmt.Sprintf("%v: %d outcomes, %d asks, %d solved, %d bugs; %s", s.elapsed(), s.Coverage.Total, s.Asks.Total().Requests, s.Answered, s.Bugs, s.State)
}

// Lines describe a campaign in full.
func (s Stats) Lines() []string {
	if s.Model == "" {
		return []string{s.Line()}
	}
	fuzzer, kept := project.Counted(s.Inputs, "input")+" measured", "an unknown number"
	if s.Backlog > 0 {
		fuzzer += fmt.Sprintf(", %d to go", s.Backlog)
	}
	if s.Executions != nil {
		fuzzer += fmt.Sprintf(", %d executions", *s.Executions)
	}
	if s.Kept != nil {
		kept = fmt.Sprint(*s.Kept)
	}
	lines := []string{
		fmt.Sprintf("%s with %s, %v: %s", s.Target, s.Model, s.elapsed(), s.State),
		fmt.Sprintf("  coverage   %d branch outcomes: seeds %d, fuzzer %d, answers %d", s.Coverage.Total, s.Coverage.Seeds, s.Coverage.Fuzzer, s.Coverage.Model),
		"  fuzzer     " + fuzzer,
		fmt.Sprintf("  questions  %d asked in %d asks, %d solved (%d on a repeat)", s.Questions(), s.Asked, s.Answered, s.Reanswered),
		fmt.Sprintf("  new seeds  %d offered; the fuzzer read %d and kept %s", s.Offered, s.Read, kept),
		fmt.Sprintf("  bugs       %d", s.Bugs),
	}
	if s.Skipped > 0 {
		lines[3] += fmt.Sprintf(", %d refused by the server", s.Skipped)
	}
	if s.Unreproduced > 0 {
		lines[len(lines)-1] += fmt.Sprintf(", and %d crashes or timeouts that did not recur", s.Unreproduced)
	}
	if s.Standalone {
		lines[1] = fmt.Sprintf("  coverage   %d branch outcomes: seeds %d, answers %d", s.Coverage.Total, s.Coverage.Seeds, s.Coverage.Model)
		lines[2], lines[4] = "  corpus     "+fuzzer, fmt.Sprintf("  new seeds  %d written", s.Offered)
	}
	if s.Spent.Cost > 0 {
		lines = append(lines, fmt.Sprintf("  spent      %d tokens, costing %.4f", s.Spent.Tokens, s.Spent.Cost))
	} else if s.Spent.Tokens > 0 {
		lines = append(lines, fmt.Sprintf("  spent      %d tokens", s.Spent.Tokens))
	}
	if slices.ContainsFunc(s.Models, func(label string) bool { return label != s.Model }) {
		lines = append(lines, "  replies by "+strings.Join(s.Models, ", "))
	}
	return lines
}

// Table has a line for each kind of ask, below a header.
func (yields Yields) Table() []string {
	lines := []string{fmt.Sprintf("  %-10s %8s %10s %13s %15s", "ask", "requests", "tokens", "new outcomes", "per 1000 tokens")}
	for _, kind := range attempt.Kinds {
		if y, ok := yields[kind]; ok {
			rate := "-"
			if y.Tokens > 0 {
				rate = fmt.Sprintf("%.1f", 1000*float64(y.NewOutcomes)/float64(y.Tokens))
			}
			lines = append(lines, fmt.Sprintf("  %-10s %8d %10d %13d %15s", kind, y.Requests, y.Tokens, y.NewOutcomes, rate))
		}
	}
	return lines
}
