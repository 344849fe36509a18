package questions

import (
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/runner"
)

const shapes = `#include <stddef.h>
#include <stdio.h>
static volatile int sink;
static void shape_circle(char c) { if (c == 'r') sink++; }
static void shape_square(char c) { if (c == 'w') sink++; }
static void shape_line(char c) { if (c == 'l') sink++; }
static void (*const shapes[])(char) = {shape_circle, shape_square, shape_line};
static void write_header(int fd) { if (fd) sink++; }
void save_picture(int fd) { if (fd) write_header(fd); }
static void read_record(const char *s) {
  if (s[0] == 'v') puts("no such version"); // a comment
  if (s[1] != '.') return;
  if (s[0] >= '0' && s[0] <= '2') shapes[s[0] - '0'](s[2]);
}
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size == 5) read_record(data);
  return 0;
}`

func trackShapes(t *testing.T, inputs ...string) *Tracker {
	target := openFormat(t, runner.Config{Program: cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "shapes.c", shapes), "-fsanitize=fuzzer")})
	tracker, err := NewTracker(t.Context(), target, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, input := range inputs {
		run, err := target.Run(t.Context(), []byte(input))
		if err != nil {
			t.Fatal(err)
		}
		tracker.Add(NewSeed(input, []byte(input)), run)
	}
	return tracker
}

func TestGaps(t *testing.T) {
	tracker := trackShapes(t, "0.x..", "")
	sheet, _, err := tracker.Gaps(t.Context(), 1000, nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"shapes.c: shape_{square, line}\n": true, "shape_circle: c == 'r'\n": true, `s[0] == 'v' "no such version"`: true, "!(s[0] <= '2')": true,
		"save_picture": false, "write_header": false, "size == 5": false,
	} {
		if strings.Contains(sheet, text) != want {
			t.Errorf("want %q to be there: %t\n%s", text, want, sheet)
		}
	}

	shown := map[string]int{}
	for range 2 {
		_, keys, err := tracker.Gaps(t.Context(), 12, shown)
		if err != nil || len(keys) != 1 || shown[keys[0]] > 0 {
			t.Fatalf("after %v, a small sheet has %q: %v", shown, keys, err)
		}
		shown[keys[0]]++
	}
}

func TestOverview(t *testing.T) {
	tracker := trackShapes(t, "", "xxxxx", "0.r..")
	o, err := tracker.Overview()
	if err != nil || o.Files[0] != "shapes.c" || !strings.HasPrefix(o.Harness, "int LLVMFuzzerTestOneInput(") || len(o.Samples) != 2 || string(o.Samples[0]) != "0.r.." {
		t.Errorf("got %q, %v", o, err)
	}
	if code := tracker.Parser(1000); !strings.HasPrefix(code, "static void read_record(") || strings.Contains(code, "a comment") {
		t.Errorf("the parser is\n%s", code)
	}
}
