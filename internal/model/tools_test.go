package model

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sashabaranov/go-openai"

	"branchflip/internal/model/modeltest"
)

var readTool = []Tool{{Name: "read", Description: "Reads.", Parameters: json.RawMessage(`{"type":"object"}`)}}

func TestToolCallsGoThereAndBack(t *testing.T) {
	server := modeltest.NewServer(t,
		modeltest.Calls(modeltest.Call{Tool: "read", Arguments: `{"path":"a"}`}, modeltest.Call{Tool: "read", Arguments: `{"pa`}),
		modeltest.Text("done"))
	r, turns := newRig(t, Config{}, server), []Turn{{Message: hello[0]}}
	action, err := r.Act(t.Context(), turns, readTool)
	if want := []ToolCall{{"t1c0", "read", `{"path":"a"}`}, {"t1c1", "read", `{"pa`}}; err != nil || !slices.Equal(action.Calls, want) {
		t.Fatalf("got %+v, %v", action, err)
	}
	turns = append(turns, action.Turn(), action.Calls[0].Result("text"), action.Calls[1].Result("bad"))
	if action, err = r.Act(t.Context(), turns, readTool); err != nil || action.Text != "done" || action.Calls != nil {
		t.Fatalf("got %+v, %v", action, err)
	}
	for field, want := range map[string]string{
		"tools": `[{"function":{"description":"Reads.","name":"read","parameters":{"type":"object"}},"type":"function"}]`,
		"messages": `[{"content":"hello","role":"user"},{"content":"","role":"assistant","tool_calls":[` +
			`{"function":{"arguments":"{\"path\":\"a\"}","name":"read"},"id":"t1c0","type":"function"},` +
			`{"function":{"arguments":"{}","name":"read"},"id":"t1c1","type":"function"}]},` +
			`{"content":"text","role":"tool","tool_call_id":"t1c0"},{"content":"bad","role":"tool","tool_call_id":"t1c1"}]`,
	} {
		if got, _ := json.Marshal(server.Requests()[1].Body[field]); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", field, got, want)
		}
	}
}

func TestBareToolCallsAreCompletedAndRedacted(t *testing.T) {
	const key = "sk-made-up-for-this-test"
	t.Setenv(defaultKeyEnv, key)
	server := modeltest.NewServer(t, modeltest.Response{Body: `{"choices":[{"message":{"tool_calls":[
		{"function":{"name":"build"}},{"function":{"name":"read","arguments":"{\"path\":\"` + key + `\"}"}}]}}]}`})
	action, err := newRig(t, Config{}, server).Act(t.Context(), []Turn{{Message: hello[0]}}, readTool)
	want := []ToolCall{{"call_1_0", "build", "{}"}, {"call_1_1", "read", `{"path":"[redacted]"}`}}
	if err != nil || !slices.Equal(action.Calls, want) || action.Usage.CompletionTokens == 0 {
		t.Errorf("got %+v, %v", action, err)
	}
}

func TestBudgetCountsToolsAndCalls(t *testing.T) {
	long := strings.Repeat("x", 5000)
	for name, p := range map[string]prompt{
		"tool": {turns: []Turn{{Message: hello[0]}}, tools: []Tool{{Name: "read", Description: long}}},
		"echo": {turns: []Turn{{Message: hello[0], echo: echo{calls: []object{{"extra_content": []byte(`"` + long + `"`)}}}}}},
		"call": {turns: []Turn{{Message: hello[0], Calls: []ToolCall{{Arguments: long}}}}},
	} {
		r := newRig(t, Config{TokenBudget: 4000}, modeltest.NewServer(t, modeltest.Text("a")))
		if _, err := r.Act(t.Context(), p.turns, p.tools); !errors.Is(err, ErrBudget) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWhatServersRequireGoesBack(t *testing.T) {
	const (
		signed = `{"extra_content":{"google":{"thought_signature":"c2ln"}},"function":{"arguments":"{}","name":"read"},"id":"a","type":"function"}`
		plain  = `{"function":{"arguments":"{}","name":"read"},"id":"b","type":"function"}`
	)
	for _, fields := range []string{`"reasoning_content":"I read."`, `"reasoning_content":""`, `"reasoning_details":[{"data":"x"}]`} {
		message := `{"content":"",` + fields + `,"role":"assistant","tool_calls":[` + signed + `,` + plain + `]}`
		server := modeltest.NewServer(t, modeltest.Response{Body: `{"choices":[{"message":` + message + `}]}`})
		r, turns := newRig(t, Config{}, server), []Turn{{Message: hello[0]}}
		for range 3 {
			action, err := r.Act(t.Context(), turns, readTool)
			if err != nil {
				t.Fatal(err)
			}
			turns = append(turns, action.Turn(), action.Calls[0].Result("1"), action.Calls[1].Result("2"))
		}
		if sent, _ := json.Marshal(server.Requests()[2].Body["messages"]); strings.Count(string(sent), message) != 2 {
			t.Errorf("the third request should have %s twice, and is %s", message, sent)
		}
	}
}

func TestToolsWithoutReasoning(t *testing.T) {
	for name, tc := range map[string]struct {
		cfg      Config
		requests int // for two actions, or for the one that fails
		failure  string
	}{
		"the server asks for it":  {Config{Name: "deployment"}, 3, ""},
		"the library asks for it": {Config{Name: openai.GPT6Sol}, 2, ""},
		"the user asks for it":    {Config{Name: openai.GPT6Sol, ExtraBody: map[string]any{"reasoning_effort": "none"}}, 2, ""},
		"the user wants another":  {Config{Name: "deployment", ExtraBody: map[string]any{"reasoning_effort": "high"}}, 1, "HTTP 400: Function tools"},
		"no effort will do":       {Config{Name: openai.GPT6Astra}, 0, "choose another model"},
	} {
		t.Run(name, func(t *testing.T) {
			server := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
				if (r.Body["tools"] != nil) != (r.Body["reasoning_effort"] == "none") {
					return modeltest.Error(400, "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions.")
				}
				return modeltest.Text("done")
			})
			r := newRig(t, tc.cfg, server)
			for range 2 {
				_, err := r.Act(t.Context(), []Turn{{Message: hello[0]}}, readTool)
				if tc.failure != "" {
					checkError(t, err, ErrConfig, tc.failure)
					break
				} else if err != nil {
					t.Fatal(err)
				}
			}
			wantRequests(t, server, tc.requests)
			if tc.failure == "" && tc.cfg.ExtraBody == nil {
				r.wantWarning("reasoning_effort none")
				r.mustReply() // without tools it still reasons
			}
		})
	}
}
