package gen

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
	"branchflip/internal/store"
)

// A stubGate gives the verdict that a harness spells out, so that the course of a sample can
// be tested apart from builds. The command's tests have the real gate.
type stubGate struct {
	checks  atomic.Int32
	before  func() error
	project string
}

func (g *stubGate) Recipe() builder.Recipe { return builder.Recipe{Project: g.project} }

func (*stubGate) Base() *builder.Output { return &builder.Output{Src: "../lookup/testdata"} }

func (*stubGate) Fuzzer(*benchmark.File) (builder.Fuzzer, error) {
	return builder.Fuzzer{Name: "parse_fuzzer", Harness: "../lookup/testdata/fuzz/parse_fuzzer.c"}, nil
}

var spelledVerdict = regexp.MustCompile(`\{ (\w+)\((\d+)\); \}`)

func says(verdict string, lines int) modeltest.Response {
	return modeltest.Text(fenced(fmt.Sprintf("int LLVMFuzzerTestOneInput() { %s(%d); }", verdict, lines)))
}

func (g *stubGate) Check(_ context.Context, c harness.Candidate) (*harness.Verdict, error) {
	if g.checks.Add(1); g.before != nil {
		if err := g.before(); err != nil {
			return nil, err
		}
	}
	m := spelledVerdict.FindStringSubmatch(string(c.Code))
	lines, _ := strconv.Atoi(m[2])
	v := &harness.Verdict{Version: harness.Version, Built: true, NewLineCount: lines, CoveredLines: 2 * lines, TotalLines: 100, LineCoverageDiff: float64(lines) / 100}
	switch m[1] {
	case "bug":
		v.Crash = &harness.Crash{Bug: true}
		fallthrough
	case "good":
		v.Accepted, v.Blockers = true, []harness.Blocker{{File: "src/path.c", Line: 19, Function: "path_append", Condition: "flags", Want: true, Call: "int path_append()"}}
		v.Uncalled = []string{"int path_append(path *, const struct step *, int)", "int path_length(const path *p)"}
		fallthrough
	case "stuck":
		v.Accepted, v.Blockers = true, append(v.Blockers, harness.Blocker{File: "src/path.c", Line: 8, Function: "lex", Condition: "case 12", Want: true})
	case "broken":
		v = &harness.Verdict{Version: harness.Version, Reason: harness.BuildFailed, BuildErrors: "a.c:" + m[2] + ":1: error: too few arguments to 'path_parse'"}
	case "path_free", "path_destroy":
		v = &harness.Verdict{Version: harness.Version, Reason: harness.BuildFailed, BuildErrors: "a.c:1: undefined reference to `" + m[1] + "'"}
	case "crash":
		v.Reason, v.Message, v.Crash = harness.CrashInHarness, "It crashed.", &harness.Crash{Report: "ERROR: heap-buffer-overflow"}
	}
	return v, store.WriteJSON(filepath.Join(c.Dir, harness.VerdictFile), v)
}

func stubOptions(t *testing.T, gate Gate) Options {
	templates, _, _ := LoadTemplates("", "")
	function := benchmark.Function{Name: "path_append", Signature: "int path_append(path *, const struct step *, int)"}
	return Options{
		Dir:        filepath.Join(t.TempDir(), "ré [sults]"),
		Benchmarks: benchmark.Split(&benchmark.File{Project: "geo", Language: "c", TargetPath: "/src/a.c", Functions: []benchmark.Function{function}}),
		Open:       func(context.Context, string) (Gate, error) { return gate, nil },
		Templates:  templates, Settings: Settings{MaxRepairs: 5, Refinements: 1}, Samples: 1, MaxPromptTokens: 12000, Jobs: 2, Note: t.Logf,
	}
}

// play runs an experiment of one benchmark against a script, and returns its result and the prompts.
func play(ctx context.Context, t *testing.T, o Options, script ...modeltest.Response) (result Result, prompts []string, err error) {
	server := modeltest.NewServer(t, script...)
	o.Model.Name, o.Model.BaseURL, o.Model.Concurrency = "scripted", server.URL, 1
	results, err := Run(ctx, o)
	for _, request := range server.Requests() {
		prompts = append(prompts, request.Prompt())
	}
	if len(results) > 0 {
		result = results[0]
	}
	return result, prompts, err
}

func mustPlay(t *testing.T, o Options, script ...modeltest.Response) (Result, []string) {
	t.Helper()
	result, prompts, err := play(t.Context(), t, o, script...)
	if err != nil || result.Error != "" || !result.Finished {
		t.Fatalf("got %+v, %v", result, err)
	}
	return result, prompts
}

func course(s Sample) string {
	var steps []string
	for _, a := range s.Attempts {
		steps = append(steps, strings.TrimSuffix(string(a.Step)+":"+a.Reason, ":"))
	}
	return strings.Join(steps, " ")
}

func TestCourseOfASample(t *testing.T) {
	type script = []modeltest.Response
	for name, test := range map[string]struct {
		script       script
		course       string
		best, checks int
	}{
		"refined":            {script{says("good", 5), says("good", 9)}, "write refine", 2, 2},
		"refined for worse":  {script{says("good", 5), says("good", 4)}, "write refine", 1, 2},
		"refined to a crash": {script{says("good", 5), says("crash", 9)}, "write refine:crash_in_harness", 1, 2},
		"refinement mended":  {script{says("good", 5), says("broken", 1), says("good", 9)}, "write refine:build_failed repair", 3, 3},
		"only inputs lack":   {script{says("stuck", 5)}, "write", 1, 1},
		"bug":                {script{says("bug", 1)}, "write", 1, 1},
		"sent back":          {script{says("crash", 1), says("good", 5)}, "write:crash_in_harness feedback refine", 2, 2},
		"stuck":              {script{says("broken", 1)}, "write:build_failed" + strings.Repeat(" repair:build_failed", 5), 6, 1},
		"no code":            {script{modeltest.Text("No."), modeltest.Truncated("```c\nint"), says("bug", 1)}, "write:no_code repair:reply_truncated repair", 3, 1},
	} {
		gate := &stubGate{}
		result, _ := mustPlay(t, stubOptions(t, gate), test.script...)
		if s := result.Samples[0]; course(s) != test.course || s.Best().Number != test.best || int(gate.checks.Load()) != test.checks {
			t.Errorf("%s: %s, with attempt %d best, in %d checks", name, course(s), s.Best().Number, gate.checks.Load())
		}
	}
}

func TestFollowUpPrompts(t *testing.T) {
	o := stubOptions(t, &stubGate{})
	result, prompts := mustPlay(t, o, says("broken", 1), modeltest.Text("Sorry."), says("crash", 1), says("crash", 1), says("good", 5))
	cctest.Expect(t, "the prompt", prompts[1], "needs more work", "keep no pointer", "broken(1)", "does not build", "too few arguments", "path * path_parse(const char *text);", "!Bear in mind", "!regexec")
	cctest.Expect(t, "the prompt", prompts[2], "broken(1)", "held no whole definition")
	cctest.Expect(t, "the prompt", prompts[3], "crash(1)", "(crash_in_harness). It crashed.", "heap-buffer-overflow", "An earlier version failed too: error: too few")
	cctest.Expect(t, "the prompt", prompts[4], "sent this very file before")
	cctest.Expect(t, "the prompt", prompts[5], "covers 5 lines", "good(5)", "`flags` in path_append (src/path.c:19) was never true. That is up to `int path_append()`", `/* "}" */ // <-- here`,
		"are first:\n```\nint path_length(const path *p);\n```", "!case 12")
	for i, a := range result.Samples[0].Attempts {
		prompt, _ := os.ReadFile(filepath.Join(o.Dir, a.Prompt))
		reply, _ := os.ReadFile(filepath.Join(o.Dir, a.Reply))
		if !strings.HasSuffix(string(prompt), prompts[i][len(prompts[i])-500:]+"\n") || len(reply) == 0 || placeholder.Match(prompt) {
			t.Errorf("attempt %d kept %q and %q", a.Number, prompt, reply)
		}
	}
}

func TestBuildScriptIsOfferedOnlyForWhatExists(t *testing.T) {
	o := stubOptions(t, nil)
	project := templateDir(t, map[string]string{"build.sh": "#!/bin/sh\n# A licence.\n\nmake fuzzers\n"})
	o.Open = func(context.Context, string) (Gate, error) {
		return &stubGate{project: project}, nil
	}
	_, prompts := mustPlay(t, o, says("path_destroy", 0), says("path_free", 0), says("bug", 1))
	cctest.Expect(t, "the prompt", prompts[1], "do not declare path_destroy", "!build_script")
	cctest.Expect(t, "the prompt", prompts[2], "<build_script>\nmake fuzzers\n</build_script>", "!do not declare")
}

func TestMetricsAreStoredAndMoreSamplesAdded(t *testing.T) {
	o := stubOptions(t, &stubGate{})
	o.Settings = Settings{}
	var result Result
	for _, reply := range []modeltest.Response{says("broken", 0), says("crash", 30), says("good", 20), says("bug", 10)} {
		result, _ = mustPlay(t, o, reply)
		o.Samples++
	}
	crashed, good := "output-geo-path_append/samples/02/01/answer.c", "output-geo-path_append/samples/03/01/answer.c"
	if want := (Metrics{
		BuildSuccessRate: 0.75, CrashRate: 0.5, FoundBugs: 1, Accepted: 2, MaxCoverage: 0.6, MaxLineCoverageDiff: 0.3, MaxNewLines: 30,
		MaxCoverageSample: crashed, MaxCoverageDiffSample: crashed, BestSample: good,
	}); result.Metrics != want {
		t.Errorf("got %+v", result.Metrics)
	}
	cctest.Expect(t, "the summary", result.Text("w"), "build success rate: 0.75, crash rate: 0.50, found bug: 1, max coverage: 0.6000, max line coverage diff: 0.3000 (30 lines)",
		"best accepted sample: w/"+good, "rejected, crash_in_harness: It crashed.")
	if stored, err := Load(o.Dir, nil); err != nil || !reflect.DeepEqual(stored.Results, []Result{result}) {
		t.Errorf("stored %+v, %v", stored, err)
	}
}

func TestResumeRepeatsNoRequestAndNoCheck(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	gate := &stubGate{}
	o := stubOptions(t, gate)
	gate.before = func() error {
		if gate.checks.Load() == 2 {
			if other, _, _ := play(t.Context(), t, o, says("good", 1)); !strings.Contains(other.Error, "another run is writing") {
				t.Errorf("a second run gave %+v", other)
			}
			interrupt()
			return ctx.Err()
		}
		return nil
	}
	if result, _, err := play(ctx, t, o, says("broken", 1), says("good", 5)); !errors.Is(err, context.Canceled) || result.Finished || result.Error != "" {
		t.Fatalf("got %+v, %v", result, err)
	}
	result, prompts := mustPlay(t, o, says("good", 9))
	if got := course(result.Samples[0]); got != "write:build_failed repair refine" || len(prompts) != 1 || gate.checks.Load() != 4 {
		t.Errorf("%s, with %d more requests and %d checks in all", got, len(prompts), gate.checks.Load())
	}
	o.Open = nil // a finished project is not built
	mustPlay(t, o, modeltest.Error(401, "not to be asked"))

	o.Settings.Runs = 7
	if _, _, err := play(t.Context(), t, o, says("good", 1)); err == nil || !strings.Contains(err.Error(), "runs 0, not 7") {
		t.Errorf("other settings gave %v", err)
	}
	o.Settings.Runs, o.Benchmarks[0].File.TargetPath = 0, "/src/b.c"
	if _, _, err := play(t.Context(), t, o, says("good", 1)); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Errorf("another benchmark with the same ID gave %v", err)
	}
}

func TestOnlyANewWorkDirectoryIsKeptOutOfBuilds(t *testing.T) {
	for dir, want := range map[string]bool{filepath.Join(t.TempDir(), "new"): true, templateDir(t, map[string]string{"a.c": ""}): false} {
		if err := claim(dir, Settings{Version: settingsFormat.Version}); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(filepath.Join(dir, builder.IgnoreFile)); (err == nil) != want {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func TestServerFaults(t *testing.T) {
	o := stubOptions(t, &stubGate{})
	if result, _, err := play(t.Context(), t, o, modeltest.Error(401, "bad key")); !errors.Is(err, model.ErrConfig) || result.Finished {
		t.Errorf("a wrong key gave %+v, %v", result, err)
	}
	tooLong := modeltest.Error(400, "This model's maximum context length is 900 tokens")
	if result, _, err := play(t.Context(), t, o, tooLong); err != nil || !strings.Contains(result.Error, "too long") {
		t.Errorf("a small context gave %+v, %v", result, err)
	}
	costly := says("bug", 1)
	costly.PromptTokens, o.Settings.Refinements = 50000, 2 // settings may change until there is a reply
	if _, prompts := mustPlay(t, o, tooLong, costly); len(prompts[1]) >= len(prompts[0]) {
		t.Errorf("a prompt of %d bytes was followed by one of %d", len(prompts[0]), len(prompts[1]))
	}
	o.Samples, o.Model.TokenBudget = 2, 50000
	if _, prompts, err := play(t.Context(), t, o, costly); !errors.Is(err, model.ErrBudget) || len(prompts) > 0 {
		t.Errorf("a budget that an earlier run spent gave %v", err)
	}
}

func TestAFaultIsNoSampleAndIsTriedAgain(t *testing.T) {
	for words, fault := range map[string]modeltest.Response{
		"bad template":   modeltest.Error(400, "bad template"),
		"content_filter": {FinishReason: "content_filter"},
		`"error"`:        {FinishReason: "error", Text: says("bug", 9).Text},
		"the gate broke": says("bug", 1),
	} {
		gate := &stubGate{before: func() error { return errors.New("the gate broke") }}
		o := stubOptions(t, gate)
		o.Model.MaxAttempts = 1
		if result, _, err := play(t.Context(), t, o, fault); !strings.Contains(fmt.Sprint(result.Error, err), words) || result.Finished || len(result.Samples) > 0 {
			t.Errorf("%s: got %+v, %v", words, result, err)
		}
		gate.before = nil
		if result, _ := mustPlay(t, o, says("bug", 1)); course(result.Samples[0]) != "write" || result.MaxNewLines != 1 {
			t.Errorf("%s: resumed as %+v", words, result)
		}
	}
}

func TestDamagedFilesStopAResume(t *testing.T) {
	for _, name := range []string{benchmarkFile, "samples/01/01/" + replyFile} {
		o := stubOptions(t, &stubGate{})
		mustPlay(t, o, says("bug", 1))
		cctest.WriteFile(t, filepath.Join(o.Dir, outputPrefix+o.Benchmarks[0].ID), name, "{")
		o.Samples++
		if _, prompts, err := play(t.Context(), t, o, says("bug", 1)); err == nil || !strings.Contains(err.Error(), name) || len(prompts) > 0 {
			t.Errorf("%s: got %v after %d requests", name, err, len(prompts))
		}
	}
}

func TestABrokenProjectStopsNoOther(t *testing.T) {
	o := stubOptions(t, &stubGate{})
	working := o.Open
	o.Open = func(ctx context.Context, name string) (Gate, error) {
		if name == "broken" {
			return nil, errors.New("its build failed")
		}
		return working(ctx, name)
	}
	other := o.Benchmarks[0].File
	other.Project = "broken"
	o.Benchmarks, o.Samples = append(benchmark.Split(&other), o.Benchmarks...), 8
	if _, _, err := play(t.Context(), t, o, says("good", 1)); err != nil {
		t.Fatal(err)
	}
	if stored, err := Load(o.Dir, nil); err != nil || stored.Results[0].Error != "its build failed" || stored.Results[1].Accepted != 8 {
		t.Errorf("stored %+v, %v", stored, err)
	}
}
