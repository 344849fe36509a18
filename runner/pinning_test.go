package runner

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestPinning(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("nothing is pinned on one core")
	}
	program := stateful(t)
	t.Run("OnlyUnderLoad", func(t *testing.T) { testOnlyUnderLoad(t, program) })
	t.Run("NoRunLearnsOfIt", func(t *testing.T) { testNoRunLearnsOfIt(t, program) })
	t.Run("ALongRunIsUnpinned", func(t *testing.T) { testALongRunIsUnpinned(t, program) })
	t.Run("EveryClaimIsGivenUp", func(t *testing.T) { testEveryClaimIsGivenUp(t, program) })
	t.Run("NotWhereProcWouldShowIt", func(t *testing.T) {
		for _, config := range []Config{{NoSandbox: true}, {ReadPaths: []string{"/proc"}}, {ReadPaths: []string{"/"}}, {Env: map[string]string{"HOLD": "/proc/self/status"}}} {
			testNeverPinned(t, program, config)
		}
	})
	t.Run("NotWithCoresToSpare", func(t *testing.T) { testNeverPinned(t, program, Config{Workers: runtime.NumCPU() - 1}) })
	without(t, unix.SYS_SCHED_SETAFFINITY, func(t *testing.T) { testNeverPinned(t, program, Config{}) })
}

func coresOf(t *testing.T, pid int) int {
	t.Helper()
	var cores unix.CPUSet
	if err := unix.SchedGetaffinity(pid, &cores); err != nil {
		t.Fatal(err)
	}
	return cores.Count()
}

// crowded opens a target that takes other runs to be waiting, and returns its only server too.
func crowded(t *testing.T, program string, config Config) (*Target, *forkServer) {
	t.Helper()
	config.Program, config.Workers, config.Timeout = program, cmp.Or(config.Workers, runtime.NumCPU()), 200*time.Millisecond
	target := mustOpen(t, config)
	target.scheduler.unfinished.Add(int64(runtime.NumCPU() + 1))
	return target, target.idle[0].(*forkServer)
}

// pinned is crowded, after a run that has left the server pinned.
func pinned(t *testing.T, program string) (*Target, *forkServer) {
	t.Helper()
	target, server := crowded(t, program, Config{})
	for range 100 { // on a busy machine, a run may take long enough to be let go
		if mustRun(t, target, "static"); coresOf(t, server.pid) == 1 && coresOf(t, server.child) == 1 {
			return target, server
		}
	}
	t.Fatal("the server and its child were not pinned")
	return nil, nil
}

func testOnlyUnderLoad(t *testing.T, program string) {
	target, server := pinned(t, program)
	target.scheduler.unfinished.Store(0)
	mustRun(t, target, "static")
	if parent, child := coresOf(t, server.pid), coresOf(t, server.child); parent != runtime.NumCPU() || child != parent {
		t.Errorf("without a backlog, the server has %d cores and its child %d", parent, child)
	}
}

func testNoRunLearnsOfIt(t *testing.T, program string) {
	want := fmt.Sprint(runtime.NumCPU(), " cores")
	for name, jobs := range map[string][]*job{
		"restored":        {{input: []byte("cores")}},
		"forked":          {{input: []byte("cores"), fresh: true}},
		"after a refusal": {{input: []byte("thread cores")}},
		"in a new child":  {{input: []byte("crash")}, {input: []byte("forked")}},
	} {
		target, _ := pinned(t, program)
		for _, j := range jobs {
			if err := target.do(t.Context(), j); err != nil {
				t.Fatal(err)
			}
		}
		if r := jobs[len(jobs)-1].result; r.Outcome != OK || said(r) != want {
			t.Errorf("%s: got %s, %q", name, r.Outcome, r.Stderr)
		}
	}

	target, _ := pinned(t, program)
	for range 20 {
		if r := mustRun(t, target, "cores"); said(r) != want {
			t.Fatalf("got %s, %q", r.Outcome, r.Stderr)
		}
	}
	if executor, why := target.Executor(); executor != ExecutorSnapshot || target.wantsPinning() {
		t.Errorf("a target that always asks must keep its snapshots and go unpinned, but got %s, because %s", executor, why)
	}
}

func testALongRunIsUnpinned(t *testing.T, program string) {
	target, server := pinned(t, program)
	for range 10 { // a thread that is held up may find the run over at its first look
		if r := mustRun(t, target, "nap"); r.Outcome == OK && coresOf(t, server.pid) == runtime.NumCPU() && coresOf(t, server.child) == runtime.NumCPU() {
			return
		}
	}
	t.Error("the server or its child stayed pinned")
}

func testNeverPinned(t *testing.T, program string, config Config) {
	target, server := crowded(t, program, config)
	for _, input := range []string{"static", "nap", "thread", "static"} {
		if r := mustRun(t, target, input); r.Outcome != OK || coresOf(t, server.pid) != runtime.NumCPU() {
			t.Errorf("%q with %+v: got %s on %d cores", input, config, r.Outcome, coresOf(t, server.pid))
		}
	}
}

func TestAMovedThreadKeepsItsCores(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if moveThread(ownCore()); coresOf(t, 0) != runtime.NumCPU() {
		t.Errorf("it has %d cores", coresOf(t, 0))
	}
}

func testEveryClaimIsGivenUp(t *testing.T, program string) {
	target, _ := crowded(t, program, Config{Executor: ExecutorSnapshot})
	var runs sync.WaitGroup
	for i := range 3 * runtime.NumCPU() {
		runs.Go(func() {
			for n := range 50 {
				if _, err := target.Run(t.Context(), []byte([]string{"static", "heap", "crash", "thread", "tls"}[(i+n)%5])); err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()

	// Each core can be had once.
	allowed, claimed := target.idle[0].(*forkServer).allowed, map[int]bool{}
	for range runtime.NumCPU() + 1 {
		s := &forkServer{placement: placement{allowed: allowed}}
		if core, ok := s.claim(ownCore()); ok && (claimed[core] || !allowed.IsSet(core)) {
			t.Errorf("got core %d after %v", core, claimed)
		} else if ok {
			s.core, claimed[core] = core, true
			t.Cleanup(s.release)
		}
	}
	if len(claimed) != runtime.NumCPU() {
		t.Errorf("only the cores %v were free", claimed)
	}
}
