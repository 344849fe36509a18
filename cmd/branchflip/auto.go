package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/attempt"
	"branchflip/internal/auto"
	"branchflip/internal/campaign"
	"branchflip/internal/config"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

func newAutoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "auto [DIR] --time D",
		Short: "Go from a source tree to findings: build it, write harnesses and fuzz them",
		Long: `Build the project in DIR as it builds itself, have harnesses written for its public functions,
fuzz them, and write more for what is still uncovered, until the time is up. Without a model, the
project's own harnesses are fuzzed, and plain ones for functions that take a buffer or a string.

The recipe and the targets are saved in ` + config.FileName + `, and the same command resumes.
The budgets are for all runs together. The exit status is 3 if a bug was met.`,
		Example: `  branchflip auto --time 10m
  branchflip auto giflib --time 1h --model my-model --base-url http://127.0.0.1:8000/v1 --token-budget 200000`,
		Args: cobra.MaximumNArgs(1),
	}
	job, models, flags := &auto.Job{TrialTime: auto.DefaultTrialTime, Notify: note}, addModelFlags(cmd), cmd.Flags()
	models.withoutBuiltin(cmd, "`name` of a model in the config or on the server (default: the config's first, else none)")
	flags.Lookup("token-budget").Usage += fmt.Sprintf(" (default %d)", auto.DefaultTokenBudget)
	flags.Lookup("max-tokens").Usage = "output limit of a reply, reasoning included (default: by the kind of request)"
	flags.DurationVar(&job.Duration, "time", 0, "how long to run")
	noModel := flags.Bool("no-model", false, "run without the config's model")
	flags.StringSliceVar(&job.Asks, "asks", nil, "`kinds` of ask while fuzzing, of "+strings.Join(attempt.Kinds, ", ")+" (default: all)")
	flags.Var((*runTime)(&job.TrialTime), "run-timeout", "how long to fuzz a new harness before judging it; a bare number is seconds")
	flags.IntVar(&job.Runs, "runs", 0, "also judge it after this many inputs")
	flags.IntVarP(&job.Jobs, "jobs", "j", 0, "fuzzer processes, and new harnesses to try at once (default: one fuzzer, and a harness per core)")
	flags.BoolVar(&job.NoSandbox, "no-sandbox", false, "build and run what a model wrote uncontained, with all your rights")
	asJSON := flags.Bool("json", false, "print the record of the run as JSON")
	cmd.MarkFlagsMutuallyExclusive("model", "no-model")
	_ = cmd.MarkFlagRequired("time")
	completeWith(cmd, "asks", attempt.Kinds...)

	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		job.Dir = cmp.Or(cmp.Or(dirs...), filepath.Dir(config.Find()))
		if err := cmp.Or(job.Check(), chooseAutoModel(job, models, *noModel)); err != nil {
			return err
		}
		job.Watch = func(c *campaign.Job) func() { return showStatus(c).clear }
		record, err := job.Run(cmd.Context())
		if record != nil && cmd.Context().Err() != nil {
			notef("The same command goes on from here. `branchflip findings` lists what has been found.")
		}
		if record == nil || !record.Finished {
			return err
		} else if *asJSON {
			err = cmp.Or(printJSON(record), err)
		} else {
			err = cmp.Or(printAuto(job, record), err)
		}
		return exitStatus(&job.Findings, err)
	}
	return cmd
}

// chooseAutoModel gives a job the model that the flags name, or else its config's first.
func chooseAutoModel(job *auto.Job, models *modelFlags, none bool) error {
	selection := newSelection("")
	if store.Exists(job.ConfigPath()) {
		selection = newSelection(job.ConfigPath())
		home, err := selection.Project()
		if err != nil {
			return err
		} else if models.given.Name == "" && !none {
			models.takeFirst(home)
		}
	}
	models.given.Name = cmp.Or(models.given.Name, attempt.BuiltinName)
	solver, err := models.config(selection)
	if !solver.IsBuiltin() {
		job.Model = &solver.Model
	}
	return err
}

func printAuto(job *auto.Job, record *auto.Record) error {
	rows := "\ntarget\twritten by\tinputs\tlines\tits alone\tfindings\n"
	for _, h := range record.Harnesses {
		if h.Error != "" {
			rows += fmt.Sprintf("%s\t%s\t\t\t\tdoes not build\n", h.Target, h.Origin)
		} else {
			rows += fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d\n", h.Target, h.Origin, h.Executions, h.Lines, h.OnlyLines, len(h.Findings))
		}
	}
	if err := writeTable(os.Stdout, rows); err != nil {
		return err
	}
	if record.Lines > 0 {
		printf("\n%d of %d lines are covered (%.0f%%).\n", record.CoveredLines, record.Lines, 100*float64(record.CoveredLines)/float64(record.Lines))
	}
	if record.Spent.Tokens > 0 {
		printf("%d tokens are spent.\n", record.Spent.Tokens)
	}
	for i, m := range record.Missed[:min(len(record.Missed), 3)] {
		if i == 0 {
			printf("The most code that never ran is behind:\n")
		}
		printf("  %s  (%s)\n", m.Signature, counted(m.Reach, "line"))
	}
	for _, f := range job.Findings.Met() {
		printf("\n%s", f.Describe(nearby))
	}
	notef("\nNext: see it all with `branchflip report %s`, or run the same command to go on.", toolchain.Quote(nearby(job.ResultsDir())))
	return nil
}
