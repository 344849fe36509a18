package main

import (
	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/harness"
)

func newHarnessAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt DIR",
		Short: "Make targets of accepted harnesses",
		Long: `Copy the accepted harnesses in or below DIR, with their corpora, to harnesses/ beside the
config, add a target for each, and build it for coverage. DIR is the output of harness gen or
harness agent, or any directory in it. Of several harnesses for one function, the best is taken.`,
		Example: `  branchflip harness adopt results
  branchflip harness adopt results/output-cjson-cjson_minify --name minify`,
		Args: cobra.ExactArgs(1),
	}
	a, flags := harness.Adoption{Notify: note}, cmd.Flags()
	flags.StringVar(&a.Config, "config", "", "config `file` to add to (default: the nearest "+config.FileName+", or a new one here)")
	flags.StringVar(&a.Name, "name", "", "`name` of the target, if DIR has one harness (default: fuzz_FUNCTION, or the fuzzer's)")
	flags.BoolVar(&a.NoBuild, "no-build", false, "do not build the new targets")
	flags.BoolVar(&a.NoSandbox, "no-sandbox", false, "build uncontained, with all your rights")
	asJSON := flags.Bool("json", false, "print the summary as JSON")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		all, err := a.Run(cmd.Context(), args[0])
		if *asJSON && err == nil {
			return printJSON(map[string]any{"config": a.Config, "targets": all})
		} else if *asJSON {
			return err
		}
		for _, adopted := range all {
			if adopted.Known {
				printf("%s: adopted already, in %s\n", adopted.Target, nearby(adopted.Dir))
			} else {
				printf("%s: %d new lines, %d inputs, in %s\n", adopted.Target, adopted.NewLines, adopted.Inputs, nearby(adopted.Dir))
			}
		}
		if err == nil {
			notef("Next: branchflip questions --target %[1]s -o questions.jsonl, or branchflip fuzz --target %[1]s", all[0].Target)
		}
		return err
	}
	return cmd
}
