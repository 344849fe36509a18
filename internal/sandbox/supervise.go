package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const stopGrace = 2 * time.Second

// supervise is the process between Run and its tool, outside the sandbox. It adopts the tool's
// orphans, so that none can hide, and returns the tool's status once all of them are gone.
func supervise(descriptors, fileMB, program string, argv []string) int {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	tool, err := startTool(descriptors, fileMB, program, argv)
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
	for next, wait := syscall.SIGTERM, stopGrace; ; next, wait = syscall.SIGKILL, 10*time.Millisecond {
		pids, _ := descendants(os.Getpid())
		for _, pid := range pids {
			_ = syscall.Kill(pid, next) // it may be gone
		}
		select {
		case <-allEnded:
			if status.Signaled() {
				return 128 + int(status.Signal())
			}
			return status.ExitStatus()
		case <-time.After(wait):
		}
	}
}

func startTool(descriptors, fileMB, program string, argv []string) (int, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	if size, _ := strconv.ParseUint(fileMB, 10, 32); size > 0 {
		_ = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size << 20, Max: size << 20}) // fails if the limit is lower already
	}
	count, _ := strconv.Atoi(descriptors)
	var files []uintptr
	for fd := range count {
		files = append(files, uintptr(fd))
	}
	_ = unix.CloseRange(uint(count), ^uint(0), unix.CLOSE_RANGE_CLOEXEC) // what we inherited; any kernel with Landlock can
	return syscall.ForkExec(program, argv, &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
}

// descendants returns the processes below one, and their resident bytes.
func descendants(root int) (pids []int, resident int64) {
	children, pages := map[int][]int{}, map[int]int64{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		data, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(data[bytes.LastIndexByte(data, ')')+1:]); len(fields) > 21 { // the name may hold anything
			parent, _ := strconv.Atoi(string(fields[1]))
			children[parent] = append(children[parent], pid)
			pages[pid], _ = strconv.ParseInt(string(fields[21]), 10, 64)
		}
	}
	pids, children[root] = children[root], nil
	for i := 0; i < len(pids); i++ {
		pids, resident = append(pids, children[pids[i]]...), resident+pages[pids[i]]*int64(os.Getpagesize())
	}
	return pids, resident
}
