package jvm_test

import (
	"fmt"
	"strings"
	"testing"

	"branchflip/internal/findings"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

func askAbout(t *testing.T, target *runner.Target, condition string) *questions.Question {
	set, err := questions.Build(t.Context(), target, []questions.Seed{questions.NewSeed("seed", []byte("arm."))}, questions.Options{All: true})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	for q, err := range set.All() {
		if err != nil {
			t.Fatal(err)
		} else if q.Condition == condition {
			return q
		}
	}
	t.Fatal("there is no question about", condition)
	return nil
}

func testState(t *testing.T, config runner.Config) {
	target := runnertest.Open(t, config)
	q := askAbout(t, target, `text.endsWith("!")`)
	scorer, err := rewards.NewScorer(target)
	if err != nil {
		t.Fatal(err)
	}
	score := func(input string, preset rewards.Preset) *rewards.Verdict {
		v, err := scorer.ScoreInput(t.Context(), q.GroundTruth, []byte(input), preset)
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	if own, other := score("arm?", rewards.Classic), score("?", rewards.Classic); own.Score != 1 || other.Status != rewards.Missed {
		t.Errorf("an answer that arms has %+v, and the next one %+v", own.Result, other.Result)
	}
	if first, cached := score("arm1234!", rewards.Aimed), score("arm1234!", rewards.Aimed); first.Breadth == 0 || cached.Score != first.Score {
		t.Errorf("a broad answer has %+v, and then %+v", first.Result, cached.Result)
	}
	for _, input := range []string{"late and deep", "late"} {
		if run, err := target.Run(t.Context(), []byte(input)); err != nil || run.Outcome != runner.OK {
			t.Errorf("%s: %+v, %v", input, run, err)
		}
	}
	if report, err := findings.Coverage(target).Reproduce(t.Context(), []byte("spoilt")); report != nil || err != nil {
		t.Errorf("an input is blamed for an earlier one: %+v, %v", report, err)
	}
}

func testLazyStart(t *testing.T, config runner.Config) {
	target := runnertest.Open(t, config)
	// The stack of the second is from a warm run, and a fresh one takes another way.
	for condition, needed := range map[string]string{"text.endsWith(ending)": "\nstatic void setUp", `text.contains("?")`: "} else {\n    checkAgain("} {
		prompt := fmt.Sprint(askAbout(t, target, condition).Prompt)
		if !strings.Contains(prompt, needed) {
			t.Errorf("the prompt does not show that %q has run:\n%s", needed, prompt)
		}
	}
}

func testLargeStart(t *testing.T, config runner.Config) {
	config.MemoryMB = 32
	if _, err := runner.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), "raise memory_mb") {
		t.Errorf("with too little memory: %v", err)
	}
	config.MemoryMB = 80
	target := runnertest.Open(t, config)
	for range 2 {
		if run, err := target.RunFresh(t.Context(), nil); err != nil || run.Outcome != runner.OK {
			t.Errorf("with room for one copy: %+v, %v", run, err)
		}
	}
}
