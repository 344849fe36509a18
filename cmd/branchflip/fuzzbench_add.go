package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"branchflip/fuzzbench"
	"branchflip/internal/config"
)

func newFuzzbenchAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add CHECKOUT",
		Short: "Make a FuzzBench benchmark of a target, such as an adopted harness",
		Long: `Write benchmarks/NAME in a FuzzBench checkout, with a copy of the target's sources, its
build and its corpus. The target must be one that branchflip builds.`,
		Example: "  branchflip fuzzbench add ~/fuzzbench --target fuzz_cJSON_Print",
		Args:    cobra.ExactArgs(1),
	}
	var options fuzzbench.AddOptions
	flags := cmd.Flags()
	flags.StringVar(&options.Config, "config", "", "config `file` (default: the nearest "+config.FileName+")")
	flags.StringVar(&options.Target, "target", "", "`name` of a target in the config")
	flags.StringVar(&options.Name, "name", "", "`name` of the benchmark (default: PROJECT_TARGET)")
	flags.BoolVar(&options.Force, "force", false, "replace a benchmark of that name")
	asJSON := flags.Bool("json", false, "print the summary as JSON")

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if options.Config = cmp.Or(options.Config, config.Find()); options.Config == "" {
			return usagef("no target: pass --config FILE, or put a %s here", config.FileName)
		}
		added, err := fuzzbench.Add(args[0], options) //nolint:staticcheck // deprecated for other programs
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(added)
		}
		printf("benchmark  %s\ndirectory  %s\nseeds      %d\n", added.Benchmark, added.Dir, added.Seeds)
		notef("Next, in %s: make test-run-aflplusplus-%s", args[0], added.Benchmark)
		return nil
	}
	return cmd
}
