package main

import (
	"time"

	"github.com/spf13/cobra"

	"branchflip/internal/campaign"
)

func newSeedsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "seeds",
		Short: "Have a model write a corpus, without a fuzzer",
		Long: `Ask a model for inputs as fuzz does, and write each one that adds coverage to the
output directory. The corpus may be empty, and is never changed. The run ends when the
budget is spent or nothing is left to ask, and the same command resumes it.

Crashes become findings, and make the exit status 3.`,
		Example: `  branchflip seeds --target parser --model big --token-budget 50000 -o new-seeds
  branchflip seeds --program ./fuzzer --model big --asks seeds,generator -o corpus`,
		Args: cobra.NoArgs,
	}
	job := &campaign.Job{Targets: addTargetFlags(cmd), Findings: addFindingFlags(cmd), Standalone: true, CPUShare: 1}
	flags := cmd.Flags()
	flags.StringVarP(&job.Fuzzer.Out, "output", "o", "", "`directory` for the new inputs")
	flags.StringVar(&job.Results, "results", "", "`directory` for statistics, questions and generators (default: OUTPUT/.results)")
	flags.DurationVar(&job.Duration, "time", 0, "stop after this long (default: no limit)")
	flags.DurationVar(&job.MaxOutage, "max-outage", 5*time.Minute, "stop once the model has failed for this long")
	return runsCampaign(cmd, job)
}
