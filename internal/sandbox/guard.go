package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// maxDenials is how many different denials are reported at once.
const maxDenials = 8

// A Plan says what a Guard's processes may do.
type Plan struct {
	Profile Profile
	Rules   Rules
	// Startup has the rules until Confine is called, when processes may do as a fuzzer does.
	// If it is nil, they may do anything until then.
	Startup Rules
	// Scratch is a writable directory of the rules, which also holds the processes' own /tmp.
	Scratch string
	// Program is the one whose neighbours may be read.
	Program string
}

// A Guard stands outside the sandbox and answers the system calls that a filter refers to it: those
// that name a file, and those that are denied. So it can give any program, also a static one, a /tmp of
// its own without a namespace, and can say what was denied. A run that makes no such call never meets it.
//
// The process that installs the filter sends the listener through Handover. Only one
// goroutine may call Wait at a time. A nil Guard guards nothing.
type Guard struct {
	Handover *os.File

	files       *files
	socket, abi int
	startup     stage
	confined    stage
	onDenial    func(string) // may be nil

	mu       sync.Mutex
	listener int // -1 while there is none
	stage    *stage
	denied   []string
	answered uint64
	writes   uint64
}

// stage is what processes may do for a time. A nil field forbids nothing.
type stage struct {
	calls *bpf.VM
	rules Rules
}

// NewGuard returns a guard whose processes are starting up. The caller must Close it.
func NewGuard(plan Plan) (*Guard, error) { return newGuard(plan, thisHost()) }

// host is what a guard has to know of the process that it works for.
type host struct {
	ABI      int // Landlock's
	Home     string
	KeyFiles []string
}

func thisHost() host {
	abi, _ := landlockABI() // without Landlock, there is no ruleset and so no guard
	return host{abi, os.Getenv("HOME"), keyFiles()}
}

func newGuard(plan Plan, h host) (_ *Guard, err error) {
	g := &Guard{abi: h.ABI, listener: -1, confined: stage{rules: plan.Rules.resolved()}}
	if g.confined.calls, err = plan.Profile.machine(); err == nil && plan.Startup != nil {
		g.startup.rules = plan.Startup.resolved()
		g.startup.calls, err = Fuzzer.machine()
	}
	if g.stage = &g.startup; err != nil {
		return nil, err
	}
	if g.files, err = openFiles(plan, g.confined.rules, g.startup.rules); err != nil {
		return nil, err
	}
	g.files.neighbours = neighboursOf(plan.Program, h)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		g.files.close()
		return nil, err
	}
	g.socket, g.Handover = pair[0], os.NewFile(uintptr(pair[1]), "handover")
	return g, nil
}

// Close makes the calls of any process that is left fail.
func (g *Guard) Close() {
	if g != nil {
		g.setListener(-1)
		g.files.close()
		_, _ = unix.Close(g.socket), g.Handover.Close()
	}
}

// Confine ends the start-up if its argument is true, and begins another if not.
func (g *Guard) Confine(confined bool) {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stage = &g.startup; confined {
		g.stage = &g.confined
	}
}

// Denied returns, and forgets, sentences that each name something that was denied, and the cure.
func (g *Guard) Denied() (denied []string) {
	if g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		denied, g.denied = g.denied, nil
	}
	return denied
}

// Answered returns how many calls have been answered.
func (g *Guard) Answered() uint64 {
	if g == nil {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.answered
}

// Writes returns how many answers have written to the caller's memory.
func (g *Guard) Writes() uint64 {
	if g == nil {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.writes
}

// Busy calls look while no call is being answered, and reports that a process was then waiting for the guard.
func (g *Guard) Busy(look func()) bool {
	if g == nil {
		look()
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	look()
	fds := []unix.PollFd{{Fd: int32(g.listener), Events: unix.POLLIN}}
	_, err := unix.Poll(fds, 0)
	return err == nil && fds[0].Revents&unix.POLLIN != 0
}

// Wait answers calls until a file, which may be nil, can be read, which it reports, or until the time is up.
func (g *Guard) Wait(file *os.File, limit time.Duration) (ready bool, err error) {
	return g.wait(file, limit, false)
}

// WaitInPlace is Wait for a short time, during which other goroutines do not get this one's processor. Once Go's
// scheduler has handed a processor on, it looks again every few microseconds, which costs a run a tenth of its time.
func (g *Guard) WaitInPlace(file *os.File, limit time.Duration) (ready bool, err error) {
	return g.wait(file, limit, true)
}

func poll(fds []unix.PollFd, limit time.Duration, inPlace bool) (err error) {
	timeout := unix.NsecToTimespec(int64(limit))
	if !inPlace {
		_, err = unix.Ppoll(fds, &timeout, nil)
	} else if _, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0); errno != 0 {
		err = errno
	}
	return err
}

func (g *Guard) wait(file *os.File, limit time.Duration, inPlace bool) (ready bool, err error) {
	fds := [3]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}, {Fd: -1, Events: unix.POLLIN}, {Fd: -1, Events: unix.POLLIN}}
	for deadline := time.Now().Add(limit); err == nil && limit > 0; limit = time.Until(deadline) {
		if g != nil {
			if fds[1].Fd = int32(g.listener); g.listener < 0 {
				fds[2].Fd = int32(g.socket)
			} else {
				fds[2].Fd = -1
			}
		}
		switch err = poll(fds[:], limit, inPlace); {
		case errors.Is(err, unix.EINTR):
			err = nil
		case err != nil:
		case fds[0].Revents != 0:
			return true, nil
		case fds[1].Revents&unix.POLLIN != 0:
			g.mu.Lock()
			g.answered, err = g.answered+1, serve(g.listener, g.answer)
			g.mu.Unlock()
		case fds[1].Revents != 0: // its processes have ended
			g.setListener(-1)
		case fds[2].Revents != 0:
			err = g.receiveListener()
		}
	}
	if err != nil {
		return false, fmt.Errorf("answering a sandbox's system calls: %w", err)
	}
	return false, nil
}

// Serve answers calls in the background until stop is called. If that fails, the calls fail too.
func (g *Guard) Serve() (stop func() error, err error) {
	if g == nil {
		return func() error { return nil }, nil
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	quit, done := os.NewFile(uintptr(fd), "eventfd"), make(chan error)
	go func() {
		var err error
		for ready := false; !ready && err == nil; {
			ready, err = g.Wait(quit, time.Hour)
		}
		g.setListener(-1)
		done <- err
	}()
	return func() error {
		_, err := quit.Write(binary.NativeEndian.AppendUint64(nil, 1))
		return errors.Join(err, <-done, quit.Close())
	}, nil
}

func (g *Guard) setListener(fd int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.listener >= 0 {
		_ = unix.Close(g.listener)
	}
	g.listener = fd
}

func (g *Guard) receiveListener() error {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(g.socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return err
	} else if n < unix.CmsgLen(4) {
		return unix.EMFILE // the kernel drops a descriptor for which there is no room
	}
	fd := int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))
	// From Linux 6.6 on, the two sides then take turns on one CPU, which is several times as fast.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	g.setListener(fd)
	return nil
}

// answer decides a call. Whether it may proceed depends on its registers alone.
func (g *Guard) answer(r *request) reply {
	defer func() {
		if r.written {
			g.writes++
		}
	}()
	errno := g.stage.refusal(r)
	if call, ok := fileCalls[r.number]; ok {
		if made, ok := g.onFiles(r, call, errno == 0); ok {
			switch failure := unix.Errno(-made.errno); failure {
			case unix.EMFILE, unix.ENFILE, unix.ENOSPC, unix.EDQUOT, unix.ENOMEM: // which may be ours
				g.deny(r, fmt.Sprintf("a temporary file (%v)", failure), "keep fewer files, make room for them, or pass --no-sandbox")
			}
			return made
		}
	}
	switch {
	case r.number == unix.SYS_RT_SIGACTION:
		restartAfter(r)
		return proceed
	case errno == 0:
		return proceed
	case r.number == unix.SYS_SOCKETPAIR && int32(r.args[0]) == unix.AF_UNIX && r.args[1]&socketType == unix.SOCK_DGRAM:
		return outcome(0, datagramPair(r))
	case r.number == unix.SYS_MEMFD_CREATE:
		return outcome(g.files.unnamed(r))
	case r.number == unix.SYS_IOCTL, r.number == unix.SYS_PRCTL: // programs try these, and expect to hear no
	default:
		g.deny(r, CallName(r.number), callCure)
	}
	return outcome(0, errno)
}

const callCure = "do without it, or pass --no-sandbox"

func denial(what, cure string) string { return fmt.Sprintf("the sandbox denied %s: %s", what, cure) }

// CallDenial returns the sentence with which a guard reports a system call that it has denied.
func CallDenial(number uint32) string { return denial(CallName(number), callCure) }

// CallName words a system call for a message.
func CallName(number uint32) string {
	switch name := arch.X86_64.SyscallNumbers[int(number)]; name {
	case "clone", "fork", "vfork":
		return "starting a process (fork)"
	case "":
		return fmt.Sprint("the system call number ", number)
	default:
		return "the system call " + name
	}
}

// refusal runs the stage's filter as the kernel would.
func (s *stage) refusal(r *request) unix.Errno {
	if s.calls == nil {
		return 0
	}
	words := []uint32{r.number, r.arch, 0, 0}
	for _, arg := range r.args {
		words = append(words, uint32(arg), uint32(arg>>32))
	}
	data := make([]byte, 0, 4*len(words))
	for _, word := range words {
		data = binary.BigEndian.AppendUint32(data, word) // the machine is one for packets
	}
	verdict, err := s.calls.Run(data)
	if err != nil {
		return unix.EPERM
	}
	return unix.Errno(verdict & unix.SECCOMP_RET_DATA)
}

// bystanders are the programs beside a target in a fuzzer's sandbox. They do well without what they are denied.
var bystanders = []string{"afl-fuzz", "llvm-symbolizer", "addr2line"}

func (g *Guard) deny(r *request, what, cure string) {
	sentence := denial(what, cure)
	if len(g.denied) >= maxDenials || slices.Contains(g.denied, sentence) {
		return
	}
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", r.tid)) // one that is unknown is reported
	if slices.ContainsFunc(bystanders, func(name string) bool { return strings.Contains(filepath.Base(program), name) }) && program != g.files.program {
		return
	}
	if g.denied = append(g.denied, sentence); g.onDenial != nil {
		g.onDenial(sentence)
	}
}

// restartAfter adds SA_RESTART to a handler that is being installed. A signal interrupts a call that waits
// for the guard, so libFuzzer's alarm would otherwise make an open fail now and then, with EINTR.
func restartAfter(r *request) {
	const flagsOffset, restart = 8, 0x10000000
	var flags [8]byte
	if at := r.args[1] + flagsOffset; r.args[1] != 0 && r.read(at, flags[:]) == nil {
		_ = r.write(at, binary.NativeEndian.AppendUint64(nil, binary.NativeEndian.Uint64(flags[:])|restart)) // the kernel reports a bad address
	}
}

// datagramPair makes a pair that keeps messages apart as datagram sockets do. Those could send to any other local socket.
func datagramPair(r *request) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|int(r.args[1]&unix.SOCK_NONBLOCK), 0)
	if err != nil {
		return err
	}
	var theirs [2]int32
	for i, fd := range pair {
		given, failure := r.give(fd, r.args[1]&unix.SOCK_CLOEXEC != 0)
		theirs[i], err = int32(given), errors.Join(err, failure)
	}
	if err != nil {
		return err
	}
	return r.write(r.args[3], unsafe.Slice((*byte)(unsafe.Pointer(&theirs)), unsafe.Sizeof(theirs)))
}
