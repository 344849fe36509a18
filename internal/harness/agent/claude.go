package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/model"
)

// claude is Claude Code. It gets an empty settings directory of its own, so it
// neither reads nor changes the user's, and its key must be in the environment.
type claude struct {
	model string // default: its own choice, or $ANTHROPIC_MODEL
	// baseURL names a proxy, and key is the proxy's or else Anthropic's. CLAUDE_CODE_OAUTH_TOKEN, if set, overrides both.
	baseURL, key string
	moreEnv      []string // added to ours
	// skipPermissions lets it run anything. Otherwise it may edit the working copy and use the task's tools.
	skipPermissions bool
}

const oauthVariable = "CLAUDE_CODE_OAUTH_TOKEN"

var claudeLogins = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", oauthVariable,
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
}

// check says what would keep it from starting, before time goes into builds.
func (c claude) check() error {
	if _, err := exec.LookPath("claude"); err != nil {
		return errors.New("claude is not on PATH: install Claude Code (npm install -g @anthropic-ai/claude-code), or choose another agent")
	}
	if c.key == "" && c.baseURL == "" && !slices.ContainsFunc(claudeLogins, func(name string) bool { return os.Getenv(name) != "" }) {
		return errors.New("claude runs apart from your own settings, and so without your login: " +
			"set ANTHROPIC_API_KEY, or set " + oauthVariable + " to what `claude setup-token` prints")
	}
	return nil
}

func (c claude) Work(ctx context.Context, task Task) (model.Usage, error) {
	settings, err := os.MkdirTemp("", "branchflip-claude-")
	if err != nil {
		return model.Usage{}, err
	}
	defer func() { _ = os.RemoveAll(settings) }()
	stream := claudeStream{record: task.Record, steps: map[string]model.Usage{}}
	err = process{name: "claude", argv: c.argv(task), env: c.env(settings), stdin: task.Request, onLine: stream.read}.run(ctx, task)
	return stream.usage(), cmp.Or(stream.failure, err)
}

func (c claude) argv(task Task) []string {
	argv := []string{
		"claude", "-p", "--verbose", "--output-format", "stream-json",
		// A project's settings can name hooks and servers to run, and the agent could write some.
		"--setting-sources", "user", "--strict-mcp-config",
		"--append-system-prompt", task.Instructions + shellNote(task.Tools),
	}
	if c.skipPermissions {
		return append(argv, "--dangerously-skip-permissions")
	}
	var allowed []string
	for _, tool := range task.Tools {
		allowed = append(allowed, "Bash("+toolCommand+tool.Name+")")
	}
	return append(argv, "--permission-mode", "acceptEdits", "--allowedTools", strings.Join(allowed, ","))
}

func (c claude) env(settings string) []string {
	// The gate takes longer than the two minutes that a shell command gets by default.
	const hour = "3600000"
	env := []string{
		"CLAUDE_CONFIG_DIR=" + settings, "DISABLE_AUTOUPDATER=1",
		"BASH_DEFAULT_TIMEOUT_MS=" + hour, "BASH_MAX_TIMEOUT_MS=" + hour,
	}
	if c.model != "" {
		env = append(env, "ANTHROPIC_MODEL="+c.model)
	}
	if c.skipPermissions {
		env = append(env, "IS_SANDBOX=1") // as root, it refuses the flag without this
	}
	switch {
	case os.Getenv(oauthVariable) != "":
	case c.baseURL != "":
		// It adds /v1 itself. Anthropic's own key is not for a proxy to see.
		url := strings.TrimSuffix(strings.TrimRight(c.baseURL, "/"), "/v1")
		env = append(env, "ANTHROPIC_BASE_URL="+url, "ANTHROPIC_AUTH_TOKEN="+cmp.Or(c.key, "none"), "ANTHROPIC_API_KEY=")
	case c.key != "":
		env = append(env, "ANTHROPIC_API_KEY="+c.key)
	}
	return append(env, c.moreEnv...)
}

// A claudeStream reads stream-json. That format grows, so what is not understood is skipped; the log has it all.
type claudeStream struct {
	record func(Entry)
	// steps has the usage of each reply, by its ID, and total that of the last event, which a stopped agent never sends.
	steps   map[string]model.Usage
	total   model.Usage
	failure error
}

// usage falls back on the steps. They have no cost, and their counts of output are only lower bounds.
func (s *claudeStream) usage() model.Usage {
	if s.total.Tokens() > 0 { // after a crash, its figures are zero
		return s.total
	}
	usage := model.Usage{Cost: s.total.Cost, Estimated: true}
	for _, step := range s.steps {
		usage.Add(step)
	}
	return usage
}

type claudeEvent struct {
	Type, Subtype, Result string
	Message               struct {
		ID      string
		Content []claudeBlock
		Usage   claudeUsage
	}
	IsError bool    `json:"is_error"`
	Cost    float64 `json:"total_cost_usd"`
	Usage   claudeUsage
	// ModelUsage includes subagents, which Usage does not.
	ModelUsage map[string]struct{ InputTokens, CacheCreationInputTokens, CacheReadInputTokens, OutputTokens int }
}

type claudeUsage struct {
	Input   int `json:"input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Cached  int `json:"cache_read_input_tokens"`
	Output  int `json:"output_tokens"`
}

func (u claudeUsage) convert() model.Usage {
	return model.Usage{PromptTokens: u.Input + u.Written + u.Cached, CachedTokens: u.Cached, CompletionTokens: u.Output}
}

type claudeBlock struct {
	Type, Text, Name string
	Input            json.RawMessage
	Content          json.RawMessage // a string, or more blocks
	IsError          bool            `json:"is_error"`
}

func (s *claudeStream) read(line string) {
	var event claudeEvent
	if json.Unmarshal([]byte(line), &event) != nil {
		return
	}
	for _, block := range event.Message.Content {
		switch {
		case block.Type == "text" && event.Type == "assistant":
			s.record(Entry{Kind: Said, Text: block.Text})
		case block.Type == "tool_use":
			s.record(Entry{Kind: Called, Tool: block.Name, Text: string(block.Input)})
		case block.Type == "tool_result":
			s.record(Entry{Kind: Returned, Text: block.resultText(), Failed: block.IsError})
		}
	}
	if event.Type == "assistant" { // each block of a reply repeats its usage
		s.steps[event.Message.ID] = event.Message.Usage.convert()
	}
	if event.Type != "result" {
		return
	}
	s.total = model.Usage{Cost: event.Cost}
	for _, u := range event.ModelUsage {
		s.total.Add(claudeUsage{u.InputTokens, u.CacheCreationInputTokens, u.CacheReadInputTokens, u.OutputTokens}.convert())
	}
	if s.total.Tokens() == 0 {
		s.total.Add(event.Usage.convert())
	}
	if strings.HasPrefix(event.Subtype, "error_max_") {
		s.failure = fmt.Errorf("%w: %s", errLimit, clip.Counted(event.Subtype, 300))
	} else if event.IsError {
		s.failure = errors.New(clip.Counted(cmp.Or(event.Result, event.Subtype, "claude reported an error"), 300))
	}
}

func (b claudeBlock) resultText() (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(b.Content, &text) != nil && json.Unmarshal(b.Content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}
