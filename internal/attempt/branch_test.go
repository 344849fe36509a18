package attempt

import (
	"strings"
	"testing"

	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
	"branchflip/questions"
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
	if err != nil || reply.Text != "reply" || h.Stats().Replies != 1 || h.Label() != "m" || h.Concurrency() != 3 {
		t.Fatalf("got %+v, %v from %s, with %+v", reply, err, h.Label(), h.Stats())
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
