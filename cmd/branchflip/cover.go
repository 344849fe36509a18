package main

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/covreport"
	"branchflip/internal/project"
	"branchflip/internal/report"
)

var coverFormats = map[string]func(covreport.Report, io.Writer) error{
	"text": covreport.Report.Text, "llvm-json": covreport.Report.JSON, "lcov": covreport.Report.LCOV,
	"html": func(r covreport.Report, w io.Writer) error { return report.WriteCoverage(w, r.Listing()) },
}

func newCoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cover [INPUT...]",
		Short: "Print the coverage of a corpus, of some inputs or of raw profiles",
		Long:  "Print the coverage of the inputs, or else of the corpus. The counts are llvm-cov's, uncorrected.",
		Example: `  branchflip cover --program ./fuzzer --corpus seeds
  branchflip cover --format html -o coverage.html
  branchflip cover --format lcov -o coverage.info crash-1 crash-2
  branchflip cover --program ./fuzzer --profile default.profraw --format llvm-json`,
	}
	targets, flags := addTargetFlags(cmd), cmd.Flags()
	format := flags.String("format", "text", "text, llvm-json, lcov or html")
	output := flags.StringP("output", "o", "", "write to this `file`, not to standard output")
	profiles := flags.StringArray("profile", nil, "read this .profraw `file` and run nothing (repeatable)")
	asJSON := flags.Bool("json", false, "print the summary of the text format as JSON")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	cmd.MarkFlagsMutuallyExclusive("json", "output")
	completeWith(cmd, "format", slices.Sorted(maps.Keys(coverFormats))...)

	cmd.RunE = func(cmd *cobra.Command, inputs []string) error {
		write := coverFormats[strings.ToLower(*format)]
		if write == nil {
			return usagef("unknown format %q: use text, llvm-json, lcov or html", *format)
		}
		if len(inputs) > 0 && len(*profiles) > 0 {
			return usagef("pass inputs to run or --profile, not both")
		}
		target, err := targets.One()
		if err != nil {
			return err
		}
		if len(inputs) > 0 {
			target.Corpus = inputs
		}
		var coverage covreport.Report
		if len(*profiles) > 0 {
			coverage, err = covreport.OfProfiles(target, *profiles)
		} else {
			coverage, err = coverCorpus(cmd.Context(), targets, target)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			files, total := coverage.Summaries()
			return printJSON(map[string]any{"files": files, "total": total})
		}
		return writeOutput(*output, func(w io.Writer) error { return write(coverage, w) })
	}
	return cmd
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func coverCorpus(ctx context.Context, selection *project.Selection, target project.Target) (covreport.Report, error) {
	var bar progress
	defer bar.clear()
	return covreport.OfCorpus(ctx, selection, target, func(done, total int, problem string) {
		if problem != "" {
			bar.clear()
			notef("warning: %s", problem)
		}
		bar.update("Running seeds", done, total)
	})
}
