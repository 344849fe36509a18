package triage

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/runner"
)

// Replay is a regression test.
type Replay struct {
	Targets  *project.Selection
	Findings *Session
	// Binary runs the inputs. Without it, the target's sanitizer build or launcher does, or else its coverage binary.
	Binary string
	// Args are a fuzzer's, of which those apply that decide whether an input fails.
	Args     []string
	Progress func(stage string, done, total int) // may be nil
}

// Run builds and tests the selected targets, and shows visit the result of each. args may name a target, and
// then the inputs to run. Without inputs it runs the empty input, the target's seeds and its findings.
func (r Replay) Run(ctx context.Context, args []string, visit func(*findings.Replayed)) error {
	targets, inputs, err := r.build(ctx, args)
	if err != nil {
		return err
	}
	for _, target := range targets {
		result, err := r.replayPaths(ctx, target, inputs)
		if err != nil {
			return err
		}
		visit(result)
	}
	return nil
}

// build builds the targets to test, and tells a name from the inputs.
func (r Replay) build(ctx context.Context, args []string) (targets []project.Target, inputs []string, _ error) {
	selection := *r.Targets
	projects, err := selection.Projects()
	if err != nil {
		return nil, nil, err
	}
	if len(projects) == 0 {
		selection.Overrides.Program = cmp.Or(selection.Overrides.Program, r.Binary) // for the target's name
	}
	if len(projects) == 0 || selection.Overrides.Program != "" {
		targets, err = selection.Resolved()
		return targets, args, err
	}
	names, variants := selection.Names, []builder.Variant{builder.LibFuzzer}
	if r.Binary != "" {
		variants = nil
	}
	if len(names) == 0 && len(args) > 0 {
		if _, err := os.Stat(args[0]); slices.Contains(project.Home(projects, args[0]).TargetNames(), args[0]) || err != nil && !strings.ContainsAny(args[0], "/.") {
			names, args = args[:1], args[1:]
		}
	}
	if len(names) == 0 {
		if names, err = selection.BuiltNames(ctx, variants...); err != nil {
			return nil, nil, err
		} else if len(args) > 0 && slices.Contains(names, args[0]) {
			names, args = args[:1], args[1:]
		}
	}
	if len(names) > 1 && (len(args) > 0 || r.Binary != "") {
		return nil, nil, project.Usagef("name one of the targets %q first", names)
	}
	for _, name := range names {
		target, err := selection.BuildTarget(ctx, name, variants...)
		if err != nil {
			return nil, nil, err
		}
		targets = append(targets, target)
	}
	return targets, args, nil
}

func (r Replay) replayPaths(ctx context.Context, target project.Target, paths []string) (_ *findings.Replayed, err error) {
	var corpus *questions.Corpus
	options := findings.ReplayOptions{Findings: len(paths) == 0, Progress: r.Progress}
	if options.Findings {
		options.Seeds = []questions.Seed{questions.NewSeed("(the empty input)", nil)}
		corpus, err = project.OpenSeeds(target.SeedPaths())
	} else {
		corpus, err = questions.OpenCorpus(paths...)
	}
	if err != nil {
		return nil, err
	}
	defer corpus.Close()
	options.Seeds = append(options.Seeds, corpus.Seeds...)
	return r.Target(ctx, target, options)
}

// isConclusive reports that inputs run on the target's own sanitizer build or launcher.
func (r Replay) isConclusive(target project.Target) bool {
	return r.Binary == "" && target.HasFuzzer()
}

// collector returns a collector with the one program that runs a target's inputs. The caller must call done.
func (r Replay) collector(ctx context.Context, target project.Target) (_ *findings.Collector, done func(), err error) {
	var fuzzer engines.Options
	var coverage *runner.Target
	if done = func() {}; r.isConclusive(target) {
		fuzzer, err = engines.Options{Name: engines.LibFuzzer, Args: r.Args}.ForTarget(r.Targets, target)
	} else if r.Binary != "" {
		fuzzer, err = engines.Options{Binary: r.Binary, Args: r.Args}.ForTarget(r.Targets, target)
	} else if coverage, err = r.Targets.Open(ctx, target); err == nil {
		done = coverage.Close
	}
	if err != nil {
		return nil, nil, err
	}
	fuzzer.NotifyDenied = r.Targets.Notify
	collector, err := r.Findings.Collector(target, fuzzer, coverage, nil)
	if err != nil {
		done()
	}
	return collector, done, err
}

// Target runs inputs on a target that has been built.
func (r Replay) Target(ctx context.Context, target project.Target, options findings.ReplayOptions) (*findings.Replayed, error) {
	collector, done, err := r.collector(ctx, target)
	if err != nil {
		return nil, err
	}
	defer done()
	options.Conclusive = r.isConclusive(target)
	result, err := collector.Replay(ctx, options)
	if err != nil {
		return nil, err
	}
	notify := r.Targets.Notify
	if len(result.Unchecked) > 0 {
		notify.Notef("note: %s from another build passed on this one, and stay open", project.Counted(len(result.Unchecked), "finding"))
	}
	for _, id := range slices.Sorted(maps.Keys(result.Hidden)) {
		notify.Notef("note: the finding %s passed, but stays open because %s; replay it with its earlier options, or delete %s",
			id, result.Hidden[id], project.ShortPath(filepath.Join(collector.Store.Dir(), id)))
	}
	if result.Cut > 0 {
		notify.Notef("note: max_len cut %s to %d bytes", project.Counted(result.Cut, "input"), collector.Options.MaxLen)
	}
	return result, nil
}
