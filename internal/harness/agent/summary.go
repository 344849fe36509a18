package agent

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Text returns the account of a run for people to read.
func (r *Record) Text() string {
	var text strings.Builder
	var last Judgement
	for i, round := range r.Rounds {
		fmt.Fprintf(&text, "Round %d: %s after %v", i+1, round.Ending, time.Duration(round.Seconds)*time.Second)
		if tokens := round.Usage.Tokens(); tokens > 0 && round.Usage.Estimated {
			fmt.Fprintf(&text, ", about %d tokens", tokens)
		} else if tokens > 0 {
			fmt.Fprintf(&text, ", %d tokens", tokens)
		}
		if round.Usage.Cost > 0 {
			fmt.Fprintf(&text, ", cost %.2f", round.Usage.Cost)
		} else if round.Usage.Estimated {
			text.WriteString(", cost unknown")
		}
		fmt.Fprintf(&text, "%s\n", strings.TrimSuffix(": "+round.Error, ": "))
		last = round.Judgement
	}
	if r.Result != nil {
		last = r.Result.Judgement
	}
	if last.Refused != "" {
		fmt.Fprintf(&text, "Not checked: %s\n", last.Refused)
	}
	for _, verdict := range last.Verdicts {
		fmt.Fprintf(&text, "%s\n", Summary(verdict.Verdict))
		for _, gap := range verdict.Unchecked {
			fmt.Fprintf(&text, "  not checked: %s, because %s\n", gap.Check, gap.Why)
		}
		if verdict.Crash != nil && verdict.Crash.Bug {
			fmt.Fprintf(&text, "  candidate bug: %s, with the input %s\n", verdict.Crash.Kind, filepath.Join(r.Dir, verdict.Evidence, verdict.Crash.Input))
		}
	}
	if result := r.Result; result != nil {
		if len(result.Dropped) > 0 {
			fmt.Fprintf(&text, "Rejected, and taken out of $OUT: %s\n", strings.Join(result.Dropped, ", "))
		}
		if rejected := result.Harnesses(false); len(rejected) > 0 {
			fmt.Fprintf(&text, "Rejected, but still in the build: %s\n", strings.Join(rejected, ", "))
		}
		fmt.Fprintf(&text, "Result: %s\n", filepath.Join(r.Dir, ResultDir))
		if result.Submitted != "" {
			fmt.Fprintf(&text, "Submitted as %s\n", result.Submitted)
		}
	}
	fmt.Fprintf(&text, "Logs: %s\n", r.Dir)
	return text.String()
}

// Shortfall is nil for a record that has a result, unless its agent failed and so left its work undone.
func (r *Record) Shortfall() error {
	n := len(r.Rounds)
	switch failed := n > 0 && r.Rounds[n-1].Ending == Failed; {
	case failed && r.Result != nil:
		return fmt.Errorf("the accepted harnesses are kept, but the agent failed before it was done: %s", r.Rounds[n-1].Error)
	case failed:
		return fmt.Errorf("no harness was accepted, and the agent failed: %s", r.Rounds[n-1].Error)
	case r.Result == nil:
		return errors.New("no harness was accepted")
	}
	return nil
}

// FoundBug reports whether an accepted harness found a candidate bug.
func (r *Record) FoundBug() bool {
	return r.Result != nil && slices.ContainsFunc(r.Result.Verdicts, func(v Verdict) bool { return v.Accepted && v.Crash != nil && v.Crash.Bug })
}
