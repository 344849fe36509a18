package agent

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"branchflip/internal/model"
	"branchflip/internal/project"
)

// The names of the agents.
const (
	Claude  = "claude_code"
	Builtin = "builtin"
	Command = "command"
)

// A Choice says which agent to use.
type Choice struct {
	// Name defaults to Command with a Command, to Builtin with a Model, and else to Claude.
	Name    string
	Command string // for the shell
	// Model is the built-in agent's. The others take only its name, base URL and key.
	Model model.Config
	Turns int // of the built-in agent in a round; default DefaultTurns
	// SkipPermissions lets Claude Code run anything, with the user's rights.
	SkipPermissions bool
	Env             []string // for an agent that is another program
	Warn            func(message string)
}

// Chosen is an agent that is ready for work.
type Chosen struct {
	Agent
	name, model, key string
}

// Kind returns the agent's name in its usual spelling, or says what in the choice does not fit together.
func (c Choice) Kind() (string, error) {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(c.Name)), "-", "_")
	switch {
	case name == "" && c.Command != "":
		name = Command
	case name == "" && c.Model.Name != "":
		name = Builtin
	case name == "" || name == "claude":
		name = Claude
	}
	switch {
	case name != Claude && name != Builtin && name != Command:
		return "", project.Usagef("there is no agent %q: choose %s, %s or %s", c.Name, Claude, Builtin, Command)
	case name == Command && strings.TrimSpace(c.Command) == "":
		return "", project.Usagef("the agent command needs --command, the shell command to run")
	case name != Command && c.Command != "":
		return "", project.Usagef("--command is not for the agent %s: leave one of them out", name)
	case name == Builtin && (c.Model.Name == "" || c.Model.Name == Builtin):
		return "", project.Usagef("the built-in agent needs a language model that can call tools: name one with --model")
	}
	return name, nil
}

// Open reads the key and says what would keep the agent from starting, before time goes into builds.
func (c Choice) Open(ctx context.Context) (chosen *Chosen, err error) {
	chosen = &Chosen{model: cmp.Or(c.Model.Model, c.Model.Name)}
	if chosen.name, err = c.Kind(); err != nil {
		return nil, err
	}
	// The default key, OpenAI's, is not for another program's server.
	if m := c.Model; chosen.name == Builtin || m.APIKeyEnv != "" || m.APIKeyFile != "" || len(m.APIKeyCommand) > 0 {
		if chosen.key, err = m.Key(ctx); err != nil {
			return nil, err
		}
	}
	url := c.Model.BaseURL
	if len(c.Model.BaseURLs) > 0 {
		url = c.Model.BaseURLs[0]
	}
	switch chosen.name {
	case Claude:
		agent := claude{model: chosen.model, baseURL: url, key: chosen.key, moreEnv: c.Env, skipPermissions: c.SkipPermissions}
		chosen.Agent, chosen.model = agent, cmp.Or(chosen.model, os.Getenv("ANTHROPIC_MODEL"))
		err = agent.check()
	case Command:
		var env []string
		for name, value := range map[string]string{"AGENT_MODEL": chosen.model, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": chosen.key} {
			if value != "" {
				env = append(env, name+"="+value)
			}
		}
		chosen.Agent = command{c.Command, append(env, c.Env...)}
	case Builtin:
		c.Model.MaxTokens = cmp.Or(c.Model.MaxTokens, DefaultMaxTokens)
		agent := loop{turns: cmp.Or(c.Turns, DefaultTurns)}
		agent.client, err = model.New(c.Model, model.Options{Warn: c.Warn})
		chosen.Agent = agent
	}
	return chosen, err
}

// TimeoutFromEnv returns $AGENT_TIMEOUT, which is in seconds. 0 is no limit.
func TimeoutFromEnv() (time.Duration, error) {
	text := cmp.Or(strings.TrimSpace(os.Getenv("AGENT_TIMEOUT")), "0")
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, project.Usagef("AGENT_TIMEOUT is %q: set it to a number of seconds, or 0 for no limit", text)
	}
	return time.Duration(seconds) * time.Second, nil
}
