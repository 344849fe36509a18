package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/harness/benchmark"
)

func noteHarness(body string) string {
	return "#include <stdlib.h>\n#include <string.h>\n#include \"notes.h\"\nint LLVMFuzzerTestOneInput(const char *data, size_t size) {\n" +
		"char *text = strndup(data, size);\n" + body + "\nfree(text);\nreturn 0;\n}\n"
}

// weighing keeps clear of note_parse's leak.
const weighing = "if (*text == '!') *text = '?';\nnote *n = note_parse(text);\nnote_weigh(n, 0);\nnote_free(n);"

func TestALibraryWithoutHarnesses(t *testing.T) {
	t.Parallel()
	cctest.Tool(t, "clang")
	dir := filepath.Join(t.TempDir(), "notes")
	if err := os.CopyFS(dir, os.DirFS("testdata/notes")); err != nil {
		t.Fatal(err)
	}
	selection := Selection{Config: filepath.Join(dir, config.FileName), Options: quick}
	g := must(selection.Open(t.Context()))
	missed := func(g *Gate) (names []string) {
		for _, m := range must(g.Rank(t.Context())) {
			names = append(names, m.Function.Name)
		}
		return names
	}
	if got := missed(g); len(got) != 6 || slices.Contains(got, "note_private") {
		t.Errorf("ranked %v", got)
	}
	selection.timeout = time.Second
	impatient := must(selection.Open(t.Context()))
	t.Run("whose fault", func(t *testing.T) { testBlame(t, g, impatient) })

	tree := Tree{Source: t.TempDir(), Dir: t.TempDir()}
	if err := builder.CopyTree(tree.Source, dir, nil); err != nil {
		t.Fatal(err)
	}
	cctest.WriteFile(t, tree.Source, "fuzz/entry.h", "int LLVMFuzzerTestOneInput(const char *data, size_t size);\n") // no harness
	cctest.WriteFile(t, tree.Source, "fuzz/weigh.c", noteHarness("nothing;"))
	_, rejection, err := g.BuildTree(t.Context(), tree)
	expect(t, must(rejection, err), BuildFailed, "fuzz/weigh.c:6:")
	cctest.WriteFile(t, tree.Source, "fuzz/weigh.c", noteHarness(weighing))
	cctest.WriteFile(t, tree.Source, "fuzz/weigh_seed_corpus/own", "its own seed")
	v := must(g.CheckTree(t.Context(), tree))[0]
	expect(t, v, "", "")

	var gaps []string
	for _, b := range v.Blockers {
		gaps = append(gaps, b.Condition+": "+b.Call)
	}
	for _, want := range []string{
		"n->strict: void note_set_strict(note *n, int strict)", "digits: int note_weigh(const note *n, int digits)",
		"n->length == 99999: ", "is_huge(n->length, n->strict): ",
	} {
		if !slices.Contains(gaps, want) {
			t.Errorf("%q is not among %q", want, gaps)
		}
	}
	if fmt.Sprint(v.Uncalled) != "[void note_set_strict(note *n, int strict)]" {
		t.Errorf("uncalled: %q", v.Uncalled)
	}

	adopted := must((&Adoption{Config: selection.Config}).Run(t.Context(), tree.Dir))[0]
	corpus := fmt.Sprintf("%q", must(readSeeds(true, filepath.Join(adopted.Dir, CorpusDir))))
	if code := must(os.ReadFile(filepath.Join(dir, "harnesses/weigh/weigh.c"))); string(code) != noteHarness(weighing) ||
		!strings.Contains(corpus, `"a sample"`) || !strings.Contains(corpus, `"its own seed"`) {
		t.Errorf("adopted %s with %s", code, corpus)
	}
	if got := missed(must(selection.Open(t.Context()))); fmt.Sprint(got) != "[note_skip note_check note_set_strict]" {
		t.Errorf("after the adoption, ranked %v", got)
	}
}

func testBlame(t *testing.T, g, impatient *Gate) {
	for _, c := range []struct {
		name, function, body string
		gate                 *Gate
		want                 Reason
		words                string
	}{
		{"a leak inside one call", "note_check", "note_start();\nnote_check(data, size);\nnote_finish();", g, "", "candidate bug (memory-leak)"},
		{"a set-up without its tear-down", "note_start", "note_start();", g, HarnessLeaks, ""},
		{"a leak despite the destructor", "note_parse", "note_free(note_parse(text));", g, "", "candidate bug (memory-leak)"},
		{"a way out without the destructor", "note_parse", "note *n = note_parse(size > 3 ? \"long\" : text);\nif (size < 9) note_free(n);", g, HarnessLeaks, ""},
		{"a call that never returns", "note_skip", "note_skip(data, size);", impatient, "", "candidate bug (timeout)"},
		{"a loop around calls", "note_skip", `while (size > 3) note_skip("~", 1);`, impatient, HarnessHangs, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			v := must(c.gate.Check(t.Context(), Candidate{
				Code: []byte(noteHarness(c.body)), Replaces: builder.Blank, Function: &benchmark.Function{Name: c.function}, Dir: t.TempDir(),
			}))
			if expect(t, v, c.want, c.words); v.Accepted != (v.Crash.Finding != "") {
				t.Errorf("%+v", v.Crash)
			}
		})
	}
}
