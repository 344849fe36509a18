package findings

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"branchflip/internal/store"
	"branchflip/questions"
)

// maxReplayed is the size of the largest input that is replayed.
const maxReplayed = 64 << 20

// The size of a batch of inputs for one process.
const batchInputs, batchBytes = 256, 8 << 20

// Replayed is the result of a regression test.
type Replayed struct {
	Version int    `json:"version"`
	Target  string `json:"target"`
	Cases   []Case `json:"inputs"`
	// Failing are the findings that the inputs showed, and Fixed those that were open and passed.
	Failing []*Finding `json:"failing"`
	Fixed   []*Finding `json:"fixed"`
	// Unchecked are the ids of open findings that passed on a build which may be unable to show them.
	Unchecked []string `json:"unchecked,omitempty"`
	// Hidden says, by id, why open findings that passed may only have been hidden by the target's options or by the sandbox.
	Hidden map[string]string `json:"hidden,omitempty"`
	// Cut counts the inputs that were longer than the target's max_len.
	Cut int `json:"cut,omitempty"`
}

// Case is one input's result.
type Case struct {
	Name string `json:"name"`
	// Finding is the id of the bug that it shows, or "" if it passed.
	Finding string `json:"finding,omitempty"`
}

// ReplayOptions say what to replay.
type ReplayOptions struct {
	Seeds []questions.Seed
	// Findings adds the inputs of all the target's findings, whose statuses are then brought up to date.
	Findings bool
	// Conclusive reports that the first program can show any of the target's bugs.
	// Otherwise it can only clear the findings that it showed itself.
	Conclusive bool
	Progress   func(stage string, done, total int) // may be nil
}

// trial is an input to replay. It is read when its turn comes.
type trial struct {
	name  string
	read  func(limit int) ([]byte, error)
	owner *Finding // whose smallest input it is
}

// Replay runs inputs on the first program, and makes findings of the failures.
func (c *Collector) Replay(ctx context.Context, o ReplayOptions) (_ *Replayed, err error) {
	var known []*Finding
	if o.Findings {
		if known, err = c.Store.List(c.Target); err != nil {
			return nil, err
		}
	}
	result, trials := &Replayed{Version: Version, Target: c.Target, Cases: []Case{}, Failing: []*Finding{}, Fixed: []*Finding{}}, trialsOf(known, o.Seeds)
	for len(result.Cases) < len(trials) {
		if o.Progress != nil {
			o.Progress("Replaying", len(result.Cases), len(trials))
		}
		if err := c.replaySome(ctx, trials[len(result.Cases):], result); err != nil {
			return nil, err
		}
	}
	result.Hidden = map[string]string{}
	for _, f := range known {
		switch reason := c.Options.mayHide(f); {
		case f.Status != Open || result.finding(f.ID) != nil:
		case !slices.Contains(result.Cases, Case{Name: f.InputPath()}): // another bug came first, and may hide this one
		case (!o.Conclusive || f.needsOwnBuild()) && f.Command != c.Programs[0].Command():
			result.Unchecked = append(result.Unchecked, f.ID)
		case reason != "":
			result.Hidden[f.ID] = reason
		default:
			if err := c.confirmFix(ctx, f, result); err != nil {
				return nil, err
			}
		}
	}
	return result, nil
}

// confirmFix marks a finding as fixed if its input also passes by itself, and is denied nothing new.
func (c *Collector) confirmFix(ctx context.Context, f *Finding, result *Replayed) error {
	own, passing := trialsOf([]*Finding{f}, nil)[:1], Case{Name: f.InputPath()}
	input, err := own[0].read(maxReplayed)
	if err != nil {
		return err
	}
	denied, passed, err := c.Programs[0].Denials(ctx, input)
	if err == nil && !passed { // the inputs before it in one process may have hidden the bug
		result.Cases = slices.DeleteFunc(result.Cases, func(c Case) bool { return c == passing })
		err = c.replaySome(ctx, own, result)
	}
	if err != nil || !slices.Contains(result.Cases, passing) {
		return err
	}
	if anew := without(denied, f.Denied); len(anew) > 0 {
		result.Hidden[f.ID] = "it may have stopped short (" + strings.Join(anew, "; ") + ")"
		return nil
	}
	result.Fixed = append(result.Fixed, f)
	return c.Store.update(f, func(f *Finding) error { f.Status = Fixed; return nil })
}

// needsOwnBuild reports a bug that no build with AddressSanitizer can show.
func (r *Report) needsOwnBuild() bool {
	return r.Tool == "MemorySanitizer" || r.Tool == "ThreadSanitizer"
}

// trialsOf puts each finding's smallest input first, so that all know their present lines before other inputs are matched to them.
func trialsOf(known []*Finding, seeds []questions.Seed) []trial {
	var first, rest []trial
	for _, f := range known {
		for i, path := range f.Inputs() {
			read := func(limit int) ([]byte, error) { return store.Read(path, int64(limit>>20), "an input") }
			if i == 0 {
				first = append(first, trial{path, read, f})
			} else {
				rest = append(rest, trial{name: path, read: read})
			}
		}
	}
	for _, seed := range seeds {
		rest = append(rest, trial{name: seed.Name, read: seed.Read})
	}
	return append(first, rest...)
}

// replaySome adds at least one case to the result.
func (c *Collector) replaySome(ctx context.Context, trials []trial, result *Replayed) error {
	var inputs [][]byte
	for size := 0; len(inputs) < min(len(trials), batchInputs) && size < batchBytes; {
		input, err := trials[len(inputs)].read(maxReplayed)
		if err != nil {
			return fmt.Errorf("the input %s: %w", trials[len(inputs)].name, err)
		}
		inputs, size = append(inputs, input), size+len(input)
	}
	passed, report, err := c.Programs[0].FirstFailure(ctx, inputs)
	if isTooLarge(err) {
		return fmt.Errorf("the input %s: %w", trials[passed].name, err)
	} else if err != nil {
		return err
	} else if report == nil {
		passed = len(inputs)
	}
	for _, input := range inputs[:min(passed+1, len(inputs))] {
		if len(c.Options.cut(input)) < len(input) {
			result.Cut++
		}
	}
	for _, t := range trials[:passed] {
		result.Cases = append(result.Cases, Case{Name: t.name})
	}
	if report == nil {
		return nil
	}
	if err := c.checkDenials(ctx, c.Programs[0], inputs[passed], report); err != nil {
		return fmt.Errorf("the input %s: %w", trials[passed].name, err)
	}
	failed, s := trials[passed], &sighting{finding: trials[passed].owner}
	if failed.owner != nil && (failed.owner.sameFunction(report) || failed.owner.SameBug(report)) {
		err = c.reopen(failed.owner, report, c.Programs[0])
	} else {
		s, err = c.file(ctx, Crash{c.Options.cut(inputs[passed]), "a replay", report}, c.Programs[0])
	}
	if err != nil {
		return err
	}
	if err := errors.Join(c.finish(ctx, s), ctx.Err()); err != nil {
		return err
	}
	if result.Cases = append(result.Cases, Case{failed.name, s.finding.ID}); result.finding(s.finding.ID) == nil {
		result.Failing = append(result.Failing, s.finding)
	}
	return nil
}

func (r *Replayed) finding(id string) *Finding {
	if i := slices.IndexFunc(r.Failing, func(f *Finding) bool { return f.ID == id }); i >= 0 {
		return r.Failing[i]
	}
	return nil
}

// Failures counts the inputs that failed.
func (r *Replayed) Failures() (n int) {
	for _, c := range r.Cases {
		if c.Finding != "" {
			n++
		}
	}
	return n
}
