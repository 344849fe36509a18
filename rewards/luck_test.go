package rewards

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/questions"
	"branchflip/runner"
)

// tosses takes a letter from a pipe in each run, so that a test decides how luck
// falls: h and H are heads, on two different paths, and t is tails.
const tosses = `#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
static volatile int sink;
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  char coin = 't';
  if (size == 1 && data[0] == '?') read(open(getenv("TOSSES"), O_RDONLY | O_NONBLOCK), &coin, 1);
  if (coin == 'H') sink = 1;
  if (coin != 't') sink = 2;
  return 0;
}
`

func TestLuckIsSeldomPaid(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tosses")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = pipe.Close() }()
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "tosses.c", tosses), "-g", "-O1", "-fsanitize=fuzzer")
	target := openTarget(t, runner.Config{Program: program, ReadPaths: []string{path}, Env: map[string]string{"TOSSES": path}})
	truth := truthAbout(t, buildSet(t, target, questions.Options{All: true}, "a"), "coin != 't'", true)

	for _, c := range []struct {
		tosses      string // all that the scorer should use
		paid, flaky bool
	}{
		{"t", false, false},
		{"ht", false, true},
		{"hh", true, false},
		{"hHt", false, true},
		{"hHhhht", false, true},
		{"hHhhhh", true, false},
	} {
		const spare = "hhhhhhhh"
		if _, err := pipe.WriteString(c.tosses + spare); err != nil {
			t.Fatal(err)
		}
		v := verdictFor(t, target, truth, "?", Strict)
		left := make([]byte, 64)
		n, err := pipe.Read(left)
		if err != nil {
			t.Fatal(err)
		}
		if used := strings.TrimSuffix(c.tosses+spare, string(left[:n])); used != c.tosses || (v.Score == 2) != c.paid || v.Flaky != c.flaky {
			t.Errorf("got %+v after the tosses %q; want paid %t and flaky %t after %q", v.Result, used, c.paid, c.flaky, c.tosses)
		}
	}
}
