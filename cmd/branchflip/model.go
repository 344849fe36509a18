package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
	"branchflip/internal/project"
)

// modelFlags name a language model, or the built-in solver.
type modelFlags struct {
	flags        *pflag.FlagSet
	given        model.Config // overrides the config
	temperature  float64
	dictionaries []string
}

func addModelFlags(cmd *cobra.Command) *modelFlags {
	m, flags := &modelFlags{flags: pflag.NewFlagSet("model", pflag.ContinueOnError)}, cmd.Flags()
	flags.StringVar(&m.given.Name, "model", attempt.BuiltinName, "`name` of a model in the config or on the server; builtin uses no language model")
	flags.StringArrayVar(&m.dictionaries, "dict", nil, "AFL++ or libFuzzer dictionary `file` for builtin (repeatable)")

	// These mean nothing to the built-in solver.
	m.flags.StringArrayVar(&m.given.BaseURLs, "base-url", nil, "`URL` of an OpenAI-compatible server, with /v1 (repeatable, for replicas)")
	m.flags.StringVar(&m.given.Provider, "provider", "", "`kind` of server: vllm, llama.cpp, ollama, litellm, openai, azure or vertex")
	m.flags.StringVar(&m.given.APIKeyEnv, "api-key-env", "", "`variable` that holds the key (default OPENAI_API_KEY)")
	m.flags.StringVar(&m.given.APIKeyFile, "api-key-file", "", "`file` that holds the key")
	m.flags.Float64Var(&m.temperature, "temperature", 0, "sampling temperature (default: the server's)")
	m.flags.IntVar(&m.given.MaxTokens, "max-tokens", 0, "output limit of a reply, reasoning included (default 2048)")
	m.flags.IntVar(&m.given.Concurrency, "concurrency", 0, "requests at once (default 4 per server)")
	m.flags.IntVar(&m.given.TokenBudget, "token-budget", 0, "stop asking before this many tokens are spent")
	m.flags.Float64Var(&m.given.CostBudget, "cost-budget", 0, "stop asking before this much is spent; needs prices")
	m.flags.Float64Var(&m.given.InputPrice, "input-price", 0, "price of a million prompt tokens")
	m.flags.Float64Var(&m.given.OutputPrice, "output-price", 0, "price of a million output tokens")
	flags.AddFlagSet(m.flags)
	cmd.MarkFlagsMutuallyExclusive("api-key-env", "api-key-file")
	completeWith(cmd, "provider", "vllm", "llama.cpp", "ollama", "litellm", "openai", "azure", "vertex")
	return m
}

// withoutBuiltin is for a command that has code written, which the built-in solver cannot do. usage is that of --model.
func (m *modelFlags) withoutBuiltin(cmd *cobra.Command, usage string) {
	flag := cmd.Flags().Lookup("model")
	m.given.Name, flag.DefValue, flag.Usage = "", "", usage
	_ = cmd.Flags().MarkHidden("dict")
}

// takeFirst chooses a config's first model, and reports whether it has one.
func (m *modelFlags) takeFirst(home *project.Project) bool {
	if len(home.Models) == 0 {
		return false
	}
	m.given.Name = home.Models[0].Name
	return true
}

// config lays the flags over the configs' entry for the model, if there is one.
func (m *modelFlags) config(targets *project.Selection) (attempt.Config, error) {
	config, err := targets.Solver(m.settings(), m.dictionaries)
	if err == nil && config.IsBuiltin() {
		m.flags.VisitAll(func(f *pflag.Flag) {
			if f.Changed {
				err = usagef("--%s is for a language model, and builtin uses none: name one with --model", f.Name)
			}
		})
	}
	return config, err
}

func (m *modelFlags) settings() model.Config {
	if m.flags.Changed("temperature") {
		m.given.Temperature = &m.temperature
	}
	return m.given
}
