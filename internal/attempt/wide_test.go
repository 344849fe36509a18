package attempt

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
)

func TestACutReplyGivesItsWholeAnswers(t *testing.T) {
	reply := model.Reply{Truncated: true, Text: `<think><answer>a draft</answer></think>
<answer>one</answer> <answer encoding="hex">zz</answer> <answer encoding="hex">74776f</answer>
<answer encoding="python">print("th" + "ree", end="")</answer> <answer encoding="python">1 / 0</answer>
<answer>far too long</answer> <answer>fou`}
	program := model.Reply{Text: `<answer encoding="python">print(1)</answer><answer>a</answer>`}
	if inputs, err := gaps.Decode(t.Context(), program, 0, 8, false); err != nil || !strings.Contains(fmt.Sprint(inputs), "cannot be run here") {
		t.Errorf("a program where there is no Python: %+v, %v", inputs, err)
	}
	inputs, err := gaps.Decode(t.Context(), reply, 0, 8, true)
	if got := fmt.Sprintf("%s", inputs.Data); err != nil || got != "[one two three]" || !strings.Contains(inputs.Problem, "cannot be decoded") {
		t.Errorf("got %s, %q, %v", got, inputs.Problem, err)
	}
}

func TestEachRoundOfAGeneratorIsNewAndRepeatable(t *testing.T) {
	reply := model.Reply{Text: "<answer encoding=\"python\">\nimport random\nn = random.getrandbits(60)\nassert n % 4, 'bad luck'\nprint(n)\n</answer>"}
	var rounds []string
	for _, round := range []int{0, 1, 0} {
		inputs, err := generator.Decode(t.Context(), reply, round, 100, true)
		if err != nil || len(inputs.Data) < roundSize/2 || len(inputs.Data) == roundSize || !strings.Contains(inputs.Problem, "bad luck") {
			t.Fatalf("got %d inputs, %q, %v", len(inputs.Data), inputs.Problem, err)
		}
		rounds = append(rounds, string(slices.Concat(inputs.Data...)))
	}
	if first, _, _ := strings.Cut(rounds[1], "\n"); strings.Contains(rounds[0], first) || rounds[0] != rounds[2] {
		t.Errorf("the rounds are %q", rounds)
	}
}

func TestARequestShrinksToFit(t *testing.T) {
	for name, test := range map[string]struct {
		config        model.Config
		context       int // of the model, in bytes and tokens
		limit, prompt int // the most that the request may have
	}{
		"roomy":          {model.Config{}, 1 << 20, wideLimit, 11000},
		"the user's":     {model.Config{MaxTokens: 300}, 1 << 20, 300, 11000},
		"short context":  {model.Config{}, 9000, 2457, 6000},
		"end of budget":  {model.Config{TokenBudget: 3000}, 1 << 20, 819, 2000},
		"no budget left": {model.Config{TokenBudget: 500}, 1 << 20, 0, 0},
	} {
		server := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
			if len(r.Prompt())+int(r.Body["max_tokens"].(float64)) > test.context {
				return modeltest.Error(http.StatusBadRequest, "This model's maximum context length is 9000 tokens.")
			}
			return modeltest.Text("reply")
		})
		test.config.Name, test.config.BaseURL = "m", server.URL
		solver, err := Open(Config{Model: test.config}, model.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer solver.Close()
		r := &Request{kind: gaps}
		r.show("Gaps:", strings.Repeat("gap; ", 2000))
		r.say("The task.")
		if _, err = r.Ask(t.Context(), solver); test.limit == 0 && errors.Is(err, model.ErrBudget) {
			continue
		} else if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		last := server.Requests()[len(server.Requests())-1]
		if prompt := last.Prompt(); last.Body["max_tokens"] != float64(test.limit) || len(prompt) > test.prompt || len(prompt) < test.prompt/2 || !strings.Contains(prompt, "The task.") {
			t.Errorf("%s: a limit of %v for %d bytes", name, last.Body["max_tokens"], len(prompt))
		}
	}
}
