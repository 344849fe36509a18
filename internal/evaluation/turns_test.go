package evaluation

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"branchflip/internal/model/modeltest"
)

func TestTurnsGetFeedbackAndResume(t *testing.T) {
	var requests atomic.Int32
	var down atomic.Bool
	// It answers alpha at once, beta with a program once it has read the feedback, and gamma never.
	server := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		var asked, rest string
		for _, message := range r.Messages {
			if asked == "" && message.Role == "user" {
				asked = message.Content
			} else if asked != "" {
				rest += message.Content
			}
		}
		if rest != "" && down.Load() {
			return modeltest.Error(401, "the key has expired")
		}
		requests.Add(1)
		switch about := func(word string) bool { return strings.Contains(asked, fmt.Sprintf("`!strcmp(word, %q)`", word)) }; {
		case about("alpha"):
			return modeltest.Text("<answer>alpha</answer>")
		case about("beta") && strings.Contains(rest, `encoding="python">`+"\nprint(beta)") && strings.Contains(rest, "NameError"):
			return modeltest.Text(`<answer encoding="python">print('beta', end='')</answer>`)
		}
		return modeltest.Text(`<answer encoding="python">print(beta)</answer>`)
	})
	options := newOptions(t, server)
	options.Samples, options.Turns, options.Baselines = 1, 3, []string{SeedBaseline, MutationBaseline}
	down.Store(true)
	if _, err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Fatalf("got %v", err)
	}
	down.Store(false)
	summary, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	row := summary.Overall.Rows[0]
	if !slices.Equal(row.ByTurn, []int{1, 2, 2}) || row.Samples != 3 || row.Solved != 2 || !strings.Contains(summary.String(), "1, 2, 2 of 3") {
		t.Errorf("the model's row is %+v", row)
	}
	if requests.Load() != 1+2+3 {
		t.Errorf("%d requests were answered: a stored turn was asked for again, or one is missing", requests.Load())
	}
	if again, err := Run(t.Context(), options); err != nil || again.Spent != summary.Spent || row.Usage != summary.Spent || requests.Load() != 6 {
		t.Errorf("a finished evaluation that spent %+v resumes as %+v, %v", summary.Spent, again, err)
	}
	options.Turns = 2
	if _, err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), "turns 3, not 2") {
		t.Errorf("with other turns: got %v", err)
	}
}
