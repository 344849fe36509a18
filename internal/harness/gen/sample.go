package gen

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/model"
	"branchflip/internal/store"
)

// The files of an attempt, beside the gate's.
const (
	promptFile    = "prompt.txt"
	replyTextFile = "reply.txt"
	replyFile     = "reply.json"
	answerName    = "answer"
)

// The reasons for a rejection that the gate never sees.
const (
	reasonNoCode    = "no_code"
	reasonTruncated = "reply_truncated"
)

type storedReply struct {
	Version int `json:"version"`
	model.Reply
}

// An outcome is an attempt with all that the next prompt needs.
type outcome struct {
	Attempt
	asked   request
	answer  answer
	verdict *harness.Verdict // nil if the reply had no code
}

// runSample makes a sample's attempts. Each follows from those before it and keeps its
// reply and its verdict, so an interrupted sample is replayed from the disk for free.
func (t *task) runSample(ctx context.Context, number int) (*Sample, error) {
	sample, next := &Sample{Number: number}, request{step: Write}
	repairs, refinements := t.Settings.MaxRepairs, t.Settings.Refinements
	var history []outcome
	for {
		last, err := t.attempt(ctx, number, next, history)
		if err != nil && t.oneBudget && ctx.Err() == nil && t.asking.Err() != nil && history != nil && sample.Best().Accepted {
			return sample, nil // a Round adopts it, and does not come back to it
		} else if err != nil {
			return nil, err
		}
		history, sample.Attempts = append(history, last), append(sample.Attempts, last.Attempt)
		switch best := history[sample.Best().Number-1]; {
		case best.FoundBug && best.Accepted:
			return sample, nil
		case !last.Accepted && repairs > 0 && (!best.Accepted || !last.Built):
			repairs, next = repairs-1, t.prompter.followUp(ctx, history)
		case best.Accepted && refinements > 0 && len(best.verdict.CallBlockers())+len(t.uncalled(best)) > 0:
			refinements, next = refinements-1, t.prompter.refinement(best, t.uncalled(best))
		default:
			return sample, nil
		}
	}
}

// uncalled returns the functions that an accepted harness could also call, but for those that are to get their own.
func (t *task) uncalled(accepted outcome) []string {
	return slices.DeleteFunc(slices.Clone(accepted.verdict.Uncalled), func(signature string) bool {
		return slices.ContainsFunc(t.Benchmarks, func(b benchmark.Benchmark) bool { return b.Subject() == signature })
	})
}

func (t *task) attempt(ctx context.Context, sample int, r request, history []outcome) (o outcome, err error) {
	o.Number, o.Step, o.asked = len(history)+1, r.step, r
	dir := path.Join(t.output, "samples", fmt.Sprintf("%02d", sample), fmt.Sprintf("%02d", o.Number))
	o.Prompt, o.Reply = path.Join(dir, promptFile), path.Join(dir, replyTextFile)
	reply, err := t.reply(ctx, dir, r)
	if err != nil {
		return o, err
	}
	var found bool
	o.Usage = reply.Usage
	switch o.answer, found = parseReply(reply.Text); {
	case found:
		if err := t.judge(ctx, dir, &o, history); err != nil {
			return o, err
		}
	case reply.Truncated:
		o.Reason, o.Detail = reasonTruncated, "The last reply ran into the output limit before its code ended."
	default:
		o.Reason, o.Detail = reasonNoCode, "The last reply held no whole definition of the entry point."
	}
	t.Note("%s, sample %d, attempt %d (%s): %s", t.prompter.title(), sample, o.Number, o.Step, o.Outcome())
	return o, nil
}

// Outcome says in a few words what became of an attempt.
func (a Attempt) Outcome() string {
	switch {
	case !a.Accepted:
		return "rejected, " + a.Reason
	case a.FoundBug:
		return fmt.Sprintf("accepted, %d new lines and a candidate bug", a.NewLines)
	}
	return fmt.Sprintf("accepted, %d new lines", a.NewLines)
}

// reply returns an attempt's stored reply, or else asks for it.
func (t *task) reply(ctx context.Context, dir string, r request) (model.Reply, error) {
	stored := storedReply{Version: replyFormat.Version}
	err := replyFormat.Read(t.path(dir, replyFile), &stored)
	if !errors.Is(err, fs.ErrNotExist) {
		return stored.Reply, err
	}
	// A verdict on another reply must not be taken for this one's.
	if err := os.RemoveAll(t.path(dir)); err != nil {
		return stored.Reply, err
	}
	stored.Reply, err = t.ask(ctx, t.prompter, r, func(prompt string) error {
		return store.WriteBytes(t.path(dir, promptFile), []byte(prompt))
	})
	if err != nil {
		return stored.Reply, err
	}
	if err := store.WriteBytes(t.path(dir, replyTextFile), []byte(stored.Text)); err != nil {
		return stored.Reply, err
	}
	return stored.Reply, store.WriteJSON(t.path(dir, replyFile), stored)
}

// judge completes an outcome that has code. Code that the sample has had before is not run again.
func (t *task) judge(ctx context.Context, dir string, o *outcome, history []outcome) (err error) {
	if t.prompter.script == "" {
		o.answer.script = ""
	}
	if i := slices.IndexFunc(history, func(earlier outcome) bool { return earlier.answer == o.answer }); i >= 0 {
		o.verdict, o.Harness, o.Logs = history[i].verdict, history[i].Harness, history[i].Logs
	} else {
		o.Harness = path.Join(dir, answerName+path.Ext(t.prompter.harness))
		if o.verdict, err = t.verdict(ctx, dir, o); err != nil {
			return err
		}
		for _, gap := range o.verdict.Unchecked {
			t.Note("warning: %s was not checked for %s: %s", gap.Check, t.path(o.Harness), gap.Why)
		}
		for _, name := range o.verdict.Logs {
			o.Logs = append(o.Logs, path.Join(dir, name))
		}
	}
	o.note(o.verdict)
	return nil
}

// note takes over what a verdict says.
func (a *Attempt) note(v *harness.Verdict) {
	a.Built, a.Accepted, a.Reason = v.Built, v.Accepted, string(v.Reason)
	a.Crashed, a.FoundBug = v.Crash != nil, v.Crash != nil && v.Crash.Bug
	a.Coverage, a.PCCoverage = float64(v.CoveredLines)/float64(max(v.TotalLines, 1)), v.Coverage
	if a.LineCoverageDiff, a.NewLines = v.LineCoverageDiff, v.NewLineCount; !v.Accepted {
		a.Detail = strings.TrimSpace(v.Message + " " + errorLine.FindString(v.BuildErrors))
	}
}

// verdict returns an attempt's stored verdict, or else asks the gate.
func (t *task) verdict(ctx context.Context, dir string, o *outcome) (*harness.Verdict, error) {
	if stored, err := harness.LoadVerdict(t.path(dir)); !errors.Is(err, fs.ErrNotExist) {
		return stored, err
	}
	candidate := harness.Candidate{
		Code: []byte(o.answer.code + "\n"), Replaces: t.prompter.fuzzer, Function: t.benchmark.Function(), Subject: t.benchmark.Subject(), Dir: t.path(dir),
	}
	if err := store.WriteBytes(t.path(o.Harness), candidate.Code); err != nil {
		return nil, err
	}
	if o.answer.script != "" {
		candidate.Script = []byte(o.answer.script + "\n")
		if err := store.WriteBytes(t.path(dir, answerName+".sh"), candidate.Script); err != nil {
			return nil, err
		}
	}
	if err := t.checks.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.checks.Release(1)
	return t.gate.Check(ctx, candidate)
}

// path returns where a file of the work directory is.
func (t *task) path(parts ...string) string { return filepath.Join(t.Dir, filepath.Join(parts...)) }
