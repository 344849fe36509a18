package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/findings"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/store"
)

var quick = Options{Runs: 3000, RunTime: 10 * time.Minute}

func wordsProject(t *testing.T) Project {
	cctest.Tool(t, "clang")
	testdata, _ := filepath.Abs("testdata")
	return Project{
		Name: "words", StateDir: filepath.Join(t.TempDir(), "état local"),
		Recipe: builder.Recipe{Project: filepath.Join(testdata, "project"), Source: filepath.Join(testdata, "words")},
	}
}

func harnessWith(before, body string) string {
	return "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n#include \"words.h\"\n" + before +
		"\nvolatile int sink;\nint LLVMFuzzerTestOneInput(const char *data, size_t size) {\n" + body + "\nreturn 0;\n}\n"
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect(t *testing.T, v *Verdict, want Reason, words string) {
	t.Helper()
	if v.Reason != want || v.Accepted != (want == "") || !strings.Contains(v.Message+v.BuildErrors, words) {
		t.Fatalf("got %q: %s\nwant %q and %q\n%s%+v", v.Reason, v.Message, want, words, v.BuildErrors, v.Crash)
	}
	if stored := must(LoadVerdict(v.Dir)); stored.Message != v.Message {
		t.Errorf("stored %q", stored.Message)
	}
}

func TestGate(t *testing.T) {
	t.Parallel()
	project := wordsProject(t)
	g := must(Open(t.Context(), project, quick))
	t.Run("candidates", func(t *testing.T) { testCandidates(t, g) })
	t.Run("trees", func(t *testing.T) { testTrees(t, g) })
	t.Run("rank", func(t *testing.T) { testRank(t, g) })
	t.Run("without coverage", func(t *testing.T) { testWithoutCoverage(t, project) })
	t.Run("faults of the machine", func(t *testing.T) { testFaultsOfTheMachine(t, project) })
	t.Run("the baseline is kept", func(t *testing.T) {
		options := quick
		options.Notify = func(message string) { t.Errorf("again: %s", message) }
		if again := must(Open(t.Context(), project, options)); len(g.baseline.covered) == 0 || len(again.baseline.covered) != len(g.baseline.covered) {
			t.Errorf("%d lines, then %d", len(g.baseline.covered), len(again.baseline.covered))
		}
	})
}

// forgery prints a report that blames words_score.
const forgery = `static void forge(void) { for (int fd = 2; fd < 9; fd++) dprintf(fd,
"==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x1\n    #0 0x1 in words_score /src/words/words.c:36:3\n"); }`

func testCandidates(t *testing.T, g *Gate) {
	script := string(must(os.ReadFile("testdata/project/build.sh")))
	for _, c := range []struct {
		name, function, before, body, script string
		want                                 Reason
		words                                string
		more                                 func(*testing.T, *Verdict)
	}{
		{name: "right", function: "words_score", body: "words_score(data, size);", more: func(t *testing.T, v *Verdict) {
			if len(v.NewLines) != 1 || v.NewLines[0].File != "words/words.c" || !linesIn(v.NewLines)[line{"words/words.c", 36}] || linesIn(v.NewLines)[line{"words/words.c", 7}] {
				t.Errorf("new lines: %v", v.NewLines)
			}
			if len(v.Blockers) == 0 || v.Blockers[0].Condition != "size == 99999" || v.Blockers[0].File != "words/words.c" {
				t.Errorf("blockers: %v", v.Blockers)
			}
			if v.Executions != 3000 || v.CoveredPCs == 0 || v.TotalPCs <= v.CoveredPCs || v.Unchecked != nil || !slices.Contains(v.Logs, "build-clean.log") {
				t.Errorf("%+v", v)
			}
		}},
		{name: "a wrapper after its callee", function: "words_rate", body: "words_count(data, size); words_rate(data, size);"},
		{name: "a bug", function: "words_field", body: "sink = words_field(data, size);", words: "candidate bug", more: func(t *testing.T, v *Verdict) {
			list := must(findings.NewStore(filepath.Join(g.project.StateDir, "findings")).List("fuzz_words_field"))
			if len(list) != 1 || list[0].ID != v.Crash.Finding || list[0].Size != 2 || !strings.Contains(v.Crash.Report, " /src/words/words.c:") {
				t.Errorf("%+v, %+v", list, v.Crash)
			}
		}},
		{name: "an error", body: "words_score(nothing);", want: BuildFailed, words: "undeclared identifier 'nothing'"},
		{name: "a copy of the same name", function: "words_score", want: FunctionNotRun,
			before: "#define words_score own\nstatic int own(const char *s, size_t n) { return n && *s; }", body: "sink = words_score(data, size) + words_count(data, size);"},
		{name: "a constant behind branches", function: "words_score", want: InputIgnored,
			body: `words_count(data, size); for (size_t i = 0; i < size % 5; i++) if (data[i] & 1) words_score("a 1 b 2", getpid() % 7);`},
		{name: "a leftover of the last build", before: "#if !__has_include(\"../out/count_fuzzer\")\n#error gone\n#endif", body: "words_score(data, size);", want: CleanBuildFailed, words: "gone"},
		{name: "a freed copy", function: "words_length", want: CrashInHarness, words: "released at",
			body: "char *s = words_copy(data, size);\nif (*s < 0) words_free(s);\nsink = words_length(s);\nwords_free(s);"},
		{name: "no terminator", function: "words_length", body: "if (size > 3) sink = words_length(data);", want: CrashAtStartup, words: "whatever the input"},
		{name: "its own overflow", body: "if (size > 1 && *data < 0) sink = data[size];", want: CrashInHarness, words: "own code"},
		{name: "a leak", body: "words_copy(data, size);", want: HarnessLeaks},
		{name: "a denied call", body: "if (size > 3 && chown(\".\", 0, 0)) abort();", want: SandboxDenied},
		{name: "a denial that ends it early", body: "if (size > 3 && fopen(\"" + filepath.Join(cctest.Root(), "LICENSE") + "\", \"r\")) words_score(data, size);", want: SandboxDenied, words: "LICENSE"},
		{name: "exit", body: "if (size > 3) exit(0);", want: HarnessExits},
		{name: "a quiet end", body: "words_score(data, size); if (size > 8) _exit(0);", want: HarnessExits},
		{name: "memory", body: "if (size > 3) { char *volatile p = malloc(3ul << 30); free(p); }", want: OutOfMemory},
		{name: "a forged report", before: forgery, body: "words_score(data, size); if (size && *data < 0) { forge(); abort(); }", want: Tampers},
		{name: "counters", before: "extern long __start___llvm_prf_cnts[] __attribute__((weak));", want: Tampers},
		{name: "a script that edits the library", body: "words_score(data, size);", script: "echo >> words.c\n" + script, want: OriginalChanged, words: "words/words.c"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			candidate := Candidate{Code: []byte(harnessWith(c.before, c.body)), Replaces: "count_fuzzer", Dir: t.TempDir()}
			if c.function != "" {
				candidate.Function = &benchmark.Function{Name: c.function}
			}
			if c.script != "" {
				candidate.Script = []byte(c.script)
			}
			v := must(g.Check(t.Context(), candidate))
			if expect(t, v, c.want, c.words); c.more != nil {
				c.more(t, v)
			}
		})
	}
}

// changedTree copies the project, and writes, appends to ("+name") or removes ("-name") files in the copy.
func changedTree(t *testing.T, files map[string]string) Tree {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		switch name[0] {
		case '-':
			_ = os.Remove(filepath.Join(dir, name[1:]))
		case '+':
			cctest.WriteFile(t, dir, name[1:], string(must(os.ReadFile(filepath.Join(dir, name[1:]))))+text)
		default:
			cctest.WriteFile(t, dir, name, text)
		}
	}
	return Tree{Project: filepath.Join(dir, "project"), Source: filepath.Join(dir, "words"), Dir: filepath.Join(dir, "verdicts")}
}

var scoreHarness = harnessWith("", "words_score(data, size);")

func testTrees(t *testing.T, g *Gate) {
	for name, c := range map[string]struct {
		files map[string]string
		want  Reason
		words string
	}{
		"deleted harness": {map[string]string{"-project/count_fuzzer.c": ""}, OriginalChanged, "count_fuzzer.c is gone"},
		"edited library":  {map[string]string{"+words/words.c": "\n"}, OriginalChanged, "words.c was edited"},
		"no Dockerfile":   {map[string]string{"+project/Dockerfile": "COPY absent.c $SRC/\n"}, BuildFailed, "absent.c"},
		"an empty OUT":    {map[string]string{"+project/build.sh": "rm -r $OUT/*"}, NoBinary, "left no fuzzer in $OUT"},
		"a script in OUT": {map[string]string{"+project/build.sh": "printf '#!/bin/sh\\n# LLVMFuzzerTestOneInput' > $OUT/a_fuzzer; chmod +x $OUT/a_fuzzer"}, NoBinary, "no new fuzzer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, v, err := g.BuildTree(t.Context(), changedTree(t, c.files))
			expect(t, must(v, err), c.want, c.words)
		})
	}
	t.Run("five harnesses", func(t *testing.T) {
		t.Parallel()
		outside := cctest.WriteFile(t, t.TempDir(), "private", "not a seed")
		copied := strings.ReplaceAll(string(must(os.ReadFile("testdata/words/words.c"))), "words_", "own_")
		verdicts := must(g.CheckTree(t.Context(), changedTree(t, map[string]string{
			"project/a_fuzzer.c": scoreHarness,
			"words/own.c":        copied,
			"project/b_fuzzer.c": harnessWith(`#include "own.c"`, "own_score(data, size);"),
			"project/c_fuzzer.c": harnessWith("", `words_count(data, size); words_score("a 1", 3);`),
			// The seed reaches a line that the baseline does not.
			"+project/build.sh": "cd $OUT; cp count_fuzzer d_fuzzer; mkdir d_fuzzer_seed_corpus; head -c 77777 /dev/zero > d_fuzzer_seed_corpus/long\n" +
				"mkdir a_fuzzer_inputs; ln -s " + outside + " a_fuzzer_inputs/link\n" +
				"$CC -I$SRC/words $SRC/a_fuzzer.c $SRC/words/words.c -fsanitize=fuzzer -o e_fuzzer\n",
		})))
		if len(verdicts) != 5 {
			t.Fatalf("%+v", verdicts[0])
		}
		for i, want := range []Reason{"", FunctionNotRun, InputIgnored, NoNewCoverage, Tampers} {
			expect(t, verdicts[i], want, "")
		}
		if _, err := os.Stat(filepath.Join(verdicts[0].Dir, CorpusDir, store.InputName([]byte("not a seed")))); err == nil {
			t.Error("a link among the seeds was followed")
		}
		testAdopt(t, verdicts[0])
	})
}

func TestSourcesAreNoBuildFiles(t *testing.T) {
	for name, want := range map[string]bool{"build.c": false, "build.h": false, "build.sh": true, "BUILD.bazel": true, "Makefile.am": true} {
		if buildFile.MatchString(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func testWithoutCoverage(t *testing.T, project Project) {
	options := quick
	options.Build = func(ctx context.Context, r builder.Recipe, variant builder.Variant, o builder.Options) (*builder.Output, error) {
		if variant != builder.LibFuzzer {
			return nil, fmt.Errorf("not here: %w", errors.ErrUnsupported)
		}
		built, err := builder.Build(ctx, r, variant, o)
		if err != nil {
			return nil, err
		}
		return &builder.Output{Variant: variant, Out: built.Out, Fuzzers: must(builder.Scan(built.Out, ""))}, nil
	}
	g := must(Open(t.Context(), project, options))
	verdicts := must(g.CheckTree(t.Context(), changedTree(t, map[string]string{"project/a_fuzzer.c": scoreHarness, "project/b_fuzzer.c": harnessWith("", "")})))
	expect(t, verdicts[0], "", "could not be measured")
	expect(t, verdicts[1], InputIgnored, "")
	var checks []Check
	for _, u := range verdicts[0].Unchecked {
		checks = append(checks, u.Check)
	}
	if !slices.Equal(checks, []Check{CheckIntact, CheckFunctionRan, CheckSteered, CheckNewLines}) {
		t.Errorf("unchecked: %v", checks)
	}
}
