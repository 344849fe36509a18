package hosted

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t testing.TB, path, text string) string {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// method returns a function that lies at one place, with a jump for each test.
func method(file string, at At, tests ...string) Function {
	f := Function{Name: "A.f()", Display: "A.f", File: file, Counters: 1 + 2*len(tests), Lines: []Line{{at, 0}}}
	for i, test := range tests {
		f.Jumps = append(f.Jumps, Jump{at, test, 1 + 2*i, 2 + 2*i})
	}
	return f
}

// conditionsOf returns the text of each branch, with a minus if it is true when its jump is not taken.
func conditionsOf(t *testing.T, f Function, text string, roots ...string) (texts []string) {
	p, err := (&Map{[]Function{f}}).program(t.Context(), roots)
	if err != nil {
		t.Fatal(err)
	}
	for i, b := range p.Functions[0].Branches {
		line := strings.Split(text, "\n")[b.Start.Line-1]
		texts = append(texts, map[bool]string{true: "-"}[p.Functions[0].Reversed(i)]+line[b.Start.Column-1:b.End.Column-1])
	}
	return texts
}

func TestJumpsAreTiedOnlyIfAllFit(t *testing.T) {
	const text = "package p;\nclass A {\n  void f() { if (a < b && !c) g(); }\n}\n"
	root := t.TempDir()
	write(t, filepath.Join(root, "flat", "A.java"), text)
	for tests, want := range map[string][]string{
		"ge nonzero": {"-a < b", "-!c"}, "lt zero": {"a < b", "!c"},
		"gt nonzero": {"", ""}, "ge": {""}, "ge nonzero zero": {"", "", ""}, "ge other": {"", ""},
	} {
		if got := conditionsOf(t, method("p/A.java", At{3}, strings.Fields(tests)...), text, root); !slices.Equal(got, want) {
			t.Errorf("%s: %q, not %q", tests, got, want)
		}
	}
	for _, other := range []string{"q/A.java", "A.java"} {
		if got := conditionsOf(t, method(other, At{3}, "ge", "nonzero"), text, root); got[0] != "" {
			t.Errorf("%s is tied to the file of another package: %q", other, got)
		}
	}
}

func TestTheCopyOfAJumpIsNotTakenForAConstant(t *testing.T) {
	const text = "class A { void f() { try { g(); } finally { if (ON && a) g(); throw e; } } }"
	path := write(t, filepath.Join(t.TempDir(), "A.java"), text)
	for tests, want := range map[string][]string{"zero zero": {"", ""}, "zero nonzero": {"-ON", "a"}} {
		if got := conditionsOf(t, method("A.java", At{1}, strings.Fields(tests)...), text, path); !slices.Equal(got, want) {
			t.Errorf("%s: %q, not %q", tests, got, want)
		}
	}
}

func TestAnInnerClassOnTheSameLineIsNotMistaken(t *testing.T) {
	for _, c := range []struct{ text, outer, inner, want string }{
		{"class A { void f() { if (a) g(new B() { void f() { if (!b) h(); } }); } }", "A.f", "A.1.f", ""},
		{"class A { A() { if (a) g(new B() { int n = !b ? 1 : 2; }); } }", "A.<init>", "A.1.<init>", "a"},
	} {
		outer, inner := method("A.java", At{1}, "zero"), method("A.java", At{1}, "nonzero")
		outer.Display, inner.Display, inner.Name = c.outer, c.inner, "A$1.f()"
		p, err := (&Map{[]Function{outer, inner}}).program(t.Context(), []string{write(t, filepath.Join(t.TempDir(), "A.java"), c.text)})
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range []string{c.want, ""} {
			if b := p.Functions[i].Branches[0]; c.text[b.Start.Column-1:b.End.Column-1] != want {
				t.Errorf("in %s, function %d has its jump at %v", c.text, i, b.Span)
			}
		}
	}
}

func TestColumnsAndChecksums(t *testing.T) {
	const text = "\ufeffclass A { void f() { g(\"é😀\"); if (n > 1) g(); } }\r\n"
	path := write(t, filepath.Join(t.TempDir(), "é b", "A.cs"), text)
	f := method(`C:\src\A.cs`, At{1, 32, 1, 42}, "le")
	f.SHA256 = fmt.Sprintf("%X", sha256.Sum256([]byte(strings.ReplaceAll(text, "\r", ""))))
	if got := conditionsOf(t, f, text, filepath.Dir(path)); !slices.Equal(got, []string{"-n > 1"}) {
		t.Errorf("the conditions are %q", got)
	}
	f.File = write(t, path, strings.ReplaceAll(text, "1", "2"))
	p, err := (&Map{[]Function{f}}).program(t.Context(), nil)
	if b := p.Functions[0].Branches[0]; err != nil || !slices.Equal(p.Changed, []string{path}) || b.Start != b.End {
		t.Errorf("after an edit: %v, changed %q, %+v", err, p.Changed, b)
	}
}

// Whatever a map and a source say, the sources change nothing of a branch but its place and its sense.
func FuzzMap(f *testing.F) {
	for _, at := range []At{{2}, {2, 12, 2, 27}} {
		m := method("A.java", at, "ge", "nonzero")
		m.Switches = []Switch{{at, []Arm{{Line: Line{at, 1}}, {Line: Line{At{0}, 2}, Default: true}}}}
		data, _ := json.Marshal(Map{[]Function{m}})
		const text = "class A {\nvoid f() { if (a < b && c) g(); switch (x) { case 1: h(() -> y ? 1 : 2); } }\n}"
		f.Add(data, text)
		f.Add(bytes.ReplaceAll(data, []byte(".java"), []byte(".cs")), strings.ReplaceAll(text, "->", "=>"))
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		m, err := parseMap(data)
		if err != nil || slices.ContainsFunc(m.Functions, func(f Function) bool { return filepath.IsAbs(f.File) || f.Counters > 1000 }) {
			return
		}
		write(t, filepath.Join(root, "A.java"), text)
		write(t, filepath.Join(root, "A.cs"), text)
		p, err := m.program(t.Context(), []string{root})
		if err != nil {
			t.Fatal(err)
		}
		for i, tied := range p.Functions {
			bare := m.Functions[i].untied()
			tied.Lines(make([]uint64, p.NumCounters), nil)
			for j, b := range tied.Branches {
				if !slices.Equal(b.Side(!tied.Reversed(j)), bare.Branches[j].True) || tied.Fingerprint != bare.Fingerprint {
					t.Errorf("branch %d of %s is %+v, and without sources %+v", j, tied.Name, b, bare.Branches[j])
				}
			}
		}
	})
}

func FuzzReadReply(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00"))
	f.Add([]byte("\x0c\x00\x00\x00" + `{"oom":true}`))
	f.Add([]byte("\xff\xff\xff\x0f{"))
	f.Fuzz(func(t *testing.T, data []byte) {
		from := bytes.NewReader(data)
		if _, err := ReadReply(from); err != nil {
			return
		}
		if _, err := ReadReply(bytes.NewReader(data[:len(data)-from.Len()-1])); err == nil {
			t.Error("a reply that is cut short was accepted")
		}
	})
}
