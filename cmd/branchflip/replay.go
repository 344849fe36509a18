package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/runner"
)

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [NAME] [FILE|DIR...]",
		Short: "Run a target's seeds and findings as a regression test",
		Long: `Build a target and run some inputs, or else the empty input, its seeds and its findings.
Without a name, all targets are tested. Failures become findings, and findings whose
inputs pass are marked as fixed.

The exit status is 3 if an input fails, and 0 if all pass.`,
		Example: `  branchflip replay --junit replay.xml
  branchflip replay parser crash-1 more-crashes/`,
	}
	targets, found, flags := addTargetFlags(cmd), addFindingFlags(cmd), cmd.Flags()
	describeFuzzLimits(cmd)
	binary := flags.String("fuzz-binary", "", "a libFuzzer or AFL++ `binary` that you built, in place of building one")
	junit := flags.String("junit", "", "also write the results to this `file` as JUnit XML")
	asJSON := flags.Bool("json", false, "print the results as JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		named, inputs, err := replayTargets(cmd.Context(), targets, args, *binary)
		if err != nil {
			return err
		}
		var results []*findings.Replayed
		for _, target := range named {
			result, err := replayPaths(cmd.Context(), targets, found, target, *binary, inputs)
			if err != nil {
				return err
			}
			if results = append(results, result); !*asJSON {
				printReplay(result)
			}
		}
		if *junit != "" {
			err = writeOutput(*junit, func(w io.Writer) error { return findings.WriteJUnit(w, results) })
		}
		if *asJSON && err == nil {
			err = printJSON(map[string]any{"version": findings.Version, "targets": results})
		}
		return cmp.Or(err, found.verdict())
	}
	return cmd
}

// replayTargets builds the targets to test, and tells a name from the inputs.
func replayTargets(ctx context.Context, flags *project.Selection, args []string, binary string) (targets []project.Target, inputs []string, _ error) {
	files, err := flags.Projects()
	if err != nil {
		return nil, nil, err
	}
	if len(files) == 0 && binary != "" {
		flags.Overrides.Program = cmp.Or(flags.Overrides.Program, binary) // for the target's name
	}
	if len(files) == 0 || flags.Overrides.Program != "" {
		targets, err = flags.Resolved()
		return targets, args, err
	}
	names, variants := flags.Names, []builder.Variant{builder.LibFuzzer}
	if binary != "" {
		variants = nil
	}
	if len(names) == 0 && len(args) > 0 {
		if _, err := os.Stat(args[0]); slices.Contains(project.Home(files, args[0]).TargetNames(), args[0]) || err != nil && !strings.ContainsAny(args[0], "/.") {
			names, args = args[:1], args[1:]
		}
	}
	if len(names) == 0 {
		if names, err = flags.BuiltNames(ctx, variants...); err != nil {
			return nil, nil, err
		} else if len(args) > 0 && slices.Contains(names, args[0]) {
			names, args = args[:1], args[1:]
		}
	}
	if len(names) > 1 && (len(args) > 0 || binary != "") {
		return nil, nil, usagef("name one of the targets %q first", names)
	}
	for _, name := range names {
		target, err := flags.BuildTarget(ctx, name, variants...)
		if err != nil {
			return nil, nil, err
		}
		targets = append(targets, target)
	}
	return targets, args, nil
}

// replayPaths replays some inputs, or else the whole regression test.
func replayPaths(ctx context.Context, flags *project.Selection, found *findingFlags, target project.Target, binary string, inputs []string) (*findings.Replayed, error) {
	options, open := findings.ReplayOptions{Findings: len(inputs) == 0}, questions.OpenCorpus
	if options.Findings {
		inputs, options.Seeds = target.SeedPaths(), []questions.Seed{questions.NewSeed("(the empty input)", nil)}
		open = func(paths ...string) (*questions.Corpus, error) { return project.OpenSeeds(paths) }
	}
	corpus, err := open(inputs...)
	if err != nil {
		return nil, err
	}
	defer corpus.Close()
	var bar progress
	defer bar.clear()
	options.Seeds, options.Progress = append(options.Seeds, corpus.Seeds...), func(done, total int) { bar.update("Replaying", done, total) }
	return replayTarget(ctx, flags, found, target, binary, options)
}

// replayTarget runs inputs on a binary, else on the target's sanitizer build or launcher, else on its coverage binary.
func replayTarget(ctx context.Context, flags *project.Selection, found *findingFlags, target project.Target, binary string, options findings.ReplayOptions) (_ *findings.Replayed, err error) {
	var fuzzer engines.Options
	var coverage *runner.Target
	if options.Conclusive = binary == "" && (target.Build != nil || len(target.Launcher) > 0); options.Conclusive {
		fuzzer, err = fuzzerOptions(flags, target, engines.Options{Name: engines.LibFuzzer})
	} else if binary != "" {
		fuzzer, err = fuzzerOptions(flags, target, engines.Options{Binary: binary})
	} else if coverage, err = flags.Open(ctx, target); err == nil {
		defer coverage.Close()
	}
	if err != nil {
		return nil, err
	}
	collector, err := found.collector(flags, target, fuzzer, coverage, nil)
	if err != nil {
		return nil, err
	}
	result, err := collector.Replay(ctx, options)
	if err == nil && len(result.Unchecked) > 0 {
		notef("note: %s from another build passed on this one, and stay open", counted(len(result.Unchecked), "finding"))
	}
	return result, err
}

// shownFailures is how many of one finding's failing inputs are listed.
const shownFailures = 3

func printReplay(r *findings.Replayed) {
	for _, f := range r.Failing {
		failed := slices.DeleteFunc(slices.Clone(r.Cases), func(c findings.Case) bool { return c.Finding != f.ID })
		for _, c := range failed[:min(len(failed), shownFailures)] {
			printf("FAIL %s\n", nearby(c.Name))
		}
		if len(failed) > shownFailures {
			printf("     and %d more\n", len(failed)-shownFailures)
		}
		printf("%s\n", f.Describe(nearby))
	}
	for _, f := range r.Fixed {
		printf("Fixed: %s %s\n", f.ID, f.Title())
	}
	if failures := r.Failures(); failures > 0 {
		printf("%s: %d of %s failed, with %s\n", r.Target, failures, counted(len(r.Cases), "input"), counted(len(r.Failing), "finding"))
	} else {
		printf("%s: %s passed\n", r.Target, counted(len(r.Cases), "input"))
	}
}
