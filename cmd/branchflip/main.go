// Branchflip turns the branches that a corpus cannot flip into questions for a
// language model, and scores the answers by running them.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"branchflip/internal/project"
	"branchflip/internal/version"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
	exitFinding = 3
)

// errFinding ends a command that has reported a bug in the target.
var errFinding = errors.New("a finding")

// usageError is a wrong use of the command line.
type usageError = project.UsageError

func usagef(format string, args ...any) error { return project.Usagef(format, args...) }

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed pipe must end a command by way of its clean-up, not by a signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root, started := newRootCommand(), false
	markStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFinding):
		return exitFinding
	case errors.Is(err, syscall.EPIPE):
	case ctx.Err() != nil:
		notef("branchflip: interrupted")
	case !started || errors.As(err, new(usageError)):
		notef("branchflip: %v\nSee '%s --help'.", err, cmd.CommandPath())
		return exitUsage
	default:
		notef("branchflip: %v", err)
	}
	return exitFailure
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := group("branchflip", "Questions and true rewards for LLM-guided fuzzing")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Start", newDemoCommand(), newDoctorCommand())
	section("Fuzz your project", newAutoCommand(), newInitCommand(), newCreateCommand(), newBuildCommand(),
		newRunCommand(), newReplayCommand(), newFindingsCommand(), newMinimizeCommand(), newCoverCommand(),
		group("corpus", "Look after a corpus", newCorpusMinimizeCommand()))
	section("Train a model", newQuestionsCommand(),
		group("reward", "Score answers by running them",
			newRewardTestCommand(), newRewardScoreCommand(), newRewardExplainCommand(), newRewardServeCommand()),
		group("dataset", "Make datasets for reinforcement learning", newDatasetExportCommand()),
		newEvalCommand())
	section("Fuzz with a model", newFuzzCommand(), newSeedsCommand(), newMCPCommand(), newFuzzbenchCommand(),
		group("harness", "Have a model write harnesses, and prove them by coverage",
			newHarnessBenchCommand(), newHarnessGenCommand(), newHarnessAgentCommand(), newHarnessCRSCommand(), newHarnessAdoptCommand()))
	section("See the results", newReportCommand())
	root.Long = `branchflip runs a coverage binary over a corpus, turns the branches that no seed
flips into questions for a language model, and scores answers by running them.`
	root.Example = `  branchflip demo
  branchflip questions --program ./fuzzer --corpus seeds -o questions.jsonl
  branchflip dataset export --config branchflip.yaml -o dataset`
	root.Version, root.SilenceErrors, root.SilenceUsage = version.Number, true, true
	return root
}

// group returns a command that only holds others.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, SuggestionsMinimumDistance: 2, Args: cobra.ArbitraryArgs}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown command %q; did you mean %q?", args[0], near[0])
		}
		return usagef("unknown command %q", args[0])
	}
	cmd.AddCommand(commands...)
	return cmd
}

// markStart notes when a command's own code begins. Errors before that are cobra's, about usage.
func markStart(cmd *cobra.Command, started *bool) {
	if own := cmd.RunE; own != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return own(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		markStart(sub, started)
	}
}
