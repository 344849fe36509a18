package evaluation

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"branchflip/datasets"
	"branchflip/internal/attempt"
	"branchflip/internal/cctest"
	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

const words = `#include <stdint.h>
#include <string.h>
static volatile int sink;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char word[16] = {0};
  memcpy(word, data, size < 15 ? size : 15);
  if (!strcmp(word, "alpha")) sink++;
  if (!strcmp(word, "beta")) sink++;
  if (!strcmp(word, "gamma")) sink++;
  return 0;
}
`

// newOptions evaluates a scripted server on three questions, one for each word.
func newOptions(t *testing.T, server *modeltest.Server) Options {
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "words.c", words), "-fsanitize=fuzzer")
	target, err := runner.Open(t.Context(), runner.Config{Program: program, Workers: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(target.Close)
	set, err := questions.Build(t.Context(), target, []questions.Seed{questions.NewSeed("seed", []byte("none"))}, questions.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Close)
	scorer, err := rewards.NewScorer(target)
	if err != nil {
		t.Fatal(err)
	}
	return Options{
		Dir: filepath.Join(t.TempDir(), "évaluation 1"), Samples: 2, Baselines: Baselines(),
		Questions: func(yield func(*questions.Question, error) bool) {
			for q, err := range set.All() {
				if strings.Contains(q.Condition, "strcmp") && !yield(q, err) {
					return
				}
			}
		},
		Scorer: scorer,
		Solver: attempt.Config{Model: model.Config{Name: "scripted", BaseURL: server.URL, Concurrency: 1, MaxAttempts: 1}},
	}
}

func TestEveryKindOfReply(t *testing.T) {
	script := map[string][]modeltest.Response{
		"alpha": {modeltest.Truncated("<answer>alpha</answer> because"), modeltest.Text("<answer>none</answer>")},
		"beta":  {modeltest.Truncated("<answer>be"), modeltest.Text("beta")},
		"gamma": {modeltest.Error(400, "maximum context length is 9 tokens"), modeltest.Error(400, "filtered")},
	}
	replies := map[string]chan modeltest.Response{}
	for word, pair := range script {
		replies[word] = make(chan modeltest.Response, 2)
		replies[word] <- pair[0]
		replies[word] <- pair[1]
		close(replies[word])
	}
	options := newOptions(t, modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		parts := strings.Split(r.Prompt(), `"`)
		return <-replies[parts[len(parts)-2]]
	}))
	summary, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	row := summary.Overall.Rows[0]
	want := map[rewards.Status]int{rewards.Inverted: 1, rewards.Copied: 1, Truncated: 1, rewards.Malformed: 1, TooLong: 1, Rejected: 1}
	if !maps.Equal(row.Statuses, want) || row.Truncated != 2 || row.Pass[0].Value != 1.0/6 || row.Pass[1].Value != 1.0/3 ||
		row.MeanReward != 2.0/6 || row.Alone != 0 || row.Usage.Tokens() == 0 {
		t.Errorf("the model's row is %+v", row)
	}
	if row := summary.Overall.Rows[4]; row.Label != attempt.BuiltinLabel || row.Solved != 3 || row.Alone != 2 {
		t.Errorf("the built-in solver's row is %+v", row)
	}
	counts, err := Solved(options.Dir)
	found := map[datasets.Attempts]int{}
	for _, count := range counts {
		found[count]++
	}
	if err != nil || !maps.Equal(found, map[datasets.Attempts]int{{Samples: 2, Solved: 1}: 1, {Samples: 2}: 1}) {
		t.Errorf("Solved = %v, %v", counts, err)
	}
	if again, err := Run(t.Context(), options); err != nil || !reflect.DeepEqual(again, summary) {
		t.Errorf("a finished evaluation, run again, gave %v, %v; want %v", again, err, summary)
	}
}

func TestBudgetSpansRuns(t *testing.T) {
	server := modeltest.NewServer(t, modeltest.Response{Text: "<answer>beta</answer>", PromptTokens: 1000, CompletionTokens: 2000})
	options := newOptions(t, server)
	options.Solver.Model.TokenBudget = 14000
	for range 2 {
		_, err := Run(t.Context(), options)
		if !errors.Is(err, model.ErrBudget) || len(server.Requests()) != 4 {
			t.Fatalf("got %v after %d requests, want the budget spent after 4", err, len(server.Requests()))
		}
	}
	options.Solver.Model.TokenBudget = 0
	summary, err := Run(t.Context(), options)
	if err != nil || summary.Questions != 3 || summary.Spent.Tokens() != 18000 || len(server.Requests()) != 6 {
		t.Fatalf("got %+v, %v after %d requests", summary, err, len(server.Requests()))
	}

	path := filepath.Join(options.Dir, SamplesName)
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, whole[:len(whole)-20], 0o666); err != nil {
		t.Fatal(err)
	}
	again, err := Run(t.Context(), options)
	if mended, _ := os.ReadFile(path); err != nil || !reflect.DeepEqual(again, summary) || !bytes.Equal(mended, whole) {
		t.Errorf("a cut line was not made again: %v, %v", again, err)
	}
}
