package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

const defaultSample = 50

func newRewardTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test",
		Short: "Print a question and check the scorer on it and on a sample of others",
		Long: `Print a real question, then score its seed, a near copy, junk, a malformed reply
and a witness. The same is done for a sample of the other questions. It also shows
what replies earn that ignore their question. The last line is "Reward test correct"
only if every reply got its due and some inversion was paid.`,
		Example: "  branchflip reward test --program ./fuzzer --corpus seeds",
		Args:    cobra.NoArgs,
	}
	targets, options, preset := addTargetFlags(cmd), addQuestionFlags(cmd), addPresetFlag(cmd)
	sample := cmd.Flags().Int("sample", defaultSample, "how many other questions to check")
	asJSON := cmd.Flags().Bool("json", false, "print the checks as JSON")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return options.With(cmd.Context(), targets, func(opened *runner.Target, set *questions.Set) error {
			return testRewards(cmd.Context(), opened, set, *preset, *sample, *asJSON)
		})
	}
	return cmd
}

func testRewards(ctx context.Context, target *runner.Target, set *questions.Set, preset rewards.Preset, sample int, asJSON bool) error {
	if set.Len() == 0 {
		return errors.New("there is no question to test: add seeds, or turn the filters off with --all")
	}
	report, err := rewards.SelfTest(ctx, target, set, preset, sample)
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(report)
	} else {
		printSelfTest(report)
	}
	if len(report.Failures) > 0 {
		first := report.Failures[0]
		return fmt.Errorf("reward test failed %d checks; on question %s the %s got %s, %g but is due %s. "+
			"If runs of the target differ, set deterministic: true",
			len(report.Failures), first.Got.ID, first.Name, first.Got.Status, first.Got.Score, first.Due)
	}
	switch {
	case asJSON:
	case len(report.Unchecked) > 0:
		printf("Reward test incomplete: it could not check %s\n", strings.Join(report.Unchecked, ", nor "))
	default:
		printf("Reward test correct\n")
	}
	return err
}

func printSelfTest(report *rewards.SelfTestReport) {
	q := report.Question
	printf("Question %s: %s, %s:%d\n", q.ID, q.Function, q.File, q.Line)
	for _, m := range q.Prompt {
		printf("\n--- %s ---\n%s\n", m.Role, m.Content)
	}
	printf("\n--- scores (%s) ---\n", report.Blind.Preset)
	for _, check := range report.Checks {
		verdict := "ok"
		if !check.Correct {
			verdict = "WRONG"
		}
		printf("%-10s %-10s %4.2f  %-5s  due: %s\n", check.Name, check.Got.Status, check.Got.Score, verdict, check.Due)
	}
	if q.Witness == nil {
		printf("witness    none: no seed in the corpus takes the wanted side of any question\n")
	}
	printf("\nChecked %d more questions, %d with a witness; junk averages %.2f.\n", report.Sampled, report.Witnesses, report.JunkMean)
	printf("Without reading the question, %s.\n", report.Blind)
}
