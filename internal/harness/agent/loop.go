package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"branchflip/internal/attempt"
	"branchflip/internal/clip"
	"branchflip/internal/model"
)

const (
	// DefaultTurns is how many replies the built-in agent asks for in a round.
	DefaultTurns = 60
	// DefaultMaxTokens is the output limit of its replies, which must hold whole files.
	DefaultMaxTokens = 8192
	// maxResultBytes is what a model sees of one tool's result.
	maxResultBytes = 16 << 10
	droppedResult  = "[dropped to save room; call the tool again if you need it]"
)

// A loop is the built-in agent: a model that calls tools. It has no shell, and its
// tools reach no file outside the working copy.
type loop struct {
	client *model.Client
	turns  int
}

func (l loop) Work(ctx context.Context, task Task) (usage model.Usage, err error) {
	root, err := os.OpenRoot(task.Dir)
	if err != nil {
		return usage, err
	}
	defer func() { _ = root.Close() }()
	defer l.client.Close()
	before := l.client.Spent()
	defer func() {
		// A request that was broken off has no reply, but may be billed all the same.
		if spent := l.client.Spent(); spent.Tokens-before.Tokens > usage.Tokens() {
			usage.PromptTokens, usage.Cost, usage.Estimated = spent.Tokens-before.Tokens-usage.CompletionTokens, spent.Cost-before.Cost, true
		}
	}()
	c := conversation{client: l.client, task: task, tools: append(files{root}.tools(), task.Tools...)}
	c.say("system", task.Instructions+"\nWork by calling the tools. A reply that calls none ends your work.\n")
	c.say("user", task.Request)
	for range l.turns {
		action, err := c.ask(ctx)
		if attempt.Triage(err) == attempt.OutOfBudget {
			return usage, fmt.Errorf("%w: %w", errLimit, err)
		} else if err != nil {
			return usage, err
		}
		usage.Add(action.Usage)
		if len(action.Calls) == 0 && !action.Truncated {
			return usage, nil
		}
		for _, call := range action.Calls {
			c.answer(ctx, call)
		}
		if action.Truncated {
			c.say("user", "The output limit cut your reply short. Go on, in smaller steps.")
		}
	}
	return usage, fmt.Errorf("%w: %d turns", errLimit, l.turns)
}

type conversation struct {
	client *model.Client
	task   Task
	tools  []Tool
	turns  []model.Turn
}

func (c *conversation) say(role, text string) {
	c.turns = append(c.turns, model.Turn{Message: model.Message{Role: role, Content: text}})
}

// ask adds the model's next action, making room for it if need be.
func (c *conversation) ask(ctx context.Context) (model.Action, error) {
	var offered []model.Tool
	for _, tool := range c.tools {
		offered = append(offered, tool.Tool)
	}
	action, err := attempt.Fit(func() (model.Action, error) { return c.client.Act(ctx, c.turns, offered) }, c.dropResults)
	if err != nil {
		return action, err
	}
	c.turns = append(c.turns, action.Turn())
	if action.Text != "" {
		c.task.Record(Entry{Kind: Said, Text: action.Text})
	}
	return action, nil
}

// dropResults forgets the older half of the tools' results, and reports whether there were any.
func (c *conversation) dropResults() bool {
	var results []*model.Turn
	for i, turn := range c.turns {
		if turn.CallID != "" && len(turn.Content) > len(droppedResult) {
			results = append(results, &c.turns[i])
		}
	}
	for _, turn := range results[:(len(results)+1)/2] {
		turn.Content = droppedResult
	}
	return len(results) > 0
}

// answer runs a tool. A failure goes to the model, which can usually do better.
func (c *conversation) answer(ctx context.Context, call model.ToolCall) {
	c.task.Record(Entry{Kind: Called, Tool: call.Name, Text: call.Arguments})
	text, err := "", fmt.Errorf("there is no tool named %q", call.Name)
	if i := slices.IndexFunc(c.tools, func(t Tool) bool { return t.Name == call.Name }); i >= 0 {
		text, err = c.tools[i].Run(ctx, call.Arguments)
	}
	if err != nil {
		text = "Failed: " + err.Error()
	}
	text = clip.Counted(cmp.Or(text, "(nothing)"), maxResultBytes)
	c.task.Record(Entry{Kind: Returned, Text: text, Failed: err != nil})
	c.turns = append(c.turns, call.Result(text))
}
