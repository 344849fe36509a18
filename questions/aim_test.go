package questions

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/runner"
)

const maze = `#include <stddef.h>
static volatile int sink;
static void deepest(const char *s) { if (s[7] == 'z') sink++; }
static void deep(const char *s) { deepest(s); }
static void tabled(const char *s) { sink++; }
static void (*const table[])(const char *) = {tabled};
static void parse(const char *s) {
  if (s[1] == 'a') sink++;
  switch (s[2]) {
  case 'b': sink++; break;
  case 'c':
    sink++;
    deep(s);
    break;
  case '.': break;
  }
  if (s[3] == 'd') goto fail;
  if (s[4] != 'e') return;
  sink++;
  if (s[5] == 'f') sink++;
  return;
fail:
  sink = 0;
}
int LLVMFuzzerTestOneInput(const char *s, size_t size) {
  if (size < 8 || s[0] != 'M') return 0;
  if (s[6] == 'g') table[sink & 0](s);
  parse(s);
  return 0;
}
`

func TestAim(t *testing.T) {
	source := cctest.WriteFile(t, t.TempDir(), "é maze.c", maze)
	target := openFormat(t, runner.Config{Program: cctest.Newest().Compile(t, source, "-g", "-fsanitize=fuzzer")})
	plain := build(t, target, Options{}, "M.......")
	at := func(line int) Aim { return Aim{Lines: []Lines{{"é maze.c", line, line}}} }
	for _, c := range []struct {
		aim           Aim
		want, warning string
	}{
		{at(8), "8 true", ""},
		{at(12), "11 true", ""},
		{at(20), "18 false", ""},
		{at(23), "17 true", ""},
		{at(3), "11 true", "nearest blockers"},
		{at(28), "", "no question is left"},
		{Aim{Functions: []string{"deepest"}}, "11 true", "no seed enters deepest"},
		{Aim{Functions: []string{"tabled"}}, "", "table of pointers"},
		{Aim{Functions: []string{"LLVMFuzzerTestOneInput"}}, "27 true", ""},
		{Aim{Changes: []Lines{{source, 1, 2}, {"README", 1, 9}, {source, 8, 8}, {source, 19, 21}}}, "18 false, 8 true", ""},
	} {
		aimed, got := build(t, target, Options{Aim: &c.aim}, "M......."), map[string]bool{}
		for _, q := range aimed.questions {
			got[fmt.Sprint(q.Line, q.Want)] = true
			if !reflect.DeepEqual(q, plain.about(q.Condition, q.Want)) {
				t.Errorf("%+v changes the question about %s", c.aim, q.Condition)
			}
		}
		warnings := strings.Join(aimed.Warnings, "\n")
		if lines := strings.Join(slices.Sorted(maps.Keys(got)), ", "); lines != c.want || !strings.Contains(warnings, c.warning) {
			t.Errorf("%+v: got %q with %q, want %q with %q", c.aim, lines, warnings, c.want, c.warning)
		}
	}
	if aim := at(8); len(build(t, target, Options{Aim: &aim, MaxPerFunction: 1}, "M.......").questions) != 1 {
		t.Error("a function's quota hides a line that is aimed at")
	}
	tracker, err := NewTracker(t.Context(), target, Options{Aim: &Aim{Functions: []string{"tabled", "deepest"}}})
	if err != nil {
		t.Fatal(err)
	}
	run, err := target.Run(t.Context(), []byte("M......."))
	if err != nil {
		t.Fatal(err)
	}
	tracker.Add(seedsOf("M.......")[0], run)
	if sheet, keys, err := tracker.Gaps(t.Context(), 1000, nil); len(keys) != 3 || !strings.Contains(sheet, "tabled") || !strings.Contains(sheet, "'c'") {
		t.Errorf("the gaps are %q, %v; want the two functions and one blocker", sheet, err)
	}
	for want, aim := range map[string]Aim{
		`the nearest name is "parse"`: {Functions: []string{"prase"}},
		"is in no function":           at(2),
		"no code from aze.c":          {Lines: []Lines{{"aze.c", 8, 8}}},
		"nothing to aim at":           {Changes: []Lines{{source, 1, 2}}},
	} {
		if _, err := Build(t.Context(), target, seedsOf("M......."), Options{Aim: &aim}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", aim, err, want)
		}
	}
}
