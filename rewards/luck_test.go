package rewards

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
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
	target := runnertest.Open(t, runner.Config{Program: program, ReadPaths: []string{path}, Env: map[string]string{"TOSSES": path}})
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

// In coins, the first byte of an input picks a source of luck, and a second byte of 1 loads the coin.
const coins = `#include <fcntl.h>
#include <random>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>
static volatile int sink;
static unsigned toss(char source) {
  unsigned coin = 0;
  timespec now;
  switch (source) {
  case 'g': getrandom(&coin, 1, 0); break;
  case 's': syscall(SYS_getrandom, &coin, 1, 0); break;
  case 'u': read(open("/dev/urandom", O_RDONLY), &coin, 1); break;
  case 'f': return getc(fopen("/dev/urandom", "r"));
  case 'd': return std::random_device()();
  case 'r': while (!_rdrand32_step(&coin)) continue; break;
  case 'c': return __builtin_parityll(__rdtsc());
  case 'n': clock_gettime(CLOCK_MONOTONIC, &now); return __builtin_parityl(now.tv_nsec);
  case 't': return time(nullptr);
  case 'T': return time(nullptr) + 1;
  case 'p': return getpid();
  case 'R': srand(time(nullptr)); return __builtin_parity(rand());
  }
  return coin;
}
#ifdef AT_START
static unsigned started;
extern "C" int LLVMFuzzerInitialize(int *, char ***) { return started = time(nullptr), 0; }
#define toss(source) ((source) == 't' ? started : (source) == 'T' ? started + 1 : 0)
#endif
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  unsigned coin = size == 2 ? toss(data[0]) | (data[1] == '1') : 0;
  if (coin & 1) sink = 1;
  return 0;
}
`

func TestNoSourceOfLuckIsPaid(t *testing.T) {
	source := cctest.WriteFile(t, t.TempDir(), "coins.cc", coins)
	program := cctest.Newest().Compile(t, source, "-g", "-O1", "-mrdrnd", "-fsanitize=fuzzer")
	for sources, config := range map[string]runner.Config{
		"gsufdrcntTpR": {Program: program},
		"grufd":        {Program: program, NoForkServer: true},
		"r":            {Program: program, Deterministic: true},
		"tT":           {Program: cctest.Newest().Compile(t, source, "-g", "-DAT_START", "-mrdrnd", "-fsanitize=fuzzer")},
	} {
		target := runnertest.Open(t, config)
		truth := mustAsk(t, target, "-0", "coin & 1", true)
		for _, source := range sources {
			// A coin passes 21 tosses once in two million times, and two tosses once in four.
			for range 12 {
				if v := verdictFor(t, target, truth, fmt.Sprintf("%c0", source), Strict); v.Status == Inverted {
					t.Errorf("%c of %s: luck was paid", source, sources)
				}
			}
			if v := verdictFor(t, target, truth, fmt.Sprintf("%c1", source), Strict); v.Status != Inverted {
				t.Errorf("%c of %s: an answer that needs no luck got %+v", source, sources, v.Result)
			}
		}
		// Whichever way the seed's coin falls, the other side is no question.
		set := buildSet(t, target, questions.Options{All: true}, sources[:1]+"0")
		if truthAbout(t, set, "coin & 1", true) != nil || truthAbout(t, set, "coin & 1", false) != nil || set.Report.Dropped[questions.Unstable] == 0 {
			t.Errorf("%s: a question about luck is asked; dropped %v", sources, set.Report.Dropped)
		}
	}
}
