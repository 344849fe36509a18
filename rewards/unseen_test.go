package rewards

import (
	"fmt"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

func mustAsk(t *testing.T, target *runner.Target, seed, condition string, want bool) *questions.Truth {
	t.Helper()
	truth := truthAbout(t, buildSet(t, target, questions.Options{All: true}, seed), condition, want)
	if truth == nil {
		t.Fatalf("the seed %q makes no question about %s", seed, condition)
	}
	return truth
}

func mustNotAsk(t *testing.T, target *runner.Target, seed, condition string, want bool, why questions.Reason) {
	t.Helper()
	if set := buildSet(t, target, questions.Options{All: true}, seed); truthAbout(t, set, condition, want) != nil || set.Report.Dropped[why] == 0 {
		t.Errorf("the seed %q should have its question about %s dropped as %s: %v", seed, condition, why, set.Report.Dropped)
	}
}

var unseenExits = map[string]string{
	"B": "__builtin_longjmp",
	"M": "__builtin_longjmp with signals blocked",
	"K": "__builtin_longjmp with a handler of SIGTRAP",
	"S": "a stack switch in assembly",
	"I": "a stack switch in inline assembly",
	"U": "swapcontext",
	"L": "several cuts of one call, after swapcontext",
	"X": "a raw exit",
	"T": "a raw exit of a thread",
	"C": "a C11 thread that is still running",
	"R": "a cloned thread that is still running",
	"D": "a thread's destructor that is still running",
	"H": "a signal handler that returns elsewhere",
	"A": "longjmp from a signal stack above its target",
	"V": "vfork",
}

func TestUnseenExitsAreNotPaid(t *testing.T) {
	for i, level := range []string{"-O0", "-O2"} {
		llvm := cctest.Releases()[i%len(cctest.Releases())]
		program := llvm.Compile(t, "testdata/unseen.c", level, "-g", "-fsanitize=fuzzer")
		for _, traced := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s%s/traced=%t", llvm.Name, level, traced), func(t *testing.T) {
				t.Parallel()
				target := runnertest.Open(t, runner.Config{Program: program, NoForkServer: traced, NoSandbox: true}) // the sandbox has no vfork
				truth := mustAsk(t, target, "ab", "key != 'k'", false)
				if v := verdictFor(t, target, truth, "ak", Strict); v.Status != Inverted {
					t.Errorf("a run that switches no stack: %+v", v.Result)
				}
				for way, name := range unseenExits {
					if v := verdictFor(t, target, truth, way+"b", Strict); v.Status == Inverted || v.Flaky || v.Outcome != runner.OK && v.Outcome != runner.Exit {
						t.Errorf("%s: %+v", name, v.Result)
					}
				}
				// On a fiber, the counted side can be paid and the derived side cannot.
				mustNotAsk(t, target, "ub", "key != 'k'", false, questions.Undecidable)
				if v := verdictFor(t, target, mustAsk(t, target, "ak", "key != 'k'", true), "ub", Strict); v.Status != Inverted {
					t.Errorf("the counted side on a fiber: %+v", v.Result)
				}
			})
		}
	}
}

// In jumps, the first byte picks a jump over the conditions, and the second decides them.
const jumps = `#include <stddef.h>
static volatile int sink;
static void assembly(char way, char key) {
  __asm__ __volatile__ goto("cmpb $'a', %0; je %l1" : : "q"(way) : "cc" : out);
  if (key != 'a') sink = 1;
out:;
}
static void expression(char way, char key) {
  sink = ({ if (!key) { sink++; } if (way == 'e') goto out; 1; }) && key;
  if (key != 'e') sink = 1;
out:;
}
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size == 2) assembly(data[0], data[1]), expression(data[0], data[1]);
  return 0;
}
`

func TestJumpsInsideAFunctionAreNotPaid(t *testing.T) {
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "jumps.c", jumps), "-g", "-fsanitize=fuzzer")
	target := runnertest.Open(t, runner.Config{Program: program})
	for _, way := range []string{"a", "e"} {
		mustNotAsk(t, target, "--", "key != '"+way+"'", false, questions.Undecidable)
	}
	// Nor does the outcome count as covered. The hint has the start of the expression, not the goto.
	run, err := target.Run(t.Context(), []byte("e-"))
	if err != nil {
		t.Fatal(err)
	}
	tallies := run.Branches(target.Coverage().Lookup("jumps.c:expression")[0], &runner.Hints{Jumps: [][2]int{{9, 10}}})
	if last := tallies[len(tallies)-1]; last.Reached() {
		t.Errorf("the condition that the jump skips has the counts %+v", last)
	}
}

const coroutine = `#include <coroutine>
#include <cstddef>
static volatile int sink;
struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};
static Task work(const char *data) {
  co_await std::suspend_always{};
  if (data[1] != 'k') sink = 1;
}
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size != 3) return 0;
  if (data[2] == 'l') []() -> Task { co_return; }();
  if (data[2] != 'k') sink = 2;
  Task task = work(data);
  if (data[0] >= '1') task.handle.resume();
  if (data[0] >= '2') task.handle.resume();
  task.handle.destroy();
  return 0;
}
`

func TestSuspendedCoroutinesAreNotPaid(t *testing.T) {
	for _, flags := range [][]string{{"-O0", "-g"}, {"-O2", "-g"}, {"-O0", "-s"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			source := cctest.WriteFile(t, t.TempDir(), "coroutine.cc", coroutine)
			target := runnertest.Open(t, runner.Config{Program: cctest.Newest().Compile(t, source, append(flags, "-std=c++20", "-fsanitize=fuzzer")...)})
			if v := verdictFor(t, target, mustAsk(t, target, "2bb", "data[2] != 'k'", false), "0bk", Strict); v.Status != Inverted {
				t.Errorf("the function around a coroutine: %+v", v.Result)
			}
			mustNotAsk(t, target, "2bl", "data[1] != 'k'", false, questions.Undecidable) // it leaves the lambda suspended
			truth := mustAsk(t, target, "2bb", "data[1] != 'k'", false)
			// A stored question may have no hint that this is a coroutine.
			for _, hint := range []bool{true, false} {
				if hint && !truth.Hints.Coroutine {
					t.Errorf("the hints are %+v", truth.Hints)
				}
				truth.Hints.Coroutine = hint
				for input, paid := range map[string]bool{"0bb": false, "1bb": false, "2kb": true} {
					if v := verdictFor(t, target, truth, input, Strict); (v.Status == Inverted) != paid {
						t.Errorf("%s, with a hint %t: %+v", input, hint, v.Result)
					}
				}
			}
		})
	}
}

// In threads, an input is the number of threads that run work, then the letters that each call it on.
const threads = `#include <pthread.h>
#include <string.h>
#include <unistd.h>
static volatile int sink;
static char letters[8];
__attribute__((noinline)) static void work(char letter) {
  if (letter != 'k') sink = 1;
}
static void *run(void *arg) {
  for (char *letter = letters; *letter; letter++) work(*letter);
  return arg;
}
static void *idle(void *arg) { return pause(), arg; }
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  pthread_t thread;
  if (size < 2 || size > 8) return 0;
  memcpy(letters, data + 1, size - 1);
  if (data[0] == '1') pthread_create(&thread, NULL, idle, NULL);
  if (data[0] == '2') pthread_create(&thread, NULL, run, NULL);
  run(NULL);
  return data[0] == '2' ? pthread_join(thread, NULL) : 0;
}
`

func TestRacyCountsAreNotPaid(t *testing.T) {
	for i, update := range []string{"single", "atomic"} {
		t.Run(update, func(t *testing.T) {
			t.Parallel()
			source := cctest.WriteFile(t, t.TempDir(), "threads.c", threads)
			program := cctest.Releases()[i%len(cctest.Releases())].Compile(t, source, "-O1", "-g", "-fprofile-update="+update, "-fsanitize=fuzzer")
			target := runnertest.Open(t, runner.Config{Program: program})
			truth := mustAsk(t, target, "0b", "letter != 'k'", false)
			for input, paid := range map[string]bool{
				"0bk": true,
				"1bk": true, // the other thread does not run the function
				"2kk": true, // the count that is subtracted is 0
				"2bk": update == "atomic",
			} {
				if v := verdictFor(t, target, truth, input, Strict); (v.Status == Inverted) != paid || v.Undecided == paid {
					t.Errorf("%s: %+v", input, v.Result)
				}
			}
			if update == "atomic" {
				mustAsk(t, target, "2bb", "letter != 'k'", false)
			} else {
				mustNotAsk(t, target, "2bb", "letter != 'k'", false, questions.Undecidable)
			}
		})
	}
}
