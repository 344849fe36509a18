package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"branchflip/fuzzbench"
)

func newFuzzbenchReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "report EXPERIMENT_DIR",
		Short:   "Summarise an experiment's question statistics per benchmark",
		Example: "  branchflip fuzzbench report /tmp/experiment-data/my-experiment",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the summary, with every trial, as JSON")

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		experiment, err := fuzzbench.ReadExperiment(args[0])
		if err != nil {
			return err
		}
		noteWarnings(experiment.Warnings)
		for _, s := range experiment.Benchmarks {
			if len(s.Missing) > 0 {
				notef("warning: %s-%s has no statistics for trials %v; see their results/fuzzer-log.txt", s.Benchmark, s.Fuzzer, s.Missing)
			}
		}
		if *asJSON {
			return printJSON(experiment)
		}
		return printExperiment(experiment)
	}
	return cmd
}

func printExperiment(experiment *fuzzbench.Experiment) error {
	rows := "benchmark\tfuzzer\ttrials\tasks\tquestions\tsolved\tshare\ton a repeat\tmedian solved\n"
	for _, s := range experiment.Benchmarks {
		total, share, median := s.Total, "-", "-"
		if total.Questions() > 0 {
			share = fmt.Sprintf("%.1f%%", 100*float64(total.Answered)/float64(total.Questions()))
		}
		if len(s.Trials) > 0 {
			median = fmt.Sprintf("%.1f", s.MedianAnswered)
		}
		rows += fmt.Sprintf("%s\t%s\t%d/%d\t%d\t%d\t%d\t%s\t%d\t%s\n", s.Benchmark, s.Fuzzer, len(s.Trials), len(s.Trials)+len(s.Missing),
			total.Asked, total.Questions(), total.Answered, share, total.Reanswered, median)
	}
	return writeTable(os.Stdout, rows)
}
