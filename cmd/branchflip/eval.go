package main

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/evaluation"
)

func newEvalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval",
		Short: "Measure a model's pass@k on questions, beside baselines",
		Long: `Ask a model each question several times and score the answers by running them.
The questions come from a file, from a dataset's split, or else from the target.
Every reply is stored, and the same command resumes an evaluation that was stopped.`,
		Example: `  branchflip eval --pick 200 -o eval-builtin
  branchflip eval --dataset dataset --model r1-fuzz-7b --base-url http://127.0.0.1:8000/v1 -o eval-7b`,
		Args: cobra.NoArgs,
	}
	in := evaluation.Inputs{Targets: addTargetFlags(cmd), Maker: addQuestionFlags(cmd)}
	models, preset, flags := addModelFlags(cmd), addPresetFlag(cmd), cmd.Flags()
	var options evaluation.Options
	flags.StringVarP(&options.Dir, "output", "o", "eval", "the evaluation's `directory`")
	flags.StringVar(&in.File, "questions", "", "questions `file`")
	flags.StringVar(&in.Dataset, "dataset", "", "an exported dataset's `directory`, or a split's file")
	flags.StringVar(&in.Split, "split", "test", "`name` of the dataset's split")
	flags.IntVar(&in.Pick, "pick", 0, "evaluate a fixed random sample of this many of a target's questions")
	flags.IntVarP(&options.Samples, "samples", "n", 8, "answers to each question, and so the greatest k")
	flags.IntVar(&options.Turns, "turns", 1, "most replies in a sample; each after the first gets feedback on those before")
	flags.StringSliceVar(&options.Baselines, "baselines", evaluation.Baselines(), "baselines to compare with, or none")
	asJSON := flags.Bool("json", false, "print the summary as JSON")
	cmd.MarkFlagsMutuallyExclusive("questions", "dataset")
	completeWith(cmd, "split", "test", "train")
	completeWith(cmd, "baselines", append(evaluation.Baselines(), "none")...)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := checkEvalFlags(cmd, in, options); err != nil {
			return err
		}
		if options.Solver, err = models.config(in.Targets); err != nil {
			return err
		}
		var bar progress
		in.DefaultBaselines = !flags.Changed("baselines")
		options.Preset, options.Progress, options.Note = *preset, bar.update, note
		summary, err := in.Run(cmd.Context(), options)
		if bar.clear(); summary == nil {
			return err
		}
		if *asJSON {
			return errors.Join(err, printJSON(summary))
		}
		printf("%s", summary)
		notef("Every reply is in %s.", filepath.Join(options.Dir, evaluation.SamplesName))
		return err
	}
	return cmd
}

func checkEvalFlags(cmd *cobra.Command, in evaluation.Inputs, options evaluation.Options) error {
	switch {
	case options.Samples < 1 || options.Samples > evaluation.MaxSamples:
		return usagef("--samples must be from 1 to %d", evaluation.MaxSamples)
	case options.Turns < 1 || options.Turns > evaluation.MaxTurns:
		return usagef("--turns must be from 1 to %d", evaluation.MaxTurns)
	case in.Pick < 0 || in.Maker.Limit < 0:
		return usagef("--pick and --limit cannot be negative")
	case options.Dir == "" || options.Dir == "-":
		return usagef("-o must name a directory")
	case in.File == "-":
		return usagef("--questions must name a file, since it is read more than once")
	case in.Dataset == "" && cmd.Flags().Changed("split"):
		return usagef("--split needs --dataset")
	}
	for _, name := range options.Baselines {
		if name != "none" && !slices.Contains(evaluation.Baselines(), name) {
			return usagef("unknown baseline %q: use %s, or none", name, strings.Join(evaluation.Baselines(), ", "))
		}
	}
	for _, name := range []string{"max-seeds", "all", "max-prompt-tokens", "max-per-function", "template", "function", "at", "diff"} {
		if in.File+in.Dataset != "" && cmd.Flags().Changed(name) {
			return usagef("--%s says how to make questions, and these are made already", name)
		}
	}
	return nil
}
