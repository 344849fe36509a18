package model

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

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
		"tool": {[]Turn{{Message: hello[0]}}, []Tool{{Name: "read", Description: long}}},
		"call": {[]Turn{{Message: hello[0], Calls: []ToolCall{{Arguments: long}}}}, nil},
	} {
		r := newRig(t, Config{TokenBudget: 4000}, modeltest.NewServer(t, modeltest.Text("a")))
		if _, err := r.Act(t.Context(), p.turns, p.tools); !errors.Is(err, ErrBudget) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
