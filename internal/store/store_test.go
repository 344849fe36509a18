package store

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type note struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
}

// notes called their text "body" in version 1, and only gained fields in version 3.
var notes = &Format{Name: "a note", Version: 3, Migrations: map[int]Migration{
	1: func(fields map[string]json.RawMessage) error {
		fields["text"] = fields["body"]
		return nil
	},
}}

func TestFormatOpensEveryOlderVersion(t *testing.T) {
	for text, problem := range map[string]string{
		`{"version":1,"body":"hi"}`:                     "",
		`{"version":2,"text":"hi"}`:                     "",
		"\ufeff{\"text\":\"hi\",\r\n\"version\":3}\r\n": "",
		`{"version":4,"text":{}}`:                       "format version 4, and this branchflip reads up to 3: upgrade it",
		`{"text":"hi"}`:                                 "not a note",
		`{"version":3,"te`:                              "is damaged",
	} {
		path, got := filepath.Join(t.TempDir(), "note é.json"), note{}
		err := errors.Join(WriteBytes(path, []byte(text)), notes.Read(path, &got))
		if problem == "" && (err != nil || got.Text != "hi") {
			t.Errorf("%s: got %+v, %v", text, got, err)
		} else if problem != "" && (err == nil || !strings.Contains(err.Error(), problem) || !strings.Contains(err.Error(), path)) {
			t.Errorf("%s: got %v, want %q", text, err, problem)
		}
	}
}

func TestRecords(t *testing.T) {
	const good = `{"version":3,"text":"a"}`
	for text, want := range map[string]string{
		"\ufeff" + good + "\r\n\r\n\ufeff" + good:    "aa",
		good + "\n{\"version\":1,\"body\":\"b\"}\n":  "ab",
		good + "\n{\"version\":3,\"text\":\"\xe9\"}": "af:2: the line is not valid UTF-8",
		"\xff\xfe{\x00":                              "f:1: the line is not valid UTF-8",
		"[\n" + good + "\n]":                         "f:1: this is a JSON array",
		`{"version":3,"text":"\udce9"}`:              "f:1: the line has an escape",
		`{"version":3,"text":"\\udce9\ud83d\ude00"}`: `\udce9` + "\U0001f600",
		good + "\n\n{":                               "af:3: unexpected end",
	} {
		got := ""
		for record, err := range Records(strings.NewReader(text), "f", notes, func(*note) error { return nil }) {
			if err != nil {
				got += err.Error()
			} else {
				got += record.Text
			}
		}
		if !strings.HasPrefix(got, want) || len(want) == 2 && got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add("\ufeff{\"version\":1,\"body\":\"a\"}\r\n\n{\"version\":3,\"text\":\"b\"}\n{", true)
	f.Fuzz(func(t *testing.T, text string, growing bool) {
		cursor := Cursor{Format: notes, Growing: growing}
		err := Scan(strings.NewReader(text), &cursor, func(record *note, at Extent) error {
			if again, err := ReadAt[note](strings.NewReader(text), at, notes); err != nil || *again != *record {
				t.Fatalf("%+v came back as %+v, %v", record, again, err)
			}
			return nil
		})
		if err == nil && strings.Contains(text[cursor.Offset:], "\n") {
			t.Fatalf("stopped at %d", cursor.Offset)
		}
	})
}

func TestLogDropsALineThatAKillCut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := WriteBytes(path, []byte(`{"version":1,"body":"a"}`+"\n"+`{"version":3,"text":"a very long line that was cut`)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"a", "ab"} {
		got := ""
		log, err := OpenLog(path, notes, func(n *note, _ Extent) error { got += n.Text; return nil })
		if err != nil || got != want {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
		at, err := log.Append(note{3, "b"})
		again, readErr := ReadAt[note](log, at, notes)
		if err := errors.Join(err, readErr, log.Close()); err != nil || again.Text != "b" {
			t.Fatalf("got %+v, %v", again, err)
		}
	}
}

func TestReadRefusesMoreThanTheLimit(t *testing.T) {
	if _, err := Read("/dev/zero", 1, "a note"); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB for a note") {
		t.Errorf("got %v", err)
	}
	if data, err := ReadAll(strings.NewReader(strings.Repeat("x", 1<<20)), "f", 1, "a note"); err != nil || len(data) != 1<<20 {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}

func TestLockExcludesUntilUnlocked(t *testing.T) {
	dir := t.TempDir()
	unlock, err := TryLock(dir)
	if err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := TryLock(dir); !errors.Is(err, ErrLocked) {
		t.Errorf("a second TryLock: %v", err)
	}
	if _, err := Lock(ended, dir); !errors.Is(err, context.Canceled) {
		t.Errorf("a Lock that cannot wait: %v", err)
	}
	go unlock()
	if unlock, err = Lock(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	unlock()
}

func TestDirectoriesAppearWholeOrNotAtAll(t *testing.T) {
	parent := t.TempDir()
	dir, stage, failure := filepath.Join(parent, "out"), "", errors.New("failure")
	with := func(name string, err error) func(string) error {
		return func(staged string) error {
			stage = staged
			return errors.Join(WriteBytes(filepath.Join(staged, name), nil), err)
		}
	}
	expect := func(step string, ok bool, name string) {
		t.Helper()
		inside, _ := filepath.Glob(filepath.Join(dir, "*"))
		if beside, _ := os.ReadDir(parent); !ok || len(beside) != 1 || !slices.Equal(inside, []string{filepath.Join(dir, name)}) {
			t.Fatalf("%s: %t, with %v in %v", step, ok, inside, beside)
		}
	}
	expect("create", CreateDir(dir, with("a", nil)) == nil, "a")
	expect("create again", CreateDir(dir, with("b", nil)) != nil, "a")
	expect("fail", errors.Is(ReplaceDir(dir, with("b", failure)), failure), "a")
	if err := WriteBytes(filepath.Join(stage, "left by a kill"), nil); err != nil {
		t.Fatal(err)
	}
	expect("replace", ReplaceDir(dir, with("b", nil)) == nil, "b")
}
