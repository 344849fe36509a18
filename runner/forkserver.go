package runner

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"branchflip/internal/sandbox"
	"branchflip/runner/internal/shim"
)

// forkServer is a worker that keeps the initialised target waiting, and has it
// run each input in a new child or in one that it restores.
type forkServer struct {
	resident
	placement

	control         *shim.Control
	journal         *shim.Journal
	counters        [][]uint64 // by module, in memory
	space           *addressSpace
	deniedAtStartup []string
	untrapped       shim.Marks // what no trap would show, and any run may have done
	guardWrites     uint64     // how many there had been when the last restored run began
	child           int        // the process that is restored, or 0
}

func startServer(ctx context.Context, t *Target, variant int) (_ *forkServer, err error) {
	s := &forkServer{resident: resident{t: t}}
	if s.ws, err = newWorkspace(t); err != nil {
		return nil, err
	}
	s.ws.variant = variant
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := s.spawn(); err != nil {
		return nil, err
	}
	if err := s.awaitStartup(ctx); err != nil {
		return nil, err
	}
	if stat, err := readStat(s.pid); err != nil {
		return nil, errWorkerDied
	} else if stat.NumThreads > 1 {
		return nil, errThreaded
	}
	if s.space, err = t.readAddressSpace(s.pid); err != nil {
		return nil, err
	} else if s.space.shares {
		return nil, errShares
	}
	s.describeModules()
	held, err := heldFiles(s.pid)
	if err != nil {
		return nil, errWorkerDied
	}
	s.control.ChildFilter.Set(sandbox.ForkServer.ChildFilter(shim.FilterOwnPID, held.has("socket:")))
	s.describeFiles(held)
	s.learnCores(held)
	if err := s.send(shim.Request{}); err != nil {
		return nil, err
	}
	if err := s.awaitStartup(ctx); err != nil {
		return nil, err
	}
	s.ws.takeStderr()
	s.ws.guard.Confine(true)
	s.deniedAtStartup = s.ws.guard.Denied()
	s.ws.heard = s.control.FilterFlags != 0 && s.control.InputArg == 0
	return s, s.ws.keepScratch(held)
}

func pages(size int) int { return (size + shim.Page - 1) / shim.Page * shim.Page }

// share lays out the shared memory: control, journal, input, then the pages of
// each module's counters.
func (s *forkServer) share() (theirs [3]*os.File, err error) {
	t := s.t
	childSize := pages(shim.InputOffset + t.config.MaxInput)
	size, offsets := childSize, make([]int, len(t.modules))
	for i, m := range t.modules {
		offsets[i] = size
		size += pages(int(m.CounterAddr%shim.Page) + 8*m.NumCounters)
	}
	if theirs, err = s.connect(size + shim.Page); err != nil {
		return theirs, err
	}
	s.control = (*shim.Control)(unsafe.Pointer(&s.memory[0]))
	s.journal = (*shim.Journal)(unsafe.Pointer(&s.memory[shim.ControlSize]))
	for i, m := range t.modules {
		first := unsafe.Pointer(&s.memory[offsets[i]+int(m.CounterAddr%shim.Page)])
		s.counters = append(s.counters, unsafe.Slice((*uint64)(first), m.NumCounters))
		s.control.Modules[i].Offset, s.control.Modules[i].Size = uint64(offsets[i]), uint64(8*m.NumCounters)
	}

	c, program := s.control, t.launch.program
	c.TotalSize, c.Entry, c.Preloads = uint64(childSize), program.Entry, uint64(1+len(t.config.Preload))
	c.ModuleCount, c.FileLimit, c.OpenLimit = uint64(len(t.modules)), maxFileSize, shim.OpenLimit
	c.ResidentLimitKB = uint64(t.config.MemoryMB) << 10
	if t.launch.harness {
		c.TestOne, c.Initialize = program.Symbol("LLVMFuzzerTestOneInput"), program.Symbol("LLVMFuzzerInitialize")
	}
	if !t.config.NoSandbox {
		filter, flags := sandbox.ForkServer.Filter()
		c.InputArg, c.InputOffset = t.launch.inputArg()
		if c.Sandbox, c.FilterFlags = 1, uint64(flags); flags == 0 || !t.config.Untrusted {
			c.ServerFilter.Set(filter)
		}
	}
	return theirs, nil
}

func (s *forkServer) spawn() error {
	theirs, err := s.share()
	defer closeAll(theirs[:]...)
	if err != nil {
		return err
	}
	library, err := memoryFile("branchflip-shim")
	if err != nil {
		return err
	}
	defer closeAll(library)
	if _, err := library.Write(s.t.launch.library); err != nil {
		return err
	}
	s.pid, err = s.t.start(s.ws, append(theirs[:], s.ws.ruleset, s.ws.handover()), []*os.File{library}, false)
	return err
}

// describeModules tells the server what only its address space reveals.
func (s *forkServer) describeModules() {
	c := s.control
	c.MemoryLimit = s.t.config.addressLimit(s.space.mapped)
	for i, m := range s.space.modules {
		c.Modules[i].Address = m.bias + m.CounterAddr
	}
	s.setTraps()
}

func (s *forkServer) send(request shim.Request) error {
	// The pipe has room, but the run may take this thread's turn: see Guard.WaitInPlace.
	if _, _, errno := unix.RawSyscall(unix.SYS_WRITE, s.requests.Fd(), uintptr(unsafe.Pointer(&request)), unsafe.Sizeof(request)); errno != 0 {
		return errWorkerDied
	}
	return nil
}

// await waits for the server's reply, answering its system calls and calling tick every watchInterval.
func (s *forkServer) await(ctx context.Context, tick func() error) (reply shim.Reply, err error) {
	wait := s.ws.guard.Wait
	if s.t.launch.waitsInPlace {
		wait = s.ws.guard.WaitInPlace
	}
	for ; ; wait = s.ws.guard.Wait {
		switch ready, err := wait(s.replies, watchInterval); {
		case err != nil:
			return reply, err
		case ready:
			// A reply is written in one piece, so this does not wait.
			if n, _, _ := unix.RawSyscall(unix.SYS_READ, s.replies.Fd(), uintptr(unsafe.Pointer(&reply)), unsafe.Sizeof(reply)); n != unsafe.Sizeof(reply) {
				return reply, errWorkerDied
			}
			return reply, nil
		default:
			if err := errors.Join(ctx.Err(), tick()); err != nil {
				return reply, err
			}
		}
	}
}

func (s *forkServer) awaitStartup(ctx context.Context) error {
	_, err := s.await(ctx, s.startupTimer())
	if errors.Is(err, errWorkerDied) {
		return s.t.startupError(s.kill(), s.ws)
	}
	return err
}

func (s *forkServer) run(ctx context.Context, j *job) error {
	// Breakpoints change the code, which is not put back.
	if !j.fresh && len(j.watches) == 0 && s.t.launch.snapshots.wanted() {
		if done, err := s.runRestored(ctx, j); done || err != nil {
			return err
		}
	}
	if err := s.unpin(); err != nil {
		return err
	}
	reply, verdict, err := s.execute(ctx, j, shim.Fork)
	if err != nil {
		return err
	}
	return s.collect(j, reply, verdict)
}

// execute has the server run an input, and returns the watchdog's verdict too.
func (s *forkServer) execute(ctx context.Context, j *job, way shim.Way) (reply shim.Reply, verdict Outcome, err error) {
	s.journal.Summary = shim.Summary{}
	copy(s.memory[shim.InputOffset:], j.input)
	if err := s.ws.feed(j.input); err != nil {
		return reply, "", err
	}
	request := shim.Request{InputSize: uint64(len(j.input)), WatchCount: uint64(s.setWatches(j.watches)), Way: way, Pinned: s.pinned}
	if err := s.send(request); err != nil {
		return reply, "", err
	}
	dog := watchdog{config: &s.t.config, ws: s.ws, job: j}
	reply, err = s.await(ctx, func() error {
		if child := int(atomic.LoadUint64(&s.control.Child)); child > 0 {
			dog.earlier = time.Duration(atomic.LoadUint64(&s.control.ChildMicroseconds)) * time.Microsecond
			if signal := dog.inspect(child); signal != 0 {
				_ = unix.Kill(child, signal) // it may have just ended
			}
		}
		return s.unpin() // the kernel places a long run well, and the quick ones need its core
	})
	return reply, dog.finish(int64(reply.MaxResidentKB)), err
}

// collect fills in the result of a run that has ended, and clears up after it.
func (s *forkServer) collect(j *job, reply shim.Reply, verdict Outcome) error {
	r, report := j.result, s.journal.Summary
	if report.Ending == shim.EndedUnconfined {
		return errors.New("the kernel refused to contain the run; see branchflip doctor")
	}
	s.readExits(r, report)
	if len(j.watches) > 0 {
		j.log = s.readLog(report)
	}
	r.Stderr, r.Denied = s.ws.takeStderr(), slices.Concat(s.deniedAtStartup, s.ws.guard.Denied())
	err := r.conclude(syscall.WaitStatus(reply.Status), report, verdict)
	if err == nil {
		err = s.ws.resetScratch()
	}
	if err == nil && j.look != nil && !j.ticket.putOff && len(s.counters) == 1 && !s.showInPlace(j) {
		r.Release()
	} else {
		s.readCounters(r.Counters)
	}
	return err
}

// showInPlace lends the only module's counters to a job's look, and reports that a copy is wanted.
func (s *forkServer) showInPlace(j *job) (keep bool) {
	r, look, own := j.result, j.look, j.result.Counters
	r.Counters, j.look = s.counters[0], nil
	s.t.finish(r)
	keep = look(r)
	r.Counters = own
	return keep
}

func (s *forkServer) readCounters(into []uint64) {
	for i, m := range s.t.modules {
		copy(into[m.FirstCounter:], s.counters[i])
	}
}

func (s *forkServer) readExits(r *Result, report shim.Summary) {
	exits, trace := s.journal.Exits[:], s.journal.Trace[:]
	r.marks, r.clockReads = report.Marks|s.untrapped, report.ClockReads
	r.lost = r.marks&(shim.Lost|shim.Jumped) != 0 || report.Ending == shim.EndedUnseen || report.ExitCount > uint64(len(exits))
	for _, e := range exits[:min(report.ExitCount, uint64(len(exits)))] {
		r.addExit(s.space, e)
	}
	for _, pc := range trace[:min(report.TraceSize, uint64(len(trace)))] {
		r.trace = append(r.trace, s.space.resolve(pc))
	}
}

// kill ends the server and its child, and returns how the server ended.
func (s *forkServer) kill() syscall.WaitStatus {
	if s.pid == 0 {
		return 0
	}
	if child := int(atomic.LoadUint64(&s.control.Child)); child > 0 {
		_ = unix.Kill(-child, unix.SIGKILL) // what an uncontained child has started
	}
	return s.resident.kill()
}

func (s *forkServer) close() {
	// An idle server then ends its child and waits for it. Not every container has an init that would.
	if closeAll(s.requests); s.child != 0 && atomic.LoadUint64(&s.control.Child) == 0 {
		_, _ = s.ws.guard.Wait(s.replies, time.Second)
	}
	s.kill()
	s.resident.close()
}
