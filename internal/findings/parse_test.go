package findings

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

var update = flag.Bool("update", false, "rewrite the expectations at the top of each log")

const logStart = "----\n"

// logs returns the real outputs in testdata/logs by path. Shadow bytes and frames beyond 30 were cut from them.
func logs(t testing.TB) map[string]struct{ want, output string } {
	paths, _ := filepath.Glob("testdata/logs/*.txt")
	all := map[string]struct{ want, output string }{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		want, output, found := strings.Cut(string(text), "\n"+logStart)
		if !found { // a new one
			want, output = "", want
		}
		all[path] = struct{ want, output string }{want + "\n", output}
	}
	if len(all) == 0 {
		t.Fatal("no logs")
	}
	return all
}

func summary(r *Report) string {
	if r == nil {
		return "no report\n"
	}
	text := fmt.Sprintf("%s: %s\nmessage: %s\n", r.Tool, r.Title(), r.Message)
	if r.Origin.Line > 0 {
		text += "origin: " + r.Origin.Function + " " + r.Origin.Place() + "\n"
	}
	for _, f := range r.Frames[:min(len(r.Frames), 4)] {
		text += strings.TrimSpace("frame: "+f.Function+" "+f.Place()) + "\n"
	}
	return text
}

func TestRealLogs(t *testing.T) {
	for path, log := range logs(t) {
		got := summary(Parse([]byte(log.output)))
		if *update {
			if err := os.WriteFile(path, []byte(got+logStart+log.output), 0o666); err != nil {
				t.Fatal(err)
			}
		} else if got != log.want {
			t.Errorf("%s gives\n%swant\n%s", path, got, log.want)
		}
		if crlf := summary(Parse([]byte(strings.ReplaceAll(log.output, "\n", "\r\n")))); crlf != got {
			t.Errorf("%s with CRLF gives\n%s", path, crlf)
		}
	}
}

// The logs of one bug come from different compilers and options, and all others are of different bugs.
func TestOnlyLogsOfOneBugAreTheSameBug(t *testing.T) {
	bugs := map[string]string{
		"clang14-O1-assertion": "clang19-assertion-failure", "clang14-O1-leak": "clang19-memory-leak", "gcc12-leak": "clang19-memory-leak",
		"clang14-O1-overflow": "clang19-heap-buffer-overflow", "gcc12-overflow": "clang19-heap-buffer-overflow-2",
		"clang19-colours": "clang19-heap-use-after-free", "clang19-recovered-then-fatal": "clang19-heap-use-after-free",
		"clang19-undefined-no-stack": "clang19-integer-overflow", "jazzer-timeout": "clang19-timeout",
		"short-buffer-text": "short-buffer-terminator",
	}
	reports := map[string]*Report{}
	for path, log := range logs(t) {
		name := strings.TrimSuffix(filepath.Base(path), ".txt")
		if r := Parse([]byte(log.output)); r != nil {
			if reports[name] = r; bugs[name] == "" {
				bugs[name] = name
			}
		}
	}
	for a := range reports {
		for b := range reports {
			if same := reports[a].SameBug(reports[b]); same != (bugs[a] == bugs[b]) {
				t.Errorf("%s and %s are the same bug: %v", a, b, same)
			}
		}
	}
}

func TestFilesOfOneName(t *testing.T) {
	at := func(function, file string) *Report {
		return &Report{Kind: Segfault, Frames: []Frame{{Function: function, File: file, Line: 7}}}
	}
	png := at("read_png", "/p/png/read.c")
	if png.SameBug(at("read_gif", "/p/gif/read.c")) || !png.SameBug(at("read_png", "/copy/read.c")) || !png.SameBug(at("?", "/copy/png/read.c")) {
		t.Error("a line must be told from that of another file, but not from a copy's")
	}
}

func TestPlainNames(t *testing.T) {
	for name, want := range map[string]string{
		"void ns::(anonymous namespace)::f<std::pair<int, int> >(char const*) const": "ns::f",
		"A::operator<<(int)":                  "A::operator<<",
		"f(int)::$_0::operator()() const":     "f::$_0::operator()",
		"name[abi:cxx11](int)":                "name",
		"parse.part.0":                        "parse",
		"crate::parse::h0123456789abcdef":     "crate::parse",
		"<crate::A as core::fmt::Debug>::fmt": "<crate::A as core::fmt::Debug>::fmt",
	} {
		if got := plainName(name); got != want {
			t.Errorf("%s becomes %s, want %s", name, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, log := range logs(f) {
		f.Add([]byte(log.output))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		r := Parse(output)
		if r == nil {
			return
		}
		if r.Kind == "" || len(r.Kind) > maxText || len(r.Message) > maxText || len(r.Log) > maxLog || len(r.Frames) > maxFrames {
			t.Errorf("out of bounds: %+v", r)
		}
		if text := summary(r) + r.Log; !utf8.ValidString(text) || !r.SameBug(r) {
			t.Errorf("not text, or not its own bug: %+v", r)
		}
	})
}
