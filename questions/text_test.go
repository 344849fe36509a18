package questions

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLeavesAreInClangsOrder(t *testing.T) {
	for text, want := range map[string][]string{
		"a && b && c":          {"a", "b", "c"},
		"a || (b && c)":        {"b", "c", "a"},
		"!(f(a, b) || !c)":     {"f(a, b)", "!c"},
		`s == "&&" || t[u||v]`: {`s == "&&"`, "t[u||v]"},
	} {
		if got := leaves(text); !slices.Equal(got, want) {
			t.Errorf("leaves(%q) = %q", text, got)
		}
	}
}

func outline(code []byte, s *statement) string {
	text := strings.Join(strings.Fields(string(code[s.lo:s.headEnd()])), " ")
	for _, inner := range s.inner {
		text += "<" + outline(code, inner) + ">"
	}
	return text
}

func TestSplitterAgreesWithTreeSitter(t *testing.T) {
	code := []byte(`{ int a[] = {1, 2}; if (a) b(); else if (c) { d; } else e;
		switch (x) { case 1: case A::B: f(); break; default: { g; } }
		do h(); while (i); for (;;) { again: j; } try { k; } catch (...) { l; } }`)
	if got, want := outline(code, splitStatements(code)), outline(code, parseWithTreeSitter(code, languageOf(".cpp").grammar)); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func FuzzSource(f *testing.F) {
	for _, path := range []string{"testdata/format.c", "testdata/format.h", "../llvmcov/testdata/templates.cc"} {
		text, _ := os.ReadFile(path)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		source := newFile("fuzz.c", text)
		if len(source.code) != len(text) || bytes.Count(source.code, []byte("\n")) != bytes.Count(text, []byte("\n")) {
			t.Fatal("the mask moved the text")
		}
		defined := newDefinitions()
		defined.scan(source)
		for _, rows := range defined.rows {
			if !utf8.ValidString(rows[0].String()) {
				t.Fatalf("a row is shown as %q", rows[0])
			}
		}
		for a := range accessesIn(source.code) {
			if a.use == 0 || !bytes.HasPrefix(source.code[a.at:], []byte(a.name)) {
				t.Fatalf("got the access %+v", a)
			}
		}
		leaves(source.oneLine(0, min(len(text), 300)))
		for range variables(source.code) {
			continue
		}
		splitStatements(source.code).walk(func(s *statement) {
			at := s.lo
			for _, inner := range s.inner {
				if inner.lo < at || inner.hi > s.hi || inner.hi <= inner.lo {
					t.Fatalf("%d-%d does not nest in %d-%d", inner.lo, inner.hi, s.lo, s.hi)
				}
				at = inner.hi
			}
		})
	})
}

func FuzzSourceOfOtherLanguages(f *testing.F) {
	for _, name := range []string{"word.rs", "Word.java", "Word.cs"} {
		text, err := os.ReadFile("../cmd/branchflip/testdata/formats/5/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Add([]byte(`enum E { A } const N: u8 = 1; static final char C = '"'; r#"a"# @"b""" """c""" switch (x) { case 1: default -> {} }`))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, name := range []string{"fuzz.rs", "fuzz.java", "fuzz.cs"} {
			source := newFile(name, text)
			if len(source.code) != len(text) || bytes.Count(source.code, []byte("\n")) != bytes.Count(text, []byte("\n")) {
				t.Fatalf("%s: the mask moved the text", name)
			}
			source.findConstants()
			source.addLocals(map[string]bool{}, source.code)
			root, unlock := source.lockSyntax()
			for _, s := range source.outline(root, 0) {
				s.walk(func(s *statement) {
					if s.lo > s.hi || s.hi > len(text) {
						t.Fatalf("%s: a statement lies at %d-%d of %d bytes", name, s.lo, s.hi, len(text))
					}
				})
			}
			unlock()
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("\ufeff" + `{"id":"a","ground_truth":"{\"version\":1}"}` + "\r\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		for q, err := range Read(strings.NewReader(text), "q.jsonl") {
			if err != nil {
				if !strings.HasPrefix(err.Error(), "q.jsonl:") {
					t.Fatalf("the error does not name the file: %v", err)
				}
				return
			}
			if truth, err := ParseTruth(q.GroundTruth); err == nil && truth.Version > Version {
				t.Fatal("a later version was accepted")
			}
		}
	})
}
