package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/runner"
)

// addQuestionFlags adds the flags that say how questions are made.
func addQuestionFlags(cmd *cobra.Command) *project.QuestionMaker {
	q, flags, bar := &project.QuestionMaker{}, cmd.Flags(), &progress{}
	q.Progress, q.Done = bar.update, func(target string, set *questions.Set) {
		if bar.clear(); set != nil {
			noteReport(target, set.Report)
		}
	}
	flags.IntVar(&q.MaxSeeds, "max-seeds", -1, "use a sample of this many seeds; -1 is all")
	flags.IntVar(&q.Limit, "limit", 0, "keep only this many of a target's best questions")
	flags.BoolVar(&q.All, "all", false, "keep the questions that junk flips or that no input can steer")
	flags.IntVar(&q.MaxPromptTokens, "max-prompt-tokens", questions.DefaultMaxPromptTokens, "token budget of a prompt")
	flags.IntVar(&q.MaxPerFunction, "max-per-function", questions.DefaultMaxPerFunction, "most questions about one function; -1 is no limit")
	flags.StringVar(&q.TemplatePath, "template", "", "prompt template `file` (see questions --print-template), or plain for R1-Fuzz's layout")
	addAimFlags(cmd, &q.Aim)
	return q
}

func addAimFlags(cmd *cobra.Command, aim *project.Aim) {
	cmd.Flags().StringArrayVar(&aim.Functions, "function", nil, "ask only about the function of this `name`, or the way to it (repeatable)")
	cmd.Flags().StringArrayVar(&aim.At, "at", nil, "ask only about `FILE:LINE` or FILE:FIRST-LAST, or the way to it (repeatable)")
	cmd.Flags().StringVar(&aim.Diff, "diff", "", "ask only about the lines changed since this git `revision`, or the way to them")
}

func noteReport(name string, r questions.Report) {
	const mostSeeds = 10
	for _, seed := range r.SkippedSeeds[:min(len(r.SkippedSeeds), mostSeeds)] {
		notef("warning: skipped the seed %s: %s", seed.Name, seed.Why)
	}
	if more := len(r.SkippedSeeds) - mostSeeds; more > 0 {
		notef("warning: skipped %d more seeds; --json lists them all", more)
	}
	noteWarnings(r.Warnings)
	notef("%s: %s from %s (%d with a witness, %d with an observed stack)",
		name, counted(r.Questions, "question"), counted(r.Seeds-len(r.SkippedSeeds), "seed"), r.WithWitness, r.ObservedStacks)
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(r.Dropped)) {
		reasons = append(reasons, fmt.Sprintf("%s %d", reason, r.Dropped[reason]))
	}
	if len(reasons) > 0 {
		notef("%s: dropped %d: %s", name, r.Candidates-r.Questions, strings.Join(reasons, ", "))
	}
	if r.Dropped[questions.TooLong] > r.Questions {
		notef("note: most prompts do not fit; raise --max-prompt-tokens")
	}
}

func newQuestionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "questions",
		Short: "Turn the branches that the corpus does not flip into questions, best first",
		Example: `  branchflip questions --program ./fuzzer --corpus seeds -o questions.jsonl
  branchflip questions --diff main -o changed.jsonl
  branchflip questions --limit 1 | jq -r '.prompt[].content'`,
		Args: cobra.NoArgs,
	}
	targets, options := addTargetFlags(cmd), addQuestionFlags(cmd)
	output := cmd.Flags().StringP("output", "o", "", "write the JSON Lines to this `file`, not to standard output")
	asJSON := cmd.Flags().Bool("json", false, "print a summary as JSON; needs -o")
	printTemplate := cmd.Flags().Bool("print-template", false, "print the built-in prompt template and exit")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *printTemplate {
			printf("%s", questions.DefaultTemplate)
			return nil
		}
		if *asJSON && (*output == "" || *output == "-") {
			return usagef("--json prints to standard output, so the questions need -o FILE")
		}
		return options.With(cmd.Context(), targets, func(_ *runner.Target, set *questions.Set) error {
			if err := writeQuestions(cmd.Context(), *output, set); err != nil || !*asJSON {
				return err
			}
			return printJSON(set.Report)
		})
	}
	return cmd
}

func writeQuestions(ctx context.Context, path string, set *questions.Set) error {
	return writeOutput(path, func(w io.Writer) error { return set.Write(ctx, w) })
}
