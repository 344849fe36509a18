package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"branchflip/internal/auto"
	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/model/modeltest"
	"branchflip/internal/store"
)

const autoLibrary = `#include "sum.h"
#ifndef SLOTS
#error say how many SLOTS
#endif
int sum_add(struct sum *s, const unsigned char *bytes, unsigned long count) {
  int slots[SLOTS] = {0};
  for (unsigned long i = 0; i < count; i++)
    if (bytes[i] > 127) s->total += bytes[i];
  if (count > 1 && bytes[0] == '#')
    return slots[SLOTS + bytes[1] % 2];
  return s->total;
}
`

const autoHarness = "```c\n#include <stddef.h>\n#include \"sum.h\"\nint LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {\n" +
	"struct sum s = {0};\nsum_add(&s, data, size);\nreturn 0;\n}\n```"

// TestAutoRepairsWritesAndResumes builds and fuzzes for real. Only the model is scripted.
func TestAutoRepairsWritesAndResumes(t *testing.T) {
	cctest.Tool(t, "clang")
	t.Parallel()
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	cctest.WriteFile(t, dir, "Makefile", "libsum.a: sum.o\n\t$(AR) rcs $@ $^\n")
	cctest.WriteFile(t, dir, "sum.h", "struct sum { int total; };\nint sum_add(struct sum *s, const unsigned char *bytes, unsigned long count);\n")
	cctest.WriteFile(t, dir, "sum.c", autoLibrary)
	cctest.WriteFile(t, dir, "tests/data/crashes", "#1")
	const repaired = "make CFLAGS=-DSLOTS=4\n"
	server := modeltest.NewServerFunc(t, func(request modeltest.Request) modeltest.Response {
		switch prompt := request.Prompt(); {
		case !strings.Contains(prompt, "You repair the commands"):
			return modeltest.Text(autoHarness)
		case strings.Contains(prompt, "Permission denied"):
			return modeltest.Text("```sh\n" + repaired + "```")
		case strings.Contains(prompt, "say how many SLOTS") && strings.Contains(prompt, "libsum.a: sum.o"):
			return modeltest.Text("```sh\ntouch " + outside + "\n" + repaired + "```")
		}
		return modeltest.Text("I cannot see what went wrong.")
	})
	run := func(want int, flags ...string) (record auto.Record, notes string) {
		t.Helper()
		cmd, stderr := exec.CommandContext(t.Context(), "branchflip", append([]string{"auto", dir, "--json", "--runs", "500"}, flags...)...), new(strings.Builder)
		cmd.Stderr = stderr
		stdout, _ := cmd.Output()
		if cmd.ProcessState.ExitCode() != want || want != exitFailure && json.Unmarshal(stdout, &record) != nil {
			t.Fatalf("%v, printing %s\n%s", cmd.ProcessState, stdout, stderr)
		}
		return record, stderr.String()
	}
	if _, notes := run(exitFailure, "--time", "1s"); !strings.Contains(notes, "say how many SLOTS") || !strings.Contains(notes, "--model") {
		t.Errorf("the failure names no cause or no cure:\n%s", notes)
	}

	// The time is short, so on a slow machine it takes more than one run to get to a harness.
	withModel := []string{"--model", "scripted", "--base-url", server.URL, "--asks", "seeds", "--time"}
	var record *auto.Record
	for seconds := 4; record == nil || !record.Finished; seconds *= 2 {
		cmd := exec.CommandContext(t.Context(), "branchflip", slices.Concat([]string{"auto", dir, "--runs", "500"}, withModel, []string{strconv.Itoa(seconds) + "s"})...)
		output, _ := cmd.CombinedOutput()
		var err error
		if record, err = auto.Load(filepath.Join(dir, ".branchflip", "auto")); err != nil || record.Error != "" && !strings.Contains(record.Error, "the time ran out") {
			t.Fatalf("%v:\n%s", err, output)
		}
	}
	file, err := config.Load(filepath.Join(dir, config.FileName))
	if err != nil || file.Build.Library != repaired || !file.Build.Contained || store.Exists(outside) {
		t.Errorf("got the recipe %+v, %v", file.Build, err)
	}
	if len(record.Harnesses) != 1 || len(record.Findings) != 1 || record.CoveredLines == 0 || len(record.Files) != 1 || record.Files[0].File != "sum.c" {
		t.Fatalf("got %+v", record)
	}
	if h := record.Harnesses[0]; h.Origin != auto.ByModel || h.Function != "sum_add" || h.Lines != record.CoveredLines || !file.Targets[h.Target].Untrusted {
		t.Errorf("got %+v", h)
	}

	// What earlier runs have spent counts against the budget, and their harnesses are fuzzed on.
	asked := len(server.Requests())
	again, notes := run(exitFinding, append(withModel, "1s", "--token-budget", strconv.Itoa(record.Spent.Tokens+9_999))...)
	if len(server.Requests()) != asked || record.Spent.Tokens == 0 || again.Spent != record.Spent || len(again.Steps) <= len(record.Steps) {
		t.Errorf("after %d more requests, got %+v", len(server.Requests())-asked, again)
	}
	if strings.Count(notes, "Fuzzing "+record.Harnesses[0].Target) < 2 {
		t.Errorf("not every turn of fuzzing is announced:\n%s", notes)
	}
}
