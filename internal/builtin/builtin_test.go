package builtin

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/questions"
)

func TestGuess(t *testing.T) {
	for name, want := range map[string]string{
		"TOKEN_WHILE": "while", "TOK_ADD_EQ": "+=", "ATOM_TO_STRING": "toString", "TK_LSHIFT": "<<", "kTokenPlus": "+",
	} {
		if got := guess(name); !slices.ContainsFunc(got, func(c clue) bool { return c.text == want }) {
			t.Errorf("guess(%s) = %v, without %s", name, got, want)
		}
	}
}

func TestConstants(t *testing.T) {
	c := readConstants([]string{
		"#define A (1UL << 4)", "enum { B = A + 010 };", "static const int C = -(B * 2);", "#define TAG 'ab'", "#define X Y", "#define Y (X + X)",
	})
	for name, want := range map[string]int64{"A": 16, "B": 24, "C": -48, "TAG": 0x6162} {
		if got, ok := c.value(name); !ok || got != want {
			t.Errorf("%s = %d, %t; want %d", name, got, ok, want)
		}
	}
	if got, ok := c.value("X"); ok {
		t.Errorf("a circular definition has the value %d", got)
	}
}

func TestDictionary(t *testing.T) {
	words, err := ReadDictionary(cctest.WriteFile(t, t.TempDir(), "d", "\ufeff# note\r\n\"a=b\"\r\n\nkw@2 = \"\\x00\\\"\\\\é\"\nempty=\"\"\n"))
	if want := []string{"a=b", "\x00\"\\é"}; err != nil || !slices.Equal(words, want) {
		t.Errorf("got %q, %v; want %q", words, err, want)
	}
	if _, err := parseDictionary("\"ok\"\nbare\n", "d", func(string) {}); err == nil || !strings.HasPrefix(err.Error(), "d:2:") {
		t.Errorf("got %v, want an error at d:2", err)
	}
}

func FuzzDictionary(f *testing.F) {
	f.Add([]byte("k=\"a\\x41\"\n\"\\"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = parseDictionary(string(data), "d", func(string) {})
		if len(data) == 0 || len(data) > 1000 {
			return
		}
		var escaped string
		for _, b := range data {
			escaped += fmt.Sprintf(`\x%02x`, b)
		}
		if words, err := parseDictionary(`"`+escaped+`"`, "d", func(string) {}); err != nil || !slices.Equal(words, []string{string(data)}) {
			t.Errorf("%q came back as %q, %v", data, words, err)
		}
	})
}

func FuzzInput(f *testing.F) {
	f.Add([]byte("f('a%d', [1, x]);\n"), `n > MAX && c == '\n'`, "#define MAX (1 << 4)", uint16(0))
	f.Add([]byte("\x00\x01\xff"), `tag == 0x1234 || !strcmp(s, "\x")`, "enum { A = A };", uint16(600))
	f.Add([]byte{}, "", "", uint16(9))
	f.Fuzz(func(t *testing.T, seed []byte, condition, definition string, attempt uint16) {
		q := &questions.Question{
			Seed: bytes.Clone(seed), Condition: condition, Definitions: []string{definition}, Want: attempt%2 == 0,
		}
		s := New([]string{condition})
		if first := s.Input(q, 0); bytes.Equal(first, seed) {
			t.Error("the first attempt is the seed")
		}
		if !bytes.Equal(s.Input(q, int(attempt)), New([]string{condition}).Input(q, int(attempt))) || !bytes.Equal(q.Seed, seed) {
			t.Error("the input is not the same twice, or the seed changed")
		}
	})
}
