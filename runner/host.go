package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"branchflip/internal/clip"
	"branchflip/internal/hosted"
	"branchflip/internal/sandbox"
	"branchflip/runner/internal/shim"
)

const (
	// hostMemoryMB is what a virtual machine may use for itself, on top of Config.MemoryMB.
	hostMemoryMB = 512
	// hostPatience is how long a run may take before it counts as slow. Making way for others would cost a warm process.
	hostPatience    = time.Second
	mostHostThreads = 1024
)

// host is a worker that keeps a virtual machine running, and has it run one input after another.
// A run that ends the process, or spoils it, leaves it to the next run to start another.
type host struct {
	resident

	request []byte
	used    bool
}

var (
	errStopped  = errors.New("the watchdog has a verdict")
	errHostGone = errors.New("the host ended before it had the input")
)

func (h *host) start(ctx context.Context) (err error) {
	if h.ws, err = newWorkspace(h.t); err != nil {
		return err
	}
	if err := h.spawn(); err != nil {
		return err
	}
	timer := h.startupTimer()
	reply, err := hosted.ReadReply(pipe{h, func() error { return errors.Join(timer(), ctx.Err()) }})
	switch {
	case errors.Is(err, errWorkerDied):
		return h.t.startupError(h.kill(), h.ws)
	case err != nil:
		return err
	case reply.Error != "":
		return errors.New(reply.Error)
	case reply.OOM:
		return fmt.Errorf("%s ran out of memory before it read an input: raise memory_mb, which is %d", h.t.config.Name, h.t.config.MemoryMB)
	case reply.Exception != "":
		return fmt.Errorf("%s threw an exception before it read an input: %s", h.t.config.Name, clip.Short(reply.Exception, 2000))
	}
	h.ws.takeStderr()
	h.ws.guard.Confine(true)
	h.ws.guard.Denied()                        // a virtual machine looks for much that it can do without
	sandbox.RemoveEmptyTemporary(h.ws.scratch) // which would be made anew after each run
	return h.ws.keepScratch(nil)
}

func (h *host) spawn() error {
	theirs, err := h.connect(2 * 8 * h.t.coverage.NumCounters)
	defer closeAll(theirs[:]...)
	if err != nil {
		return err
	}
	// A host that has stopped reading must not hold us up.
	if err := unix.SetNonblock(int(h.requests.Fd()), true); err != nil {
		return err
	}
	ws, command := h.ws, h.t.hosted.Command
	env := ws.environment()
	maps.Copy(env, h.t.hosted.Env)
	maps.Copy(env, h.t.config.Env)
	call := sandbox.Call{Path: command[0], Args: command, Env: variables(env)}
	files := []uintptr{ws.stdin.Fd(), ws.null.Fd(), ws.stderrWriter.Fd(), theirs[0].Fd(), theirs[1].Fd(), theirs[2].Fd()}
	if ws.guard != nil {
		call, files = call.Contained(len(files), sandbox.Host), append(files, ws.ruleset.Fd(), ws.handover().Fd())
	}
	if h.pid, err = ws.forkExec(call, files, false); err != nil {
		return fmt.Errorf("starting %s: %w", command[0], err)
	}
	_ = unix.Prlimit(h.pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) // if it has ended, its reply is missed
	size := uint64(max(maxFileSize, len(h.memory)))
	_ = unix.Prlimit(h.pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: size}, nil)
	return nil
}

// containHost is contain for a host, which has the same files from its start.
func (ws *workspace) containHost(t *Target) (err error) {
	rules := ws.allowRun(&t.config, sandbox.HostRules(t.hosted.Command[0], t.hosted.Read))
	if ws.ruleset, err = rules.Ruleset(); err == nil {
		ws.guard, err = sandbox.NewGuard(sandbox.Plan{Profile: sandbox.Host, Rules: rules, Startup: rules, Scratch: ws.scratch, Program: t.config.Program})
	}
	return err
}

// pipe reads from a host and writes to it. While it waits, it answers the host's system calls, and calls tick every watchInterval.
type pipe struct {
	*host
	tick func() error
}

func (p pipe) Read(into []byte) (int, error) {
	for {
		if ready, err := p.ws.guard.Wait(p.replies, watchInterval); err != nil {
			return 0, err
		} else if ready {
			break
		} else if err := p.tick(); err != nil {
			return 0, err
		}
	}
	n, err := p.replies.Read(into)
	if err != nil {
		err = errWorkerDied
	}
	return n, err
}

func (p pipe) write(data []byte) error {
	for waited := time.Duration(0); ; waited += time.Millisecond {
		n, err := unix.Write(int(p.requests.Fd()), data)
		if data = data[max(n, 0):]; len(data) == 0 {
			return nil
		} else if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return errWorkerDied
		}
		if _, err = p.ws.guard.Wait(nil, time.Millisecond); err == nil && waited > 0 && waited%watchInterval == 0 {
			err = p.tick()
		}
		if err != nil {
			return err
		}
	}
}

func (h *host) run(ctx context.Context, j *job) error {
	oneShot := h.t.config.NoForkServer || j.fresh && h.t.hosted.OneShot
	if oneShot && h.used {
		h.close()
	}
	if h.pid == 0 {
		if err := h.start(ctx); err != nil {
			return err
		}
	}
	if err := h.ws.feed(j.input); err != nil {
		return err
	}
	// A new process is untouched already, and its memory may not hold a second copy of the target.
	request := hosted.Request{Fresh: j.fresh && h.used, Watched: j.watched, Input: j.input}
	counters, used := h.bank(request.Fresh), h.used
	clear(counters)
	reply, verdict, err := h.exchange(ctx, j, request)
	h.used = true

	r := j.result
	switch garbled := errors.Is(err, hosted.ErrGarbled); {
	case verdict != "":
		h.kill()
		r.Outcome = verdict
	case errors.Is(err, errHostGone):
		return errWorkerDied
	case errors.Is(err, errWorkerDied), garbled:
		if err := r.conclude(h.kill(), shim.Summary{}, ""); err != nil && !garbled {
			copy(r.Counters, counters)
			return err
		}
	case err != nil:
		return err
	case reply.Error != "":
		return errors.New(reply.Error)
	default:
		h.conclude(r, reply)
	}
	if r.Outcome == OOM && used {
		return errWorkerDied // earlier inputs may have left the memory full, so it gets another try
	}
	copy(r.Counters, counters)
	j.hits, r.Stderr, r.Denied = reply.Hits, append(h.ws.takeStderr(), r.Stderr...), h.ws.guard.Denied()
	if h.pid == 0 || reply.Spent || r.Outcome == OOM {
		h.close()
		return nil
	}
	return h.ws.resetScratch()
}

// bank returns the counters of warm or of fresh runs.
func (h *host) bank(fresh bool) []uint64 {
	n := h.t.coverage.NumCounters
	both := unsafe.Slice((*uint64)(unsafe.Pointer(&h.memory[0])), 2*n)
	if fresh {
		return both[n:]
	}
	return both[:n]
}

// exchange sends a request and waits for the reply, or for the watchdog's verdict.
func (h *host) exchange(ctx context.Context, j *job, request hosted.Request) (reply hosted.Reply, verdict Outcome, err error) {
	limits := h.t.config
	if limits.MemoryMB += hostMemoryMB; !j.isWatched() && (!h.used || j.fresh) {
		limits.Timeout += hostPatience // for loading and compiling
	}
	dog := watchdog{config: &limits, ws: h.ws, job: j, patience: hostPatience}
	dog.earlier, _ = processorTime(h.pid) // if it has ended, so does the write
	p := pipe{h, func() error {
		if stat, err := readStat(h.pid); err == nil && stat.NumThreads > mostHostThreads {
			dog.verdict = OOM
		}
		if dog.inspect(h.pid); dog.verdict != "" {
			return errStopped
		}
		return ctx.Err()
	}}
	h.request = request.Append(h.request[:0])
	if err = p.write(h.request); errors.Is(err, errWorkerDied) {
		return reply, "", errHostGone
	} else if err == nil {
		reply, err = hosted.ReadReply(p)
	}
	return reply, dog.finish(0), err
}

func (h *host) conclude(r *Result, reply hosted.Reply) {
	if r.Outcome, r.clockReads = OK, reply.Clock; reply.Random {
		r.marks = shim.Random
	}
	if reply.OOM {
		r.Outcome = OOM
	} else if reply.Exception != "" {
		first, _, _ := strings.Cut(reply.Exception, "\n")
		r.Outcome, r.Signal, r.Exception = Crash, syscall.SIGABRT, clip.Short(strings.TrimSpace(first), 300)
		r.Stderr = []byte(clip.Short(reply.Exception, stderrKept) + "\n")
	}
	r.calls = h.t.hosted.calls(reply.Stack)
}

// close leaves a host that can start again.
func (h *host) close() {
	h.resident.close()
	h.used = false
}
