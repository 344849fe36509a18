package runner

import (
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"branchflip/internal/store"
)

// A restored run passes from a thread of ours to a server, to its child and back. When all cores are
// busy, the kernel often leaves two children on one core, and the other nearly idle. So while runs wait
// for their turn, each of those in progress claims a core, and its server and child are pinned to that.
//
// No run may learn of this, or its result could depend on the load. A server is unpinned before it
// forks, and refuses a pinned run that asks which cores it may use. A target that can read /proc is never pinned.

// claimedCores has the claims of all targets. It is as long as a unix.CPUSet.
var claimedCores [8 * unsafe.Sizeof(unix.CPUSet{})]atomic.Bool

// placement is where a server and its restored child run.
type placement struct {
	allowed unix.CPUSet // as the target's start-up left them, even if its cpuset grows; empty if it must not be pinned
	core    int         // that of the last run
	pinned  bool        // to that core
	claims  bool        // that core, for the run in progress
}

// learnCores notes the cores of a new server, if it can be pinned unseen and unpinned again.
func (s *forkServer) learnCores(held openFiles) {
	var allowed unix.CPUSet
	seesProc := s.t.config.readsProc() || held.has("/proc/")
	if !seesProc && unix.SchedGetaffinity(s.pid, &allowed) == nil && s.setAffinity(&allowed) == nil {
		s.allowed = allowed
	}
}

func (c *Config) readsProc() bool {
	return c.NoSandbox || slices.ContainsFunc(c.ReadPaths, func(path string) bool {
		path, err := store.RealPath(path)
		_, inProc := store.Below("/proc", path)
		return err != nil || inProc || path == "/"
	})
}

// wantsPinning reports that the target has one worker for each core, and more runs than workers.
func (t *Target) wantsPinning() bool {
	cores := runtime.NumCPU()
	return cores > 1 && cores == t.config.Workers && t.scheduler.hasBacklog() && !t.launch.asksForCores.Load()
}

// place pins the next restored run if that pays, and unpins it if not. The caller must then call release.
func (s *forkServer) place() error {
	if !s.t.wantsPinning() {
		return s.unpin()
	}
	own := ownCore()
	core, ok := s.claim(own)
	if !ok {
		return s.unpin()
	}
	if !s.pinned || core != s.core {
		s.core, s.pinned = core, true
		_ = s.setAffinity(only(core)) // the run is then only slower
	}
	if core != own {
		moveThread(core)
	}
	return nil
}

// claim takes the calling thread's core, or else the one of the last run, or else any that is free.
func (s *forkServer) claim(own int) (core int, ok bool) {
	try := func(core int) bool {
		s.claims = s.allowed.IsSet(core) && claimedCores[core].CompareAndSwap(false, true)
		return s.claims
	}
	if try(own) {
		return own, true
	}
	for step := range claimedCores {
		if core := (s.core + step) % len(claimedCores); try(core) {
			return core, true
		}
	}
	return 0, false
}

// release gives up the claim. The server stays pinned, since its next run will mostly get the same core.
func (s *forkServer) release() {
	if s.claims {
		s.claims = false
		claimedCores[s.core].Store(false)
	}
}

// unpin gives the server and its child all their cores again.
func (s *forkServer) unpin() error {
	s.release()
	if s.pinned && s.setAffinity(&s.allowed) != nil {
		return errWorkerDied // it is replaced by one that is not pinned
	}
	s.core, s.pinned = ownCore(), false
	return nil
}

func (s *forkServer) setAffinity(cores *unix.CPUSet) error {
	if s.child != 0 {
		if err := unix.SchedSetaffinity(s.child, cores); err != nil && err != unix.ESRCH { // its run may just have ended it
			return err
		}
	}
	return unix.SchedSetaffinity(s.pid, cores)
}

// moveThread takes the calling thread to a core, and leaves it free to go on from there.
func moveThread(core int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) == nil && unix.SchedSetaffinity(0, only(core)) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it had them a moment ago
	}
}

func only(core int) *unix.CPUSet {
	var set unix.CPUSet
	set.Set(core)
	return &set
}

// ownCore returns the core that the calling thread is on, or 0 if the kernel does not say.
func ownCore() int {
	var core uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	return int(core)
}
