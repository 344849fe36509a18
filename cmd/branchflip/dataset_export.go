package main

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"branchflip/datasets"
	"branchflip/internal/config"
	"branchflip/internal/version"
)

const defaultTestFraction = 0.1

func newDatasetExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export -o DIR",
		Short: "Export questions as train and test splits for verl and TRL",
		Long:  "Export the questions of all targets in the configs, or of those named. No function appears in both splits.",
		Example: `  branchflip dataset export --program ./fuzzer --corpus seeds -o dataset
  branchflip dataset export --config configs/duktape.yaml --config configs/lua.yaml --holdout-target lua -o dataset`,
		Args: cobra.NoArgs,
	}
	targets, questionOptions, flags := addTargetFlags(cmd), addQuestionFlags(cmd), cmd.Flags()
	options := datasets.Options{Generator: version.Generator}
	output := flags.StringP("output", "o", "", "the dataset's `directory`")
	format := flags.String("format", "parquet", "parquet, jsonl or json")
	flags.Float64Var(&options.TestFraction, "test-fraction", defaultTestFraction, "share of the functions that go to the test split")
	flags.StringVar(&options.Holdout, "holdout-target", "", "`name` of a target to keep whole as the test split")
	asJSON := flags.Bool("json", false, "print the manifest")
	_ = cmd.MarkFlagRequired("output")
	completeWith(cmd, "format", "parquet", "jsonl", "json")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Format, err = datasets.ParseFormat(*format); err != nil {
			return usageError{err}
		}
		if options.TestFraction < 0 || options.TestFraction >= 1 {
			return usagef("--test-fraction must be at least 0 and less than 1")
		}
		all, err := targets.all()
		if err != nil {
			return err
		}
		if names := targetNames(all); options.Holdout != "" && (len(all) < 2 || !slices.Contains(names, options.Holdout)) {
			return usagef("--holdout-target must name one of at least two targets; this export has %q", names)
		}
		if err := datasets.CheckDestination(*output); err != nil {
			return err
		}
		var sources []datasets.Source
		for _, target := range all {
			source, release, err := buildSource(cmd.Context(), targets, questionOptions, target)
			if err != nil {
				return err
			}
			defer release()
			sources = append(sources, source)
		}
		options.Questions = questionOptions.record()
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

func buildSource(ctx context.Context, flags *targetFlags, options *questionFlags, target config.Target) (_ datasets.Source, release func(), _ error) {
	opened, err := flags.open(ctx, target)
	if err != nil {
		return datasets.Source{}, nil, err
	}
	defer opened.Close()
	set, err := options.build(ctx, opened, target)
	if err != nil {
		return datasets.Source{}, nil, err
	}
	return datasets.Source{Target: opened.Config(), Questions: set.All(), Report: set.Report}, set.Close, nil
}

func printDataset(dir string, manifest *datasets.Manifest) {
	for _, name := range []string{"train", "test"} {
		if split := manifest.Splits[name]; split != nil {
			printf("%s: %d questions about %d functions, prompts of up to %d tokens\n",
				filepath.Join(dir, split.File), split.Rows, split.Functions, split.MaxPromptTokens)
		} else {
			notef("warning: there is no %s split, and verl needs one", name)
		}
	}
}
