package main

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/model/modeltest"
	"branchflip/rewards"
)

func (g *gate) readJSON(name string, into any) {
	g.Helper()
	text, err := os.ReadFile(g.path(name))
	if err != nil || json.Unmarshal(text, into) != nil {
		g.Fatalf("%s holds %q: %v", name, text, err)
	}
}

// ask attaches a campaign with a model.
func (g *gate) ask(name string, server *modeltest.Server, args ...string) *fuzzRun {
	return g.fuzz("out", append([]string{"--attach", "--asks", "branch", "--model", name, "--base-url", server.URL, "--all"}, args...)...)
}

// askAll runs a campaign until it has nothing to ask.
func (g *gate) askAll(name string, server *modeltest.Server, args ...string) campaign.Stats {
	r := g.ask(name, server, args...)
	r.until("out/results", "the last question", func(s campaign.Stats) bool { return s.State == "no open question" })
	return r.stop()
}

func always(t *testing.T, answer string) *modeltest.Server {
	return modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response { return modeltest.Text("<answer>" + answer + "</answer>") })
}

func TestFuzzResumesWithoutRewritingHistory(t *testing.T) {
	const longWord = "a_word_that_is_longer_than_the_buffer_for_it"
	// The journal of the first release has no inputs, no program and no labels.
	for name, dropped := range map[string]string{"whole": `^$`, "first release": `.*"(input|program)":.*\n|"model":"first",`} {
		t.Run(name, func(t *testing.T) {
			g := newGate(t)
			g.fakeQueue()
			cctest.WriteFile(t, g.path("out/default/queue"), "id:000001,src:000000", longWord)
			first := g.askAll("first", always(t, gatePassword), "--max-attempts", "1")
			if c := first.Coverage; min(c.Seeds, c.Fuzzer, c.Model) == 0 {
				t.Fatalf("coverage is credited as %+v", c)
			}
			journal, err := os.ReadFile(g.path("out/results/journal.jsonl"))
			if err != nil || os.RemoveAll(g.path("out/default/queue")) != nil {
				t.Fatal(err)
			}
			cctest.WriteFile(t, g.path("out/results"), "journal.jsonl", regexp.MustCompile(dropped).ReplaceAllString(string(journal), ""))

			// The fuzzer has trimmed its seed and lost its find, which the next model gives.
			cctest.WriteFile(t, g.dir, "out/default/queue/id:000002,src:000000", "h b")
			second := g.askAll("second", always(t, longWord), "--max-attempts", "2")
			if second.Coverage != first.Coverage || second.Asked == first.Asked || strings.Join(second.Models, " ") != "first second" {
				t.Errorf("it was %+v and is %+v", first, second)
			}
			var curve struct{ Points []campaign.Point }
			g.readJSON("out/results/coverage.json", &curve)
			for i, p := range curve.Points[1:] {
				if last := curve.Points[i]; p.Seeds != first.Coverage.Seeds || p.Fuzzer < last.Fuzzer || p.Model < last.Model {
					t.Errorf("the curve goes from %+v to %+v", last, p)
				}
			}
			var asked struct {
				Questions []struct{ Asks []campaign.Ask }
			}
			g.readJSON("out/results/asked_questions.json", &asked)
			for _, q := range asked.Questions {
				for _, ask := range q.Asks {
					if (ask.Model == "first") != strings.Contains(ask.Reply.Text, gatePassword) {
						t.Errorf("%s is said to have replied %q", ask.Model, ask.Reply.Text)
					}
				}
			}
		})
	}
}

func TestFuzzCountsAgainOnAnotherProgram(t *testing.T) {
	g := newGate(t)
	g.fakeQueue()
	server := always(t, gatePassword)
	first := g.askAll("m", server, "--max-attempts", "1")
	g.program = cctest.Newest().Compile(t, cctest.WriteFile(t, g.dir, "small.c", `#include <stddef.h>
int LLVMFuzzerTestOneInput(const char *data, size_t size) { return size > 0 && data[0] == 'o' ? 0 : -1; }`), "-fsanitize=fuzzer")
	second := g.askAll("m", server, "--max-attempts", "1")
	if c := second.Coverage; c.Total >= first.Coverage.Total || c.Seeds == 0 || c.Model == 0 || c.Fuzzer != 0 {
		t.Errorf("it was %+v and is %+v", first.Coverage, c)
	}
}

func TestFuzzGivesAFLAnAnswerThatCrashes(t *testing.T) {
	const crash = gatePassword + " \xff"
	g := newGate(t)
	g.fakeQueue()
	server := modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response { return modeltest.Text(rewards.Format([]byte(crash))) })
	if stats := g.askAll("m", server); stats.Bugs != 1 || stats.Accepted != 0 || stats.Offered != 1 || !g.anyHolds("out/addseeds/queue/id:000000*", crash) {
		t.Errorf("the crash is not among the seeds: %+v", stats)
	}
	if err := os.RemoveAll(g.path("out/addseeds")); err != nil {
		t.Fatal(err)
	}
	g.ask("m", server).until("out/results", "the crash from the journal", func(campaign.Stats) bool { return g.anyHolds("out/addseeds/queue/id:000000*", crash) })
}

func TestFuzzDoesNotScoreAServersFault(t *testing.T) {
	for name, test := range map[string]struct {
		fault modeltest.Response
		words string
	}{
		"400":                 {modeltest.Error(http.StatusBadRequest, "no chat template"), "no chat template"},
		"503":                 {modeltest.Error(http.StatusServiceUnavailable, "no replica"), "no replica"},
		"finish_reason error": {modeltest.Response{Text: "<ans", FinishReason: "error"}, "finish_reason"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate(t)
			g.fakeQueue()
			var mended atomic.Bool
			server := modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response {
				if mended.Load() {
					return modeltest.Text("<answer>" + gatePassword + "</answer>")
				}
				return test.fault
			})
			r := g.ask("m", server, "--max-attempts", "1", "--max-outage", "1s", "--time", "3m")
			<-r.ended
			var status campaign.Stats
			if g.readJSON("out/results/status.json", &status); r.cmd.ProcessState.ExitCode() != exitFailure || !strings.Contains(r.stderr.String(), test.words) || status.Asked > 0 {
				t.Errorf("%v after %d asks: %s", r.cmd.ProcessState, status.Asked, &r.stderr)
			}
			mended.Store(true)
			if stats := g.askAll("m", server, "--max-attempts", "1"); stats.Answered == 0 || stats.ModelError != "" {
				t.Errorf("the question was not asked again: %+v", stats)
			}
		})
	}
}
