package report

import (
	"context"
	"iter"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/datasets"
	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/engines"
	"branchflip/internal/evaluation"
	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
	"branchflip/internal/project"
	"branchflip/internal/triage"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// Markup, which is in the target's source and its file's name, and in seeds and replies.
const (
	markup    = `</script><img src=x onerror=alert(1)>`
	seedText  = `<svg onload=alert(2)>`
	fileName  = `<iframe> é.c`
	modelName = `<marquee>scripted`
)

// The hash keeps a fuzzer from finding what only the scripted model knows.
const hostileSource = `#include <stdint.h>
#include <stdlib.h>
#include <string.h>
/* <script>alert(3)</script> and a mark that reverses text: ` + "\u202e" + `
   the comment goes on */
static volatile int sink;
static uint64_t hash(const char *s) {
  uint64_t h = 7;
  while (*s) h = h * 1099511628211 + *s++;
  return h;
}
static void image(const char *text) {
  sink++;
  if (hash(text) == hash("crash please")) abort();
}
static void vector(const char *text) {
  /* 😀é */ if (hash(text + 21) == hash("` + markup + `")) {
    sink = sink ? 1 : 2;
  }
}
static void binary(const uint8_t *data) {
  if (data[2] == 0x7f) sink++;
}
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char text[128] = {0};
  memcpy(text, data, size < 127 ? size : 127);
  if (!strncmp(text, "` + seedText + `", 21)) vector(text);
  if (size > 2 && data[0] == 0xff && data[1] == 0xfe) binary(data);
  if (text[0] == 'c') image(text);
  return 0;
}
`

var hostileSeeds = []questions.Seed{
	questions.NewSeed("text", []byte(seedText)), questions.NewSeed("binary", []byte{0xff, 0xfe, 0x01}), questions.NewSeed("word", []byte("cat")),
}

// A fixture makes real results for the hostile target, with a scripted model.
type fixture struct {
	t      *testing.T
	source string
	target *runner.Target
	set    *questions.Set
}

func newFixture(t *testing.T) *fixture {
	source := cctest.WriteFile(t, t.TempDir(), fileName, hostileSource)
	target, err := runner.Open(t.Context(), runner.Config{Name: "hostile", Program: cctest.Newest().Compile(t, source, "-g", "-fsanitize=fuzzer"), Workers: 1})
	check(t, err)
	t.Cleanup(target.Close)
	set, err := questions.Build(t.Context(), target, hostileSeeds, questions.Options{})
	check(t, err)
	t.Cleanup(set.Close)
	return &fixture{t, source, target, set}
}

func collect(t testing.TB, all iter.Seq2[*questions.Question, error]) (list []*questions.Question) {
	for q, err := range all {
		check(t, err)
		list = append(list, q)
	}
	return list
}

// answer solves three of the questions, and misses the others.
func answer(r modeltest.Request) modeltest.Response {
	text := "<answer>" + markup + "</answer>"
	switch _, asked, _ := strings.Cut(r.Prompt(), "Invert the decision on"); {
	case strings.Contains(asked, "text + 21"):
		text = "<answer>" + seedText + markup + "</answer>"
	case strings.Contains(asked, "0x7f"):
		text = `<answer encoding="hex">fffe7f</answer>`
	case strings.Contains(asked, "crash please"):
		text = "<answer>crash please</answer>"
	}
	return modeltest.Response{Text: "<a href=javascript:alert(4)>Look</a>" + text, Reasoning: "<style>*{display:none}</style>"}
}

func (f *fixture) solver(name string, respond func(modeltest.Request) modeltest.Response) attempt.Config {
	return attempt.Config{Model: model.Config{Name: name, BaseURL: modeltest.NewServerFunc(f.t, respond).URL, Concurrency: 1}}
}

func (f *fixture) evaluate(dir string, config attempt.Config) *evaluation.Summary {
	scorer, err := rewards.NewScorer(f.target)
	check(f.t, err)
	summary, err := evaluation.Run(f.t.Context(), evaluation.Options{
		Dir: dir, Questions: f.set.All(), Samples: 2, Baselines: []string{evaluation.JunkBaseline}, Solver: config,
		Scorer: scorer,
	})
	check(f.t, err)
	return summary
}

func (f *fixture) export(dir string, format datasets.Format, all iter.Seq2[*questions.Question, error]) *datasets.Manifest {
	source := datasets.Source{Target: f.target.Config(), Questions: all, Report: f.set.Report}
	manifest, err := datasets.Export(f.t.Context(), dir, []datasets.Source{source}, datasets.Options{Format: format, TestFraction: 0.4})
	check(f.t, err)
	return manifest
}

// job returns a campaign that keeps its findings outside its results, as in a project.
func (f *fixture) job(dir string, solver attempt.Config) (*campaign.Job, project.Target) {
	t, seeds := f.t, f.t.TempDir()
	for _, seed := range hostileSeeds {
		data, err := seed.Read(runner.DefaultMaxInput)
		check(t, err)
		cctest.WriteFile(t, seeds, seed.Name, string(data))
	}
	return &campaign.Job{
		Targets: &project.Selection{Jobs: 1}, Findings: &triage.Session{Dir: t.TempDir()}, Fuzzer: engines.Options{Out: t.TempDir()},
		Model: &solver, Results: dir, CPUShare: 1, MaxAttempts: 1,
	}, project.Target{Name: "hostile", Target: config.Target{Program: f.target.Config().Program, Corpus: []string{seeds}}}
}

// fuzz starts a campaign with libFuzzer. The function that it returns ends it.
func (f *fixture) fuzz(dir string, solver attempt.Config) (stop func() campaign.Stats) {
	t := f.t
	job, target := f.job(dir, solver)
	job.Fuzzer.Binary = filepath.Join(t.TempDir(), "fuzzer")
	cctest.Run(t, exec.Command(cctest.Newest().Tool(t, "clang"), "-g", "-fsanitize=fuzzer", f.source, "-o", job.Fuzzer.Binary))
	cctest.WriteFile(t, dir, campaign.JournalName, "") // so that a report opens at once
	ctx, cancel := context.WithCancel(t.Context())
	var stats campaign.Stats
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stats, err = job.Run(ctx, target)
	}()
	t.Cleanup(func() { <-ended })
	return func() campaign.Stats {
		cancel()
		<-ended
		check(t, err)
		return stats
	}
}

func openReport(t testing.TB, dir string) *Report {
	t.Helper()
	r, err := Open(t.Context(), dir)
	check(t, err)
	t.Cleanup(r.Close)
	return r
}

// serve returns the address of a served report.
func serve(t testing.TB, r *Report) string {
	listener, err := Listen("127.0.0.1:0", false)
	check(t, err)
	ended := make(chan error)
	go func() { ended <- r.Serve(t.Context(), listener) }()
	t.Cleanup(func() { check(t, <-ended) })
	return "http://" + listener.Addr().(*net.TCPAddr).String() + "/"
}

// export returns the address of a static report.
func export(t testing.TB, r *Report) string {
	dir := filepath.Join(t.TempDir(), "the site #1")
	check(t, r.Export(t.Context(), dir, func(string, int, int) {}))
	return fileURL(filepath.Join(dir, IndexName))
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }
