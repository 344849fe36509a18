package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/model/modeltest"
)

// newSealed is newGate for the target sealed.c, with an empty corpus.
func newSealed(t *testing.T) *gate {
	g := newGate(t)
	g.program = cctest.Newest().Compile(t, fuzzingSource("sealed.c"), "-fsanitize=fuzzer")
	if err := os.Remove(g.path("seeds/one")); err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *gate) seeds(server *modeltest.Server, args ...string) *fuzzRun {
	return g.start("seeds", "out", append([]string{"--model", "m", "--base-url", server.URL, "--max-attempts", "1"}, args...)...)
}

// wait returns the summary of a run that ends by itself.
func (r *fuzzRun) wait() campaign.Stats {
	r.Helper()
	<-r.ended
	return r.stop()
}

func sealedGenerator(factor int) string {
	return fmt.Sprintf(`<answer encoding="python">
import functools, random, struct, sys
head = bytes([83, random.randrange(4), random.choice([32, 33, 200]), 0])
sys.stdout.buffer.write(head + struct.pack("<I", functools.reduce(lambda s, b: s * %d + b, head, 7)))
</answer>`, factor)
}

// sealedModel gets the checksum right only when it is told that it was wrong.
func sealedModel(r modeltest.Request) modeltest.Response {
	switch prompt := r.Prompt(); {
	case strings.Contains(prompt, "times: the checksum is wrong") && strings.Contains(prompt, "s * 13 + b"):
		return modeltest.Text(sealedGenerator(31))
	case strings.Contains(prompt, "Write a generator") && strings.Contains(prompt, "sum = sum * 31"):
		return modeltest.Text(sealedGenerator(13))
	case strings.Contains(prompt, "many varied inputs"):
		return modeltest.Truncated("<answer>12345678</answer><answer>!</answer><answer>S2345678</answer><answer>same</answer><answer>S")
	}
	return modeltest.Text("I cannot.")
}

// checkSealedCorpus expects inputs of every shape, and figures that add up.
func (g *gate) checkSealedCorpus(stats campaign.Stats) {
	g.Helper()
	for _, start := range []string{"12345678", "S2345678", "S\x00", "S\x01", "S\x02"} {
		if !g.anyHolds("out/*", start) {
			g.Errorf("no input has %q", start)
		}
	}
	total := stats.Asks.Total()
	if stats.Asks["seeds"].NewOutcomes == 0 || stats.Asks["generator"].NewOutcomes < 8 || total.NewOutcomes != stats.Coverage.Model ||
		stats.Offered != len(g.glob("out/[0-9a-f]*")) || stats.Asked != stats.Asks["branch"].Requests {
		g.Errorf("got %+v", stats)
	}
	if stats.Bugs != 1 || len(g.glob("seeds/*")) > 0 || !g.anyHolds("out/.results/generators/*.py", "s * 31 + b") {
		g.Errorf("no finding, a changed corpus or no generator: %+v", stats)
	}
}

func TestSeedsClimbsTheLadderFromAnEmptyCorpus(t *testing.T) {
	g := newSealed(t)
	server := modeltest.NewServerFunc(t, sealedModel)
	stats := g.seeds(server).wait()
	g.checkSealedCorpus(stats)
	if total := stats.Asks.Total(); len(stats.Asks) != 4 || stats.Asks["gaps"].Requests == 0 || total.Tokens > stats.Spent.Tokens || total.Tokens < stats.Spent.Tokens-100 {
		t.Errorf("got %+v", stats)
	}
	if slices.ContainsFunc(g.glob("out/*"), func(path string) bool {
		data, _ := os.ReadFile(path)
		return string(data) == "!" || string(data) == "S"
	}) {
		t.Error("the crash or the cut answer is in the corpus")
	}
}

// A kill leaves some start of the journal, and no more files than that tells of.
func TestSeedsLosesNothingToAKill(t *testing.T) {
	g := newSealed(t)
	var requests atomic.Int32
	server := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		if strings.Contains(r.Prompt(), "s * 31 + b") {
			requests.Add(1)
			return modeltest.Response{Hang: true}
		}
		return sealedModel(r)
	})
	r := g.seeds(server, "--asks", "seeds,generator")
	r.until("out/.results", "the request after the good generator", func(campaign.Stats) bool { return requests.Load() > 0 })
	r.signal(syscall.SIGKILL)
	journal, err := os.ReadFile(g.path("out/.results/journal.jsonl"))
	if err != nil {
		t.Fatal(err)
	}

	// Cut it after the last reply, and after the first input of that, and not at all.
	lines, reply := slices.Collect(strings.Lines(string(journal))), 0
	for i, line := range lines {
		if strings.Contains(line, "s * 31 + b") {
			reply = i
		}
	}
	input := reply + slices.IndexFunc(lines[reply:], func(line string) bool { return strings.Contains(line, `"input":`) })
	var outcomes []campaign.Coverage
	for _, end := range []int{len(lines), reply + 1, input + 1} {
		replies := campaign.Yields{}
		for _, line := range lines[:end] {
			if event := (campaign.Event{}); json.Unmarshal([]byte(line), &event) == nil && event.Reply != nil {
				y := replies[event.Reply.Kind]
				replies[event.Reply.Kind] = campaign.Yield{Requests: y.Requests + 1, Tokens: y.Tokens + event.Reply.Usage.Tokens()}
			}
		}
		if err := os.RemoveAll(g.path("out")); err != nil {
			t.Fatal(err)
		}
		cctest.WriteFile(t, g.dir, "out/.results/journal.jsonl", strings.Join(lines[:end], "")+`{"version":1,"inp`)
		stats := g.seeds(server, "--asks", "seeds,generator", "--token-budget", "1").wait()
		g.checkSealedCorpus(stats)
		for kind, y := range stats.Asks {
			stats.Asks[kind] = campaign.Yield{Requests: y.Requests, Tokens: y.Tokens}
		}
		if outcomes = append(outcomes, stats.Coverage); !reflect.DeepEqual(stats.Asks, replies) || stats.Coverage != outcomes[0] {
			t.Errorf("after %d lines: %+v and %+v, want %+v and %+v", end, stats.Asks, stats.Coverage, replies, outcomes[0])
		}
	}
}

func TestSeedsDoesNotCountAServersFault(t *testing.T) {
	g := newSealed(t)
	down := modeltest.NewServer(t, modeltest.Error(http.StatusServiceUnavailable, "no replica"))
	r := g.seeds(down)
	if <-r.ended; r.cmd.ProcessState.ExitCode() != exitFailure || !strings.Contains(r.stderr.String(), "no replica") {
		t.Errorf("%v: %s", r.cmd.ProcessState, &r.stderr)
	}

	r = g.seeds(modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		if strings.Contains(r.Prompt(), "Below is a sheet") {
			return modeltest.Response{FinishReason: "content_filter"}
		}
		return sealedModel(r)
	}))
	stats := r.wait()
	if g.checkSealedCorpus(stats); stats.Asks["gaps"] != (campaign.Yield{}) || !strings.Contains(r.stderr.String(), "without the ask gaps") {
		t.Errorf("got %+v: %s", stats.Asks, &r.stderr)
	}
}

func TestFuzzGivesTheFuzzerAGeneratorsInputs(t *testing.T) {
	g := newSealed(t)
	g.fakeQueue()
	r := g.fuzz("out", "--attach", "--model", "m", "--base-url", modeltest.NewServerFunc(t, sealedModel).URL)
	r.until("out/results", "the last ask", func(s campaign.Stats) bool { return s.State == "no open question" })
	queue := filepath.Join("out", "addseeds", "queue", "*")
	if stats := r.stop(); stats.Bugs != 1 || !g.anyHolds(queue, "S\x02") || !g.anyHolds(queue, "!") || stats.Offered != len(g.glob(queue)) {
		t.Errorf("got %+v", stats)
	}
}
