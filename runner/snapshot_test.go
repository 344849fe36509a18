package runner

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"branchflip/internal/cctest"
	"branchflip/internal/sandbox"
	"branchflip/runner/internal/shim"
)

func stateful(t *testing.T, flags ...string) string {
	return cctest.Newest().Compile(t, "testdata/state.cc", append(flags, "-g", "-O1", "-fsanitize=fuzzer")...)
}

// reusedChild returns the process that a target with one worker would restore next, or "".
func reusedChild(t *testing.T, target *Target) string {
	pid := target.idle[len(target.idle)-1].(*forkServer).pid
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, pid))
	if err != nil {
		t.Fatal(err)
	}
	return string(children)
}

func describe(r *Result) string {
	return fmt.Sprintf("%s %v %d %q %q %v %v", r.Outcome, r.Signal, r.ExitCode, r.Stderr, r.Denied, r.Throws(), r.Counters)
}

func TestSnapshots(t *testing.T) {
	program := stateful(t)
	t.Run("NoRunFindsWhatAnotherLeft", func(t *testing.T) { testNoRunFindsWhatAnotherLeft(t, program) })
	t.Run("WhatTheGuardWritesIsPutBack", func(t *testing.T) { testWhatTheGuardWritesIsPutBack(t, program) })
	t.Run("EarlierRunsTakeNoneOfARunsTime", func(t *testing.T) { testEarlierRunsTakeNoneOfARunsTime(t, program) })
	t.Run("EarlierRunsTakeNoneOfARunsMemory", func(t *testing.T) { testEarlierRunsTakeNoneOfARunsMemory(t, program) })
	t.Run("LargeStatesAreRestored", func(t *testing.T) { testLargeStatesAreRestored(t, program) })
	t.Run("ReplaysStartFromAnUntouchedState", func(t *testing.T) { testReplaysStartFromAnUntouchedState(t, program) })
	t.Run("TheDefaultFollowsWhatRunsDo", func(t *testing.T) { testTheDefaultFollowsWhatRunsDo(t, program) })
}

func testNoRunFindsWhatAnotherLeft(t *testing.T, program string) {
	const everything = "static tls stack heap leak brk mmap reserved fd stdio rand env handler mask rounding file stat denied cores parent"
	undoable := strings.Fields(everything + " longjmp throw exit scribble")
	lasting := strings.Fields("unmap wiped close umask timer chdir limit pending keys thread code crash abort hang")
	config := Config{Program: program, Workers: 1, Timeout: 100 * time.Millisecond, Executor: ExecutorSnapshot}
	target := mustOpen(t, config)
	for _, input := range slices.Concat(undoable, lasting) {
		for _, input := range []string{input, input + " ", input, everything} {
			before, got := reusedChild(t, target), mustRun(t, target, input)
			fresh := &job{input: []byte(input), fresh: true}
			if slices.Contains(undoable, input) && before != "" && reusedChild(t, target) != before {
				t.Errorf("%q ended its process", input)
			} else if err := target.do(t.Context(), fresh); err != nil {
				t.Fatal(err)
			} else if describe(got) != describe(fresh.result) || strings.Contains(said(got), "line") {
				t.Errorf("%q gave\n%s\nand in a new process\n%s", input, describe(got), describe(fresh.result))
			}
		}
	}
}

// The third run has no page fault of its own, and the guard writes to a new page for it.
func testWhatTheGuardWritesIsPutBack(t *testing.T, program string) {
	target := mustOpen(t, Config{Program: program, Workers: 1, Executor: ExecutorSnapshot})
	for _, input := range []string{"stat", "stat", "stat ", "stat"} {
		if r := mustRun(t, target, input); r.Outcome != OK {
			t.Fatalf("got %s, %q", r.Outcome, r.Stderr)
		}
	}
}

func testEarlierRunsTakeNoneOfARunsTime(t *testing.T, program string) {
	target := mustOpen(t, Config{Program: program, Workers: 1, Timeout: 70 * time.Millisecond, Executor: ExecutorSnapshot})
	for range 6 {
		if r := mustRun(t, target, "clock"); r.Outcome != OK {
			t.Fatalf("got %s, %q", r.Outcome, r.Stderr)
		}
	}
}

func testEarlierRunsTakeNoneOfARunsMemory(t *testing.T, program string) {
	target := mustOpen(t, Config{Program: program, Workers: 1, MemoryMB: 16})
	before := reusedChild(t, target)
	if r := mustRun(t, target, "swell"); r.Outcome != OOM {
		t.Errorf("got %s, %q", r.Outcome, r.Stderr)
	}
	if r := mustRun(t, target, "static"); r.Outcome != OK || reusedChild(t, target) == before {
		t.Errorf("the next run got %s, in the process %s", r.Outcome, reusedChild(t, target))
	}
}

func testLargeStatesAreRestored(t *testing.T, program string) {
	for name, config := range map[string]Config{
		"heap":        {Program: program, Env: map[string]string{"HEAP_MB": "200"}},
		"sanitizer":   {Program: stateful(t, "-fsanitize=address")},
		"untrusted":   {Program: program, Untrusted: true},
		"uncontained": {Program: program, NoSandbox: true},
	} {
		config.Workers = 1
		target := mustOpen(t, config)
		if _, why := target.Executor(); strings.Contains(why, "Linux 6.7") && name == "sanitizer" {
			t.Log(why)
			continue
		}
		child := reusedChild(t, target)
		for i := range 40 {
			if r := mustRun(t, target, "static heap leak stdio longjmp"+strings.Repeat(" ", i%20)); r.Outcome != OK {
				t.Fatalf("%s: %s, %q", name, r.Outcome, r.Stderr)
			}
		}
		if executor, why := target.Executor(); child == "" || reusedChild(t, target) != child {
			t.Errorf("%s: the process was not kept: %s, because %s", name, executor, why)
		} else if table, err := os.ReadFile("/proc/" + strings.TrimSpace(child) + "/smaps"); err != nil || strings.Contains(string(table), " mg ") {
			t.Errorf("%s: the kernel may merge its pages, which would hide writes (%v)", name, err)
		}
	}
}

func testReplaysStartFromAnUntouchedState(t *testing.T, program string) {
	target := mustOpen(t, Config{Program: program, Workers: 1, Deterministic: true})
	first := mustRun(t, target, "static")
	for again, err := range target.Replays(t.Context(), []byte("static"), first, Repeats{Calm: 2}) {
		if err != nil || describe(again) != describe(first) {
			t.Fatalf("got %v, %v", again, err)
		}
	}
	if executor, why := target.Executor(); executor != ExecutorSnapshot || why != "1 of 1 runs could be undone" {
		t.Errorf("got %s, because %s", executor, why)
	}
}

func testTheDefaultFollowsWhatRunsDo(t *testing.T, program string) {
	for input, want := range map[string]string{"thread": "start threads", "timer": "the system call alarm", "crash": "crash"} {
		target := mustOpen(t, Config{Program: program, Workers: 1})
		for range 10 {
			mustRun(t, target, input)
		}
		if executor, why := target.Executor(); executor != ExecutorFork || !strings.Contains(why, want) || reusedChild(t, target) != "" {
			t.Errorf("%s: got %s, because %s", input, executor, why)
		}
		target.launch.snapshots.rest = 1
		for range 3 {
			mustRun(t, target, "static")
		}
		if executor, why := target.Executor(); executor != ExecutorSnapshot {
			t.Errorf("after %s: got %s, because %s", input, executor, why)
		}
	}
}

func TestAnImpossibleExecutorIsExplained(t *testing.T) {
	program := probe(t)
	for want, config := range map[string]Config{
		"unknown executor":  {Program: program, Executor: "quick"},
		"it starts threads": {Program: program, Executor: ExecutorSnapshot, Env: map[string]string{"THREAD": "1"}},
	} {
		if _, err := Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestForkStepsInWhereRestoringFails(t *testing.T) {
	program := probe(t)
	for _, call := range []uint32{unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_CLOSE_RANGE} {
		without(t, call, func(t *testing.T) {
			target := mustOpen(t, Config{Program: program, Workers: 1})
			if executor, why := target.Executor(); executor != ExecutorFork || !strings.Contains(why, sandbox.CallName(call)) {
				t.Errorf("got %s, because %s", executor, why)
			}
			for range 2 {
				if got := said(mustRun(t, target, "state")); got != "1 1 1" {
					t.Errorf("the state is %q", got)
				}
			}
			if _, err := Open(t.Context(), Config{Program: program, Executor: ExecutorSnapshot}); err == nil || !strings.Contains(err.Error(), "choose auto") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func FuzzParseRegions(f *testing.F) {
	table, _ := os.ReadFile("/proc/self/smaps")
	f.Add(table, uint64(8<<20))
	f.Fuzz(func(t *testing.T, table []byte, stackLimit uint64) {
		var end uint64
		for _, r := range parseRegions(table, stackLimit) {
			if r.Start != end || r.End <= end {
				t.Fatalf("%x follows %x", r, end)
			}
			end = r.End
		}
		if end != 1<<47-shim.Page {
			t.Fatalf("the regions end at %x", end)
		}
	})
}
