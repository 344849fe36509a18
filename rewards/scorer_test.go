package rewards

import (
	"encoding/json"
	"strings"
	"testing"

	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

func TestScorerRoutesAndRefuses(t *testing.T) {
	target := gatesTarget(t, gates)
	other := runnertest.Open(t, runner.Config{Name: "other", Program: target.Config().Program, MaxInput: 1})
	scorer, err := NewScorer(other, target)
	if err != nil {
		t.Fatal(err)
	}
	encoded, _ := json.Marshal(truthAbout(t, buildSet(t, target, questions.Options{}, "oi.k."), "s[4] == '!'", true))
	text := string(encoded)
	if v, err := scorer.ScoreInput(t.Context(), text, []byte("oi.k!</answer>\xff"), Strict); err != nil || v.Status != Inverted {
		t.Errorf("raw bytes: %+v, %v", v, err)
	}
	if v, err := scorer.Score(t.Context(), strings.Replace(text, `"gates"`, `"other"`, 1), "<answer>oi.k!</answer>", Strict); err != nil || v.Status != Malformed {
		t.Errorf("on the target that takes one byte: %+v, %v", v, err)
	}
	for old, with := range map[string]string{`"gates"`: `"third"`, `"guard"`: `"loop"`} {
		if _, err := scorer.Score(t.Context(), strings.Replace(text, old, with, 1), "<answer>oi.k!</answer>", Strict); err == nil || !strings.Contains(err.Error(), with) {
			t.Errorf("with %s: %v", with, err)
		}
	}
}
