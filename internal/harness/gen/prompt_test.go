package gen

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/harness/benchmark"
)

func firstPrompt(t *testing.T, o Options) (prompt string) {
	t.Helper()
	if err := FirstPrompts(t.Context(), o, func(_ benchmark.Benchmark, text string) { prompt = text }); err != nil {
		t.Fatal(err)
	}
	return prompt
}

func templateDir(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "my [templates]")
	for name, text := range files {
		cctest.WriteFile(t, dir, name, text)
	}
	return dir
}

func TestPromptHasItsPartsInOrder(t *testing.T) {
	cctest.Expect(t, "the prompt", firstPrompt(t, stubOptions(t, &stubGate{})),
		"= system =", "harnesses in C.", "/src/fuzz/parse_fuzzer.c", "Reply with the whole source file",
		"= user =", "int regexec(", "= assistant =", "regcomp(",
		"= user =", "int path_append(path *", `#include "geo/path.h"`, "keep no pointer", "grow(p) : 0", "Its header", "PATH_UNUSED", "struct step {", "path_free",
		"void test_append", "#include <geo/path.h>", "!FuzzedDataProvider", "!A licence", "!{%", "!{{ ", "!\n\n\n")
}

func TestPromptShrinksToItsLimit(t *testing.T) {
	o := stubOptions(t, &stubGate{})
	o.MaxPromptTokens = 1100
	cctest.Expect(t, "the prompt", firstPrompt(t, o), "keep no pointer", "grow(p) : 0", "!regexec", "!test_append")
}

func TestAHeaderWithoutRoomGivesWayToExcerpts(t *testing.T) {
	o := stubOptions(t, &stubGate{})
	o.Templates[contextTemplate] = "{{ whole_header }}|{{ typedef }}"
	p, err := o.openProject(t.Context(), "geo")
	if err != nil {
		t.Fatal(err)
	}
	prompter, err := o.newPrompter(t.Context(), p, o.Benchmarks[0])
	if err != nil {
		t.Fatal(err)
	}
	prompt := func() string { return transcript(prompter.messages(request{step: Write}, o.MaxPromptTokens)) }
	cctest.Expect(t, "the prompt", prompt(), "PATH_UNUSED", "struct step {", "!|//")
	prompter.wholeHeader = strings.Repeat("int f(void);\n", o.MaxPromptTokens)
	cctest.Expect(t, "the prompt", prompt(), "|//", "struct step {", "#define PATH_CLOSED", "!PATH_UNUSED")
}

func TestPromptForATest(t *testing.T) {
	o := stubOptions(t, &stubGate{})
	o.Benchmarks = benchmark.Split(&benchmark.File{Project: "geo", TestFiles: []benchmark.TestFile{{Path: "//src/tests/path_test.c"}}})
	cctest.Expect(t, "the prompt", firstPrompt(t, o), "Turn this test of geo into a harness in C.", "void test_append", "This harness of the project builds")
}

func TestTemplatesAreReplacedFileByFile(t *testing.T) {
	dir := templateDir(t, map[string]string{
		"Priming.txt":           "\ufeffBe good at {LANGUAGE}.\r\nint a[1][1] = {{0}}; {UNKNOWN}\r\n",
		"context.txt":           "{CONTEXT_HEADER} {% if tests_xrefs %}no{% else %}yes{% endif %}{% if func_source %}\n<code>{{ func_source }}</code>{% endif %}",
		"model_notes.txt":       "For all.",
		"model_notes/coder.txt": "For the coder.",
		"model_notes/other.txt": "For another.",
		"examples/regexec.c":    "",
		"examples/mine.c":       "// void mine(int)\nmy {LANGUAGE} code",
		"jvm_priming.txt":       "Java.",
	})
	templates, unused, err := LoadTemplates(dir, "org/Coder")
	if err != nil || strings.Join(unused, " ") != "jvm_priming.txt model_notes/other.txt" {
		t.Fatalf("unused: %q, %v", unused, err)
	}
	o := stubOptions(t, &stubGate{})
	o.Templates = templates
	cctest.Expect(t, "the prompt", firstPrompt(t, o), "=\nBe good at C.\nint a[1][1] = {{0}}; {UNKNOWN}\n\nFor the coder.",
		"Write a harness for this function:\n\n    void mine(int)", "my {LANGUAGE} code", "include/geo/path.h yes", "<code>// src/path.c", "!regexec", "!For all")
}

func TestBadTemplates(t *testing.T) {
	for _, test := range [][3]string{
		{"notes.md", "text", "has no template"},
		{"problem.txt", "Write one.", "problem.txt: the placeholder {PROBLEM_CONTENT} is missing"},
		{"priming.txt", "caf\xe9", "not UTF-8"},
		{"priming.txt", strings.Repeat("a", maxTemplateMiB<<20+1), "limit of 1 MiB"},
		{"examples/a.cc", "int a;", "first line"},
		{"context.txt", "\n{% for x in xrefs %}", "context.txt: line 2: {% for x in xrefs %} is not understood"},
		{"context.txt", "{{ func_sorce }}", "func_source, headers"},
		{"context.txt", "{% if xrefs %}", "lacks its {% endif %}"},
	} {
		if _, _, err := LoadTemplates(templateDir(t, map[string]string{test[0]: test[1]}), "m"); err == nil || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("got %v, want %q", err, test[2])
		}
	}
}

func TestExamplesCompile(t *testing.T) {
	for _, args := range [][]string{{"c", "regexec.c"}, {"c++", "regexec.c"}, {"c++", "deflate.cc"}} {
		cctest.Run(t, exec.Command(cctest.Newest().Tool(t, "clang"), "-fsyntax-only", "-Wall", "-Werror", "-x", args[0], "templates/examples/"+args[1]))
	}
}

func FuzzExpandSections(f *testing.F) {
	templates, _, _ := LoadTemplates("", "")
	f.Add(templates[contextTemplate], "{{ xrefs }} {CONTEXT_TYPES} {% endif %}")
	f.Fuzz(func(t *testing.T, template, source string) {
		_, plainErr := expandSections(template, (&background{}).values(nil))
		_, err := expandSections(template, (&background{}).values([]part{{"func_source", source}}))
		if (err == nil) != (plainErr == nil) {
			t.Errorf("the value decides whether the template is valid: %v, %v", err, plainErr)
		}
		if got, _ := expandSections("<{{ xrefs }}>", values{"xrefs": source, "CONTEXT_TYPES": "x"}); got != "<"+source+">" {
			t.Errorf("the value %q became %q", source, got)
		}
	})
}
