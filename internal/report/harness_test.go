package report

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/harness"
	"branchflip/internal/harness/agent"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/gen"
	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
)

// A scriptedGate stands in for builds and fuzzing, which would take longer than all other tests of pages.
type scriptedGate struct{ source string }

func (g scriptedGate) Base() *builder.Output { return &builder.Output{Src: filepath.Dir(g.source)} }

func (g scriptedGate) Fuzzer(*benchmark.File) (builder.Fuzzer, error) {
	return builder.Fuzzer{Name: "fuzzer", Harness: g.source}, nil
}

func (scriptedGate) Recipe() builder.Recipe { return builder.Recipe{} }

func (scriptedGate) Check(_ context.Context, c harness.Candidate) (*harness.Verdict, error) {
	v := &harness.Verdict{Version: harness.Version, Reason: harness.BuildFailed, BuildErrors: "error: " + markup}
	if bytes.Contains(c.Code, []byte("mended")) {
		v = &harness.Verdict{
			Version: harness.Version, Built: true, Accepted: true, CoveredLines: 30, TotalLines: 200, NewLineCount: 4, LineCoverageDiff: 0.02,
			NewLines: []harness.FileLines{{File: fileName, Ranges: [][2]int{{12, 14}, {20, 20}}}},
		}
	}
	v.Logs = []string{"build.log"}
	stored, err := json.Marshal(v)
	return v, errors.Join(err, os.WriteFile(filepath.Join(c.Dir, harness.VerdictFile), stored, 0o666),
		os.WriteFile(filepath.Join(c.Dir, "build.log"), []byte("\x1b[31m"+markup), 0o666))
}

func readHarnesses(t *testing.T, b *browser) {
	dir, gate := t.TempDir(), scriptedGate{cctest.WriteFile(t, t.TempDir(), "fuzzer.c", hostileSource)}
	says := func(body string) modeltest.Response {
		return modeltest.Text(seedText + "\n```c\nint LLVMFuzzerTestOneInput() { " + body + " }\n```")
	}
	templates, _, err := gen.LoadTemplates("", "")
	check(t, err)
	function := benchmark.Function{Name: "image", Signature: "void image(const char *)"}
	_, err = gen.Run(t.Context(), gen.Options{
		Dir: dir, Benchmarks: benchmark.Split(&benchmark.File{Project: "hostile", Language: "c", TargetPath: "/src/fuzzer.c", Functions: []benchmark.Function{function}}),
		Open:      func(context.Context, string) (gen.Gate, error) { return gate, nil },
		Model:     model.Config{Name: modelName, BaseURL: modeltest.NewServer(t, says(`puts("`+markup+`");`), says("mended();")).URL},
		Templates: templates, Settings: gen.Settings{MaxRepairs: 2}, Samples: 1, MaxPromptTokens: 12000, Jobs: 1, Note: t.Logf,
	})
	check(t, err)
	if pages := crawl(b, export(t, openReport(t, dir))); !slices.Equal(pages, []string{"function", "overview", "sample"}) {
		t.Errorf("saw the pages %v", pages)
	}
	b.visit("#/0/overview")
	b.expect("tbody td", "void image(const char *)", "|100.0%|0.0%|15.0%|2.0%4 new lines|1 of 1")
	b.visit("#/0/sample/0")
	b.expect(".folds > details > summary", "First trybuild failed", "Repairaccepted")
	b.expect("[aria-label='Compiler errors'], [aria-label=Log]", "error: "+markup, "⟨U+001B⟩[31m"+markup)
	b.expect("[aria-label=Harness]", markup, "mended();")
	b.expect("[aria-label=Prompt]", "crash please")
	b.expect("tbody td", fileName+"|4|12–14, 20")
	b.visit(strings.Replace(eval[string](b, "location.hash"), "sample/0?", "sample/7?", 1)) // as when others have come before it
	b.expect("h1", "Sample 1")
}

func readAgentRun(t *testing.T, b *browser) {
	dir, source := t.TempDir(), agent.ProjectDir+"/"+fileName
	judgement := agent.Judgement{
		Changes:  []agent.Change{{Path: source, Kind: agent.Added}},
		Verdicts: []agent.Verdict{{Evidence: "checks/01", Verdict: harness.Verdict{Harness: "new", Accepted: true, Built: true, NewLineCount: 9, Logs: []string{"fuzz.log"}}}},
	}
	rounds := []agent.Round{{Dir: "round-1", Ending: agent.TimedOut}, {Dir: "round-2", Ending: agent.Done, Judgement: judgement}}
	check(t, (&agent.Record{Version: agent.Version, Project: "hostile", Rounds: rounds, Result: &agent.Result{Judgement: judgement}}).Store(dir))
	cctest.WriteFile(t, dir, "round-2/files/"+source, hostileSource)
	cctest.WriteFile(t, dir, "round-2/"+agent.TranscriptFile, `{"kind":"called","tool":"read","text":"`+markup+`"}`+"\n")
	cctest.WriteFile(t, dir, "checks/01/fuzz.log", seedText)
	crawl(b, export(t, openReport(t, dir)))
	b.visit("#/0/overview")
	b.expect(".tiles > div", "Accepted harnesses1", "Most new lines9")
	b.visit("#/0/round/1")
	b.expect("[aria-label=File]", "crash please")
	b.expect("[aria-label=called], [aria-label=Log]", markup, seedText)
}
