package crashes

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"branchflip/rewards"
)

func crashIn(signal, frames string) *rewards.Crash {
	return &rewards.Crash{Signal: signal, Stack: strings.Fields(frames), Stderr: "report"}
}

func TestOneRecordPerBug(t *testing.T) {
	store, err := Open(filepath.Join(t.TempDir(), "new dir", "é"))
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		target, signal, frames string
		isNew                  bool
	}{
		{"a", "aborted", "f g h main", true},
		{"a", "aborted", "f g h other main", false},
		{"a", "aborted", "f f f f g h main", false},
		{"a", "aborted", "f g other main", true},
		{"a", "bus error", "f g h main", true},
		{"../b", "aborted", "f g h main", true},
		{"a", "aborted", "", true},
	} {
		if isNew, err := store.Add(c.target, []byte{0xff, byte(i)}, crashIn(c.signal, c.frames)); err != nil || isNew != c.isNew {
			t.Errorf("%+v: got %v, %v", c, isNew, err)
		}
	}
	path := store.Path("a", crashIn("aborted", "f g h"))
	if input, _ := os.ReadFile(filepath.Join(path, "input")); string(input) != "\xff\x00" {
		t.Errorf("the input is %q, not the first one", input)
	}
	var r Record
	text, _ := os.ReadFile(filepath.Join(path, "crash.json"))
	if err := json.Unmarshal(text, &r); err != nil || r.Version != Version || r.Target != "a" || r.Stderr != "report" || len(r.Stack) != 4 {
		t.Errorf("the record is %s: %v", text, err)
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
			for bug := range limit + 2 {
				switch isNew, err := store.Add("a", nil, crashIn("aborted", strconv.Itoa(bug))); {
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
