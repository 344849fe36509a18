package report

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"branchflip/internal/auto"
	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/everyday"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/internal/triage"
)

// sample copies what an earlier release or format stored into a directory.
func sample(t *testing.T, name, dir string) string {
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(cctest.Root(), "cmd", "branchflip", "testdata", "formats", name))))
	return dir
}

// runToABug does what `branchflip run` does without a model, and returns its results.
func runToABug(t *testing.T) string {
	dir := sample(t, "1", filepath.Join(t.TempDir(), "the projé'ct"))
	cctest.WriteFile(t, dir, "word_fuzzer_inputs/bug", "K!")
	job := &everyday.Job{Job: campaign.Job{
		Targets: &project.Selection{Configs: []string{filepath.Join(dir, "branchflip.yaml")}, Jobs: 1}, Findings: &triage.Session{}, Duration: time.Minute,
	}}
	target, err := job.Build(t.Context())
	check(t, err)
	_, err = job.Run(t.Context(), target)
	check(t, err)
	return job.Results
}

func actOnAFinding(t *testing.T, b *browser, results string) {
	crawl(b, export(t, openReport(t, results)))
	b.visit("#/")
	b.expect(".facts", "stopped", "without a model")
	b.expect(".tiles > div", "Findings1")
	b.click("main tbody a", "h1", "in word_kind (word.c:6)")

	paste := exec.Command("sh", "-c", b.text("[aria-label=Command]"))
	paste.Dir = t.TempDir()
	if output, err := paste.CombinedOutput(); err == nil || !strings.Contains(string(output), " in word_kind") {
		t.Errorf("%s: %v\n%s", paste, err, output)
	}
	b.call("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": paste.Dir, "eventsEnabled": true}, nil)
	b.send("Runtime.evaluate", object{"expression": `[...main.querySelectorAll("button")].find((b) => /Download/.test(b.textContent)).click()`})
	b.until(func(m message) bool {
		return m.Method == "Browser.downloadProgress" && strings.Contains(string(m.Params), `"completed"`)
	})
	if input, err := os.ReadFile(filepath.Join(paste.Dir, "finding-"+b.text(".facts code"))); err != nil || string(input) != "K!" {
		t.Errorf("the download is %q, %v", input, err)
	}

	b.expect(".target", "text[1] == '!'")
	b.click("tbody tr:last-child td:last-child a", ".target", "word_kind(")

	// The project's own findings have pages too, after the results that had them first.
	b.open(serve(t, openReport(t, filepath.Join(results, "..", "..", ".."))))
	b.expect("tbody td:nth-child(2)", "campaign |findings ")
	b.click(".card:last-child tbody a", ".target", "text[1] == '!'")
}

// readEarlierResults opens what the first release stored, at its addresses, and the samples of later formats.
func readEarlierResults(t *testing.T, b *browser) {
	b.open(export(t, openReport(t, sample(t, "1/stored/campaign", t.TempDir()))) + "#/0/overview")
	b.expect("tbody tr", "branchan input for one branch70", "Yes. See the replies.")
	b.visit("#/0/question/1")
	b.expect(".pager", "2 of 2")
	b.visit("#/0/finding/0")
	b.click("tbody a", ".row.target", "text[1] == '!'") // the listing has the path of the build's copy

	b.open(export(t, openReport(t, sample(t, "6", t.TempDir()))) + "#/@seeds")
	b.expect("tbody .why", "No. --asks left out the kind branch.")
	b.visit("#/@seeds/reply/4")
	b.expect("h1", "Reply 5")
	b.visit("#/@run")
	b.click("tbody a", ".row.target", "__builtin_trap")

	b.open(export(t, openReport(t, sample(t, "4/stored/evaluation", t.TempDir()))) + "#/0/question/0")
	b.expect(".ordinal", "1.1|1.2")
}

func readAutoRun(t *testing.T, b *browser, results string) {
	dir := t.TempDir()
	check(t, os.CopyFS(filepath.Join(dir, "campaigns", "word_fuzzer"), os.DirFS(results)))
	check(t, os.CopyFS(filepath.Join(dir, campaign.FindingsName), os.DirFS(filepath.Join(results, campaign.FindingsName))))
	sample(t, "3", filepath.Join(dir, "campaigns", "written"))
	sample(t, "1/stored/harnesses", filepath.Join(dir, "written-scripted"))
	check(t, store.WriteJSON(filepath.Join(dir, auto.RecordFile), auto.Record{
		Version: 1, Project: markup, Finished: true, Lines: 40, CoveredLines: 10, Steps: []auto.Step{{Name: "build", Seconds: 2, Summary: markup}},
		Harnesses: []auto.Harness{
			{Target: "word_fuzzer", Origin: auto.ByProject, Campaign: "campaigns/word_fuzzer", Lines: 7, OnlyLines: 1},
			{Target: "written", Origin: auto.ByModel, Campaign: "campaigns/written", Function: "word_digits"},
			{Target: "broken", Origin: auto.ByRule, Error: markup},
		},
		Files: []auto.File{{File: fileName, Lines: 40, CoveredLines: 10}}, Missed: []auto.Missed{{Signature: "int rare(void)", File: fileName, Line: 3, Reach: 30}},
	}))
	pages := crawl(b, export(t, openReport(t, dir)))
	if got := fmt.Sprint(pages); got != "[finding findings function overview questions replies reply sample]" {
		t.Errorf("its front page leads to %s", got)
	}
	b.visit("#/")
	b.expect("h1", "Auto run on "+markup)
	b.expect(".tiles > div", "Findings1", "Lines covered25.0%", "Harnesses32 written")
	b.expect("tbody tr", "in word_kind", "word_digitsthe model0008,000+2 outcomes", "does not build", "int rare(void)")

	check(t, os.RemoveAll(filepath.Join(dir, campaign.FindingsName))) // as while that campaign is under way
	b.open(export(t, openReport(t, dir)))
	b.expect(".tiles > div", "Findings1")
	b.click("tbody a", "h1", "in word_kind")
}
