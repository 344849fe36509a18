package runner

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"branchflip/internal/sandbox"
	"branchflip/runner/internal/shim"
)

// tracer is a worker that starts a process for each input, for programs that
// cannot host the fork server. Through ptrace it does from outside what that
// server does from within: it confines the process, notes abandoned frames, and
// reads the counters just before the process is gone.
type tracer struct {
	t  *Target
	ws *workspace
}

func newTracer(t *Target) (*tracer, error) {
	ws, err := newWorkspace(t)
	return &tracer{t, ws}, err
}

func (tr *tracer) close() { tr.ws.close() }

// tracee is one traced process. Only the thread that started it may control it.
type tracee struct {
	*tracer
	pid    int
	memory *os.File
	space  *addressSpace
	result *Result

	files        []loadedFile
	breakpoints  map[uint64]breakpoint
	thrown       map[int][][]stackFrame // by thread: the stacks of exceptions in flight
	threads      map[int]bool
	threadsEnded int
	faults       int
	signalled    int  // the thread that got the last signal, or else the first thread
	exited       bool // a thread has called exit

	ended, counted bool
	status         syscall.WaitStatus
}

func (tr *tracer) run(ctx context.Context, j *job) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := tr.ws.feed(j.input); err != nil {
		return err
	}
	p := &tracee{tracer: tr, result: j.result, breakpoints: map[uint64]breakpoint{}, thrown: map[int][][]stackFrame{}}
	tr.ws.guard.Confine(false)
	stopServing, err := tr.ws.guard.Serve()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopServing()) }()
	if p.pid, err = tr.t.start(tr.ws, []*os.File{tr.ws.ruleset, tr.ws.handover()}, nil, true); errors.Is(err, syscall.EPERM) {
		return fmt.Errorf("%w; without the fork server, ptrace has to be allowed", err)
	} else if err != nil {
		return err
	}
	p.threads, p.signalled = map[int]bool{p.pid: true}, p.pid

	dog := watchdog{config: &tr.t.config, ws: tr.ws, job: j}
	stopWatching := p.watch(ctx, &dog)
	if err = p.prepare(); err == nil {
		err = p.follow()
	}
	stopWatching()
	p.kill()
	closeAll(p.memory)
	if err = errors.Join(ctx.Err(), err); err != nil {
		return err
	}
	if !p.counted {
		return errWorkerDied
	}
	j.result.lost = j.result.lost || p.threadsEnded < len(p.threads) // a dying process can take threads along unseen
	p.markRun()
	j.result.Stderr, j.result.Denied = tr.ws.takeStderr(), tr.ws.guard.Denied()
	// The peak from wait4 is no use: after a vfork, it is that of our own process.
	if err := j.result.conclude(p.status, shim.Summary{}, dog.finish(0)); err != nil {
		return err
	}
	return tr.ws.resetScratch()
}

func (p *tracee) watch(ctx context.Context, dog *watchdog) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-quit:
				return
			case <-time.After(watchInterval):
			}
			if ctx.Err() != nil || dog.inspect(p.pid) != 0 {
				_ = unix.Kill(p.pid, unix.SIGKILL) // its threads still stop on their way out
			}
		}
	}()
	return func() { close(quit); <-done }
}

// wait returns the next event of a thread, or of any if tid is negative.
func (p *tracee) wait(tid int) (int, syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		got, err := syscall.Wait4(tid, &status, unix.WALL, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil || got == p.pid && !status.Stopped() {
			p.ended, p.status = true, status
		}
		return got, status, err
	}
}

func (p *tracee) kill() {
	_ = unix.Kill(-p.pid, unix.SIGKILL)
	for tid := p.pid; !p.ended; tid, _, _ = p.wait(-p.pid) {
		_ = unix.PtraceCont(tid, 0) // only a stopped thread needs it
	}
}

// prepare takes the process to its entry point, with its libraries loaded, and
// confines it there.
func (p *tracee) prepare() (err error) {
	if _, _, err := p.wait(p.pid); err != nil || p.ended {
		return errWorkerDied
	}
	if p.ws.startupRuleset != nil { // so far, it is the program that contains it
		if err := p.runToTrap(); err != nil {
			return err
		}
	}
	if p.memory, err = os.OpenFile(fmt.Sprintf("/proc/%d/mem", p.pid), os.O_RDWR, 0); err != nil {
		return err
	}
	entry := p.entryPoint()
	original := p.peek(entry)
	p.poke(entry, []byte{0xcc})
	if err := p.runToTrap(); err != nil {
		return err
	}
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(p.pid, &regs) != nil {
		return errWorkerDied
	}
	regs.Rip = entry
	if p.space, err = p.t.readAddressSpace(p.pid); err != nil {
		return err
	}
	if err := p.confine(regs); err != nil {
		return fmt.Errorf("containing the run: %w", err)
	}
	p.poke(entry, binary.LittleEndian.AppendUint64(nil, original))
	p.setBreakpoints()
	return errors.Join(unix.PtraceSetRegs(p.pid, &regs),
		unix.PtraceSetOptions(p.pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEVFORKDONE|unix.PTRACE_O_TRACEEXIT|unix.PTRACE_O_EXITKILL))
}

// runToTrap lets a starting process go on to a breakpoint, or to its next program.
func (p *tracee) runToTrap() error {
	for signal := syscall.Signal(0); signal != syscall.SIGTRAP; {
		if err := unix.PtraceCont(p.pid, int(signal)); err != nil {
			return errWorkerDied
		}
		_, status, _ := p.wait(p.pid)
		if p.ended {
			return p.t.startupError(status, p.ws)
		}
		signal = status.StopSignal()
	}
	return nil
}

func (p *tracee) entryPoint() uint64 {
	const atEntry = 9
	vector, _ := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", p.pid))
	for ; len(vector) >= 16; vector = vector[16:] {
		if binary.LittleEndian.Uint64(vector) == atEntry {
			return binary.LittleEndian.Uint64(vector[8:])
		}
	}
	return 0
}

// confine has the stopped process make the calls that a fork server's child makes itself.
func (p *tracee) confine(regs unix.PtraceRegs) (err error) {
	config := &p.t.config
	limits := map[int]uint64{unix.RLIMIT_CORE: 0, unix.RLIMIT_FSIZE: maxFileSize}
	if !p.t.launch.program.HasText("Shadow memory range") { // sanitizers go on to map terabytes
		limits[unix.RLIMIT_AS] = config.addressLimit(p.space.mapped)
	}
	if !config.NoSandbox {
		limits[unix.RLIMIT_NOFILE] = shim.OpenLimit
	}
	for resource, value := range limits {
		var old unix.Rlimit
		err = errors.Join(err, unix.Prlimit(p.pid, resource, nil, &old))
		err = errors.Join(err, unix.Prlimit(p.pid, resource, &unix.Rlimit{Cur: min(value, old.Max), Max: min(value, old.Max)}, nil))
	}

	p.poke(regs.Rip, []byte{0x0f, 0x05})
	call := func(number, a, b, c uint64) (result uint64) {
		r := regs
		r.Orig_rax, r.Rax, r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8 = ^uint64(0), number, a, b, c, 0, 0
		if err != nil {
			return 0
		}
		if unix.PtraceSetRegs(p.pid, &r) != nil || !p.step(p.pid) || unix.PtraceGetRegs(p.pid, &r) != nil {
			err = errWorkerDied
		} else if int64(r.Rax) < 0 {
			err = fmt.Errorf("system call %d: %w", number, syscall.Errno(-r.Rax))
		}
		return r.Rax
	}
	const ruleset, handover = shim.FirstFD, shim.FirstFD + 1
	if !config.NoSandbox {
		le, spare := binary.LittleEndian, regs.Rsp-8192
		lay := func(values ...any) {
			var data []byte
			for _, value := range values {
				data, _ = binary.Append(data, le, value) // all have a fixed size
			}
			p.poke(spare, data)
		}
		install := func(f []syscall.SockFilter, flags uintptr) uint64 {
			lay([2]uint64{uint64(len(f)), spare + 16}, f)
			return call(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, uint64(flags), spare)
		}
		held, heldErr := heldFiles(p.pid)
		if heldErr != nil {
			return errWorkerDied
		}
		delete(held, handover)
		lay([4]uint64{unix.LINUX_CAPABILITY_VERSION_3})
		call(unix.SYS_CAPSET, spare, spare+8, 0)
		call(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0)
		call(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
		filter, flags := sandbox.BothFilters(uint32(p.pid))
		installed := config.Untrusted && flags != 0 // for its start-up
		apart := installed || held.has("socket:")
		if apart {
			filter, _ = sandbox.Process.Filter()
		}
		if index, offset := p.t.launch.inputArg(); index > 0 {
			input := p.peek(regs.Rsp+8+8*index) + offset // argv follows argc
			for i, step := range filter {
				switch step.K {
				case sandbox.InputLow:
					filter[i].K = uint32(input)
				case sandbox.InputHigh:
					filter[i].K = uint32(input >> 32)
				}
			}
		}
		if !installed {
			if listener := install(filter, flags); flags != 0 {
				rights := unix.UnixRights(int(listener))
				// A struct msghdr, and then its one struct iovec and its control data.
				lay([7]uint64{0, 0, spare + 56, 1, spare + 72, uint64(len(rights))}, [2]uint64{spare, 1}, rights)
				call(unix.SYS_SENDMSG, handover, spare, 0)
				call(unix.SYS_CLOSE, listener, 0, 0)
			}
		}
		if apart {
			install(sandbox.Process.ChildFilter(uint32(p.pid), held.has("socket:")), 0)
		}
		call(unix.SYS_CLOSE_RANGE, ruleset, handover+uint64(len(config.Preload)), 0)
	} else { // the kernel may be too old for close_range
		for i := range 2 + len(config.Preload) {
			call(unix.SYS_CLOSE, uint64(ruleset+i), 0, 0)
		}
	}
	p.ws.guard.Confine(true)
	return err
}

// step runs one instruction of a thread, and reports that nothing else happened.
func (p *tracee) step(tid int) bool {
	if unix.PtraceSingleStep(tid) != nil {
		return false
	}
	_, status, err := p.wait(tid)
	return err == nil && status.Stopped() && status.TrapCause() == 0
}

// follow runs the process to its end.
func (p *tracee) follow() error {
	for tid, signal := p.pid, syscall.Signal(0); ; {
		_ = unix.PtraceCont(tid, int(signal)) // it may be dead or dying
		var status syscall.WaitStatus
		var err error
		if tid, status, err = p.wait(-p.pid); p.ended {
			return err
		}
		signal = status.StopSignal()
		switch event := status.TrapCause(); {
		case !status.Stopped():
			signal = 0
		case !p.threads[tid] && signal == syscall.SIGSTOP, event == unix.PTRACE_EVENT_CLONE, signal == syscall.SIGXFSZ:
			p.threads[tid], signal = true, 0
		case event == unix.PTRACE_EVENT_EXIT:
			p.threadEnds(tid)
			p.readCounters()
			signal = 0
		case event == 0 && p.atBreakpoint(tid):
			signal = 0
		case event == unix.PTRACE_EVENT_VFORK_DONE: // the child ran on this stack and these counters
			p.result.marks, signal = p.result.marks|shim.Jumped, 0
		default:
			p.signalled = tid
			p.noteSignal(signal)
		}
	}
}

func (p *tracee) readCounters() {
	p.counted = true
	for _, m := range p.space.modules {
		counters := p.result.Counters[m.FirstCounter:][:m.NumCounters]
		raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(counters))), 8*len(counters))
		if _, err := p.memory.ReadAt(raw, int64(m.bias+m.CounterAddr)); err != nil {
			p.counted = false
		}
	}
}

// peek returns 0 for memory that cannot be read.
func (p *tracee) peek(addr uint64) uint64 {
	var word [8]byte
	_, _ = p.memory.ReadAt(word[:], int64(addr))
	return binary.LittleEndian.Uint64(word[:])
}

// poke fails only if the process is dead, which the next wait reports.
func (p *tracee) poke(addr uint64, data []byte) { _, _ = p.memory.WriteAt(data, int64(addr)) }
