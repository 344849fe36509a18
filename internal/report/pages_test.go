package report

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/datasets"
	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/covreport"
	"branchflip/internal/evaluation"
	"branchflip/internal/model/modeltest"
	"branchflip/internal/store"
	"branchflip/questions"
)

// crawl follows every link from a report's first page, and returns the kinds of
// page that it saw. None may fail, or hold an element that results have smuggled in.
// The first page of each kind in each part must be legible.
func crawl(b *browser, address string) (pages []string) {
	b.t.Helper()
	b.open(address)
	visits, firstPart := map[string]int{}, map[string]string{}
	for routes, i := []string{"#/"}, 0; i < len(routes); i++ {
		parts := append(strings.Split(routes[i], "/"), "overview")
		part, page := parts[1], parts[2]
		firstPart[page] = cmp.Or(firstPart[page], part)
		if visits[part+page]++; visits[part+page] > 2 && part != firstPart[page] {
			continue // the parts have the same questions
		}
		b.visit(routes[i])
		if pages = append(pages, page); visits[part+page] == 1 {
			b.expectLegible()
		}
		for _, sign := range []string{"cannot be shown", "not found", "|false|", "undefined", "NaN", "[object", "null|", "\u202e"} {
			if text := b.text("main *:not(:has(*))"); strings.Contains(text, sign) {
				b.t.Errorf("%s shows %q in %q", routes[i], sign, text)
			}
		}
		const smuggled = `main :is(img, script, style, iframe, marquee, [onload], [onerror], svg:not(.chart), a:not([href^="#/"]))`
		if n := eval[int](b, "document.querySelectorAll(`"+smuggled+"`).length"); n > 0 {
			b.t.Errorf("%s has %d elements from the results", routes[i], n)
		}
		for _, route := range eval[[]string](b, `[...document.querySelectorAll("a")].map((a) => a.hash.split("?")[0])`) {
			if !slices.Contains(routes, route) {
				routes = append(routes, route)
			}
		}
	}
	b.calm()
	slices.Sort(pages)
	return slices.Compact(pages)
}

// find opens the first question of a part that matches a search.
func (b *browser) find(part int, search string) {
	b.t.Helper()
	b.visit(fmt.Sprintf("#/%d/questions/0?q=%s", part, search))
	b.visit(eval[string](b, `document.querySelector("tbody a").hash`))
}

// expectMarked checks that the hostile condition, and nothing else, is marked in some code.
func (b *browser) expectMarked(selector string) {
	b.t.Helper()
	if marked := strings.ReplaceAll(b.text(selector+" mark"), "|", ""); marked != `hash(text + 21) == hash("`+markup+`")` {
		b.t.Errorf("%s marks %q", selector, marked)
	}
}

func TestPages(t *testing.T) {
	f, b, dir := newFixture(t), newBrowser(t), t.TempDir()
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(sub *testing.T) {
			b.t = sub
			test(sub)
			b.calm()
		})
		b.t = t
	}
	const campaignPart, datasetPart, modelPart = 0, 1, 3

	run("a campaign refreshes while it runs", func(t *testing.T) { followCampaign(t, f, b, filepath.Join(dir, "campaign")) })
	manifest := f.export(filepath.Join(dir, "dataset"), datasets.Parquet, f.set.All())
	f.evaluate(filepath.Join(dir, "evaluations", "builtin"), attempt.Config{})
	summary := f.evaluate(filepath.Join(dir, "evaluations", "model"), f.solver(modelName, answer))
	r := openReport(t, dir)
	static := export(t, r)

	run("every page shows hostile text as text", func(t *testing.T) {
		want := []string{"finding", "findings", "overview", "question", "questions", "replies", "reply", "source", "sources"}
		if pages := crawl(b, static); !slices.Equal(pages, want) {
			t.Errorf("saw the pages %v, want %v", pages, want)
		}
	})
	run("a question", func(*testing.T) {
		b.open(static)
		for _, part := range []int{campaignPart, modelPart} {
			b.find(part, "vector+onerror")
			b.expectMarked(".slice")
			b.expect(".slice .keyword", "if")
			b.expect(".facts", "inverted", fileName+":17")
			b.expect(".diff > :last-child pre", seedText+markup)
			b.expect(".diff ins", "onerror=alert(1)")
			b.expect(".waypoints .passed", "enter vector")
			b.expect(".reply pre", "<a href=javascript:alert(4)>", "<style>")
		}
		b.expect(".waypoints .failed", "enter vector") // junk does not get there
		b.find(modelPart, "0x7f")
		b.expect(".hex", "0000  ff fe 7f")
		b.expect(".hex ins", "7f")
	})
	run("evaluations side by side", func(*testing.T) {
		b.open(static)
		p := summary.Overall.Rows[0].Pass[0]
		rate := fmt.Sprintf("%.1f%%%.1f–%.1f", 100*p.Value, 100*p.Low, 100*p.High)
		b.expect(".card:last-child tbody tr", modelName+rate, attempt.BuiltinLabel, "junk")
		b.visit(fmt.Sprint("#/", modelPart))
		b.expect("tbody tr", modelName+rate, fmt.Sprintf("%+.3f", summary.Overall.Lift.Value), "junkquestion-blind")
		b.expect(".tiles > div", fmt.Sprintf("Best blind pass@1%.1f%%junk", 100*summary.Overall.Rows[1].Pass[0].Value), fmt.Sprintf("Lift%+.3f", summary.Overall.Lift.Value))
	})
	run("two evaluations, question by question", func(t *testing.T) { compareEvaluations(t, b, static, filepath.Join(dir, "evaluations")) })
	run("a dataset", func(t *testing.T) {
		b.open(fmt.Sprint(static, "#/", datasetPart))
		b.expect(".tiles > div", fmt.Sprint("Questions", f.set.Report.Questions), fmt.Sprint("Train", manifest.Splits["train"].Rows))
		if len(f.set.Report.Dropped) == 0 {
			t.Error("nothing was dropped")
		}
		for reason, n := range f.set.Report.Dropped {
			b.expect("tbody tr", fmt.Sprint(reason, eval[string](b, fmt.Sprintf("DROP_REASONS.get(%q)", reason)), n))
		}
	})
	run("the keyboard", func(t *testing.T) { useKeyboard(t, b, fmt.Sprint(serve(t, r), "#/", modelPart)) })
	run("light and dark", func(t *testing.T) {
		isDark := func() bool {
			return eval[bool](b, `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`)
		}
		for _, scheme := range []string{"dark", "light"} {
			b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
			b.open(static)
			before := isDark()
			b.press("t")
			after := isDark()
			if b.open(static); before != (scheme == "dark") || after == before || isDark() != after {
				t.Errorf("with a %s system the page is dark: %t, after the key: %t, and after a reload: %t", scheme, before, after, isDark())
			}
			eval[any](b, "localStorage.clear()")
		}
		checkTheChecks(b)
	})
	run("the policy refuses markup and other sites", func(t *testing.T) { checkPolicy(t, b, static, serve(t, r)) })
	run("source coverage in one file", func(t *testing.T) { readCoverage(t, f, b) })
	run("a FuzzBench experiment", func(t *testing.T) {
		experiment := t.TempDir()
		trial := filepath.Join(experiment, "experiment-folders", "hostile-aflplusplus_branchflip", "trial-7")
		check(t, os.CopyFS(filepath.Join(trial, "results"), os.DirFS(filepath.Join(dir, "campaign"))))
		check(t, os.Mkdir(filepath.Join(trial, "..", "trial-8"), 0o777))
		b.open(serve(t, openReport(t, experiment)))
		b.expect("tbody tr", "Trial 7", "Trial 8–––no statistics")
		b.visit(eval[string](b, `document.querySelector("tbody a").hash`))
		b.expect("h1", "Campaign on hostile")
	})
	run("a harness experiment", func(t *testing.T) { readHarnesses(t, b) })
	run("an agent's run", func(t *testing.T) { readAgentRun(t, b) })
	run("a wrong address", func(t *testing.T) { mistypeAddresses(t, b, static, serve(t, r)) })
	run("seeds and generators", func(t *testing.T) { readWideReplies(t, b) })
	run("a blocker says why it was not asked about", func(t *testing.T) { explainBlockers(t, f, b) })
	run("Rust, Java and C#", func(t *testing.T) { highlightLanguages(t, b) })
	results := runToABug(t)
	run("a finding of run", func(t *testing.T) { actOnAFinding(t, b, results) })
	run("an auto run", func(t *testing.T) { readAutoRun(t, b, results) })
	run("stored samples", func(t *testing.T) { readEarlierResults(t, b) })
	run("a live page keeps its item and its focus", func(t *testing.T) { keepTheItemAndTheFocus(t, b) })
	run("a list keeps its filter and its scroll", func(t *testing.T) { keepTheFilterAndTheScroll(t, b) })
	run("a restart of the server", func(t *testing.T) { surviveARestart(t, b) })
	run("an export of a running campaign", func(t *testing.T) { exportWhileRunning(t, b) })
	run("damaged lines", func(t *testing.T) { readDamagedResults(t, b) })
}

// followCampaign watches a real campaign, whose model says nothing until the page is open.
func followCampaign(t *testing.T, f *fixture, b *browser, dir string) {
	opened := make(chan struct{})
	stop := f.fuzz(dir, f.solver(modelName, func(r modeltest.Request) modeltest.Response {
		select {
		case <-opened:
		case <-t.Context().Done():
		}
		return answer(r)
	}))
	b.open(serve(t, openReport(t, dir)))
	b.expect(".tiles > div", "in 0 replies", "Findings0")
	b.await(`(catchUp(), main.textContent.includes("No. No reply has come yet."))`)
	eval[any](b, `document.querySelector(".tabs a").focus()`)
	close(opened)
	b.await(`/running.*Findings1.*Ask: branch [1-9]/.test(main.textContent)`)
	if focus := eval[string](b, "document.activeElement.textContent"); focus != "Overview" {
		t.Errorf("the focus has moved to %q", focus)
	}
	stats := stop()
	b.await(`main.textContent.includes("stopped")`)
	b.expect(".tiles > div", fmt.Sprint("Branch outcomes", stats.Coverage.Total), fmt.Sprintf("+%din %d replies", stats.Coverage.Model, stats.Asks.Total().Requests),
		fmt.Sprint(stats.Answered, " of ", stats.Asked-stats.Repeats, " questions"))
	b.expect(".legend li", fmt.Sprint("Fuzzer ", stats.Coverage.Fuzzer), fmt.Sprint("Ask: branch ", stats.Asks["branch"].NewOutcomes), "Tokens ")
	b.expect("tbody tr", fmt.Sprint("varied inputs", stats.Asks["seeds"].Requests), fmt.Sprint("for one branch", stats.Asked))
	b.visit("#/0/finding/0")
	b.expect("h1", "abort in image")
	b.expect("[aria-label=Input]", "crash please")
	b.click("tbody td:last-child a", ".row.target", "abort()")
}

func compareEvaluations(t *testing.T, b *browser, static, dir string) {
	first, err := evaluation.Solved(filepath.Join(dir, "model"))
	check(t, err)
	second, err := evaluation.Solved(filepath.Join(dir, "builtin"))
	check(t, err)
	want := map[[2]bool]int{}
	for id := range first {
		want[[2]bool{first[id].Solved > 0, second[id].Solved > 0}]++
	}
	b.open(static + "#/@evaluations:model")
	b.click("main > .facts a", "h1", modelName+" and builtin")
	if got := b.text(".tiles a"); got != fmt.Sprintf("%d|%d|%d|%d", want[[2]bool{true, false}], want[[2]bool{false, true}], want[[2]bool{true, true}], want[[2]bool{}]) {
		t.Errorf("the groups have %s, want %v", got, want)
	}
	b.click(".tiles a", "select option:checked", "Only "+modelName)
	eval[any](b, `main.querySelector("select").focus(); history.back()`)
	b.await(`main.querySelector("select").value === ""`)
	b.click(".tiles a", "select option:checked", "Only "+modelName)
	b.click("tbody a", ".facts", "Only "+modelName+" solved it")
	b.expect(".pair h2", modelName+" 2 of 2|builtin 0 of 2")
	b.expect(".pair > :first-child .folds", "inverted")
	if !eval[bool](b, `((a, b) => a.top === b.top && a.right < b.left)(...[...main.querySelectorAll(".pair > *")].map((e) => e.getBoundingClientRect()))`) {
		t.Error("the replies are not side by side")
	}
}

// highlightLanguages checks each language in a file and in a question.
func highlightLanguages(t *testing.T, b *browser) {
	for _, c := range []struct{ file, fence, code, keywords, strings string }{
		{"a.rs", "rust", `fn f<'a, 'b>(new: &'a u8) { if ok { panic!(r#"a "fn""#, b'"') } }`, "fn|'a|'b|'a|u8|if|panic!", `r#"a "fn""#|b'"'`},
		{"A.java", "java", "@Override final boolean fn() { if (ok) return \"\"\"\nclass \"x\"\"\"; }", "@Override|final|boolean|if|return", `"""|class "x"""`},
		{"A.cs", "csharp", `foreach (var final in all) if (ok) return @"C:" is string;`, "foreach|var|in|if|return|is|string", `@"C:"`},
	} {
		dir := t.TempDir()
		listing := &covreport.Listing{Version: 1, Files: []covreport.ListedFile{{Summary: covreport.Summary{File: "/" + c.file}, Text: []byte(c.code)}}}
		check(t, store.Write(filepath.Join(dir, campaign.ListingName), listing.Write))
		q := collect(t, numbered(1))[0]
		q.Condition, q.Prompt[0].Content = "ok", "```"+c.fence+"\n// THE BRANCH CONDITION `ok` IN THE FOLLOWING LINE IS NOT TAKEN:\n"+c.code+"\n```"
		check(t, store.Write(filepath.Join(dir, campaign.JournalName), func(w io.Writer) error {
			return writeJournal(w, func(yield func(*questions.Question, error) bool) { yield(q, nil) })
		}))
		b.open(export(t, openReport(t, dir)))
		for route, box := range map[string]string{"#/0/source/0": ".source", "#/0/question/0": ".slice"} {
			if b.visit(route); b.text(box+" .keyword") != c.keywords || b.text(box+" .string") != c.strings {
				t.Errorf("%s in %s has the keywords %s and the strings %s", c.file, box, b.text(box+" .keyword"), b.text(box+" .string"))
			}
		}
	}
}

func useKeyboard(t *testing.T, b *browser, address string) {
	b.open(address)
	b.press("2")
	b.await(`main.querySelector("input")`)
	all := b.text("tbody a")
	b.press("/", "j", "j")
	b.expect("main", "No question matches")
	b.open(address + "/questions")
	b.press("/", "Tab", "ArrowDown", "ArrowDown")
	chosen := eval[string](b, `document.activeElement.value`)
	if rows := strings.Split(b.text("tbody .badge"), "|"); chosen == "" || len(slices.Compact(rows)) != 1 || rows[0] != chosen || b.text("tbody a") == all {
		t.Errorf("the filter %q leaves %v", chosen, rows)
	}
	b.open(address + "/questions")
	b.press("j", "j", "j", "k", "Enter")
	b.await(`main.querySelector(".slice")`)
	b.expect("h1", strings.Split(all, "|")[1])
	b.press("p")
	b.await(`/Previous1 of/.test(main.querySelector(".pager").textContent)`)
	for presses := 0; !eval[bool](b, `document.activeElement.matches("summary")`); presses++ {
		if b.press("Tab"); presses > 10 {
			t.Fatal("Tab does not reach the prompt")
		}
	}
	b.press("Enter")
	b.await(`main.textContent.includes("Invert the decision")`)
}

func checkPolicy(t *testing.T, b *browser, static, served string) {
	for _, address := range []string{static, served} {
		b.open(address)
		if name := eval[string](b, `try { main.innerHTML = "<b>"; "" } catch (error) { error.name }`); name != "TypeError" {
			t.Errorf("%s takes markup", address)
		}
		if eval[bool](b, fmt.Sprintf(`fetch(%q, {mode: "no-cors"}).then(() => true, () => false)`, served)) {
			t.Errorf("%s may make requests", address)
		}
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><script src="%s%s"></script>`, served, dataName(0, "overview", 0))
	}))
	defer other.Close()
	if b.load(other.URL); eval[bool](b, `"json" in document.scripts[0]`) {
		t.Error("another site can read the results")
	}
	b.open(static)
	b.problems = nil // they are the refusals
}

func readCoverage(t *testing.T, f *fixture, b *browser) {
	counters, err := covreport.Collect(t.Context(), f.target, hostileSeeds, func(questions.Seed, string) {})
	check(t, err)
	listing, path := covreport.Of(f.target.Coverage(), counters, questions.Sources{}).Listing(), filepath.Join(t.TempDir(), "coverage.html")
	long := covreport.ListedFile{Summary: covreport.Summary{File: "/long.c"}, Text: []byte("/*\r\n" + strings.Repeat("if\r\n", 700) + "*/ if")}
	listing.Files = append(listing.Files, long, covreport.ListedFile{Summary: covreport.Summary{File: "/missing.rs"}})
	check(t, store.Write(path, func(w io.Writer) error { return WriteCoverage(w, listing) }))
	crawl(b, fileURL(path))
	b.visit("#/0/source/0")
	b.expect(".tiles", fmt.Sprint(listing.Total.Branches.Covered, " of ", listing.Total.Branches.Total))
	b.expect(".comment", "<script>alert(3)</script>", "⟨U+202E⟩", "the comment goes on")
	b.expect(".unrun", "sink = sink ? 1 : 2")
	b.expect(".row:nth-child(17) .outcomes", "T 0F 1")
	b.expectMarked(".row:nth-child(17)")
	b.press("]")
	b.await(`main.querySelector(".target")?.textContent.includes("crash please")`)
	b.press("/", "b", "i", "n", "Enter", "Enter")
	b.await(`main.querySelector(".target")?.textContent.includes("void binary")`)

	b.visit("#/0/source/1")
	b.press("n")
	b.await(`main.textContent.includes("Lines 501 to 702 of 702")`)
	if keywords := b.text(".keyword"); keywords != "if" {
		t.Errorf("a page that starts in a comment has the keywords %q", keywords)
	}
}
