package evaluation

import (
	"bytes"
	"errors"
	"fmt"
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
	"branchflip/internal/store"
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
		Questions: store.Filter(set.All(), func(q *questions.Question) bool { return strings.Contains(q.Condition, "strcmp") }),
		Scorer:    scorer,
		Solver:    attempt.Config{Model: model.Config{Name: "scripted", BaseURL: server.URL, Concurrency: 1, MaxAttempts: 1}},
	}
}

func TestEveryKindOfReply(t *testing.T) {
	script := map[string][]modeltest.Response{
		"alpha": {modeltest.Truncated("<answer>alpha</answer> because"), modeltest.Text("<answer>none</answer>")},
		"beta":  {modeltest.Truncated("<answer>be"), modeltest.Text("beta")},
		"gamma": {modeltest.Error(400, "maximum context length is 9 tokens"), {FinishReason: "content_filter"}, modeltest.Text("x"), modeltest.Text("y")},
	}
	replies := map[string]chan modeltest.Response{}
	for word, responses := range script {
		replies[word] = make(chan modeltest.Response, len(responses))
		for _, response := range responses {
			replies[word] <- response
		}
		close(replies[word])
	}
	options := newOptions(t, modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		parts := strings.Split(r.Prompt(), `"`)
		return <-replies[parts[len(parts)-2]]
	}))
	summary, err := Run(t.Context(), options)
	if summary == nil || err == nil || !strings.Contains(err.Error(), "is 9 tokens") || !strings.Contains(err.Error(), "content_filter") {
		t.Fatalf("got %v, %v; want a summary, and an error with the server's words", summary, err)
	}
	row := summary.Overall.Rows[0]
	want := map[rewards.Status]int{rewards.Inverted: 1, rewards.Copied: 1, Truncated: 1, rewards.Malformed: 1}
	if !maps.Equal(row.Statuses, want) || row.Truncated != 2 || row.Pass[0].Value != 1.0/4 || row.Pass[1].Value != 1.0/2 ||
		row.MeanReward != 2.0/4 || row.Alone != 0 || row.Usage.Tokens() == 0 {
		t.Errorf("the model's row is %+v", row)
	}
	if text := summary.String(); !strings.Contains(text, "cover 2 of 3 questions") || !strings.Contains(text, "1 rejected, 1 too_long") {
		t.Errorf("the summary is\n%s", text)
	}
	counts, err := Solved(options.Dir)
	found := map[datasets.Attempts]int{}
	for _, count := range counts {
		found[count]++
	}
	if err != nil || !maps.Equal(found, map[datasets.Attempts]int{{Samples: 2, Solved: 1}: 1, {Samples: 2}: 1}) {
		t.Errorf("Solved = %v, %v", counts, err)
	}

	if summary, err = Run(t.Context(), options); err != nil {
		t.Fatal(err)
	}
	if row := summary.Overall.Rows[0]; row.Statuses[rewards.Malformed] != 3 || row.Pass[0].Value != 1.0/6 || len(summary.Unanswered) > 0 {
		t.Errorf("after a resume, the model's row is %+v", row)
	}
	if row := summary.Overall.Rows[len(Baselines())]; row.Label != attempt.BuiltinLabel || row.Solved != 3 || row.Alone != 2 {
		t.Errorf("the built-in solver's row is %+v", row)
	}
	if err := ReadSamples(options.Dir, func(s *Sample) {
		if !s.Answered() {
			t.Errorf("a request that was made again is still stored: %+v", s)
		}
	}); err != nil {
		t.Error(err)
	}
	if again, err := Run(t.Context(), options); err != nil || !reflect.DeepEqual(again, summary) {
		t.Errorf("a finished evaluation, run again, gave %v, %v; want %v", again, err, summary)
	}
}

func TestServerThatRefusesEverything(t *testing.T) {
	server := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		if r.Body["temperature"] != nil {
			return modeltest.Error(400, "no sampling here")
		}
		return modeltest.Text("<answer>beta</answer>")
	})
	options := newOptions(t, server)
	options.Solver.Model.Temperature = new(0.5)
	for _, options.Samples = range []int{1, 50} { // too few to tell that every request fails, and enough
		before := len(server.Requests())
		summary, err := Run(t.Context(), options)
		if asked := len(server.Requests()) - before; summary != nil || err == nil || !strings.Contains(err.Error(), "no sampling here") || asked < 3 || asked > 10 {
			t.Fatalf("got %v, %v after %d requests", summary, err, asked)
		}
	}
	options.Solver.Model.Temperature, options.Samples = nil, 1
	if summary, err := Run(t.Context(), options); err != nil || summary.Overall.Rows[0].Solved != 1 {
		t.Errorf("with the settings corrected, got %v, %v", summary, err)
	}
}

// The first release scored a rejected request as 0, and ran the baselines on its question.
func TestStoredRejectionIsAskedAgain(t *testing.T) {
	server := modeltest.NewServer(t, modeltest.Text("<answer>beta</answer>"))
	options := newOptions(t, server)
	want, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, rejected := range []int{1, 6} {
		var lines bytes.Buffer
		left := rejected
		err := ReadSamples(options.Dir, func(s *Sample) {
			if s.Solver == Evaluated && left > 0 {
				left--
				fmt.Fprintf(&lines, `{"id":%q,"score":0,"status":"rejected","outcome":"not_run","undecided":false,"flaky":false,`+
					`"target":%q,"solver":"model","attempt":%d,"response":"","error":"HTTP 400"}`+"\n", s.ID, s.Target, s.Attempt)
			} else if err := store.EncodeLine(&lines, s); err != nil {
				t.Fatal(err)
			}
		})
		if err = errors.Join(err, store.WriteBytes(filepath.Join(options.Dir, SamplesName), lines.Bytes())); err != nil {
			t.Fatal(err)
		}
		before := len(server.Requests())
		got, err := Run(t.Context(), options)
		if asked := len(server.Requests()) - before; err != nil || asked != rejected || !reflect.DeepEqual(got, want) {
			t.Errorf("with %d rejected, %d requests gave %v, %v; want %v", rejected, asked, got, err, want)
		}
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

func TestLiftTellsAReaderFromAConstantReply(t *testing.T) {
	for want, reply := range map[bool]func(prompt string) string{
		true: func(prompt string) string {
			parts := strings.Split(prompt, `"`)
			return parts[len(parts)-2]
		},
		false: func(string) string { return "nothing" },
	} {
		summary, err := Run(t.Context(), newOptions(t, modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
			return modeltest.Text("<answer>" + reply(r.Prompt()) + "</answer>")
		})))
		if err != nil {
			t.Fatal(err)
		}
		lift := summary.Overall.Lift
		if lift.Samples != 6 || lift.OtherInverted != 0 || (lift.OwnInverted == 6) != want || (lift.Value > 1.8) != want || !want && lift.Value != 0 {
			t.Errorf("the lift is %+v", *lift)
		}
		if text := summary.String(); !strings.Contains(text, "padded seed") || !strings.Contains(text, "constant reply") || !strings.Contains(text, "Lift +") {
			t.Errorf("the summary is\n%s", text)
		}
	}
}
