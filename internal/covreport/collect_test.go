package covreport

import (
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

func TestSkippedSeedsAreNotZeroCoverage(t *testing.T) {
	source := cctest.WriteFile(t, t.TempDir(), "a.c", "int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return 0; }")
	target := runnertest.Open(t, runner.Config{Program: cctest.Newest().Compile(t, source, "-fsanitize=fuzzer"), MaxInput: 2})
	seeds := []questions.Seed{questions.NewSeed("long", []byte("abc")), questions.NewSeed("short", []byte("a"))}
	if _, err := Collect(t.Context(), target, seeds, func(questions.Seed, string) {}); err != nil {
		t.Error(err)
	}
	if _, err := Collect(t.Context(), target, seeds[:1], func(questions.Seed, string) {}); err == nil || !strings.Contains(err.Error(), "max_input") {
		t.Errorf("got %v", err)
	}
}
