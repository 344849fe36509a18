package runner

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// startupLimit bounds what a target does before it reads an input, in wall-clock time.
const startupLimit = 2 * time.Minute

// resident is a target's process that stays between runs. It is reached through two pipes and shared memory.
type resident struct {
	t   *Target
	ws  *workspace
	pid int

	requests, replies *os.File
	memory            []byte
}

// connect makes the memory and the pipes, and returns the process's ends in that order. The caller closes those, also after an error.
func (p *resident) connect(memorySize int) (theirs [3]*os.File, err error) {
	if theirs[0], p.memory, err = sealedMemory(memorySize); err != nil {
		return theirs, err
	}
	if theirs[1], p.requests, err = blockingPipe(); err != nil {
		return theirs, err
	}
	p.replies, theirs[2], err = blockingPipe()
	return theirs, err
}

func memoryFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// sealedMemory returns shared memory that the other side cannot shrink under us.
func sealedMemory(size int) (file *os.File, memory []byte, err error) {
	if file, err = memoryFile("branchflip-counters"); err != nil {
		return nil, nil, err
	}
	if err := file.Truncate(int64(size)); err != nil {
		return file, nil, err
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL); err != nil {
		return file, nil, err
	}
	memory, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return file, memory, os.NewSyscallError("mmap", err)
}

// blockingPipe keeps a pipe out of Go's poller, whose hand-over between threads
// would add to the latency of every run.
func blockingPipe() (r, w *os.File, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "pipe"), os.NewFile(uintptr(fds[1]), "pipe"), nil
}

// startupTimer returns a function that fails once startupLimit has passed.
func (p *resident) startupTimer() func() error {
	deadline := time.Now().Add(startupLimit)
	return func() error {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s was still starting after %v; check its args", p.t.config.Name, startupLimit)
		}
		return nil
	}
}

// kill ends the process with its group, and returns how it ended.
func (p *resident) kill() (status syscall.WaitStatus) {
	if p.pid == 0 {
		return 0
	}
	_ = unix.Kill(-p.pid, unix.SIGKILL)
	for {
		if _, err := syscall.Wait4(p.pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			p.pid = 0
			return status
		}
	}
}

// close leaves a resident that can start again.
func (p *resident) close() {
	p.kill()
	closeAll(p.requests, p.replies)
	if p.memory != nil {
		_ = unix.Munmap(p.memory)
	}
	if p.ws != nil {
		p.ws.close()
	}
	*p = resident{t: p.t}
}
