package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/model/modeltest"
)

const gatePassword = "open_sesame_now"

// gate is the target testdata/fuzzing/gate.c, in a directory with an awkward name.
type gate struct {
	*testing.T
	dir, program string
}

func newGate(t *testing.T) *gate {
	t.Parallel()
	g := &gate{t, filepath.Join(t.TempDir(), "café dir"), ""}
	g.program = cctest.Newest().Compile(t, fuzzingSource("gate.c"), "-fsanitize=fuzzer")
	if err := os.MkdirAll(g.path("seeds"), 0o777); err != nil {
		t.Fatal(err)
	}
	cctest.WriteFile(t, g.path("seeds"), "one", "hello big world")
	return g
}

func fuzzingSource(name string) string {
	return filepath.Join(cctest.Root(), "cmd/branchflip/testdata/fuzzing", name)
}

func (g *gate) path(names ...string) string { return filepath.Join(g.dir, filepath.Join(names...)) }

func (g *gate) glob(pattern string) []string {
	paths, _ := filepath.Glob(g.path(pattern))
	return paths
}

func (g *gate) build(engine, source string) string {
	compiler := cctest.Newest().Tool(g, "clang")
	if engine == "afl" {
		compiler = cctest.Tool(g, "afl-clang-fast")
	}
	cctest.Run(g, exec.Command(compiler, "-O2", "-fsanitize=fuzzer", fuzzingSource(source), "-o", g.path("fuzzer")))
	return g.path("fuzzer")
}

// fakeQueue stands for someone else's AFL++ that has only its seed.
func (g *gate) fakeQueue() {
	if err := os.MkdirAll(g.path("out/default/queue"), 0o777); err != nil {
		g.Fatal(err)
	}
	cctest.WriteFile(g, g.path("out/default/queue"), "id:000000,time:0,execs:0,orig:one", "hello big world")
}

// fuzzRun is a `branchflip fuzz` in progress.
type fuzzRun struct {
	*gate
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	ended          chan struct{}
}

func (g *gate) fuzz(out string, args ...string) *fuzzRun {
	return g.start("fuzz", out, append([]string{"--cpu-share", "1"}, args...)...)
}

func (g *gate) start(command, out string, args ...string) *fuzzRun {
	r := &fuzzRun{gate: g, ended: make(chan struct{})}
	if !slices.Contains(args, "--config") {
		args = append(args, "--program", g.program, "--corpus", "seeds")
	}
	r.cmd = exec.Command("branchflip", append([]string{command, "-o", out, "--findings", out + "-findings", "--json", "--stats-interval", "200ms"}, args...)...)
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = g.dir, &r.stdout, &r.stderr
	r.cmd.Env = append(os.Environ(), "OPENAI_API_KEY=sk-for-the-test", "TMPDIR="+g.TempDir())
	if err := r.cmd.Start(); err != nil {
		g.Fatal(err)
	}
	go func() { _ = r.cmd.Wait(); close(r.ended) }()
	g.Cleanup(func() { r.signal(syscall.SIGTERM) })
	return r
}

func (r *fuzzRun) signal(sig syscall.Signal) {
	_ = r.cmd.Process.Signal(sig)
	<-r.ended
}

// until waits for a condition on the newest statistics in a results directory.
func (r *fuzzRun) until(results, what string, holds func(campaign.Stats) bool) {
	r.Helper()
	var stats campaign.Stats
	for next, deadline := len(r.glob(results+"/question-stats-*")), time.Now().Add(4*time.Minute); time.Now().Before(deadline); {
		if text, err := os.ReadFile(r.path(results, fmt.Sprintf("question-stats-%02d.json", next))); err == nil {
			if next++; json.Unmarshal(text, &stats) == nil && holds(stats) {
				return
			}
			continue
		}
		select {
		case <-r.ended:
			r.Fatalf("it ended before %s: %s", what, &r.stderr)
		case <-time.After(50 * time.Millisecond):
		}
	}
	r.signal(syscall.SIGTERM)
	r.Fatalf("no sign of %s: %s%s", what, &r.stdout, &r.stderr)
}

// stop interrupts the campaign and returns its summary.
func (r *fuzzRun) stop() (stats campaign.Stats) {
	r.Helper()
	r.signal(syscall.SIGINT)
	if err := json.Unmarshal(r.stdout.Bytes(), &stats); err != nil || r.cmd.ProcessState.ExitCode() != min(stats.Bugs, 1)*exitFinding {
		r.Fatalf("%v, %v: %s", r.cmd.ProcessState, err, &r.stderr)
	}
	return stats
}

func (g *gate) anyHolds(pattern, text string) bool {
	return slices.ContainsFunc(g.glob(pattern), func(path string) bool {
		data, _ := os.ReadFile(path)
		return bytes.Contains(data, []byte(text))
	})
}

func TestFuzzPassesAGateThatTheFuzzerAloneDoesNot(t *testing.T) {
	for engine, files := range map[string]struct{ queue, crashes string }{
		"afl":       {"default/queue/*sync:addseeds*", "default/crashes/id:*"},
		"libfuzzer": {"corpus/*", "artifacts/crash-*"},
	} {
		t.Run(engine, func(t *testing.T) {
			g := newGate(t)
			binary := g.build(engine, "gate.c")
			alone, helped := g.fuzz("alone", "--fuzz-binary", binary, "--plateau", "1h"), g.fuzz("out", "--fuzz-binary", binary)
			helped.until("out/results", "the fuzzer's own crash", func(s campaign.Stats) bool {
				return *s.Kept > 0 && s.Bugs > 0 && g.anyHolds("out/"+files.crashes, gatePassword)
			})
			stats, control := helped.stop(), alone.stop()
			if !g.anyHolds("out/"+files.queue, gatePassword) || stats.Read < *stats.Kept || stats.Offered < stats.Read {
				t.Errorf("no seed of ours is in the fuzzer's queue, or the counts are off: %s", &helped.stdout)
			}
			if c := stats.Coverage; c.Seeds == 0 || c.Model == 0 || c.Seeds+c.Fuzzer+c.Model != c.Total {
				t.Errorf("coverage is credited as %+v", c)
			}
			if !g.anyHolds("out-findings/*/finding.json", "LLVMFuzzerTestOneInput") {
				t.Error("the crash has no report")
			}
			if control.Asked > 0 || control.Bugs > 0 || len(g.glob("alone/"+files.crashes)) > 0 || control.Inputs == 0 {
				t.Errorf("the fuzzer alone: %s", &alone.stdout)
			}
		})
	}
}

func TestFuzzResumesAfterKills(t *testing.T) {
	g := newGate(t)
	args := []string{"--fuzz-binary", g.build("afl", "gate.c")}
	for _, delay := range []time.Duration{50, 200, 450} {
		r := g.fuzz("out", args...)
		time.Sleep(delay * time.Millisecond)
		r.signal(syscall.SIGKILL)
	}
	r := g.fuzz("out", args...)
	r.until("out/results", "an imported answer", func(s campaign.Stats) bool { return *s.Kept > 0 })
	r.signal(syscall.SIGKILL)

	// The worst moments: between the journal and the seed, and inside a line.
	seeds := g.glob("out/addseeds/queue/*")
	journal, err := os.ReadFile(g.path("out/results/journal.jsonl"))
	if err != nil || os.Remove(seeds[len(seeds)-1]) != nil {
		t.Fatal(err)
	}
	cctest.WriteFile(t, g.path("out/results"), "journal.jsonl", string(journal)+`{"version":1,"ask":{"id`)
	r = g.fuzz("out", args...)
	r.until("out/results", "AFL++ at work again", func(s campaign.Stats) bool { return *s.Kept > 0 && s.Inputs > 1 && s.Bugs > 0 })
	stats, after := r.stop(), g.glob("out/addseeds/queue/*")
	if len(after) < len(seeds) || !slices.Equal(after[:len(seeds)], seeds) {
		t.Errorf("the seeds were %q and are %q", seeds, after)
	}
	for id, path := range after {
		if !strings.HasPrefix(filepath.Base(path), fmt.Sprintf("id:%06d,", id)) {
			t.Errorf("seed %d is named %s", id, path)
		}
	}
	if asks := bytes.Count(journal, []byte(`"ask":`)); stats.Asked < asks || stats.Answered == 0 || stats.Coverage.Model == 0 {
		t.Errorf("after %d asks: %s", asks, &r.stdout)
	}
	for _, path := range g.glob("out/results/*.json") {
		if text, _ := os.ReadFile(path); !json.Valid(text) {
			t.Errorf("%s is corrupt", path)
		}
	}
}

func TestFuzzOutlastsTheModelAndAsksAgain(t *testing.T) {
	g := newGate(t)
	var up atomic.Bool
	server := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		switch {
		case !up.Load():
			return modeltest.Error(http.StatusServiceUnavailable, "loading")
		case strings.Contains(r.Prompt(), "CONDITION `hash(word)") && strings.Contains(r.Prompt(), "never made it true"):
			return modeltest.Text("<answer>" + gatePassword + "</answer>")
		}
		return modeltest.Text("<answer>hello again</answer>")
	})
	// The fuzzer comes later, and the results lie apart, as in FuzzBench.
	r := g.fuzz("out", "--attach", "--results", "results", "--asks", "branch", "--model", "m", "--base-url", server.URL, "--max-attempts", "2")
	r.until("results", "a start", func(s campaign.Stats) bool { return s.State == "waiting for the fuzzer" })
	g.fakeQueue()
	r.until("results", "the outage", func(s campaign.Stats) bool { return s.State == "model unavailable" })
	up.Store(true)
	r.until("results", "the last question", func(s campaign.Stats) bool { return s.Answered > 0 && s.State == "no open question" })
	stats := r.stop()
	var asked struct {
		Questions []struct{ Asks []campaign.Ask }
	}
	text, _ := os.ReadFile(g.path("results/asked_questions.json"))
	if err := json.Unmarshal(text, &asked); err != nil {
		t.Fatal(err)
	}
	asks := 0
	for _, q := range asked.Questions {
		asks += len(q.Asks)
	}
	if stats.Asked != asks || stats.Repeats != asks-len(asked.Questions) || stats.Answered != 1 || stats.Reanswered != 1 || stats.Spent.Tokens == 0 {
		t.Errorf("%d asks about %d questions: %s", asks, len(asked.Questions), &r.stdout)
	}
	if all := slices.Concat(g.glob("out/*"), g.glob("out/addseeds/*"), g.glob("out/addseeds/queue/*")); len(all) != 3+stats.Offered || stats.Offered != 1 {
		t.Errorf("the fuzzer's directory holds %q", all)
	}
	if !strings.Contains(r.stderr.String(), "NOT contained") || !g.anyHolds("results/solved_questions.jsonl", `"witness_b64":"b3Blbl9zZXNhbWVfbm93"`) {
		t.Errorf("no warning, or no witness: %s", &r.stderr)
	}

	// What was spent counts against the budget of the next run.
	before := len(server.Requests())
	r = g.fuzz("out", "--attach", "--results", "results", "--model", "m", "--base-url", server.URL, "--token-budget", fmt.Sprint(stats.Spent.Tokens))
	r.until("results", "the budget's end", func(s campaign.Stats) bool { return s.State == "budget spent" })
	if again := r.stop(); len(server.Requests()) > before || again.Counts != stats.Counts || again.Coverage != stats.Coverage {
		t.Errorf("it was %+v and is %+v", stats, again)
	}
}

func TestFuzzReportsAWrongKeyBeforeAnyQuestion(t *testing.T) {
	g := newGate(t)
	server := modeltest.NewServer(t, modeltest.Error(http.StatusUnauthorized, "bad key"))
	r := g.fuzz("out", "--attach", "--model", "m", "--base-url", server.URL, "--time", "3m")
	if <-r.ended; r.cmd.ProcessState.ExitCode() != exitFailure || !strings.Contains(r.stderr.String(), "bad key") {
		t.Errorf("%v: %s", r.cmd.ProcessState, &r.stderr)
	}
}

func TestFuzzContainsTheFuzzer(t *testing.T) {
	g := newGate(t)
	binary, secret := g.build("libfuzzer", "nosy.c"), cctest.WriteFile(t, g.dir, "secret", "key")
	for flag, want := range map[string]string{
		"--no-sandbox=false": "write=0 read=0 socket=0 parent=0 key=0\n",
		"--no-sandbox=true":  "write=1 read=1 socket=1 parent=1 key=0\n",
	} {
		out := flag[len("--no-sandbox="):]
		config := cctest.WriteFile(t, g.dir, "nosy.yaml", fmt.Sprintf("targets: {gate: {program: %q, env: {REPORT: %q, OUTSIDE: %q, SECRET: %q}}}",
			g.program, g.path(out, "artifacts/report"), g.path(out, "results/outside"), secret))
		r := g.fuzz(out, "--config", config, "--fuzz-binary", binary, "--fuzz-arg", "-runs=10", flag)
		<-r.ended
		if report, err := os.ReadFile(g.path(out, "artifacts/report")); string(report) != want {
			t.Errorf("with %s: %q, %v: %s", flag, report, err, &r.stderr)
		}
	}
}
