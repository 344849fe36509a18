package attempt

import (
	"context"
	"errors"
	"strings"
	"testing"

	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
	"branchflip/questions"
	"branchflip/rewards"
)

var question = &questions.Question{
	ID: "q", Condition: `!strcmp(word, "open")`, Want: true, Seed: []byte("say hello"), Witness: []byte("the witness"),
	Prompt: []questions.Message{{Role: "user", Content: "the prompt"}},
}

func TestModelSeesAShortHistory(t *testing.T) {
	server := modeltest.NewServer(t, modeltest.Text("reply"))
	h, err := Open(Config{Model: model.Config{Name: "m", BaseURL: server.URL, Concurrency: 3}}, model.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	reply, err := (Branch{Question: question, Attempt: 3, History: []Turn{
		{"<answer>oldest</answer>", "first feedback"},
		{strings.Repeat("é", 50000), "second feedback"},
		{"<think>long thoughts</think><answer>newest</answer>", "third feedback"},
	}}).reply(t.Context(), h)
	if err != nil || reply.Text != "reply" || h.Spent().Tokens == 0 || h.Label() != "m" || h.Concurrency() != 3 {
		t.Fatalf("got %+v, %v from %s, with %+v", reply, err, h.Label(), h.Spent())
	}
	prompt := server.Requests()[0].Prompt()
	for text, want := range map[string]bool{
		"the prompt": true, "second feedback": true, "newest": true, "third feedback": true,
		"oldest": false, "long thoughts": false, "the witness": false, "\ufffd": false,
	} {
		if strings.Contains(prompt, text) != want {
			t.Errorf("the prompt has %q: %t, want %t", text, !want, want)
		}
	}
	if len(prompt) > 3000 {
		t.Errorf("the prompt has %d bytes", len(prompt))
	}
}

func TestBuiltinMovesOn(t *testing.T) {
	h, err := Open(Config{}, model.Options{})
	if err != nil || !strings.Contains(h.Label(), "no language model") {
		t.Fatalf("got %v, %v", h, err)
	}
	defer h.Close()
	request, seen := Branch{Question: question}, map[string]bool{}
	for range 6 {
		reply, err := request.reply(t.Context(), h)
		if err != nil || seen[reply.Text] {
			t.Fatalf("got %q, %v after %q", reply.Text, err, request.History)
		}
		seen[reply.Text], request.History = true, append(request.History, Turn{Response: reply.Text})
	}
}

func TestRecord(t *testing.T) {
	broken := errors.New("the target died")
	history := []Turn{{"<answer>old</answer>", "feedback"}}
	tooLong := modeltest.Error(400, "maximum context length")
	for name, tc := range map[string]struct {
		script   []modeltest.Response
		scoreErr error
		remedy   Remedy
		requests int
	}{
		"fits without history": {[]modeltest.Response{tooLong, modeltest.Truncated("<ans")}, nil, Proceed, 2},
		"never fits":           {[]modeltest.Response{tooLong}, nil, Skip, 2},
		"down":                 {[]modeltest.Response{modeltest.Error(503, "loading")}, nil, Wait, 1},
		"wrong key":            {[]modeltest.Response{modeltest.Error(401, "no")}, nil, FixSettings, 1},
		"no credit":            {[]modeltest.Response{modeltest.Error(402, "pay")}, nil, OutOfBudget, 1},
		"scoring fails":        {[]modeltest.Response{modeltest.Text("a")}, broken, Abort, 1},
	} {
		server := modeltest.NewServer(t, tc.script...)
		s, err := Open(Config{Model: model.Config{Name: "m", BaseURL: server.URL, MaxAttempts: 1}}, model.Options{})
		if err != nil {
			t.Fatal(err)
		}
		record, verdict, err := Branch{Question: question, History: history, Score: func(context.Context, string) (*rewards.Verdict, error) {
			return &rewards.Verdict{Result: rewards.Result{Status: rewards.Malformed}}, tc.scoreErr
		}}.Ask(t.Context(), s)
		s.Close()
		requests := server.Requests()
		if Triage(err) != tc.remedy || len(requests) != tc.requests || (verdict != nil) != (tc.remedy == Proceed) {
			t.Fatalf("%s: got %v, %v after %d requests", name, verdict, err, len(requests))
		}
		if tc.remedy == Proceed && (!record.Truncated() || !strings.Contains(record.Turn().Feedback, "output limit") || requests[1].Prompt() != "the prompt") {
			t.Errorf("%s: got %+v for the prompt %q", name, record, requests[1].Prompt())
		}
	}
}
