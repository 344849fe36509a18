package gen

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/ctext"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/model/modeltest"
)

func TestRounds(t *testing.T) {
	t.Parallel()
	cctest.Tool(t, "clang")
	dir := filepath.Join(t.TempDir(), "notes")
	if err := os.CopyFS(dir, os.DirFS("../testdata/notes")); err != nil {
		t.Fatal(err)
	}
	r := Round{Dir: filepath.Join(dir, "rounds"), Functions: 1, Selection: harness.Selection{
		Config: filepath.Join(dir, config.FileName), Options: harness.Options{Runs: 1000, RunTime: 10 * time.Minute},
	}}
	original, _ := os.ReadFile(r.Selection.Config)
	run := func(want string) *Harvest {
		t.Helper()
		h, err := r.Run(t.Context())
		var targets []string
		for _, adopted := range h.Adopted {
			targets = append(targets, adopted.Target)
		}
		if got := fmt.Sprint(h.Tried, targets, h.Spent); err != nil || got != want {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
		return h
	}

	run("[note * note_parse(const char *text)] [fuzz_note_parse] false")
	code, _ := os.ReadFile(filepath.Join(dir, "harnesses/fuzz_note_parse/fuzz_note_parse.c"))
	cctest.Expect(t, "the harness", string(code), `#include "notes.h"`, "note *result = note_parse(text);", "if (result) note_free(result);")

	reply := modeltest.Text(fenced(strings.Replace(string(code), "if (result)", "note_weigh(result, size & 1);", 1)))
	reply.PromptTokens = 50000
	server := modeltest.NewServer(t, reply)
	r.Model.Name, r.Model.BaseURL, r.Model.TokenBudget = "scripted", server.URL, 50000
	// The budget ends before the refinement, and what was accepted is kept.
	if h := run("[int note_weigh(const note *n, int digits)] [fuzz_note_weigh] true"); h.Usage.PromptTokens != 50000 {
		t.Errorf("used %+v", h.Usage)
	}
	run("[int note_skip(const char *text, size_t size)] [] true")
	// What the user has deleted does not come back.
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, "harnesses")), os.WriteFile(r.Selection.Config, original, 0o666)); err != nil {
		t.Fatal(err)
	}
	r.Model.TokenBudget, r.Until = 0, time.Now()
	if run("[] [] true"); len(server.Requests()) != 1 {
		t.Errorf("%d requests", len(server.Requests()))
	}
}

func TestPlainArguments(t *testing.T) {
	for signature, want := range map[string]string{
		"int f(const uint8_t *data, size_t size)":  "(const uint8_t *)data, size",
		"int f(const void *p, unsigned int len)":   "(const void *)data, size",
		"int f(char *buffer, int length)":          "(char *)text, size",
		"void f(char *json)":                       "text",
		"bool f(const std::string &text)":          "std::string(text, size)",
		"int f(const char *text, int flags)":       "",
		"void *f(void *block, size_t size)":        "",
		"int f(const char *filename)":              "",
		"bool f(std::string &out)":                 "",
		"int f(const char *s, size_t n, int *end)": "",
	} {
		head := ctext.ParseSignature(signature, "f")
		f := benchmark.Function{ReturnType: head.Result}
		for _, param := range head.Params {
			typ, name := ctext.SplitParam(param)
			f.Params = append(f.Params, benchmark.Param{Name: name, Type: typ})
		}
		if got := plainArguments(f); got != want {
			t.Errorf("%s: got %q, want %q", signature, got, want)
		}
	}
}
