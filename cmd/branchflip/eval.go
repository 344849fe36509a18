package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/evaluation"
	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/runner"
)

// evalInputs find the questions of an evaluation, and start their targets.
type evalInputs struct {
	targets              *project.Selection
	making               *project.QuestionMaker
	file, dataset, split string
	pick                 int

	named  []project.Target
	opened map[string]*runner.Target
	sets   []*questions.Set
}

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
	in := &evalInputs{targets: addTargetFlags(cmd), making: addQuestionFlags(cmd), opened: map[string]*runner.Target{}}
	models, preset, flags := addModelFlags(cmd), addPresetFlag(cmd), cmd.Flags()
	var options evaluation.Options
	flags.StringVarP(&options.Dir, "output", "o", "eval", "the evaluation's `directory`")
	flags.StringVar(&in.file, "questions", "", "questions `file`")
	flags.StringVar(&in.dataset, "dataset", "", "an exported dataset's `directory`, or a split's file")
	flags.StringVar(&in.split, "split", "test", "`name` of the dataset's split")
	flags.IntVar(&in.pick, "pick", 0, "evaluate a fixed random sample of this many of a target's questions")
	flags.IntVarP(&options.Samples, "samples", "n", 8, "answers to each question, and so the greatest k")
	flags.StringSliceVar(&options.Baselines, "baselines", evaluation.Baselines(), "baselines to compare with, or none")
	asJSON := flags.Bool("json", false, "print the summary as JSON")
	cmd.MarkFlagsMutuallyExclusive("questions", "dataset")
	completeWith(cmd, "split", "test", "train")
	completeWith(cmd, "baselines", append(evaluation.Baselines(), "none")...)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := checkEvalFlags(cmd, in, options); err != nil {
			return err
		}
		if options.Solver, err = models.config(in.targets); err != nil {
			return err
		}
		if err := evaluation.CheckDestination(options.Dir); err != nil {
			return err
		}
		defer in.close()
		if options.Questions, err = in.questions(cmd.Context()); err != nil {
			return err
		}
		var bar progress
		options.Preset, options.Progress = *preset, bar.update
		options.Note = func(message string) { notef("%s", message) }
		options.Target = func(name string) (*runner.Target, error) { return in.target(cmd.Context(), name) }
		summary, err := evaluation.Run(cmd.Context(), options)
		if bar.clear(); summary == nil {
			return err
		}
		if err != nil {
			err = fmt.Errorf("%w\nRun the command again to resume; its budgets and server may differ", err)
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

func checkEvalFlags(cmd *cobra.Command, in *evalInputs, options evaluation.Options) error {
	switch {
	case options.Samples < 1 || options.Samples > evaluation.MaxSamples:
		return usagef("--samples must be from 1 to %d", evaluation.MaxSamples)
	case in.pick < 0 || in.making.Limit < 0:
		return usagef("--pick and --limit cannot be negative")
	case options.Dir == "" || options.Dir == "-":
		return usagef("-o must name a directory")
	case in.file == "-":
		return usagef("--questions must name a file, since it is read more than once")
	case in.dataset == "" && cmd.Flags().Changed("split"):
		return usagef("--split needs --dataset")
	}
	for _, name := range options.Baselines {
		if name != "none" && !slices.Contains(evaluation.Baselines(), name) {
			return usagef("unknown baseline %q: use %s, or none", name, strings.Join(evaluation.Baselines(), ", "))
		}
	}
	for _, name := range []string{"max-seeds", "all", "max-prompt-tokens", "max-per-function", "template"} {
		if in.file+in.dataset != "" && cmd.Flags().Changed(name) {
			return usagef("--%s says how to make questions, and these are made already", name)
		}
	}
	return nil
}

func (in *evalInputs) questions(ctx context.Context) (_ evaluation.Source, err error) {
	if in.named, err = in.targets.All(); err != nil {
		return nil, err
	}
	path := in.file + in.dataset
	if info, err := os.Stat(in.dataset); err == nil && info.IsDir() {
		if path, err = evaluation.SplitFile(in.dataset, in.split); err != nil {
			return nil, err
		}
	}
	if path != "" {
		return evaluation.Select(evaluation.ReadFile(path), in.making.Limit, in.pick)
	}
	for _, target := range in.named {
		opened, err := in.target(ctx, target.Name)
		if err != nil {
			return nil, err
		}
		set, err := in.making.Make(ctx, opened, target)
		if err != nil {
			return nil, err
		}
		in.sets = append(in.sets, set)
	}
	return evaluation.Select(func(yield func(*questions.Question, error) bool) {
		for _, set := range in.sets {
			for q, err := range set.All() {
				if !yield(q, err) {
					return
				}
			}
		}
	}, 0, in.pick)
}

// target starts a target once. If only one is named, it serves whatever the questions call theirs.
func (in *evalInputs) target(ctx context.Context, name string) (*runner.Target, error) {
	for _, target := range in.named {
		if target.Name != name && len(in.named) > 1 {
			continue
		}
		if in.opened[target.Name] == nil {
			opened, err := in.targets.Open(ctx, target)
			if err != nil {
				return nil, err
			}
			in.opened[target.Name] = opened
		}
		return in.opened[target.Name], nil
	}
	return nil, fmt.Errorf("its target %q is not among %q: add it to the config", name, project.TargetNames(in.named))
}

func (in *evalInputs) close() {
	for _, set := range in.sets {
		set.Close()
	}
	for _, target := range in.opened {
		target.Close()
	}
}
