package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"branchflip/internal/harness/agent"
	"branchflip/internal/harness/crs"
)

func newHarnessCRSCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "crs",
		Short: "Run the harness agent as an oss-crs CRS, and submit what passes the gate",
		Long: `Run the harness agent in the container that oss-crs/crs.yaml describes. Sources and builds
come through libCRS, and the model's address and key from oss-crs.

Each flag can also be set by a variable: CRS_AGENT for --agent, CRS_RUN_TIMEOUT for
--run-timeout, and so on.`,
		Example: `  oss-crs run --compose-file oss-crs/compose.yaml --fuzz-proj-path oss-fuzz/projects/cjson`,
		Args:    cobra.NoArgs,
	}
	a := addAgentFlags(cmd)
	addGateFlags(cmd, &a.options.Gate)
	workDir := cmd.Flags().String("work-dir", "", "`directory` for sources and builds (default: a temporary one)")
	cmd.Flags().Lookup("agent").Usage = "`name` of the agent: claude_code, builtin or command (default: command with --command, else claude_code)"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := flagsFromEnv(cmd.Flags()); err != nil {
			return err
		}
		if a.choice.Name == "" && a.choice.Command == "" {
			a.choice.Name = agent.Claude
		}
		if err := a.complete(""); err != nil {
			return err
		}
		return a.print(crs.Run(cmd.Context(), a.choice, a.options, *workDir))
	}
	return cmd
}

// flagsFromEnv sets each flag that was not given from its variable, if that is not empty.
func flagsFromEnv(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "CRS_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed {
			if problem := flags.Set(flag.Name, value); problem != nil {
				err = usagef("%s: %w", name, problem)
			}
		}
	})
	return err
}
