package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CheckGuard reports why a [Guard] cannot work on this machine. Programs are then contained all the
// same, but they have no /tmp and no files beside them, and what they are denied is not reported.
func CheckGuard() error {
	_, err := listenerFlags()
	return err
}

// listenerFlags returns the flags with which a filter is installed to get a listener, or 0 and the reason.
var listenerFlags = sync.OnceValues(func() (flags uintptr, err error) {
	// Without Yama there is no such file.
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); bytes.HasPrefix(scope, []byte("3")) ||
		bytes.HasPrefix(scope, []byte("2")) && os.Geteuid() != 0 {
		return 0, errors.New("kernel.yama.ptrace_scope keeps a run's file names from being read; set it to 1")
	}
	done := make(chan error)
	var try func()
	try = func() {
		runtime.LockOSThread() // the thread and its filter end with the goroutine
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread() // but the main thread would not
			again := make(chan struct{})
			go func() { defer close(again); try() }()
			<-again
			return
		}
		// The second flag, of Linux 5.19, keeps a signal from interrupting a call that is being made for the process.
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
		listener, err := install(allow, flags)
		if errors.Is(err, unix.EINVAL) {
			flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
			listener, err = install(allow, flags)
		}
		if err == nil {
			err = unix.Close(listener)
		}
		done <- err
	}
	go try()
	if err := <-done; err != nil {
		return 0, fmt.Errorf("seccomp's user notifications are missing, or a container or WSL uses them itself (%w)", err)
	}
	return flags, nil
})

// install puts this thread under a filter, and returns the listener if the flags ask for one.
func install(code filter, flags uintptr) (listener int, err error) {
	// With this, not even root regains capabilities by executing a program.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := syscall.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	fd, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// request is struct seccomp_notif: a system call that waits for our answer.
type request struct {
	id           uint64
	tid, _       uint32
	number, arch uint32
	_            uint64
	args         [6]uint64

	listener int
	written  bool // the answer has written to the caller's memory
}

// reply is struct seccomp_notif_resp, after its id.
type reply struct {
	value int64
	errno int32 // negative
	flags uint32
}

// proceed has the kernel make the call, under Landlock's rules. The process can change its memory
// meanwhile, so what was read there must never be the reason why a call is safe.
var proceed = reply{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func outcome(value int, err error) reply {
	if err == nil {
		return reply{value: int64(value)}
	}
	errno := unix.EIO
	errors.As(err, &errno)
	return reply{errno: -int32(errno)}
}

func (r *request) control(command uintptr, arg unsafe.Pointer) (int, error) {
	for {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(r.listener), command, uintptr(arg))
		if errno == 0 {
			return int(n), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// serve answers the call that waits at a listener.
func serve(listener int, answer func(*request) reply) error {
	r := &request{listener: listener}
	_, err := r.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(r))
	if err == nil {
		_, err = r.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&struct {
			id uint64
			reply
		}{r.id, answer(r)}))
	}
	if errors.Is(err, unix.ENOENT) { // a signal came first
		return nil
	}
	return err
}

// give moves a descriptor of ours into the process, and returns its number there. It does not also
// answer the call (SECCOMP_ADDFD_FLAG_SEND): if a signal broke into that, the call would return 0.
func (r *request) give(fd int, closeOnExec bool) (int, error) {
	defer func() { _ = unix.Close(fd) }()
	add := struct {
		id                            uint64
		flags, source, number, status uint32
	}{id: r.id, source: uint32(fd)}
	if closeOnExec {
		add.status = unix.O_CLOEXEC
	}
	return r.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
}

func (r *request) copy(move func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), address uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	n, err := move(int(r.tid), []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err == nil && n < len(data) {
		return unix.EFAULT
	}
	return err
}

func (r *request) read(address uint64, into []byte) error {
	return r.copy(unix.ProcessVMReadv, address, into)
}

func (r *request) write(address uint64, data []byte) error {
	// The thread must still be waiting, or the memory may be another's.
	if _, err := r.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&r.id)); err != nil {
		return err
	}
	r.written = true
	return r.copy(unix.ProcessVMWritev, address, data)
}

// text reads a C string, in pieces that do not cross the end of a page.
func (r *request) text(address uint64) (string, error) {
	const piece = 512
	for text := []byte{}; len(text) < unix.PathMax; {
		at := address + uint64(len(text))
		more := make([]byte, piece-at%piece)
		if err := r.read(at, more); err != nil {
			return "", err
		}
		more, _, ended := bytes.Cut(more, []byte{0})
		if text = append(text, more...); ended {
			return string(text), nil
		}
	}
	return "", unix.ENAMETOOLONG
}

// descriptor returns our name for one of the process's descriptors, or for its working directory.
func (r *request) descriptor(fd int32) string {
	if fd == unix.AT_FDCWD {
		return fmt.Sprintf("/proc/%d/cwd", r.tid)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", r.tid, fd)
}
