package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"branchflip/internal/harness/agent"
	"branchflip/internal/model"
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
	a.choice.Warn = func(message string) { notef("warning: %s", message) }
	a.models.withoutBuiltin(cmd, "`name` of the agent's model, in the config or on the server")
	flags.Lookup("max-tokens").Usage = "output limit of a reply to the built-in agent (default 8192)"
	_ = flags.MarkHidden("concurrency")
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

// complete checks the flags, and lays those of the model over its entry in a config.
func (a *agentFlags) complete(config string) (err error) {
	if a.choice.Turns < 1 {
		return usagef("--max-turns must be 1 or more")
	} else if !a.flags.Changed("agent-timeout") {
		a.options.Timeout, err = agent.TimeoutFromEnv()
	}
	if err := cmp.Or(err, a.options.Check()); err != nil {
		return err
	}
	listed, _, err := newSelection(config).Model(a.models.given.Name)
	if err != nil {
		return err
	}
	a.choice.Model = model.Config(listed).Override(a.models.settings())
	kind, err := a.choice.Kind()
	if err != nil {
		return err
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
			return agent.CallTool(cmd.Context(), args[0], os.Stdout)
		}
		if err := a.complete(projects.Config); err != nil {
			return err
		}
		record, err := agent.Start(cmd.Context(), a.choice, *projects, a.options)
		if record != nil && record.Result != nil {
			defer notef("Next: branchflip harness adopt %s", filepath.Join(record.Dir, filepath.Dir(record.Result.Verdicts[0].Evidence)))
		}
		if err = a.print(record, err); err == nil && record.FoundBug() {
			return errFinding
		}
		return err
	}
	return cmd
}

// print prints a run's record, if there is one, and returns the command's error.
func (a *agentFlags) print(record *agent.Record, err error) error {
	switch {
	case record == nil:
		return err
	case a.asJSON:
		err = errors.Join(err, printJSON(record))
	default:
		printf("%s", record.Text())
	}
	return cmp.Or(err, record.Shortfall())
}
