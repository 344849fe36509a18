// Package corpus keeps a corpus's coverage in fewer and smaller files.
package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"branchflip/internal/builder"
	"branchflip/internal/project"
	"branchflip/internal/shrink"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

// Job minimises one target's corpus.
type Job struct {
	Targets *project.Selection
	// Out is a new or empty directory, outside the corpus.
	Out string
	// ShrinkTime bounds the cutting of files. With 0 they are only chosen.
	ShrinkTime time.Duration
	Progress   func(stage string, done, total int) // may be nil
}

// Summary says what a Job did.
type Summary struct {
	Version int    `json:"version"`
	Target  string `json:"target"`
	Before  Size   `json:"before"`
	// After has the outcomes of a last run of the files that were written.
	After Size `json:"after"`
	// Unfinished reports that the time for shrinking ran out.
	Unfinished bool     `json:"unfinished"`
	Warnings   []string `json:"warnings"`
}

// Size describes a corpus.
type Size struct {
	Files    int   `json:"files"`
	Bytes    int64 `json:"bytes"`
	Outcomes int   `json:"branch_outcomes"`
}

// minimizer is a Job in progress.
type minimizer struct {
	Job
	meter
	Summary
}

// Minimize builds the target's coverage variant and writes Out, which appears whole or not at all.
func (j Job) Minimize(ctx context.Context) (*Summary, error) {
	if j.Out == "" {
		return nil, project.Usagef("name the directory for the smaller corpus with -o")
	} else if j.ShrinkTime < 0 {
		return nil, project.Usagef("--shrink-time cannot be negative")
	} else if used, err := store.HasEntries(j.Out); used || err != nil {
		return nil, project.Usagef("-o %s is not a new or empty directory: choose another", j.Out)
	}
	target, err := j.Targets.Built(ctx, builder.Coverage)
	if err != nil {
		return nil, err
	} else if err := cmp.Or(target.CheckProgram(), project.CheckOutside(j.Out, target.Corpus)); err != nil {
		return nil, err
	}
	corpus, err := target.OpenCorpus()
	if err != nil {
		return nil, err
	}
	defer corpus.Close()
	opened, err := j.Targets.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	m := &minimizer{j, newMeter(opened, target.Sources()), Summary{Version: 1, Target: target.Name, Warnings: []string{}}}
	if len(m.functions) == 0 {
		return nil, fmt.Errorf("src_files selects no function of %s: name files as branchflip cover lists them", target.Name)
	}
	return &m.Summary, store.CreateDir(j.Out, func(dir string) error { return m.fill(ctx, dir, corpus.Seeds) })
}

func (m *minimizer) fill(ctx context.Context, dir string, seeds []questions.Seed) error {
	write := func(data []byte) error {
		path := filepath.Join(dir, store.InputName(data))
		if !store.Exists(path) {
			m.After.Files, m.After.Bytes = m.After.Files+1, m.After.Bytes+int64(len(data))
		}
		return os.WriteFile(path, data, 0o666)
	}
	var runnable []questions.Seed
	for _, seed := range seeds {
		if m.Before.Files, m.Before.Bytes = m.Before.Files+1, m.Before.Bytes+seed.Size; seed.Size <= int64(m.Config().MaxInput) {
			runnable = append(runnable, seed)
		} else if data, err := seed.Read(math.MaxInt32); err != nil {
			return fmt.Errorf("the input %s: %w", seed.Name, err)
		} else if err := write(data); err != nil {
			return err
		} else {
			m.warnf("%s is kept whole, since it exceeds max_input and its coverage is unknown", project.ShortPath(seed.Name))
		}
	}
	passing, failing, before, err := m.choose(ctx, runnable)
	if err == nil && m.ShrinkTime > 0 {
		passing, err = m.shrinkAll(ctx, passing)
	}
	if err != nil {
		return err
	}
	kept := append(passing, failing...)
	for _, in := range kept {
		if err := write(in.data); err != nil {
			return err
		} else if in.fails() {
			m.warnf("%s fails (%s), but is kept whole as %s, since no other input has its coverage", project.ShortPath(in.name), in.outcome, store.InputName(in.data))
		}
	}
	return m.check(ctx, kept, before)
}

func (m *minimizer) warnf(format string, args ...any) {
	m.Warnings = append(m.Warnings, fmt.Sprintf(format, args...))
}

// choose returns inputs that have all the features of the seeds, and those features. Since the seeds
// are in order of size, each feature goes to the smallest that has it. One that fails is the last resort.
func (m *minimizer) choose(ctx context.Context, seeds []questions.Seed) (passing, failing []*input, all holders, _ error) {
	const atOnce = 256 // bounds the memory for those that add nothing
	all, passed, failures := holders{}, holders{}, 0
	for done := 0; done < len(seeds); done += atOnce {
		batch := seeds[done:min(done+atOnce, len(seeds))]
		inputs, err := m.each(ctx, "Running seeds", done, len(batch), len(seeds), func(ctx context.Context, i int) (*input, error) {
			data, err := batch[i].Read(m.Config().MaxInput)
			if err != nil {
				return nil, fmt.Errorf("the input %s: %w", batch[i].Name, err)
			}
			return m.measure(ctx, batch[i].Name, data)
		})
		if err != nil {
			return nil, nil, nil, err
		}
		for _, in := range inputs {
			if isNew := len(all.add(in)) > 0; in.fails() {
				if failures++; isNew {
					failing = append(failing, in)
				}
			} else if len(passed.add(in)) > 0 {
				passing = append(passing, in)
			}
		}
	}
	failing = slices.DeleteFunc(failing, func(in *input) bool { return len(passed.add(in)) == 0 })
	if left := failures - len(failing); left > 0 {
		m.warnf("left out %s that added no coverage: branchflip replay makes findings of the old corpus", project.Counted(left, "failing input"))
	}
	return withoutSpares(passing), failing, all, nil
}

// shrinkAll makes each input answer for the features that no earlier one has, so that all can be cut at once.
func (m *minimizer) shrinkAll(ctx context.Context, inputs []*input) ([]*input, error) {
	h, owned := holders{}, make([][]feature, len(inputs))
	for i, in := range inputs {
		owned[i] = h.add(in)
	}
	end, unfinished := time.Now().Add(m.ShrinkTime), make([]bool, len(inputs))
	shrunk, err := m.each(ctx, "Shrinking", 0, len(inputs), len(inputs), func(ctx context.Context, i int) (*input, error) {
		// The small ones come first, and leave to the large ones what they do not use of their share.
		turns := (len(inputs)-i-1)/m.Config().Workers + 1
		in, err := m.shrink(ctx, inputs[i], owned[i], time.Now().Add(time.Until(end)/time.Duration(turns)))
		if unfinished[i] = errors.Is(err, context.DeadlineExceeded); unfinished[i] {
			err = ctx.Err()
		}
		return in, err
	})
	if err != nil {
		return nil, err
	}
	m.Unfinished = slices.Contains(unfinished, true)
	return withoutSpares(shrunk), nil
}

// shrink returns the smallest input found by a deadline that has some features, and ends no worse.
func (m *minimizer) shrink(ctx context.Context, in *input, features []feature, until time.Time) (*input, error) {
	// Stopping a run costs a restart of the target, so that is kept for one that hangs.
	ctx, cancel := context.WithDeadline(ctx, until.Add(250*time.Millisecond))
	defer cancel()
	good := func(trial *input) bool {
		return (trial.outcome == in.outcome || trial.outcome == runner.OK) && trial.has(features)
	}
	_, err := shrink.Input(ctx, in.data, func(ctx context.Context, trials [][]byte) (int, error) {
		for i, data := range trials {
			if time.Now().After(until) {
				return -1, context.DeadlineExceeded
			} else if len(data) == 0 { // fuzzers take no empty seed
				continue
			}
			trial, err := m.measure(ctx, in.name, data)
			if err == nil && good(trial) { // twice, so that luck is not taken for coverage
				trial, err = m.measure(ctx, in.name, data)
			}
			if err != nil {
				return -1, err
			} else if good(trial) {
				in = trial
				return i, nil
			}
		}
		return -1, nil
	})
	return in, err
}

// check runs the result once more, which shows a target that does not always do the same.
func (m *minimizer) check(ctx context.Context, kept []*input, before holders) error {
	again, err := m.each(ctx, "Checking", 0, len(kept), len(kept), func(ctx context.Context, i int) (*input, error) {
		return m.measure(ctx, kept[i].name, kept[i].data)
	})
	if err != nil {
		return err
	}
	after, lost := holdersOf(again), holders{}
	for f := range before {
		if after[f] == 0 {
			lost[f] = 1
		}
	}
	if m.Before.Outcomes, m.After.Outcomes = before.outcomes(), after.outcomes(); len(lost) > 0 {
		m.warnf("%s does not always do the same, and a second run of the result missed some coverage (%s): try --deterministic",
			m.Summary.Target, project.Counted(lost.outcomes(), "branch outcome"))
	}
	return nil
}

// each makes n inputs, as many at once as the target can run. They are a stage's next ones, after done of its total.
func (m *minimizer) each(ctx context.Context, stage string, done, n, total int, produce func(context.Context, int) (*input, error)) ([]*input, error) {
	var mu sync.Mutex
	inputs := make([]*input, n)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(m.Config().Workers)
	for i := range n {
		group.Go(func() (err error) {
			inputs[i], err = produce(ctx, i)
			mu.Lock()
			defer mu.Unlock()
			if done++; m.Progress != nil {
				m.Progress(stage, done, total)
			}
			return err
		})
	}
	return inputs, group.Wait()
}
