package findings

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"branchflip/internal/shrink"
)

func failureAt(kind string, line int) *Report {
	return &Report{Kind: kind, Frames: []Frame{{Function: "f" + strconv.Itoa(line), File: "a.c", Line: line}}, Log: "log"}
}

// function is a Program for testing what is done with its verdicts. Scripts test real ones.
type function func(input []byte) *Report

func (f function) Command() string { return "program @@" }

func (f function) Reproduce(_ context.Context, input []byte) (*Report, error) { return f(input), nil }

func (f function) Denials(_ context.Context, input []byte) ([]string, bool, error) {
	return nil, f(input) == nil, nil
}

func (f function) FirstFailure(_ context.Context, inputs [][]byte) (int, *Report, error) {
	for i, input := range inputs {
		if report := f(input); report != nil {
			return i, report, nil
		}
	}
	return 0, nil, nil
}

func always(report *Report) Program { return function(func([]byte) *Report { return report }) }

func TestNoByteOfAShrunkInputCanGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.SliceOfN(rapid.SampledFrom([]byte("abcxy")), 0, 400)
		input := bytes.Join([][]byte{noise.Draw(t, "before"), []byte("abc"), noise.Draw(t, "after"), []byte("y")}, nil)
		// Cutting out the last y shows another bug.
		program := function(func(input []byte) *Report {
			if !bytes.Contains(input, []byte("abc")) {
				return nil
			}
			return failureAt(Abort, 1+min(bytes.Count(input, []byte("y")), 1))
		})
		same := func(r *Report) bool { return r.SameBug(failureAt(Abort, 2)) }
		if got, err := shrink.Input(t.Context(), input, failingAs(program, same)); err != nil || string(got) != "abcy" && string(got) != "yabc" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestWhatBecomesOfACrash(t *testing.T) {
	bare := &Report{Kind: Segfault}
	for name, c := range map[string]struct {
		reported *Report
		programs []Program
		want     Status
		line     int
	}{
		"only the first build shows it":      {nil, []Program{always(failureAt(Abort, 1)), always(nil)}, Open, 1},
		"the second build has its stack":     {nil, []Program{always(bare), always(failureAt(Segfault, 2))}, Open, 2},
		"only its finder saw it":             {failureAt(Abort, 3), []Program{always(nil)}, Flaky, 3},
		"the machine was busy":               {failureAt(Timeout, 4), []Program{always(nil)}, "", 0},
		"the second build has a short limit": {nil, []Program{always(nil), always(failureAt(Timeout, 5))}, "", 0},
	} {
		collector := &Collector{Store: NewStore(t.TempDir()), Target: "t", Programs: c.programs}
		f, err := collector.Add(t.Context(), Crash{Input: []byte("x"), Report: c.reported})
		if err != nil || (f == nil) != (c.want == "") || f != nil && (f.Status != c.want || f.Frames[0].Line != c.line) {
			t.Errorf("%s: got %+v, %v", name, f, err)
		}
	}
}

func TestAFlakyFindingTakesAnInputThatShowsIt(t *testing.T) {
	report, toldNew := failureAt(Abort, 1), 0
	collector := &Collector{Store: NewStore(t.TempDir()), Target: "t", Found: func(_ *Finding, isNew bool) {
		if isNew {
			toldNew++
		}
	}}
	collector.Programs = []Program{function(func(input []byte) *Report { return map[string]*Report{"sure": report}[string(input)] })}
	queue := collector.Start(t.Context(), func(err error) { t.Error(err) })
	for _, input := range []string{"once", "sure", "sure", "1", "2", "3", "4", "5", "6", "7", "8", "9"} {
		queue.Push(Crash{Input: []byte(input), Report: report})
	}
	queue.Push(Crash{Input: []byte("rumour")})
	queue.Close()
	list, err := collector.Store.List("t")
	if tally := queue.Tally(); err != nil || len(list) != 1 || toldNew != 1 || len(tally.IDs) != 1 || tally.Unreproduced != 1 || tally.Waiting != 0 {
		t.Fatalf("got %+v, %+v, %v", list, tally, err)
	}
	if input, _ := os.ReadFile(list[0].InputPath()); string(input) != "sure" || list[0].Status != Open || len(list[0].Inputs()) != 1+maxOthers {
		t.Errorf("got %q of %q in %+v", input, list[0].Inputs(), list[0])
	}
}

func TestWhatAReplayClears(t *testing.T) {
	for name, c := range map[string]struct {
		tool string
		now  *Report
		want Status
	}{
		"its input passes":           {"AddressSanitizer", nil, Fixed},
		"another bug comes first":    {"AddressSanitizer", failureAt(Abort, 2), Open},
		"only another build sees it": {"MemorySanitizer", nil, Open},
	} {
		collector := &Collector{Store: NewStore(t.TempDir()), Target: "t", Programs: []Program{always(c.now)}}
		found := Finding{Target: "t", Report: *failureAt(Abort, 1), Command: "other @@"}
		found.Tool = c.tool
		stored, _, err := collector.Store.Add(found, []byte("x"))
		if err == nil {
			_, err = collector.Replay(t.Context(), ReplayOptions{Findings: true, Conclusive: true})
		}
		if err != nil {
			t.Fatal(err)
		}
		if f, err := load(stored.Dir); err != nil || f.Status != c.want {
			t.Errorf("%s: got %+v, %v", name, f, err)
		}
	}
}

// firstOnly is a program whose bugs show only in the first input of a process.
type firstOnly struct{ function }

func (f firstOnly) FirstFailure(ctx context.Context, inputs [][]byte) (int, *Report, error) {
	return f.function.FirstFailure(ctx, inputs[:1])
}

func TestAFindingThatFailsOnlyAloneIsNotFixed(t *testing.T) {
	store := NewStore(t.TempDir())
	for line := range 2 {
		if _, _, err := store.Add(Finding{Target: "t", Report: *failureAt(Abort, line+1)}, []byte{byte(line)}); err != nil {
			t.Fatal(err)
		}
	}
	known, err := store.List("t")
	if err != nil {
		t.Fatal(err)
	}
	collector := &Collector{Store: store, Target: "t", Programs: []Program{firstOnly{func(input []byte) *Report {
		if report := failureAt(Abort, int(input[0])+1); report.SameBug(&known[1].Report) {
			return report
		}
		return nil
	}}}}
	r, err := collector.Replay(t.Context(), ReplayOptions{Findings: true, Conclusive: true})
	if err != nil || len(r.Cases) != 2 || len(r.Fixed) != 1 || r.Fixed[0].ID != known[0].ID || r.finding(known[1].ID) == nil {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestManyWritersStayWithinTheLimit(t *testing.T) {
	const limit = 5
	dir := t.TempDir()
	var added, refused atomic.Int32
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			store := &Store{dir: dir, limit: limit}
			for line := range limit + 2 {
				switch _, isNew, err := store.Add(Finding{Target: "../t", Report: *failureAt(Abort, 1+line)}, nil); {
				case errors.Is(err, ErrFull):
					refused.Add(1)
				case err != nil:
					t.Error(err)
				case isNew:
					added.Add(1)
				}
			}
		})
	}
	writers.Wait()
	if entries, _ := os.ReadDir(dir); len(entries) != limit || added.Load() != limit || refused.Load() != 16 {
		t.Errorf("%d entries, %d added, %d refused", len(entries), added.Load(), refused.Load())
	}
}
