package main

import (
	"time"

	"github.com/spf13/cobra"

	"branchflip/internal/corpus"
)

func newCorpusMinimizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "minimize [INPUT...] -o DIR",
		Aliases: []string{"minimise"},
		Short:   "Keep a corpus's coverage in fewer and smaller files",
		Long: `Build a target's coverage binary, and choose among the inputs, or else from the corpus, files
that together reach every region and branch outcome. Then cut the bytes out of each that this
coverage does not need. The result goes to a new directory, and the inputs are never changed.`,
		Example: `  branchflip corpus minimize --target parser -o small
  branchflip corpus minimize --program ./fuzzer seeds out/corpus --shrink-time 0 -o merged`,
	}
	var bar progress
	job, flags := corpus.Job{Targets: addTargetFlags(cmd), Progress: bar.update}, cmd.Flags()
	flags.StringVarP(&job.Out, "output", "o", "", "new or empty `directory` for the result")
	flags.DurationVar(&job.ShrinkTime, "shrink-time", 30*time.Second, "how long to shrink files at most; 0 keeps them whole")
	asJSON := flags.Bool("json", false, "print the summary as JSON")

	cmd.RunE = func(cmd *cobra.Command, inputs []string) error {
		job.Targets.Overrides.Corpus = append(job.Targets.Overrides.Corpus, inputs...)
		s, err := job.Minimize(cmd.Context())
		if bar.clear(); err != nil {
			return err
		}
		const mostWarnings = 10
		if noteWarnings(s.Warnings[:min(len(s.Warnings), mostWarnings)]); len(s.Warnings) > mostWarnings {
			notef("warning: %d more; --json lists them all", len(s.Warnings)-mostWarnings)
		}
		if s.Unfinished {
			notef("note: the time ran out; a longer --shrink-time may give smaller files")
		}
		if *asJSON {
			return printJSON(s)
		}
		printf("%-7s %7s %11s %16s\n", "", "files", "bytes", "branch outcomes")
		printf("%-7s %7d %11d %16d\n", "before", s.Before.Files, s.Before.Bytes, s.Before.Outcomes)
		printf("%-7s %7d %11d %16d\n", "after", s.After.Files, s.After.Bytes, s.After.Outcomes)
		return nil
	}
	return cmd
}
