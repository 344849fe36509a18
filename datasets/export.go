// Package datasets exports questions for reinforcement learning: train and test
// splits in verl's schema, a dataset card, a manifest, and a bundle of files that
// trains on them with verl or TRL.
package datasets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"

	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// SharedWithHoldout is why a question is dropped if its function is in the held-out target too.
const SharedWithHoldout questions.Reason = "shared_with_holdout"

// Source is one target's part of a dataset.
type Source struct {
	// Target has at least its Name and Program.
	Target runner.Config
	// Questions is iterated several times.
	Questions iter.Seq2[*questions.Question, error]
	Report    questions.Report
	// Blind, if set, goes to the card and the manifest.
	Blind *rewards.Blind
}

// Options tune Export.
type Options struct {
	Format Format `json:"format"`
	// TestFraction is about the share of functions that go to the test split.
	TestFraction float64 `json:"test_fraction"`
	// Holdout, if set, names the target that is the whole test split.
	Holdout string `json:"holdout_target"`
	// SFT also exports the questions that have a witness as whole conversations.
	SFT bool `json:"sft"`
	// WithTargets packs the targets' programs and libraries, and Scorer, so that
	// the directory works on another machine.
	WithTargets bool `json:"with_targets"`
	// Scorer is the path of the branchflip binary to pack, if any.
	Scorer string `json:"-"`
	// Questions records, for the manifest, how the questions were made.
	Questions map[string]any `json:"questions"`
	// Generator names the exporting program and its version.
	Generator string `json:"-"`
}

// Export writes a dataset to a directory, replacing an earlier one there. Rows
// are streamed, and the same sources always give the same bytes.
func Export(ctx context.Context, dir string, sources []Source, options Options) (_ *Manifest, err error) {
	if options.Format, err = ParseFormat(string(options.Format)); err != nil {
		return nil, err
	}
	if !(options.TestFraction >= 0 && options.TestFraction < 1) {
		return nil, errors.New("the test fraction must be at least 0 and less than 1")
	}
	e := exporter{sources: sources, manifest: &Manifest{
		Version: Version, QuestionVersion: questions.Version, Generator: options.Generator, Options: options,
		Splits: map[string]*Split{}, SFT: map[string]*Split{}, Files: map[string]string{},
	}}
	if e.splitter, err = newSplitter(sources, options); err != nil {
		return nil, err
	}
	if err := e.describe(); err != nil {
		return nil, err
	}
	if err := replace(dir, func(s *stage) error { return e.write(ctx, s) }); err != nil {
		return nil, err
	}
	return e.manifest, nil
}

func (e *exporter) write(ctx context.Context, s *stage) error {
	e.stage = s
	for _, name := range []string{train, test} {
		if err := e.writeSplit(ctx, name); err != nil {
			return err
		}
	}
	if err := e.writeBundle(); err != nil {
		return err
	}
	if err := e.writeConfig(ctx); err != nil {
		return err
	}
	if err := e.writeDescriptions(); err != nil {
		return err
	}
	return ctx.Err()
}

type exporter struct {
	sources  []Source
	splitter *splitter
	stage    *stage
	manifest *Manifest
}

// describe fills in the manifest's targets and splits.
func (e *exporter) describe() error {
	m, families := e.manifest, map[string]bool{}
	count := func(splits map[string]*Split, dir, name string, q *questions.Question) {
		if splits[name] == nil {
			splits[name] = &Split{File: dir + name + "." + string(m.Options.Format)}
		}
		split := splits[name]
		split.Rows++
		split.MaxPromptTokens = max(split.MaxPromptTokens, q.PromptTokens)
		if key := dir + "\x00" + family(q); !families[key] {
			families[key] = true
			split.Functions++
		}
	}
	for _, source := range e.sources {
		t, err := describeTarget(source)
		if err != nil {
			return err
		}
		for q, err := range source.Questions {
			if err != nil {
				return err
			}
			name := e.splitter.splitOf(q)
			if name == "" {
				drop(&t.Report, q, SharedWithHoldout)
				continue
			}
			t.Rows[name]++
			count(m.Splits, "", name, q)
			if m.Options.SFT && q.Witness != nil {
				count(m.SFT, "sft/", name, q)
			}
		}
		m.Targets = append(m.Targets, t)
	}
	switch holdout := m.Options.Holdout; {
	case holdout != "" && m.Splits[test] == nil:
		return fmt.Errorf("the held-out target %q has no questions in this export: name one of its targets", holdout)
	case holdout != "" && m.Splits[train] == nil:
		return fmt.Errorf("holding out %q leaves nothing to train on: add a target with other functions", holdout)
	case len(m.Splits) == 0:
		return errors.New("there are no questions to export: add seeds, or turn the filters off with --all")
	}
	return nil
}

func describeTarget(source Source) (t TargetManifest, err error) {
	c := source.Target
	t = TargetManifest{
		Name: c.Name, Binaries: map[string]string{}, Rows: map[string]int{train: 0, test: 0}, Report: cloneReport(source.Report), Blind: source.Blind,
		Settings: map[string]any{
			"args": append([]string{}, c.Args...), "timeout": c.Timeout.String(), "memory_mb": c.MemoryMB,
			"max_input": c.MaxInput, "deterministic": c.Deterministic,
		},
	}
	for _, path := range slices.Concat([]string{c.Program}, c.Objects, c.Classpath) {
		if path == "" || store.IsDir(path) {
			continue
		}
		if t.Binaries[filepath.Base(path)], err = hashFile(path); err != nil {
			return t, err
		}
	}
	return t, nil
}

func (e *exporter) writeSplit(ctx context.Context, name string) error {
	inSplit := func(q *questions.Question) bool { return e.splitter.splitOf(q) == name }
	row := func(q *questions.Question, index int) Row { return newRow(q, name, index) }
	if err := writeRows(ctx, e, e.manifest.Splits[name], inSplit, row); err != nil {
		return err
	}
	solved := func(q *questions.Question) bool { return q.Witness != nil && inSplit(q) }
	return writeRows(ctx, e, e.manifest.SFT[name], solved, newConversation)
}

func writeRows[T any](ctx context.Context, e *exporter, split *Split, keep func(*questions.Question) bool, row func(*questions.Question, int) T) error {
	if split == nil {
		return nil
	}
	produce := func(add func(T) error) error {
		index := 0
		for _, source := range e.sources {
			for q, err := range store.Filter(source.Questions, keep) {
				if err = errors.Join(err, ctx.Err()); err != nil {
					return err
				}
				if err := add(row(q, index)); err != nil {
					return err
				}
				index++
			}
		}
		return nil
	}
	return e.stage.create(split.File, 0o666, func(w io.Writer) error { return encodeRows(w, e.manifest.Options.Format, produce) })
}

func (e *exporter) writeDescriptions() (err error) {
	if err := e.stage.create("README.md", 0o666, func(w io.Writer) error { return card.Execute(w, e.manifest) }); err != nil {
		return err
	}
	for _, name := range e.stage.files {
		if e.manifest.Files[name], err = hashFile(filepath.Join(e.stage.dir, name)); err != nil {
			return err
		}
	}
	return e.stage.create(ManifestName, 0o666, func(w io.Writer) error { return store.EncodeJSON(w, e.manifest) })
}
