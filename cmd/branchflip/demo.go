package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"branchflip/datasets"
	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/demo"
	"branchflip/internal/engines"
	"branchflip/internal/export"
	"branchflip/internal/project"
	"branchflip/internal/triage"
	"branchflip/internal/version"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run the whole pipeline on a small bundled interpreter",
		Long:    "Build a small interpreter with clang, then measure its coverage, make questions, score answers,\nexport a dataset and fuzz it for a few seconds. It needs no model and no key.",
		Example: "  branchflip demo -o /tmp/demo",
		Args:    cobra.NoArgs,
	}
	targets := newSelection("")
	dir := cmd.Flags().StringP("output", "o", "branchflip-demo", "`directory` to work in")
	cmd.Flags().BoolVar(&targets.NoSandbox, "no-sandbox", false, "run inputs uncontained, with all your rights")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), *dir, targets) }
	return cmd
}

func runDemo(ctx context.Context, dir string, targets *project.Selection) error {
	printf("== Building a small interpreter in %s\n", dir)
	path, err := demo.Build(ctx, dir)
	if err != nil {
		return err
	}
	targets.Configs = []string{path}
	target, err := targets.One()
	if err != nil {
		return err
	}

	printf("\n== What its seeds cover (branchflip cover)\n")
	report, err := coverCorpus(ctx, targets, target)
	if err == nil {
		err = writeOutput("", report.Text)
	}
	if err != nil {
		return err
	}

	printf("\n== Questions about the rest (branchflip questions)\n")
	maker := addQuestionFlags(&cobra.Command{}) // with their defaults
	err = maker.With(ctx, targets, func(opened *runner.Target, set *questions.Set) error {
		if err := writeQuestions(ctx, filepath.Join(dir, "questions.jsonl"), set); err != nil {
			return err
		}
		printf("\n== Checking the scorer (branchflip reward test)\n")
		if err := testRewards(ctx, opened, set, "", defaultSample, false); err != nil {
			return err
		}
		return answerDemoQuestion(ctx, opened, set)
	})
	if err != nil {
		return err
	}

	printf("\n== A dataset for training (branchflip dataset export)\n")
	out := filepath.Join(dir, "dataset")
	maker.Done = nil // the questions were reported above
	manifest, err := export.Job{
		Targets: targets, Dir: out, Maker: maker, Options: datasets.Options{TestFraction: defaultTestFraction, Generator: version.Generator},
	}.Run(ctx)
	if err != nil {
		return err
	}
	printDataset(out, manifest)

	printf("\n== libFuzzer with the built-in solver, until the planted bug falls (branchflip fuzz)\n")
	if err := fuzzDemo(ctx, dir, targets, target); err != nil {
		return err
	}
	printf("\nNext: run the commands above in %s, or on your own target with --program and --corpus.\n", dir)
	return nil
}

func fuzzDemo(ctx context.Context, dir string, targets *project.Selection, target project.Target) error {
	job := &campaign.Job{
		Targets: targets, Findings: &triage.Session{}, Model: &attempt.Config{}, Duration: 2 * time.Minute, CPUShare: 1,
		Fuzzer: engines.Options{Out: filepath.Join(dir, "campaign"), Binary: filepath.Join(dir, demo.FuzzBinary)},
		Status: func(s campaign.Stats) bool { return s.Bugs == 0 || s.Read != s.Offered },
	}
	if err := os.RemoveAll(job.Fuzzer.Out); err != nil { // of an earlier demo
		return err
	}
	display := showStatus(job)
	stats, err := job.Run(ctx, target)
	if display.clear(); err == nil {
		printCampaign(stats, job.Results)
	}
	return cmp.Or(err, ctx.Err())
}

// answerDemoQuestion scores the answer that reaches the planted bug.
func answerDemoQuestion(ctx context.Context, target *runner.Target, set *questions.Set) error {
	for q, err := range set.All() {
		if err != nil {
			return err
		}
		if !strings.Contains(q.Condition, demo.BugMarker) || !q.Want {
			continue
		}
		printf("\n== A prepared answer to the question about `%s` (branchflip reward explain)\n%s\n", q.Condition, demo.Bug)
		truth, err := questions.ParseTruth(q.GroundTruth)
		if err != nil {
			return err
		}
		verdict, err := rewards.Score(ctx, target, truth, rewards.Format([]byte(demo.Bug)), "")
		if err == nil {
			printVerdict(verdict)
		}
		return err
	}
	return errors.New("no question is about the branch that guards the demo's bug; see branchflip doctor")
}
