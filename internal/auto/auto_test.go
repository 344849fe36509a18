package auto

import (
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/model"
)

// Each job spends all that it is allowed, and counts its own earlier spending as it does.
func TestJobsTogetherKeepToTheBudget(t *testing.T) {
	for _, given := range []model.Config{{}, {TokenBudget: 45_000}, {TokenBudget: 45_000, CostBudget: 1}} {
		r, budget := &run{Job: &Job{Model: &given}, dir: "/auto", record: &Record{}}, given.TokenBudget
		if budget == 0 {
			budget = DefaultTokenBudget
		}
		for turn := 0; ; turn++ {
			dir := filepath.Join(r.dir, []string{"a", "b", "c"}[turn%3])
			settings, allowed := r.allowance(dir, 0.3)
			if !allowed {
				break
			} else if turn > 100 {
				t.Fatalf("%v: the budget never ends", budget)
			}
			r.spend(dir, model.Spend{Tokens: settings.TokenBudget, Cost: settings.CostBudget})
		}
		if spent := r.record.Spent; spent.Tokens > budget || spent.Tokens <= budget-leastTokens || spent.Cost > given.CostBudget {
			t.Errorf("of %d tokens and %v, %+v is spent", budget, given.CostBudget, spent)
		}
	}
}

func TestLinesAreCountedOnce(t *testing.T) {
	r := &Record{Harnesses: []Harness{{Target: "a", Lines: 9}}}
	r.count(map[string]map[int][]string{"x.c": {1: {"a", "b"}, 2: {"a"}, 3: nil}, "y.c": {1: nil}})
	a, b := r.harness("a"), r.harness("b")
	if r.Lines != 4 || r.CoveredLines != 2 || r.Files[0] != (File{"x.c", 3, 2}) || a.Lines != 2 || a.OnlyLines != 1 || b.Lines != 1 || b.OnlyLines != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestCommandsIn(t *testing.T) {
	for reply, want := range map[string]string{
		"Not\n```sh\nold\n```\nbut\n  ~~~Bash\n  make é\n  ~~~\nthen.": "make é\n",
		"```\nold\n```\n```sh\nmake cut":                               "",
		"make":                                                         "",
	} {
		if got := commandsIn(reply); got != want {
			t.Errorf("%q: got %q", reply, got)
		}
	}
}

// Whatever a model replies, the config gets the very commands that were tried, or stays as it is.
func FuzzCommandsIn(f *testing.F) {
	for _, commands := range []string{"make", "cd a\n\n\tmake # b: c\r\n", "x\n---\ntargets: {a: 1}", "\x1b[2Jmake", "cd é # —"} {
		f.Add("Try:\n```sh\n" + commands + "\n```\n")
	}
	f.Fuzz(func(t *testing.T, reply string) {
		commands := commandsIn(reply)
		if strings.Contains(commands, "\x1b") {
			t.Fatalf("got %q", commands)
		} else if commands == "" {
			return
		}
		path := cctest.WriteFile(t, t.TempDir(), config.FileName, "build: {library: old}\n")
		want := commands
		if config.SetBuild(path, config.Recipe{Library: commands, Contained: true}) != nil {
			want = "old"
		}
		if file, err := config.Load(path); err != nil || file.Build.Library != want || file.Build.Contained != (want != "old") || file.Targets != nil {
			t.Errorf("for %q got %+v, %v", commands, file.Build, err)
		}
	})
}
