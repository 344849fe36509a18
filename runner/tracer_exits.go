package runner

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"branchflip/runner/internal/machine"
	"branchflip/runner/internal/shim"
)

// loadedFile is any file with code in a traced process.
type loadedFile struct {
	image        *machine.Image
	bias, lo, hi uint64
}

type breakpoint struct {
	original byte
	hit      func(p *tracee, tid int, regs *unix.PtraceRegs)
	marks    shim.Marks // what the run gets if hit agrees; without hit, it gets them and the breakpoint goes
}

type stackFrame struct {
	pc, sp, callee uint64
	interrupted    bool
}

// longjmpCode is how glibc's longjmp variants load and unscramble a jmp_buf. It
// finds them in files without symbols too.
var longjmpCode = []byte{0x4c, 0x8b, 0x47, 0x30, 0x4c, 0x8b, 0x4f, 0x08, 0x48, 0x8b, 0x57, 0x38, 0x49, 0xc1, 0xc8, 0x11}

// hidesUnwinder reports a file that throws exceptions with an unwinder of its
// own that has no symbols.
func hidesUnwinder(image *machine.Image) bool {
	return image.Stripped() && image.HasText("St9exception") && image.HasText("N10__cxxabiv1") &&
		!image.Imports("_Unwind_RaiseException") && image.Symbol("_Unwind_RaiseException") == 0
}

func (p *tracee) setBreakpoints() {
	foundLongjmp := false
	for path, start := range p.space.files {
		image, err := p.t.image(path)
		if err != nil {
			continue // stack walks through it fail, and are counted as lost
		}
		lo, hi := image.Extent()
		p.files = append(p.files, loadedFile{image, start - lo, start, start + hi - lo})
		set := func(addr uint64, b breakpoint) {
			if _, known := p.breakpoints[start-lo+addr]; addr != 0 && !known {
				b.original = byte(p.peek(start - lo + addr))
				p.breakpoints[start-lo+addr] = b
				p.poke(start-lo+addr, []byte{0xcc})
			}
		}
		for _, addr := range image.FindCode(longjmpCode) {
			set(addr, breakpoint{hit: (*tracee).onLongjmp})
			foundLongjmp = true
		}
		set(image.Symbol("_Unwind_RaiseException"), breakpoint{hit: (*tracee).onThrow})
		set(image.Symbol("__cxa_begin_catch"), breakpoint{hit: (*tracee).onCatch})
		for _, name := range []string{"swapcontext", "setcontext", "_Unwind_ForcedUnwind"} {
			set(image.Symbol(name), breakpoint{marks: shim.Lost})
		}
		for _, name := range []string{"getentropy", "arc4random_buf", "_ZNSt13random_device9_M_getvalEv"} {
			set(image.Symbol(name), breakpoint{marks: shim.Random})
		}
		set(image.Symbol("getrandom"), breakpoint{hit: p.files[len(p.files)-1].onGetrandom, marks: shim.Random})
		set(image.Symbol("open"), breakpoint{hit: (*tracee).onOpen, marks: shim.Random})
		for _, trap := range trapsOf(path, image, 0) {
			set(trap.PC, breakpoint{marks: trap.Marks})
		}
		p.result.lost = p.result.lost || hidesUnwinder(image)
	}
	p.result.lost = p.result.lost || !foundLongjmp
}

// atBreakpoint handles a SIGTRAP, and reports whether it was one of ours.
func (p *tracee) atBreakpoint(tid int) bool {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil {
		return false
	}
	regs.Rip--
	b, ours := p.breakpoints[regs.Rip]
	if !ours {
		return false
	}
	if b.hit == nil {
		p.result.marks |= b.marks
		p.poke(regs.Rip, []byte{b.original})
		return unix.PtraceSetRegs(tid, &regs) == nil
	}
	b.hit(p, tid, &regs)
	p.poke(regs.Rip, []byte{b.original})
	// Another thread may slip past while the breakpoint is out.
	if unix.PtraceSetRegs(tid, &regs) != nil || !p.step(tid) || len(p.threads) > 1 && b.marks == 0 {
		p.result.lost = true
		p.readCounters() // in case that was the thread's last stop
	}
	p.poke(regs.Rip, []byte{0xcc})
	return true
}

// onGetrandom passes over the key that glibc's malloc draws for itself.
func (libc loadedFile) onGetrandom(p *tracee, _ int, regs *unix.PtraceRegs) {
	if regs.Rdi < libc.lo || regs.Rdi >= libc.hi || regs.Rsi != 8 || uint32(regs.Rdx) != unix.GRND_NONBLOCK {
		p.result.marks |= shim.Random
	}
}

func (p *tracee) onOpen(_ int, regs *unix.PtraceRegs) {
	start := string(binary.LittleEndian.AppendUint64(nil, p.peek(regs.Rdi)))
	if start == "/dev/ura" || start == "/dev/ran" {
		p.result.marks |= shim.Random
	}
}

func (p *tracee) noteSignal(signal syscall.Signal) {
	if slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP}, signal) {
		p.faults++
	}
}

// markRun adds what is known only once the process has ended.
func (p *tracee) markRun() {
	r := p.result
	if len(p.threads) > 1 {
		r.marks |= shim.Threads
	}
	if p.faults > 1 || p.faults == 1 && !p.status.Signaled() {
		r.marks |= shim.Jumped // the handler of a fault can return to any place
	}
	r.lost = r.lost || r.marks&(shim.Lost|shim.Jumped) != 0
}

func (p *tracee) onLongjmp(_ int, regs *unix.PtraceRegs) {
	const savedSP, savedPC, pointerGuard = 0x30, 0x38, 0x30
	unscramble := func(offset uint64) uint64 {
		return bits.RotateLeft64(p.peek(regs.Rdi+offset), -17) ^ p.peek(regs.Fs_base+pointerGuard)
	}
	frames, _ := p.stack(regs)
	p.abandon(frames, unscramble(savedSP), shim.Left)
	p.result.addExit(p.space, shim.Exit{PC: unscramble(savedPC) - 1, Kind: shim.Resumed, Times: 1})
}

func (p *tracee) onThrow(tid int, regs *unix.PtraceRegs) {
	frames, _ := p.stack(regs)
	p.thrown[tid] = append(p.thrown[tid], frames)
}

func (p *tracee) onCatch(tid int, regs *unix.PtraceRegs) {
	n := len(p.thrown[tid])
	if n == 0 {
		p.result.lost = true
		return
	}
	frames, catcher := p.thrown[tid][n-1], regs.Rsp+8
	p.thrown[tid] = p.thrown[tid][:n-1]
	if slices.ContainsFunc(frames, func(f stackFrame) bool { return f.sp == catcher }) {
		p.abandon(frames, catcher, shim.Landed)
	} else {
		p.result.lost = true // std::terminate, after cleanups that we did not see
	}
}

// abandon notes the frames up to a stack pointer; last is the kind of the frame there.
func (p *tracee) abandon(frames []stackFrame, limit uint64, last shim.ExitKind) {
	for _, f := range frames {
		if f.sp > limit {
			return
		}
		e := shim.Exit{PC: f.pc, Callee: f.callee, Kind: shim.Left, Times: 1}
		if f.interrupted {
			e.Kind = shim.Interrupted
		} else if f.sp == limit {
			e.Kind = last
		}
		p.result.addExit(p.space, e)
	}
	if n := len(frames); limit != ^uint64(0) && (n == 0 || frames[n-1].sp < limit) {
		p.result.lost = true
	}
}

func (p *tracee) threadEnds(tid int) {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil {
		p.result.lost = true
		return
	}
	frames, complete := p.stack(&regs)
	p.abandon(frames, ^uint64(0), shim.Left)
	p.result.lost = p.result.lost || !complete || len(p.thrown[tid]) > 0
	p.threadsEnded++
	// The trace is that of the thread which ended the process, not of those that it took along.
	exits := regs.Orig_rax == unix.SYS_EXIT_GROUP
	if p.exited || !exits && tid != p.signalled {
		return
	}
	p.exited, p.result.trace = exits, nil
	for _, f := range frames[:min(len(frames), len(shim.Journal{}.Trace))] {
		if at := p.space.resolve(f.pc); at.module != nil {
			p.result.trace = append(p.result.trace, at)
		}
	}
}

// stack returns a thread's frames, innermost first, and whether that is all of them.
func (p *tracee) stack(start *unix.PtraceRegs) (frames []stackFrame, complete bool) {
	const maxDepth = 1 << 14
	regs := machine.Registers{PC: start.Rip, SP: start.Rsp, BP: start.Rbp}
	for f := (stackFrame{pc: regs.PC, sp: regs.SP, interrupted: true}); len(frames) < maxDepth; {
		frames = append(frames, f)
		at := slices.IndexFunc(p.files, func(file loadedFile) bool { return file.lo <= f.pc && f.pc < file.hi })
		if at < 0 {
			break
		}
		file, ok := p.files[at], false
		if regs, ok = file.image.Caller(f.pc-file.bias, regs, p.peek); !ok || regs.PC == 0 {
			return frames, ok
		}
		f = stackFrame{pc: regs.PC - 1, sp: regs.SP, callee: file.bias + file.image.FunctionStart(f.pc-file.bias)}
	}
	return frames, false
}
