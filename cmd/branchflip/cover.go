package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/covreport"
	"branchflip/internal/project"
	"branchflip/internal/report"
	"branchflip/internal/store"
	"branchflip/llvmcov"
	"branchflip/questions"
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
			coverage, err = coverProfiles(target, *profiles)
		} else {
			coverage, err = coverCorpus(cmd.Context(), targets, target)
		}
		if err != nil {
			return err
		}
		coverage.Locate = target.InUsersTree(coverage.Locate)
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

func coverProfiles(target project.Target, paths []string) (covreport.Report, error) {
	program, err := llvmcov.Open(append([]string{target.Program}, target.Objects...)...)
	if err != nil {
		return covreport.Report{}, err
	}
	counters := make([]uint64, program.NumCounters)
	for _, path := range paths {
		data, err := store.Read(path, 1024, "a raw profile")
		if err != nil {
			return covreport.Report{}, err
		}
		if err := program.AddProfile(counters, data); err != nil {
			return covreport.Report{}, fmt.Errorf("%s: %w", path, err)
		}
	}
	return covreport.Of(program, counters, target.Sources()), nil
}

func coverCorpus(ctx context.Context, flags *project.Selection, target project.Target) (covreport.Report, error) {
	opened, err := flags.Open(ctx, target)
	if err != nil {
		return covreport.Report{}, err
	}
	defer opened.Close()
	corpus, err := questions.OpenCorpus(target.Corpus...)
	if err != nil {
		return covreport.Report{}, err
	}
	defer corpus.Close()
	var bar progress
	defer bar.clear()
	done := 0
	counters, err := covreport.Collect(ctx, opened, corpus.Seeds, func(seed questions.Seed, problem string) {
		if problem != "" {
			bar.clear()
			notef("warning: %s: %s", seed.Name, problem)
		}
		done++
		bar.update("Running seeds", done, len(corpus.Seeds))
	})
	return covreport.Of(opened.Coverage(), counters, target.Sources()), err
}
