package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// The time from SIGTERM to SIGKILL. A fuzzer has its state to write.
const stopGrace, fuzzerGrace = 2 * time.Second, 10 * time.Second

// supervision is what Run tells the process that supervises its tool.
type supervision struct {
	// Descriptors counts those of the tool. The next is for telling of denials.
	Descriptors, FileMB  int
	Fuzzer, FixAddresses bool
	// Plan is for the guard, if there is one. It is in this process so that a fuzzer goes on while Run's is stopped.
	Plan *Plan
	Host host
}

// supervise is the process between Run and its tool, outside the sandbox. It adopts the tool's
// orphans, so that none can hide, and returns the tool's status once all of them are gone.
func supervise(settings, program string, argv []string) int {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	var s supervision
	tool, err := 0, json.Unmarshal([]byte(settings), &s)
	var guard *Guard
	if err == nil && s.Plan != nil {
		guard, err = s.guard()
	}
	if err == nil {
		tool, err = s.start(program, argv, guard)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "starting %s: %v\n", program, err)
		return 127
	}
	var status syscall.WaitStatus
	toolEnded, allEnded := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(allEnded)
		for {
			var ended syscall.WaitStatus
			if pid, err := syscall.Wait4(-1, &ended, 0, nil); pid == tool {
				status, tool = ended, 0
				close(toolEnded)
			} else if errors.Is(err, syscall.ECHILD) {
				return
			}
		}
	}()
	select {
	case <-stop:
	case <-toolEnded:
	}
	awaited, wait := allEnded, stopGrace
	if s.Fuzzer { // it leaves stopped processes, which only SIGKILL ends
		awaited, wait = toolEnded, fuzzerGrace
	}
	for next := syscall.SIGTERM; !closesWithin(allEnded, time.Millisecond); next, awaited, wait = syscall.SIGKILL, allEnded, 10*time.Millisecond {
		pids, _ := descendants(os.Getpid())
		for _, pid := range pids {
			_ = syscall.Kill(pid, next) // it may be gone
		}
		closesWithin(awaited, wait)
	}
	if !status.Signaled() {
		return status.ExitStatus()
	} else if s.Fuzzer {
		dieOf(status.Signal())
	}
	return 128 + int(status.Signal())
}

func closesWithin(c chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

// dieOf ends this process by a signal, without Go's handler and without a core file.
func dieOf(signal syscall.Signal) {
	var byDefault [4]uint64 // struct sigaction
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0)
	_, _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Tgkill(os.Getpid(), unix.Gettid(), signal)
}

// guard answers the tool's calls for as long as this process lives.
func (s supervision) guard() (*Guard, error) {
	guard, err := newGuard(*s.Plan, s.Host)
	if err != nil {
		return nil, err
	}
	denials := os.NewFile(uintptr(s.Descriptors), "denials")
	guard.onDenial = func(sentence string) { _, _ = fmt.Fprintln(denials, sentence) } // Run's process may be gone
	guard.Confine(true)
	go func() {
		for {
			if _, err := guard.Wait(nil, time.Hour); err != nil {
				guard.onDenial(fmt.Sprintf("the sandbox denied all files, after an error in %v", err))
				guard.Close()
				return
			}
		}
	}()
	return guard, nil
}

func (s supervision) start(program string, argv []string, guard *Guard) (int, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	if size := uint64(s.FileMB) << 20; size > 0 {
		_ = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: size}) // fails if the limit is lower already
	}
	var files []uintptr
	for fd := range s.Descriptors {
		files = append(files, uintptr(fd))
	}
	if guard != nil {
		files = append(files, guard.Handover.Fd())
	}
	if s.FixAddresses {
		restore, _ := FixAddresses() // doctor says if that is forbidden
		defer restore()
	}
	_ = unix.CloseRange(uint(s.Descriptors), ^uint(0), unix.CLOSE_RANGE_CLOEXEC) // what we inherited; any kernel with Landlock can
	return syscall.ForkExec(program, argv, &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
}

// descendants returns the processes below one, parents first, and their resident bytes.
func descendants(root int) (pids []int, resident int) {
	children, sizes := map[int][]int{}, map[int]int{}
	all, _ := procfs.AllProcs() // without /proc, nothing could have been started
	for _, process := range all {
		if stat, err := process.Stat(); err == nil { // or else it has ended
			children[stat.PPID], sizes[stat.PID] = append(children[stat.PPID], stat.PID), stat.ResidentMemory()
		}
	}
	pids, children[root] = children[root], nil
	for i := 0; i < len(pids); i++ {
		pids, resident = append(pids, children[pids[i]]...), resident+sizes[pids[i]]
	}
	return pids, resident
}
