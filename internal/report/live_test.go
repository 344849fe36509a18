package report

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
)

// catchUp does now what a served page does every few seconds.
func (b *browser) catchUp() {
	b.t.Helper()
	b.await("true")
	eval[any](b, "catchUp()")
	b.await("true")
}

func writeFinding(t *testing.T, dir, id string, day int) {
	cctest.WriteFile(t, dir, "findings/"+id+"/input", id)
	cctest.WriteFile(t, dir, "findings/"+id+"/finding.json", fmt.Sprintf(`{"version":1,"kind":"bug-%s","status":"open","target":"t","options":{"others":{"env":"sha256:0"}},"found":"2026-01-%02dT00:00:00Z"}`, id, day))
}

func keepTheItemAndTheFocus(t *testing.T, b *browser) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, "b/"+campaign.JournalName, journalOf(t, 3))
	writeFinding(t, dir+"/b", "22", 2)
	b.open(serve(t, openReport(t, dir)) + "#/0/finding/0")
	eval[any](b, `main.querySelector("button").focus()`)
	writeFinding(t, dir+"/b", "11", 1)
	b.catchUp()
	b.expect("h1, .pager, :focus", "2 of 2", "|bug-22|Download the input")
	b.expect("[aria-label=Replay]", "branchflip replay t "+dir+"/b/findings/22/input")

	b.visit("#/0/findings")
	b.press("j", "j")
	writeFinding(t, dir+"/b", "00", 1)
	b.catchUp()
	b.expect("tbody a:not(:focus)", "bug-00|bug-11")
	b.expect("a:focus", "bug-22")

	b.visit("#/0/questions")
	b.press("/", "Tab")
	eval[any](b, `window.dropdown = document.activeElement; 0`)
	cctest.WriteFile(t, dir, "b/"+campaign.JournalName, journalOf(t, 9))
	b.catchUp()
	if b.expect(".facts, select:focus", "9 questions", "inverted (2)"); !eval[bool](b, `dropdown.matches("select:focus")`) {
		t.Error("the dropdown was replaced")
	}

	b.visit("#/0/question/2")
	_, later, _ := strings.Cut(journalOf(t, 9), journalOf(t, 1))
	cctest.WriteFile(t, dir, "b/"+campaign.JournalName, later)
	b.catchUp()
	b.expect(".pager, .facts code", "2 of 8", "q2")
}

func keepTheFilterAndTheScroll(t *testing.T, b *browser) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, campaign.JournalName, journalOf(t, 600))
	b.open(export(t, openReport(t, dir)) + "#/0/questions/1?first=inverted")
	const state = `[main.querySelector("select").value, main.querySelector(".pager span").textContent, scrollY, document.activeElement.hash].join(" ")`
	eval[any](b, `scrollTo(0, 700); main.querySelectorAll("tbody a")[20].focus()`)
	before := eval[string](b, state)
	if !strings.HasPrefix(before, "inverted Page 2 of 3 700 #") {
		t.Fatalf("the list starts as %s", before)
	}
	for _, back := range []string{`history.back()`, `main.querySelector(".spread > a").click()`} {
		b.press("Enter")
		b.await(`main.textContent.includes("71 of 120")`)
		b.press("n")
		b.await(`main.textContent.includes("72 of 120")`)
		b.expect(".facts", "inverted")
		eval[any](b, back)
		if b.await(`main.querySelector("select")`); eval[string](b, state) != before {
			t.Errorf("after %s the list is %s, and it was %s", back, eval[string](b, state), before)
		}
	}
}

func surviveARestart(t *testing.T, b *browser) {
	dir, address := t.TempDir(), "127.0.0.1:0"
	start := func() (stop func()) {
		listener, err := Listen(address, false)
		check(t, err)
		address = listener.Addr().String()
		r, ended := openReport(t, dir), make(chan error)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { ended <- r.Serve(ctx, listener) }()
		return func() {
			cancel()
			check(t, <-ended)
		}
	}
	cctest.WriteFile(t, dir, "b/"+campaign.JournalName, journalOf(t, 3))
	stop := start()
	b.open("http://" + address + "/#/0/questions")
	stop()
	b.catchUp()
	b.expect(".facts, .notice", "3 questions", "The server does not answer")
	b.expectLegible()
	b.click("tbody a", "main", "The server does not answer")

	cctest.WriteFile(t, dir, "a/"+campaign.JournalName, journalOf(t, 1)) // which takes its number
	defer start()()
	b.catchUp()
	b.expect(".pager, .facts code", "1 of 3", "q0")
	b.visit("#/")
	cctest.WriteFile(t, dir, "c/"+campaign.JournalName, journalOf(t, 1))
	b.await(`(catchUp(), main.textContent.includes("3 results"))`)
	b.load("about:blank")
	b.problems = nil // they are the requests that failed
}

func exportWhileRunning(t *testing.T, b *browser) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, campaign.JournalName, journalOf(t, 1))
	cctest.WriteFile(t, dir, campaign.SnapshotName, fmt.Sprintf(`{"version":1,"model":"m","state":"asking","written":%q}`, time.Now().Format(time.RFC3339)))
	r := openReport(t, dir)
	b.open(serve(t, r))
	b.expect(".facts", "running", "asking")
	b.open(export(t, r))
	if facts := b.text(".facts"); !strings.HasPrefix(facts, "as of ") || !strings.Contains(facts, ":") || strings.Contains(facts, "running") {
		t.Errorf("the export says %q", facts)
	}
	b.expectLegible()
}

// damage overwrites the start of a line.
func damage(t *testing.T, path string, line int) {
	text, err := os.ReadFile(path)
	check(t, err)
	lines := strings.SplitAfter(string(text), "\n")
	lines[line-1] = "\x00\xff" + lines[line-1][9:]
	check(t, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o666))
}

func readDamagedResults(t *testing.T, b *browser) {
	dir := t.TempDir()
	damage(t, filepath.Join(sample(t, "1/stored/evaluation", dir+"/evaluation"), "samples.jsonl"), 2)
	cctest.WriteFile(t, dir, "campaign/"+campaign.JournalName, journalOf(t, 3))
	damage(t, filepath.Join(dir, "campaign", campaign.JournalName), 5)
	cctest.WriteFile(t, dir, "newer/"+campaign.JournalName, `{"version":9}`+"\n")
	cctest.WriteFile(t, sample(t, "1/stored/harnesses", dir+"/harnesses"), "output-cut/result.json", `{"version":1,`)
	r := openReport(t, dir)
	b.open(export(t, r))
	b.expect(".alert li", "journal.jsonl:5: ", "samples.jsonl:2: ", "output-cut/result.json is damaged")
	b.expect("tbody tr", "pass@1 25.0%", "1 of 1 function", "unreadable", "format version 9")
	b.expectLegible()
	b.visit("#/0/questions")
	b.expect(".alert li, .facts, td:last-child", "journal.jsonl:5: ", "3 questions", "|1|0|1")
	if warnings := r.Warnings(); len(warnings) != 4 {
		t.Errorf("the warnings are %q", warnings)
	}
}

func mistypeAddresses(t *testing.T, b *browser, static, served string) {
	const plain = "Page not foundThis report has no page at that address.Go to the start"
	for _, address := range []string{static, served} {
		b.open(address)
		for _, route := range []string{
			"#/9", "#/@nowhere", "#/%", "#/0/constructor", "#/0/question/15", "#/0/question/9999", "#/0/question/x", "#/0/question/0?id=x", "#/0/question/0/0",
			"#/0/finding/7", "#/0/source/-1", "#/0/round/0", "#/1/sources", "#/1/sample/0", "#/compare/overview?a=x", "#/compare/question/9999",
		} {
			if b.visit(route); b.text("main") != plain {
				t.Errorf("%s shows %q", route, b.text("main"))
			}
		}
	}
	b.calm()
	if b.open(served + "reslts"); b.text("main") != plain {
		t.Errorf("a wrong path shows %q", b.text("main"))
	}
	b.expectLegible()
	b.problems = nil // it is the status 404
}
