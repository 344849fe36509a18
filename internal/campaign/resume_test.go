package campaign

import (
	"fmt"
	"strings"
	"testing"

	"branchflip/internal/engines"
	"branchflip/internal/store"
)

func TestCoverageGoesOnFromTheLastPoint(t *testing.T) {
	const killed = `{"version":1,"input":{"by":"seeds","gain":5,"input_b64":""}}
{"version":1,"coverage":{"total":10,"seeds":5,"fuzzer":5,"model":0}}
{"version":1,"question":{"id":"a"}}
{"version":1,"ask":{"id":"a","gain":2,"accepted":true}}
{"version":1,"input":{"by":"fuzzer","gain":3,"input_b64":""}}
`
	s := NewSummary()
	if err := store.Scan(strings.NewReader(killed), &store.Cursor{Format: Format}, s.Add); err != nil {
		t.Fatal(err)
	}
	if want := (Coverage{Total: 15, Seeds: 5, Fuzzer: 8, Model: 2}); s.Coverage != want {
		t.Errorf("got %+v, want %+v", s.Coverage, want)
	}
	// Of a gain of 4, only what takes the tracker beyond 15 is new.
	for outcomes, want := range map[int]int{9: 0, 15: 0, 16: 1, 19: 4, 25: 4} {
		if got := s.Coverage.uncounted(4, outcomes); got != want {
			t.Errorf("with %d outcomes, %d are credited, want %d", outcomes, got, want)
		}
	}
}

func TestAResumeKnowsWhichGapsWereShown(t *testing.T) {
	const journal = `{"version":1,"reply":{"kind":"gaps","gaps":["parse","scan"]}}
{"version":1,"reply":{"kind":"gaps","gaps":["scan"]}}
`
	s := NewSummary()
	if err := store.Scan(strings.NewReader(journal), &store.Cursor{Format: Format}, s.Add); err != nil || s.shown["parse"] != 1 || s.shown["scan"] != 2 {
		t.Errorf("got %v, %v", s.shown, err)
	}
}

func TestTheFuzzersFiguresSpanAllRuns(t *testing.T) {
	figures := func(executions int64, offered, read, kept int) engines.Stats {
		return engines.Stats{Executions: &executions, Offered: offered, Read: read, Kept: &kept}
	}
	for name, test := range map[string]struct {
		atStart, now engines.Stats
		want         string
	}{
		"AFL++ starts":          {figures(100, 5, 4, 0), engines.Stats{Offered: 5}, "100 5 4 3"},
		"AFL++ counts on":       {figures(100, 5, 4, 0), figures(130, 6, 6, 4), "130 6 6 4"},
		"AFL++ ran on alone":    {figures(500, 5, 5, 0), figures(530, 5, 5, 3), "530 5 5 3"},
		"libFuzzer begins anew": {figures(0, 5, 0, 0), figures(30, 5, 0, 0), "130 5 4 3"},
	} {
		r := resumption{earlier: figures(100, 5, 4, 3), atStart: test.atStart}
		if s := r.overAllRuns(test.now); fmt.Sprint(*s.Executions, s.Offered, s.Read, *s.Kept) != test.want {
			t.Errorf("%s: got %d executions, %d kept and %+v", name, *s.Executions, *s.Kept, s)
		}
	}
}
