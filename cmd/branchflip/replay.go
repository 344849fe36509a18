package main

import (
	"cmp"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"branchflip/internal/findings"
	"branchflip/internal/triage"
)

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [NAME] [FILE|DIR...]",
		Short: "Run a target's seeds and findings as a regression test",
		Long: `Build a target and run some inputs, or else the empty input, its seeds and its findings.
Without a name, all targets are tested. Failures become findings, and findings whose
inputs pass are marked as fixed.

The exit status is 3 if an input fails, and 0 if all pass.`,
		Example: `  branchflip replay --junit replay.xml
  branchflip replay parser crash-1 more-crashes/`,
	}
	var bar progress
	replay, flags := triage.Replay{Targets: addTargetFlags(cmd), Findings: addFindingFlags(cmd), Progress: bar.update}, cmd.Flags()
	describeFuzzLimits(cmd)
	flags.StringVar(&replay.Binary, "fuzz-binary", "", "a libFuzzer or AFL++ `binary` that you built, in place of building one")
	junit := flags.String("junit", "", "also write the results to this `file` as JUnit XML")
	asJSON := flags.Bool("json", false, "print the results as JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		defer bar.clear()
		var results []*findings.Replayed
		err := replay.Run(cmd.Context(), args, func(result *findings.Replayed) {
			bar.clear()
			if results = append(results, result); !*asJSON {
				printReplay(result)
			}
		})
		if *junit != "" && err == nil {
			err = writeOutput(*junit, func(w io.Writer) error { return findings.WriteJUnit(w, results) })
		}
		if *asJSON && err == nil {
			err = printJSON(map[string]any{"version": findings.Version, "targets": results})
		}
		return cmp.Or(err, exitStatus(replay.Findings, nil))
	}
	return cmd
}

// shownFailures is how many of one finding's failing inputs are listed.
const shownFailures = 3

func printReplay(r *findings.Replayed) {
	for _, f := range r.Failing {
		failed := slices.DeleteFunc(slices.Clone(r.Cases), func(c findings.Case) bool { return c.Finding != f.ID })
		for _, c := range failed[:min(len(failed), shownFailures)] {
			printf("FAIL %s\n", nearby(c.Name))
		}
		if len(failed) > shownFailures {
			printf("     and %d more\n", len(failed)-shownFailures)
		}
		printf("%s\n", f.Describe(nearby))
	}
	for _, f := range r.Fixed {
		printf("Fixed: %s %s\n", f.ID, f.Title())
	}
	if failures := r.Failures(); failures > 0 {
		printf("%s: %d of %s failed, with %s\n", r.Target, failures, counted(len(r.Cases), "input"), counted(len(r.Failing), "finding"))
	} else {
		printf("%s: %s passed\n", r.Target, counted(len(r.Cases), "input"))
	}
}
