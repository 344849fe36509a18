package runner

import (
	"testing"

	"branchflip/internal/cctest"
)

const clocks = `#include <stddef.h>
#include <sys/random.h>
#include <time.h>
int LLVMFuzzerTestOneInput(char *data, size_t size) {
  if (size != 1 || data[0] != '-') time(NULL);
  if (size == 1 && data[0] == 't') time(NULL);
  if (size == 1 && data[0] == 'r') getrandom(data, 1, 0);
  return 0;
}
`

func TestMallocIsNoLuck(t *testing.T) {
	source := cctest.WriteFile(t, t.TempDir(), "main.c", "#include <stdlib.h>\nint main(void) { return !malloc(1); }\n")
	target := mustOpen(t, Config{Program: cctest.Newest().Compile(t, source, "-static")})
	if r := mustRun(t, target, ""); r.marks != 0 || r.lost {
		t.Errorf("the run has the marks %b, and lost is %t", r.marks, r.lost)
	}
}

func TestOnlyLuckCostsMoreReplays(t *testing.T) {
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "clocks.c", clocks), "-fsanitize=fuzzer")
	repeats := Repeats{Calm: 1, Clocked: 2, Shaky: 3, Lucky: 4}
	for _, deterministic := range []bool{false, true} {
		target := mustOpen(t, Config{Program: program, Deterministic: deterministic})
		for input, want := range map[string]int{"-": repeats.Calm, "x": repeats.Clocked, "t": repeats.Lucky, "r": repeats.Lucky} {
			if deterministic {
				want = repeats.Calm
			} else if !addressesAreFixed() {
				want = max(want, repeats.Clocked)
			}
			got := 0
			for _, err := range target.Replays(t.Context(), []byte(input), mustRun(t, target, input), repeats) {
				if got++; err != nil {
					t.Fatal(err)
				}
			}
			if got != want {
				t.Errorf("deterministic %t, %q: %d replays, want %d", deterministic, input, got, want)
			}
		}
	}
}
