package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"branchflip/internal/harness/agent"
	"branchflip/internal/model"
	"branchflip/internal/project"
)

// agentFlags choose an agent, and say how long it works.
type agentFlags struct {
	flags   *pflag.FlagSet
	models  *modelFlags
	choice  agent.Choice
	options agent.Options
	asJSON  bool
}

func addAgentFlags(cmd *cobra.Command) *agentFlags {
	a, flags := &agentFlags{flags: cmd.Flags(), models: addModelFlags(cmd)}, cmd.Flags()
	a.models.given.Name, a.choice.Warn = "", func(message string) { notef("warning: %s", message) }
	flags.Lookup("model").DefValue, flags.Lookup("model").Usage = "", "`name` of the agent's model, in the config or on the server"
	flags.Lookup("max-tokens").Usage = "output limit of a reply to the built-in agent (default 8192)"
	flags.Lookup("dict").Hidden, flags.Lookup("concurrency").Hidden = true, true
	flags.StringVar(&a.choice.Name, "agent", "", "`name` of the agent: claude_code, builtin or command (default: command with --command, builtin with --model, else claude_code)")
	flags.StringVar(&a.choice.Command, "command", "", "shell `command` of an agent, which gets its task on standard input")
	flags.BoolVar(&a.choice.SkipPermissions, "dangerously-skip-permissions", false, "let Claude Code run any command, with all your rights")
	flags.IntVar(&a.choice.Turns, "max-turns", agent.DefaultTurns, "most replies that the built-in agent asks for in a round")
	flags.IntVar(&a.options.Rounds, "rounds", agent.DefaultRounds, "most times to start the agent; it goes again while a harness is rejected")
	flags.DurationVar(&a.options.Timeout, "agent-timeout", 0, "how long the agent may work in all (default: $AGENT_TIMEOUT seconds, else no limit)")
	flags.StringVar(&a.options.Notes, "instructions", "", "more `text` for the agent, such as the functions to fuzz")
	flags.BoolVar(&a.asJSON, "json", false, "print the run's record as JSON")
	completeWith(cmd, "agent", agent.Claude, agent.Builtin, agent.Command)
	return a
}

// settle checks the flags, and lays those of the model over an entry of the configs.
func (a *agentFlags) settle(configs *project.Selection) (err error) {
	switch {
	case a.options.Rounds < 1 || a.choice.Turns < 1 || a.options.Timeout < 0:
		return usagef("--rounds and --max-turns must be 1 or more, and --agent-timeout cannot be negative")
	case len(a.options.Notes) > agent.MaxNotesBytes:
		return usagef("--instructions is longer than %d KiB: put the rest in a file of the project, and name that", agent.MaxNotesBytes>>10)
	case !a.flags.Changed("agent-timeout"):
		if a.options.Timeout, err = agent.TimeoutFromEnv(); err != nil {
			return usageError{Err: err}
		}
	}
	listed, _, err := configs.Model(a.models.given.Name)
	if err != nil {
		return err
	}
	a.choice.Model = a.models.override(model.Config(listed))
	kind, err := a.choice.Kind()
	if err != nil {
		return usageError{Err: err}
	}
	// A budget that nobody keeps to must not pass in silence.
	for _, name := range []string{"provider", "temperature", "max-tokens", "token-budget", "cost-budget", "input-price", "output-price", "max-turns"} {
		if kind != agent.Builtin && a.flags.Changed(name) {
			return usagef("--%s is for the built-in agent, not for %s", name, kind)
		}
	}
	return nil
}

func newHarnessAgentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Hand the project to a coding agent, and keep the harnesses that pass the gate",
		Long: `Give a coding agent a copy of the project and ask it for one to three harnesses. The
agent is Claude Code, a built-in loop over any model that can call tools, or a command
of yours. The project with the accepted harnesses is written to OUTPUT/harness-proj.

A running agent has its work tried by passing the argument build or check.`,
		Example: `  branchflip harness agent --project oss-fuzz/projects/cjson --source cJSON -o run
  branchflip harness agent --model qwen3-coder --base-url http://127.0.0.1:8000/v1
  branchflip harness agent --command 'my-agent --headless' --agent-timeout 20m`,
		Args: cobra.MaximumNArgs(1),
	}
	projects, a := addProjectFlags(cmd), addAgentFlags(cmd)
	cmd.Flags().StringVarP(&a.options.Dir, "output", "o", "", "new `directory` for the result and the logs (default: one in .branchflip/agent)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return useAgentTool(cmd.Context(), args[0])
		}
		configs := newSelection("")
		if projects.config != "" {
			configs.Configs = []string{projects.config}
		}
		if err := a.settle(configs); err != nil {
			return err
		}
		project, err := projects.project()
		if err != nil {
			return err
		}
		chosen, err := a.choice.Open(cmd.Context())
		if err != nil {
			return err
		}
		a.options.Gate = projects.options
		a.options.Dir = cmp.Or(a.options.Dir, nearby(filepath.Join(project.StateDir, "agent", time.Now().Format("20060102-150405"))))
		record, err := agent.Run(cmd.Context(), chosen, project, a.options)
		if record != nil && record.Result != nil {
			defer notef("Next: branchflip harness adopt %s", filepath.Join(a.options.Dir, filepath.Dir(record.Result.Verdicts[0].Evidence)))
		}
		if err := a.conclude(record, a.options.Dir, err); err != nil {
			return err
		}
		if slices.ContainsFunc(record.Result.Verdicts, func(v agent.Verdict) bool { return v.Accepted && v.Crash != nil && v.Crash.Bug }) {
			return errFinding
		}
		return nil
	}
	return cmd
}

func useAgentTool(ctx context.Context, name string) error {
	if name != agent.BuildTool && name != agent.CheckTool {
		return usagef("unexpected argument %q: name a project with --project or --config", name)
	}
	text, ok, err := agent.CallTool(ctx, name)
	if _, writeErr := io.WriteString(os.Stdout, text); err != nil || ok {
		return cmp.Or(err, writeErr)
	}
	return errors.New("the " + name + " did not pass")
}

// conclude prints a run's record, if there is one, and returns the command's error.
func (a *agentFlags) conclude(record *agent.Record, dir string, err error) error {
	switch {
	case record == nil:
		return err
	case a.asJSON:
		err = errors.Join(err, printJSON(record))
	default:
		printAgentRecord(record, dir)
	}
	return cmp.Or(err, record.Shortfall())
}

func printAgentRecord(record *agent.Record, dir string) {
	var last agent.Judgement
	for i, round := range record.Rounds {
		printf("Round %d: %s after %v", i+1, round.Ending, (time.Duration(round.Seconds) * time.Second).String())
		if tokens := round.Usage.Tokens(); tokens > 0 {
			printf(", %d tokens", tokens)
		}
		if round.Usage.Cost > 0 {
			printf(", cost %.2f", round.Usage.Cost)
		}
		printf("%s\n", strings.TrimSuffix(": "+round.Error, ": "))
		last = round.Judgement
	}
	if record.Result != nil {
		last = record.Result.Judgement
	}
	if last.Refused != "" {
		printf("Not checked: %s\n", last.Refused)
	}
	for _, verdict := range last.Verdicts {
		printf("%s\n", agent.Summary(verdict.Verdict))
		for _, gap := range verdict.Unchecked {
			printf("  not checked: %s, because %s\n", gap.Check, gap.Why)
		}
		if verdict.Crash != nil && verdict.Crash.Bug {
			printf("  candidate bug: %s, with the input %s\n", verdict.Crash.Kind, filepath.Join(dir, verdict.Evidence, verdict.Crash.Input))
		}
	}
	if result := record.Result; result != nil {
		if len(result.Dropped) > 0 {
			printf("Rejected, and taken out of $OUT: %s\n", strings.Join(result.Dropped, ", "))
		}
		if rejected := result.Harnesses(false); len(rejected) > 0 {
			printf("Rejected, but still in the build: %s\n", strings.Join(rejected, ", "))
		}
		printf("Result: %s\n", filepath.Join(dir, agent.ResultDir))
		if result.Submitted != "" {
			printf("Submitted as %s\n", result.Submitted)
		}
	}
	printf("Logs: %s\n", dir)
}
