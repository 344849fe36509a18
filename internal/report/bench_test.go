package report

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/datasets"
	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/covreport"
	"branchflip/internal/model"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

const (
	manyQuestions = 100_000
	openings      = 5
)

// BenchmarkPages times pages of a campaign and a dataset of 100,000 questions in
// Chromium, from the start of a fresh load to the first frame that shows them. It
// fails if the median of a page is a second or more.
func BenchmarkPages(b *testing.B) {
	dir := b.TempDir()
	writeLargeResults(b, dir)
	browser := newBrowser(b)
	for _, kind := range []string{"campaign", "dataset"} {
		start := time.Now()
		r := openReport(b, filepath.Join(dir, kind))
		fmt.Printf("%s: indexed in %.1f s\n", kind, time.Since(start).Seconds())
		start = time.Now()
		static := export(b, r)
		fmt.Printf("%s: site written in %.1f s\n", kind, time.Since(start).Seconds())
		routes := []string{"overview", "questions", "questions?q=duk_tok+lexer", fmt.Sprint("question/", manyQuestions*3/4)}
		if kind == "campaign" {
			routes = append(routes, "source/0?line=80000")
		}
		served := serve(b, r)
		for _, route := range routes {
			fmt.Printf("  %-28s served %s   static %s\n", route, timeOpening(browser, served+"#/0/"+route), timeOpening(browser, static+"#/0/"+route))
		}
	}
}

func timeOpening(b *browser, address string) string {
	var times []float64
	for range openings {
		b.open(address)
		times = append(times, eval[float64](b, `new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))`))
	}
	slices.Sort(times)
	if b.calm(); times[openings/2] >= 1000 || eval[bool](b, "current.lost === true") {
		b.t.Errorf("%s took %.0f ms, and shows %q", address, times[openings/2], b.text("h1"))
	}
	return fmt.Sprintf("%4.0f ms (at most %4.0f)", times[openings/2], times[openings-1])
}

// writeLargeResults repeats Duktape's real questions, each copy with an id, a
// function and a condition of its own.
func writeLargeResults(b *testing.B, dir string) {
	file, err := project.Load(cctest.Example(b, "duktape"))
	check(b, err)
	duktape, err := file.Target("duktape")
	check(b, err)
	target, err := runner.Open(b.Context(), duktape.Runner())
	check(b, err)
	defer target.Close()
	corpus, err := questions.OpenCorpus(duktape.Corpus...)
	check(b, err)
	defer corpus.Close()
	set, err := questions.Build(b.Context(), target, corpus.Seeds, questions.Options{Sources: duktape.Sources(), Limit: 1000})
	check(b, err)
	defer set.Close()
	originals := collect(b, set.All())
	many := func(yield func(*questions.Question, error) bool) {
		for n := range manyQuestions {
			q := *originals[n%len(originals)]
			was := q.Condition
			q.ID, q.Function, q.Condition = fmt.Sprintf("%016x", uint64(n)*0x9e3779b97f4a7c15), fmt.Sprint(q.Function, n/len(originals)), fmt.Sprint(was, " + ", n)
			q.Prompt = slices.Clone(q.Prompt)
			last := &q.Prompt[len(q.Prompt)-1]
			if last.Content = strings.ReplaceAll(last.Content, "`"+was+"`", "`"+q.Condition+"`"); !yield(&q, nil) {
				return
			}
		}
	}
	_, err = datasets.Export(b.Context(), filepath.Join(dir, "dataset"), []datasets.Source{{Target: target.Config(), Questions: many}}, datasets.Options{TestFraction: 0.1})
	check(b, err)
	counters, err := covreport.Collect(b.Context(), target, corpus.Seeds, func(questions.Seed, string) {})
	check(b, err)
	check(b, store.Write(filepath.Join(dir, "campaign", campaign.ListingName), covreport.Of(target.Coverage(), counters, duktape.Sources()).Listing().Write))
	check(b, store.Write(filepath.Join(dir, "campaign", campaign.JournalName), func(w io.Writer) error { return writeJournal(w, many) }))
}

// writeJournal gives each question one reply, a second after the last.
func writeJournal(w io.Writer, all iter.Seq2[*questions.Question, error]) error {
	encoder, n := json.NewEncoder(w), 0
	for q, err := range all {
		if err != nil {
			return err
		}
		n++
		ask := &campaign.Ask{ID: q.ID, Record: attempt.Record{Status: worstFirst[n%len(worstFirst)], Reply: model.Reply{Text: rewards.Format(append([]byte("1+"), q.Seed...))}}}
		for _, event := range []campaign.Event{{Question: q}, {Ask: ask}, {Coverage: &campaign.Coverage{Total: n, Fuzzer: n}}} {
			event.Version, event.Seconds = campaign.Version, float64(n)
			if err := encoder.Encode(event); err != nil {
				return err
			}
		}
	}
	return nil
}
