package report

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"branchflip/datasets"
	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/covreport"
	"branchflip/questions"
	"branchflip/runner"
)

// numbered yields questions that no program stands behind, with the ids q0, q1 and so on.
func numbered(n int) func(func(*questions.Question, error) bool) {
	return func(yield func(*questions.Question, error) bool) {
		for i := range n {
			q := &questions.Question{
				Version: questions.Version, ID: fmt.Sprint("q", i), Target: "t", Function: fmt.Sprint("f", i%50), GroundTruth: `{"version":1}`,
				Prompt: []questions.Message{{Role: "user", Content: fmt.Sprint("about q", i)}},
			}
			if !yield(q, nil) {
				return
			}
		}
	}
}

func journalOf(t testing.TB, n int) string {
	var journal strings.Builder
	check(t, writeJournal(&journal, numbered(n)))
	return journal.String()
}

func get(r *Report, method, address string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.handler().ServeHTTP(w, httptest.NewRequest(method, address, nil))
	return w
}

// value returns what a data file of the first part hands to the page.
func value[T any](t *testing.T, r *Report, resource string, i int) (v T) {
	t.Helper()
	body := get(r, "GET", "http://localhost/"+dataName(0, resource, i)).Body.String()
	_, literal, _ := strings.Cut(strings.TrimSuffix(body, ";\n"), " = ")
	var text string
	if err := errors.Join(json.Unmarshal([]byte(literal), &text), json.Unmarshal([]byte(text), &v)); err != nil {
		t.Fatalf("%q: %v", body, err)
	}
	return v
}

func TestDatasetsOfEveryFormat(t *testing.T) {
	const rows = 2500 // more than a row group
	for _, format := range []datasets.Format{datasets.Parquet, datasets.JSONL, datasets.JSON} {
		dir, source := t.TempDir(), datasets.Source{Target: runner.Config{Name: "t", Program: "report.go"}, Questions: numbered(rows)}
		manifest, err := datasets.Export(t.Context(), dir, []datasets.Source{source}, datasets.Options{Format: format, TestFraction: 0.3})
		check(t, err)
		r := openReport(t, dir)
		ids := value[struct{ ID []string }](t, r, "questions", 0).ID
		if len(ids) != rows {
			t.Fatalf("%s: %d questions are listed", format, len(ids))
		}
		train := manifest.Splits["train"].Rows
		for _, chunk := range []int{0, 1030 / perChunk, train / perChunk, (rows - 1) / perChunk} {
			details := value[struct{ Questions []detail }](t, r, "question", chunk).Questions
			if len(details) != min(perChunk, rows-chunk*perChunk) {
				t.Errorf("%s: chunk %d has %d questions", format, chunk, len(details))
			}
			for i, d := range details {
				if n := chunk*perChunk + i; d.Prompt[0].Content != "about "+ids[n] || (d.Facets[0] == "train") != (n < train) {
					t.Errorf("%s: question %d is %s, and its page has %+v", format, n, ids[n], d)
				}
			}
		}
		check(t, os.Truncate(filepath.Join(dir, "train."+string(format)), 1000))
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "train."+string(format)+" is damaged") {
			t.Errorf("%s, cut short: %v", format, err)
		}
	}
}

func TestAJournalIsFollowed(t *testing.T) {
	dir, whole := t.TempDir(), journalOf(t, 3)
	cctest.WriteFile(t, dir, campaign.JournalName, "")
	r := openReport(t, dir)
	for _, step := range []struct {
		name, journal, want string
	}{
		{"empty", "", "[] []"},
		{"a line half written", whole[:len(journalOf(t, 1))+20], "[q0] [1]"},
		{"grown", whole, "[q0 q1 q2] [1 1 1]"},
		{"made anew, and longer", strings.ReplaceAll(whole, `:"q`, `:"other`), "[other0 other1 other2] [1 1 1]"},
		{"made anew, and shorter", journalOf(t, 1), "[q0] [1]"},
		{"saved by an editor", "\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n\r\n"), "[q0 q1 q2] [1 1 1]"},
	} {
		cctest.WriteFile(t, dir, campaign.JournalName, step.journal)
		list := value[struct {
			ID      []string
			Replies []int
		}](t, r, "questions", 0)
		if got := fmt.Sprint(list.ID, list.Replies); got != step.want {
			t.Errorf("%s: got %s, want %s", step.name, got, step.want)
		}
	}
	if details := value[struct{ Questions []detail }](t, r, "question", 0).Questions; len(details) != 3 || len(details[0].Replies) != 1 {
		t.Errorf("the details are %+v", details)
	}
}

func TestEachReplyKeepsItsModel(t *testing.T) {
	const resumed = `{"version":1,"earlier_model":"first"}` + "\n" + `{"version":1,"ask":{"id":"q0","model":"second"}}` + "\n"
	for journal, want := range map[string]string{journalOf(t, 1): "[{latest}]", journalOf(t, 1) + resumed: "[{first} {second}]"} {
		dir := t.TempDir()
		cctest.WriteFile(t, dir, campaign.JournalName, journal)
		cctest.WriteFile(t, dir, campaign.SnapshotName, `{"version":1,"model":"latest"}`)
		page := value[struct {
			Questions []struct{ Replies []struct{ By string } }
		}](t, openReport(t, dir), "question", 0)
		if got := fmt.Sprint(page.Questions[0].Replies); got != want {
			t.Errorf("the replies are by %s, want %s", got, want)
		}
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	var newer bytes.Buffer
	check(t, (&covreport.Listing{Version: 9}).Write(&newer))
	for _, c := range []struct {
		name, text, want string
		refused          bool
	}{
		{campaign.JournalName, journalOf(t, 1) + "{oops\n", "journal.jsonl:4: invalid character", false},
		{campaign.JournalName, strings.Repeat("{oops\n", 9), "journal.jsonl: 9 lines are left out in all", false},
		{campaign.JournalName, `{"version":9}` + "\n", "journal.jsonl:1: it has format version 9", true},
		{campaign.JournalName, `{"version":1,"ask":{"id":"x"}}` + "\n", `journal.jsonl:1: a reply to the unknown question "x"`, false},
		{campaign.SnapshotName, `{"version":9,"state":[]}`, "status.json: it has format version 9", true},
		{campaign.SnapshotName, `{"version":1,`, "status.json: unexpected end", false},
		{campaign.ListingName, newer.String(), "source-coverage.json.gz: it has format version 9", true},
		{campaign.ListingName, "plain", "source-coverage.json.gz: it is damaged", false},
		{"findings/ab/finding.json", `{"version":9}`, "finding.json: it has format version 9", true},
		{"findings/ab/finding.json", "{", "finding.json is damaged", false},
	} {
		dir := t.TempDir()
		cctest.WriteFile(t, dir, campaign.JournalName, "")
		r := openReport(t, dir)
		cctest.WriteFile(t, dir, c.name, c.text)
		if again, err := Open(t.Context(), dir); (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.want, err)
		} else if err == nil {
			again.Close()
		}
		said := value[struct {
			Failure  string
			Warnings []string
		}](t, r, indexResource, 0)
		if (said.Failure != "") != c.refused || !strings.Contains(fmt.Sprint(said), c.want) {
			t.Errorf("a report that was open says %q, want %q", said, c.want)
		}
	}
}

func TestNothingOutsideIsShown(t *testing.T) {
	const secret = "s3cret"
	outside := t.TempDir()
	record := cctest.WriteFile(t, outside, "ab/finding.json", `{"version":1,"model":"`+secret+`","kind":"`+secret+`"}`+"\n")
	evaluation := map[string]string{"settings.json": `{"version":1,"model":"m"}`, "samples.jsonl": ""}
	harnesses := func(path string) map[string]string {
		attempt := fmt.Sprintf(`{"prompt":%q,"reply":"reply.txt","logs":[%[1]q]}`, path)
		return map[string]string{"experiment.json": `{"version":1}`, "output-f/result.json": `{"version":1,"samples":[{"attempts":[` + attempt + `]}]}`}
	}
	finding := map[string]string{"journal.jsonl": "", "findings/cd/finding.json": `{"version":1}`}
	dataset := func(path string) map[string]string {
		return map[string]string{"manifest.json": fmt.Sprintf(`{"version":1,"splits":{"train":{"file":%q}}}`, path), "test.json": ""}
	}
	relative, err := filepath.Rel(t.TempDir(), record) // the results will be beside that directory
	check(t, err)
	for _, c := range []struct {
		files        map[string]string
		link, target string
		refused      bool
	}{
		{nil, "journal.jsonl", record, true},
		{finding, "status.json", relative, true},
		{map[string]string{"journal.jsonl": ""}, "findings", outside, true},
		{finding, "findings/cd/source.json", record, true},
		{finding, "findings/cd/input", record, false},
		{finding, "findings/cd/report.txt", record, false},
		{map[string]string{"samples.jsonl": ""}, "settings.json", record, true},
		{evaluation, "summary.json", record, true},
		{evaluation, "questions.jsonl", record, true},
		{dataset(relative), "", "", true},
		{dataset("train.json"), "train.json", record, true},
		{nil, "experiment.json", record, true},
		{harnesses(relative), "reply.txt", record, false},
		{harnesses(record), "", "", false},
		{nil, "experiment-folders/b-f/trial-1/results/question-stats-00.json", record, true},
	} {
		dir := t.TempDir()
		for name, text := range c.files {
			cctest.WriteFile(t, dir, name, text)
		}
		if link := filepath.Join(dir, c.link); c.link != "" {
			check(t, errors.Join(os.MkdirAll(filepath.Dir(link), 0o777), os.Symlink(c.target, link)))
		}
		r, err := Open(t.Context(), dir)
		if (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), "shows only files inside") {
			t.Errorf("%v with the link %q: %v", c.files, c.link, err)
		}
		if err != nil {
			continue
		}
		shown := fmt.Sprint(value[any](t, r, map[bool]string{true: "finding", false: "sample"}[c.files["experiment.json"] == ""], 0))
		if r.Close(); strings.Contains(shown, secret) || strings.Contains(shown, "b64:") || !strings.Contains(shown, "Not shown") && !strings.Contains(shown, "input:<nil>") {
			t.Errorf("%v with the link %q shows %s", c.files, c.link, shown)
		}
	}
}

func TestAPipeDoesNotBlock(t *testing.T) {
	for _, name := range []string{"journal.jsonl", "experiment.json"} {
		dir := t.TempDir()
		check(t, syscall.Mkfifo(filepath.Join(dir, name), 0o666))
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), name+" is not a regular file") {
			t.Errorf("got %v", err)
		}
	}
}

func TestRequests(t *testing.T) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, campaign.JournalName, journalOf(t, 1))
	r := openReport(t, dir)
	for request, want := range map[string]int{
		"GET http://localhost:9000/":                         http.StatusOK, // as through ssh -L
		"GET http://[::1]/data/0/question-0.js":              http.StatusOK,
		"GET http://report.example/":                         http.StatusForbidden,
		"GET http://127.0.0.1.example/data/0/overview-0.js":  http.StatusForbidden,
		"POST http://127.0.0.1/":                             http.StatusMethodNotAllowed,
		"GET http://127.0.0.1/journal.jsonl":                 http.StatusNotFound,
		"GET http://127.0.0.1/data/0/../../journal.jsonl":    http.StatusNotFound,
		"GET http://127.0.0.1/data/0/question-1.js":          http.StatusNotFound,
		"GET http://127.0.0.1/data/1/overview-0.js":          http.StatusNotFound,
		"GET http://127.0.0.1/data/0/question-9999999999.js": http.StatusNotFound,
	} {
		method, address, _ := strings.Cut(request, " ")
		if w := get(r, method, address); w.Code != want || !strings.Contains(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: status %d with %v, want %d", request, w.Code, w.Header(), want)
		}
	}
}

func TestAFailedExportKeepsTheEarlierSite(t *testing.T) {
	dir, site := t.TempDir(), filepath.Join(t.TempDir(), "site")
	cctest.WriteFile(t, dir, campaign.JournalName, journalOf(t, 40))
	r := openReport(t, dir)
	interrupted := func() {
		ctx, cancel := context.WithCancel(t.Context())
		if err := r.Export(ctx, site, func(string, int, int) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	chunks := func() int {
		names, _ := filepath.Glob(filepath.Join(site, "*", "*", "question-*"))
		return len(names)
	}
	if interrupted(); !errors.Is(os.Remove(site), os.ErrNotExist) {
		t.Error("an interrupted export left its directory")
	}
	check(t, r.Export(t.Context(), site, func(string, int, int) {}))
	cctest.WriteFile(t, dir, campaign.JournalName, journalOf(t, 1))
	if interrupted(); chunks() != 3 {
		t.Errorf("%d files of questions are left, want 3", chunks())
	}
	if check(t, r.Export(t.Context(), site, func(string, int, int) {})); chunks() != 1 {
		t.Errorf("there are %d files of questions, want 1", chunks())
	}
}

func TestLongTextKeepsBothEnds(t *testing.T) {
	dir, text := t.TempDir(), "start"+strings.Repeat("é", maxText)+"end"
	cctest.WriteFile(t, dir, "log", text)
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer func() { _ = root.Close() }()
	for _, short := range []string{shorten(text), directory{root, "."}.readText("log")} {
		if len(short) > maxText+len(gap) || !strings.HasPrefix(short, "start") || !strings.HasSuffix(short, "end") || !strings.Contains(short, gap) {
			t.Errorf("got %d bytes: %.20q", len(short), short)
		}
	}
	if in := (directory{root, "."}).readInput("log", maxInput); len(in.Start) != maxInput || in.Size != int64(len(text)) {
		t.Errorf("got %d of %d bytes", len(in.Start), in.Size)
	}
}

func TestCurvesStayShort(t *testing.T) {
	var curve []float64
	for second := range 7 * 24 * 3600 {
		curve = extend(curve, float64(second), func(s float64) float64 { return s })
	}
	if n := len(curve); n < 500 || n > 3000 || curve[0] != 0 || curve[n-1] != 7*24*3600-1 || !slices.IsSorted(curve) {
		t.Errorf("a week has %d points, from %v to %v", n, curve[0], curve[n-1])
	}
}

// FuzzJournal checks that whatever journal opens can be shown without a panic, and as data only.
func FuzzJournal(f *testing.F) {
	f.Add(journalOf(f, 2))
	f.Add("\ufeff\r\n{\"version\":1,\"question\":{\"id\":\"</script>\"}}\n{")
	f.Fuzz(func(t *testing.T, journal string) {
		dir := t.TempDir()
		cctest.WriteFile(t, dir, campaign.JournalName, journal)
		r, err := Open(t.Context(), dir)
		if err != nil {
			return
		}
		defer r.Close()
		for _, name := range []string{"overview", "questions", "question"} {
			data, _ := r.parts[0].file(name, 0)
			literal, isData := strings.CutPrefix(strings.TrimSuffix(string(data), ";\n"), "document.currentScript.json = ")
			if data != nil && (!isData || literal[0] != '"' || !json.Valid([]byte(literal))) {
				t.Errorf("%s is %q", name, data)
			}
		}
	})
}

// FuzzListing checks that any stored source coverage can be written as a page, with its marks inside their lines.
func FuzzListing(f *testing.F) {
	f.Add([]byte("a\r\n😀 \xff if (b)\rc"), 2, 11, 12)
	f.Fuzz(func(t *testing.T, text []byte, line, column, end int) {
		var stored bytes.Buffer
		file := covreport.ListedFile{Text: text, Branches: []covreport.ListedBranch{{Line: line, Column: column, EndColumn: end}}}
		check(t, (&covreport.Listing{Version: 1, Files: []covreport.ListedFile{file}}).Write(&stored))
		listing, err := covreport.ReadListing(&stored)
		check(t, err)
		check(t, WriteCoverage(io.Discard, listing))
		s := sourceOf(&listing.Files[0])
		for _, b := range s.Branches {
			if b[1] < 0 || b[1] > b[2] || b[2] > int64(len(s.Text[line-1])) {
				t.Errorf("the mark %v is not within %s", b, strconv.Quote(s.Text[line-1]))
			}
		}
	})
}
