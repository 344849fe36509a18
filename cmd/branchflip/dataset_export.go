package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"branchflip/datasets"
	"branchflip/internal/export"
	"branchflip/internal/version"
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
	job := export.Job{Targets: addTargetFlags(cmd), Maker: addQuestionFlags(cmd)}
	options, flags := &job.Options, cmd.Flags()
	options.Generator, options.Scorer = version.Generator, "/proc/self/exe"
	flags.StringVarP(&job.Dir, "output", "o", "", "the dataset's `directory`")
	format := flags.String("format", "parquet", "parquet, jsonl or json")
	flags.Float64Var(&options.TestFraction, "test-fraction", defaultTestFraction, "share of the functions that go to the test split")
	flags.StringVar(&options.Holdout, "holdout-target", "", "`name` of a target to keep whole as the test split")
	flags.BoolVar(&options.SFT, "sft", false, "also export the questions with a known solution as conversations")
	flags.BoolVar(&options.WithTargets, "with-targets", false, "pack the programs, their libraries and branchflip, for another machine")
	flags.StringArrayVar(&job.Files, "questions", nil, "export the questions in this `file` in place of making them (repeatable)")
	flags.StringVar(&job.Evaluation, "difficulty", "", "drop the questions that the evaluation in this `directory` always or never solved")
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
		manifest, err := job.Run(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(manifest)
		}
		printDataset(job.Dir, manifest)
		return nil
	}
	return cmd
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
