package campaign

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/store"
	"branchflip/questions"
)

func TestQueueOrder(t *testing.T) {
	q, covered := newQueue(false, 2, 1), ""
	add := func(id, function string, priority float64) {
		q.items = append(q.items, &pending{Question: &questions.Question{ID: id, Priority: priority}, truth: &questions.Truth{ID: id, Function: function}})
	}
	add("big", "f", 10)
	add("sibling", "f", 6.5)
	add("other", "g", 6)
	add("small", "h", 1)
	var order []string
	isCovered := func(truth *questions.Truth) bool { return truth.ID == covered }
	for p := q.best(isCovered); p != nil; p = q.best(isCovered) {
		order, covered = append(order, p.ID), "small"
		q.answered(p, attempt.Record{})
	}
	// One failure in f puts g ahead of it, repeats wait their turn, and what is covered leaves.
	if want := []string{"big", "other", "sibling", "big", "other", "sibling"}; !slices.Equal(order, want) {
		t.Errorf("asked %q, want %q", order, want)
	}
}

func TestPacerKeepsItsShare(t *testing.T) {
	for _, test := range []struct {
		patience, gain int
		want           float64
	}{{100, 1, 0.3}, {100, 0, 0.3 / mostBackOff}, {0, 0, 0.3}} {
		const step, span = 10 * time.Millisecond, 3 * time.Hour
		p, start, worked := pacer{share: 0.3, patience: test.patience}, time.Now(), time.Duration(0)
		for now := start; now.Sub(start) < span; now = now.Add(step) {
			if p.allows(now) {
				p.answered(test.gain)
				p.spend(now, step)
				worked += step
			}
		}
		if got := float64(worked) / float64(span); got < test.want*0.95 || got > test.want*1.1 {
			t.Errorf("%+v: took a share of %.4f", test, got)
		}
	}
}

func FuzzJournal(f *testing.F) {
	f.Add([]byte(`{"version":1,"question":{"id":"a"}}
{"version":1,"ask":{"id":"a","status":"missed"}}
{"version":1,"ask":{"id":"a","status":"inverted","accepted":true}}
{"version":1,"coverage":{"total":3}}
{"version":1,"as`))
	f.Add([]byte(`{"version":1,"ask":{"id":"a"}}` + "\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, cursor := NewSummary(), store.Cursor{Format: Format, Growing: true}
		err := store.Scan(bytes.NewReader(text), &cursor, s.Add)
		if err == nil && int(cursor.Offset) != bytes.LastIndexByte(text, '\n')+1 {
			t.Errorf("kept %d bytes", cursor.Offset)
		}
		if c := s.Counts; c.Reanswered > min(c.Answered, c.Repeats) || c.Answered > c.Asked-c.Repeats {
			t.Errorf("impossible counts: %+v", c)
		}
	})
}
