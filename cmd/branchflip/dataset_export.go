package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/datasets"
	"branchflip/internal/evaluation"
	"branchflip/internal/project"
	"branchflip/internal/version"
	"branchflip/runner"
)

const defaultTestFraction = 0.1

func newDatasetExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export -o DIR",
		Short: "Export questions as train and test splits for verl and TRL",
		Long: "Export the questions of all targets in the configs, or of those named. No function appears in both splits.\n" +
			"The directory also gets a reward function and launch files for both trainers.",
		Example: `  branchflip dataset export --program ./fuzzer --corpus seeds -o dataset
  branchflip dataset export --config configs/duktape.yaml --config configs/lua.yaml --holdout-target lua -o dataset
  branchflip dataset export --questions questions.jsonl --difficulty eval --with-targets -o dataset`,
		Args: cobra.NoArgs,
	}
	targets, questionOptions, flags := addTargetFlags(cmd), addQuestionFlags(cmd), cmd.Flags()
	options := datasets.Options{Generator: version.Generator, Scorer: "/proc/self/exe"}
	output := flags.StringP("output", "o", "", "the dataset's `directory`")
	format := flags.String("format", "parquet", "parquet, jsonl or json")
	flags.Float64Var(&options.TestFraction, "test-fraction", defaultTestFraction, "share of the functions that go to the test split")
	flags.StringVar(&options.Holdout, "holdout-target", "", "`name` of a target to keep whole as the test split")
	flags.BoolVar(&options.SFT, "sft", false, "also export the questions with a known solution as conversations")
	flags.BoolVar(&options.WithTargets, "with-targets", false, "pack the programs, their libraries and branchflip, for another machine")
	files := flags.StringArray("questions", nil, "export the questions in this `file` in place of making them (repeatable)")
	evalDir := flags.String("difficulty", "", "drop the questions that the evaluation in this `directory` always or never solved")
	asJSON := flags.Bool("json", false, "print the manifest")
	_ = cmd.MarkFlagRequired("output")
	for _, name := range []string{"max-seeds", "limit", "all", "max-prompt-tokens", "max-per-function", "template", "corpus"} {
		cmd.MarkFlagsMutuallyExclusive("questions", name)
	}
	completeWith(cmd, "format", "parquet", "jsonl", "json")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Format, err = datasets.ParseFormat(*format); err != nil {
			return usageError{Err: err}
		}
		if !(options.TestFraction >= 0 && options.TestFraction < 1) {
			return usagef("--test-fraction must be at least 0 and less than 1")
		}
		all, err := targets.All()
		if err != nil {
			return err
		}
		if names := project.TargetNames(all); options.Holdout != "" && (len(all) < 2 || !slices.Contains(names, options.Holdout)) {
			return usagef("--holdout-target must name one of at least two targets; this export has %q", names)
		}
		if err := datasets.CheckDestination(*output); err != nil {
			return err
		}
		attempts, err := readAttempts(*evalDir)
		if err != nil {
			return err
		}
		var sources []datasets.Source
		if len(*files) > 0 {
			if sources, err = readSources(cmd.Context(), targets, all, *files); err != nil {
				return err
			}
			options.Questions = map[string]any{"from_files": len(*files)}
		} else {
			for _, target := range all {
				source, release, err := buildSource(cmd.Context(), targets, questionOptions, target)
				if err != nil {
					return err
				}
				defer release()
				sources = append(sources, source)
			}
			options.Questions = questionOptions.Record()
		}
		if options.Questions["difficulty_filter"] = attempts != nil; attempts != nil {
			if err := dropExtremes(sources, attempts, *evalDir); err != nil {
				return err
			}
		}
		manifest, err := datasets.Export(cmd.Context(), *output, sources, options)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(manifest)
		}
		printDataset(*output, manifest)
		return nil
	}
	return cmd
}

func buildSource(ctx context.Context, flags *project.Selection, options *project.QuestionMaker, target project.Target) (_ datasets.Source, release func(), _ error) {
	opened, err := flags.Open(ctx, target)
	if err != nil {
		return datasets.Source{}, nil, err
	}
	defer opened.Close()
	set, err := options.Make(ctx, opened, target)
	if err != nil {
		return datasets.Source{}, nil, err
	}
	return datasets.Source{Target: opened.Config(), Questions: set.All(), Report: set.Report}, set.Close, nil
}

func readSources(ctx context.Context, flags *project.Selection, targets []project.Target, paths []string) ([]datasets.Source, error) {
	var opened []*runner.Target
	for _, target := range targets {
		t, err := flags.Open(ctx, target)
		if err != nil {
			return nil, err
		}
		defer t.Close()
		opened = append(opened, t)
	}
	sources, err := datasets.ReadSources(paths, opened)
	if err == nil && len(sources) == 0 {
		err = fmt.Errorf("there are no questions in %s", strings.Join(paths, ", "))
	}
	return sources, err
}

// readAttempts returns nil if no evaluation is named.
func readAttempts(dir string) (map[string]datasets.Attempts, error) {
	if dir == "" {
		return nil, nil
	}
	counts, err := evaluation.Solved(dir)
	attempts := map[string]datasets.Attempts{}
	for id, count := range counts {
		attempts[id] = datasets.Attempts{Samples: count.Samples, Solved: count.Solved}
	}
	return attempts, err
}

func dropExtremes(sources []datasets.Source, attempts map[string]datasets.Attempts, dir string) error {
	evaluated, left := 0, 0
	for i, source := range sources {
		kept, attempted, err := source.WithoutExtremes(attempts)
		if err != nil {
			return err
		}
		sources[i], evaluated, left = kept, evaluated+attempted, left+kept.Report.Questions
		notef("%s: dropped %d always solved and %d never solved; kept %d that were not evaluated", source.Target.Name,
			kept.Report.Dropped[datasets.AlwaysSolved], kept.Report.Dropped[datasets.NeverSolved], source.Report.Questions-attempted)
	}
	switch {
	case evaluated == 0:
		return fmt.Errorf("the evaluation in %s has none of these questions: evaluate the same targets", dir)
	case left == 0:
		return fmt.Errorf("the evaluation in %s solved every question always or never: evaluate with more samples", dir)
	}
	return nil
}

func printDataset(dir string, manifest *datasets.Manifest) {
	for _, name := range []string{"train", "test"} {
		if split := manifest.Splits[name]; split != nil {
			printf("%s: %s about %s, prompts of up to %d tokens\n",
				filepath.Join(dir, split.File), counted(split.Rows, "question"), counted(split.Functions, "function"), split.MaxPromptTokens)
		} else {
			notef("warning: there is no %s split, so training cannot validate", name)
		}
		if split := manifest.SFT[name]; split != nil {
			printf("%s: %d conversations\n", filepath.Join(dir, split.File), split.Rows)
		}
	}
	if manifest.Options.SFT && len(manifest.SFT) == 0 {
		notef("warning: no question has a known solution, so there are no conversations; a fuzz run's solved questions have them")
	}
	for _, target := range manifest.Targets {
		for _, path := range target.NotPacked {
			notef("warning: %s reads %s, which is not packed: other machines need it at that path", target.Name, path)
		}
	}
	printf("To train, run train_verl.sh or train_trl.py in %s\n", dir)
}
