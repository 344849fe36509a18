package campaign

import (
	"bytes"
	"testing"

	"branchflip/internal/store"
)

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
