package main

import (
	"github.com/spf13/cobra"

	"branchflip/internal/campaign"
	"branchflip/internal/mcpserver"
	"branchflip/questions"
)

func newMCPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let a coding agent work on a target's blockers, over the Model Context Protocol",
		Long: `Serve one target on standard input and output, for an agent that starts this command.
Its tools are list_blockers, read_question, read_source, try_input and add_seed.
If a campaign is running, its finds count as covered and it gets the new seeds.`,
		Example: `  branchflip mcp --config /path/to/branchflip.yaml --target parser
  branchflip mcp --program ./fuzzer --corpus seeds -o new-seeds --campaign out`,
		Args: cobra.NoArgs,
	}
	job, flags := campaign.WorkbenchJob{Targets: addTargetFlags(cmd), Findings: addFindingFlags(cmd)}, cmd.Flags()
	flags.StringVarP(&job.Out, "output", "o", "", "`directory` for accepted seeds (default: .branchflip/corpus/TARGET)")
	flags.StringVar(&job.Campaign, "campaign", "", "output `directory` of a fuzz command to follow and feed (default: .branchflip/campaigns/TARGET)")
	flags.IntVar(&job.Questions.MaxPromptTokens, "max-prompt-tokens", questions.DefaultMaxPromptTokens, "token budget of a question")
	flags.BoolVar(&job.Questions.All, "all", false, "also list the questions that junk flips or that no input can steer")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		workbench, err := job.Open(cmd.Context())
		if err != nil {
			return err
		}
		defer workbench.Close()
		notef("Serving an MCP client on standard input and output")
		return mcpserver.Serve(cmd.Context(), workbench)
	}
	return cmd
}
