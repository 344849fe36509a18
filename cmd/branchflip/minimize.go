package main

import (
	"cmp"
	"io"
	"time"

	"github.com/spf13/cobra"

	"branchflip/internal/findings"
	"branchflip/internal/store"
	"branchflip/internal/triage"
)

func newMinimizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "minimize [NAME] FILE",
		Aliases: []string{"minimise"},
		Short:   "Shrink an input that crashes a target",
		Long: `Build a target, and cut bytes out of an input for as long as it shows the same bug.
FILE is not changed, and no finding is made: replay does that.

The exit status is 0 if an input was written, and 1 if FILE does not fail.`,
		Example: `  branchflip minimize crash-1
  branchflip minimize parser crash-1 -o parser_inputs/overflow
  branchflip minimize --fuzz-binary ./fuzzer crash-1`,
		Args: cobra.RangeArgs(1, 2),
	}
	replay, flags := triage.Replay{Targets: addTargetFlags(cmd), Findings: &triage.Session{}}, cmd.Flags()
	describeFuzzLimits(cmd)
	flags.StringVar(&replay.Binary, "fuzz-binary", "", "a libFuzzer or AFL++ `binary` that you built, in place of building one")
	output := flags.StringP("output", "o", "", "write to this `file`, or with - to standard output (default: FILE.min)")
	limit := flags.Duration("time", time.Minute, "how long to shrink at most")
	asJSON := flags.Bool("json", false, "print the result as JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file := args[len(args)-1]
		switch *output = cmp.Or(*output, file+".min"); {
		case *limit <= 0:
			return usagef("--time must be more than 0")
		case store.SameFile(file, *output) || store.IsDir(*output):
			return usagef("-o %s is the input or a directory: name another file", *output)
		case *asJSON && *output == "-":
			return usagef("--json needs standard output: name a file with -o")
		}
		m, size, err := replay.Minimise(cmd.Context(), args, *limit)
		if err != nil {
			return err
		}
		if err := writeOutput(*output, func(w io.Writer) error { _, err := w.Write(m.Input); return err }); err != nil {
			return err
		}
		if m.Unfinished {
			notef("note: the time ran out; minimize the result again, or raise --time")
		}
		if *asJSON {
			return printJSON(map[string]any{
				"version": findings.Version, "output": *output, "size": len(m.Input), "first_size": size, "title": m.Report.Title(), "unfinished": m.Unfinished,
			})
		} else if *output != "-" {
			printf("%s: %s of %d, with the same %s\n", *output, counted(len(m.Input), "byte"), size, m.Report.Title())
		}
		return nil
	}
	return cmd
}
