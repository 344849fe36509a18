package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sashabaranov/go-openai"
)

// A Tool is a function that a model may ask to have run.
type Tool struct {
	Name        string
	Description string
	Parameters  json.RawMessage // the JSON Schema of an object
}

// A ToolCall is a model's request to run a tool. Nothing in it is checked: the
// tool may not exist.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // meant to be a JSON object
}

// A Turn is a message of a conversation with tools. Each call of an assistant's
// turn must be answered by the turns that follow it; see [ToolCall.Result].
type Turn struct {
	Message
	Calls  []ToolCall `json:"calls,omitempty"`
	CallID string     `json:"call_id,omitempty"` // the call that this turn answers
	echo   echo
}

// Result returns the turn that answers the call.
func (c ToolCall) Result(text string) Turn {
	return Turn{Message: Message{Role: openai.ChatMessageRoleTool, Content: text}, CallID: c.ID}
}

// An Action is a reply that may ask for tools.
type Action struct {
	Reply
	Calls []ToolCall `json:"calls,omitempty"`
	echo  echo
}

// Turn returns the action as a part of the conversation, with what the server requires back.
func (a Action) Turn() Turn {
	return Turn{Message: Message{Role: openai.ChatMessageRoleAssistant, Content: a.Text}, Calls: a.Calls, echo: a.echo}
}

// Act is [Client.Complete] for a model that may call tools.
func (c *Client) Act(ctx context.Context, turns []Turn, tools []Tool) (Action, error) {
	return c.send(ctx, prompt{turns: turns, tools: tools})
}

// A prompt is all that a request gives a model to read.
type prompt struct {
	turns []Turn
	tools []Tool
	limit int // of the reply's tokens; zero is the config's
}

// texts returns the prompt as plain messages, for counting tokens.
func (p prompt) texts() (messages []Message) {
	for _, turn := range p.turns {
		messages = append(messages, turn.Message)
		for _, call := range turn.Calls {
			messages = append(messages, Message{Content: call.ID + call.Name + call.Arguments})
		}
	}
	for _, tool := range p.tools {
		messages = append(messages, Message{Content: tool.Name + tool.Description + string(tool.Parameters)})
	}
	return messages
}

func (p prompt) request(model, effort string) openai.ChatCompletionRequest {
	request := openai.ChatCompletionRequest{Model: model, ReasoningEffort: effort}
	for _, turn := range p.turns {
		message := openai.ChatCompletionMessage{Role: turn.Role, Content: turn.Content, ToolCallID: turn.CallID}
		for _, call := range turn.Calls {
			// Servers parse the arguments of earlier calls, and refuse the whole request if they cannot.
			if !json.Valid([]byte(call.Arguments)) {
				call.Arguments = "{}"
			}
			message.ToolCalls = append(message.ToolCalls, openai.ToolCall{
				ID: call.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
			})
		}
		request.Messages = append(request.Messages, message)
	}
	for _, tool := range p.tools {
		request.Tools = append(request.Tools, openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters},
		})
	}
	return request
}

// decodeCalls gives an ID to a call that has none, as some local servers leave it out.
func (p prompt) decodeCalls(in []openai.ToolCall, r redactor) (calls []ToolCall) {
	for i, call := range in {
		calls = append(calls, ToolCall{
			ID:        cmp.Or(r.Hide(call.ID), fmt.Sprintf("call_%d_%d", len(p.turns), i)),
			Name:      r.Hide(call.Function.Name),
			Arguments: cmp.Or(r.Hide(call.Function.Arguments), "{}"),
		})
	}
	return calls
}
