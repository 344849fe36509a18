// Package corpus keeps a corpus's coverage in fewer and smaller files.
package corpus

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/parallel"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/questions"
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

func (s *Size) add(in *input) { s.Files, s.Bytes = s.Files+1, s.Bytes+int64(len(in.data)) }

// minimizer is a Job in progress.
type minimizer struct {
	Job
	meter
	summary Summary
	dir     string // which becomes Out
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
	m := &minimizer{Job: j, meter: newMeter(opened, target.Sources()), summary: Summary{Version: 1, Target: target.Name, Warnings: []string{}}}
	if len(m.functions) == 0 {
		return nil, fmt.Errorf("src_files selects no function of %s: name files as branchflip cover lists them", target.Name)
	}
	return &m.summary, store.CreateDir(j.Out, func(dir string) error {
		m.dir = dir
		return m.fill(ctx, corpus.Seeds)
	})
}

func (m *minimizer) fill(ctx context.Context, seeds []questions.Seed) error {
	passing, failing, before, err := m.choose(ctx, seeds)
	if err == nil && m.ShrinkTime > 0 {
		passing, err = m.shrinkAll(ctx, passing)
	}
	if err != nil {
		return err
	}
	kept := append(passing, failing...)
	for _, in := range kept {
		if err := m.write(in); err != nil {
			return err
		} else if in.fails {
			m.warnf("%s fails (%s), but is kept whole as %s, since no other input has its coverage", project.ShortPath(in.name), in.outcome, store.InputName(in.data))
		}
	}
	return m.check(ctx, kept, before)
}

func (m *minimizer) write(in *input) error {
	path := filepath.Join(m.dir, store.InputName(in.data))
	if store.Exists(path) {
		return nil
	}
	m.summary.After.add(in)
	return os.WriteFile(path, in.data, 0o666)
}

func (m *minimizer) warnf(format string, args ...any) {
	m.summary.Warnings = append(m.summary.Warnings, fmt.Sprintf(format, args...))
}

// choose returns inputs that have all the features of the seeds, and those features. Since the seeds are in order of size,
// each feature goes to the smallest that has it, and to one that fails as a last resort. It writes the seeds in doubt as they are.
func (m *minimizer) choose(ctx context.Context, seeds []questions.Seed) (passing, failing []*input, all holders, _ error) {
	const atOnce = 256 // bounds the memory for those that add nothing
	all, passed, failures, doubted := holders{}, holders{}, 0, map[string][]string{}
	for batch := range slices.Chunk(seeds, atOnce) {
		inputs, err := parallel.Map(ctx, m.Config().Workers, batch, m.progress("Running seeds", m.summary.Before.Files, len(seeds)), m.measureSeed)
		if err != nil {
			return nil, nil, nil, err
		}
		for _, in := range inputs {
			if m.summary.Before.add(in); in.doubt != "" {
				if err := m.write(in); err != nil {
					return nil, nil, nil, err
				}
				doubted[in.doubt] = append(doubted[in.doubt], project.ShortPath(in.name))
			} else if isNew := len(all.add(in)) > 0; in.fails {
				if failures++; isNew {
					failing = append(failing, in)
				}
			} else if len(passed.add(in)) > 0 {
				passing = append(passing, in)
			}
		}
	}
	for _, doubt := range slices.Sorted(maps.Keys(doubted)) {
		names := doubted[doubt]
		m.warnf("kept %s whole, such as %s, whose coverage is unknown: %s", project.Counted(len(names), "input"), names[0], doubt)
	}
	failing = slices.DeleteFunc(failing, func(in *input) bool { return len(passed.add(in)) == 0 })
	if left := failures - len(failing); left > 0 {
		m.warnf("left out %s that added no coverage: branchflip replay makes findings of the old corpus", project.Counted(left, "failing input"))
	}
	return withoutSpares(passing), failing, all, nil
}

// check runs the result once more, which shows a target that does not always do the same.
func (m *minimizer) check(ctx context.Context, kept []*input, before holders) error {
	again, err := parallel.Map(ctx, m.Config().Workers, kept, m.progress("Checking", 0, len(kept)), func(ctx context.Context, in *input) (*input, error) {
		return m.measure(ctx, in.name, in.data)
	})
	if err != nil {
		return err
	}
	after := holdersOf(again)
	m.summary.Before.Outcomes, m.summary.After.Outcomes = before.outcomes(), after.outcomes()
	if maps.DeleteFunc(before, func(f feature, _ int) bool { return after[f] > 0 }); len(before) > 0 {
		m.warnf("%s does not always do the same, and a second run of the result missed some of the coverage: keep the old corpus, or try --deterministic", m.summary.Target)
	}
	return nil
}

// progress returns what reports a stage, of whose total some items were done before.
func (m *minimizer) progress(stage string, before, total int) func(int) {
	if m.Progress == nil {
		return nil
	}
	return func(done int) { m.Progress(stage, before+done, total) }
}
