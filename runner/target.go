// Package runner runs inputs on an unmodified coverage binary, contained, and
// returns what each really did: its outcome, its counters, and branch counts
// that are corrected for longjmp, exceptions, exit, crashes and timeouts.
//
// It needs Linux on x86-64.
package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"branchflip/internal/hosted"
	"branchflip/internal/sandbox"
	"branchflip/llvmcov"
	"branchflip/runner/internal/machine"
	"branchflip/runner/internal/shim"
)

// ErrInputTooLarge reports an input of more than Config.MaxInput bytes.
var ErrInputTooLarge = errors.New("the input is larger than max_input")

// errWorkerDied reports a run that was killed from outside. It is tried again.
var errWorkerDied = errors.New("the target's process was killed from outside")

// Target is a program that is ready to run inputs. It is safe for concurrent use.
type Target struct {
	config    Config
	coverage  *llvmcov.Program
	modules   []*module
	hosted    *hostedTarget // nil for native code
	launch    launch
	startup   []uint64
	counters  sync.Pool
	scheduler *scheduler

	coroutines     func() *coroutineIndex
	junkClockReads atomic.Pointer[uint64]

	mu     sync.Mutex
	idle   []worker
	images map[string]*machine.Image
	closed bool
}

// worker runs one input at a time.
type worker interface {
	run(ctx context.Context, job *job) error
	close()
}

// job is a request to a worker.
type job struct {
	input   []byte
	variant int
	fresh   bool // it must start from a state that no earlier input has touched, not from one that was put back
	watches []watch
	watched []int // counters, for a host
	ticket  *ticket
	look    func(*Result) (keep bool) // of a Glance; nil once it has been called

	result *Result
	log    []hit
	hits   []hosted.Hit
}

func (j *job) isWatched() bool { return len(j.watches)+len(j.watched) > 0 }

// Open checks a target and starts its first worker. The caller must Close it.
func Open(ctx context.Context, config Config) (_ *Target, err error) {
	if config, err = config.complete(); err != nil {
		return nil, err
	}
	t := &Target{config: config, images: map[string]*machine.Image{}}
	if t.scheduler, err = newScheduler(&config); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	load, launch := t.loadModules, t.chooseLaunch
	if config.Runtime != "" {
		load, launch = t.loadHosted, t.startFirstHost
	}
	if err := load(ctx); err != nil {
		return nil, err
	}
	t.coroutines = sync.OnceValue(t.indexCoroutines)
	t.counters.New = func() any { return new(make([]uint64, t.coverage.NumCounters)) }
	if !config.NoSandbox {
		if _, err := sandbox.Check(); err != nil {
			return nil, err
		}
	}
	sweepWorkspaces()
	return t, launch(ctx)
}

// loadModules reads the mapping of native code.
func (t *Target) loadModules(context.Context) (err error) {
	if t.coverage, err = llvmcov.Open(append([]string{t.config.Program}, t.config.Objects...)...); err != nil {
		return err
	}
	for _, m := range t.coverage.Modules {
		image, err := t.image(m.Path)
		if err != nil {
			return err
		}
		go image.Hazards() // while the first worker starts
		t.modules = append(t.modules, newModule(t.coverage, m, image))
	}
	return t.config.checkExecutable()
}

// Config returns the target's settings, with the defaults filled in.
func (t *Target) Config() Config { return t.config }

// Capacity returns how many runs can be in progress at once. It is more than
// Config.Workers, because slow runs make way for others.
func (t *Target) Capacity() int { return t.scheduler.capacity }

// Coverage returns the target's coverage mapping.
func (t *Target) Coverage() *llvmcov.Program { return t.coverage }

// Startup returns the counters of the code that runs once, before any input:
// constructors and LLVMFuzzerInitialize. It is nil without a fork server, when
// every run's counters include that code.
func (t *Target) Startup() []uint64 { return t.startup }

// Fallback says why inputs do not take the fast path, or is "" if they do.
func (t *Target) Fallback() string { return t.launch.fallback }

// IsHarness reports that the target is a libFuzzer harness, which takes input files as arguments.
func (t *Target) IsHarness() bool {
	return t.launch.harness || len(t.launch.args) > len(t.config.Args)
}

// HasDebugInfo reports that the instrumented code has line tables. Without them,
// more outcomes are undecided and stacks lack inlined functions.
func (t *Target) HasDebugInfo() bool {
	for _, m := range t.modules {
		// The runtimes that are linked in may have line tables of their own.
		x := m.index()
		at := slices.IndexFunc(x.Functions, func(f *machine.Function) bool { return len(f.Stores) > 0 })
		if at >= 0 && m.image.Frames(x.Functions[at].Start) == nil {
			return false
		}
	}
	return true
}

// SourceChecksums returns the MD5 sums that the compiler recorded for source
// files, by their paths in the mapping. Not every build has them.
func (t *Target) SourceChecksums() map[string][16]byte {
	sums := map[string][16]byte{}
	if t.hosted != nil {
		for _, path := range t.hosted.program.Changed {
			sums[path] = [16]byte{} // it is not known, but it is not that of the file
		}
	}
	for _, m := range t.modules {
		for path, sum := range m.image.SourceChecksums() {
			sums[path] = sum
		}
	}
	return sums
}

func (t *Target) image(path string) (*machine.Image, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if image := t.images[path]; image != nil {
		return image, nil
	}
	image, err := machine.Open(path)
	if err == nil {
		t.images[path] = image
	}
	return image, err
}

// Run runs one input from the target's initial state. A crash or a timeout is
// an Outcome; an error means that the input could not be run.
func (t *Target) Run(ctx context.Context, input []byte) (*Result, error) {
	j := &job{input: input}
	if err := t.do(ctx, j); err != nil {
		return nil, err
	}
	return j.result, nil
}

// Glance is Run for a caller that is mostly done with a result at first sight. It calls look once, where possible
// with the counters still in the run's own memory, and releases the result unless look wants to keep it.
// look holds up a worker, and must not run inputs.
func (t *Target) Glance(ctx context.Context, input []byte, look func(*Result) (keep bool)) (*Result, error) {
	j := &job{input: input, look: look}
	if err := t.do(ctx, j); err != nil {
		return nil, err
	}
	if j.look != nil && !look(j.result) {
		j.result.Release()
	}
	return j.result, nil
}

// finish completes a result that a worker has filled in. Doing so twice changes nothing.
func (t *Target) finish(r *Result) {
	t.coverage.Fold(r.Counters)
	r.Denied = slices.DeleteFunc(r.Denied, t.isRoutine)
}

func (t *Target) do(ctx context.Context, j *job) error {
	if len(j.input) > t.config.MaxInput {
		return fmt.Errorf("%w (%d bytes against %d)", ErrInputTooLarge, len(j.input), t.config.MaxInput)
	}
	return t.scheduler.run(ctx, func(ticket *ticket) (bool, error) {
		j.ticket = ticket
		err := t.doWithRetries(ctx, j)
		return err == nil && j.result.Outcome == OK && !j.isWatched(), err
	})
}

// isRoutine reports the denial that every Rust program with a main of its own meets. It looks for the end of its stack, and does without.
func (t *Target) isRoutine(denial string) bool {
	return strings.Contains(denial, "reading /proc/self/maps:") && slices.ContainsFunc(t.coverage.Functions, (*llvmcov.Function).IsRust)
}

// doWithRetries tries a job again if its worker is killed from outside.
func (t *Target) doWithRetries(ctx context.Context, j *job) (err error) {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		err = t.attempt(ctx, j, attempt > 1)
		if j.ticket.putOff {
			j.result.Release()
			return nil
		}
		// An input that is killed every time is killing itself.
		if errors.Is(err, errWorkerDied) && attempt == attempts && j.result.Outcome == Crash {
			err = nil
		}
		if err == nil {
			if j.result.buffer != nil {
				t.finish(j.result)
			}
			return nil
		}
		if !errors.Is(err, errWorkerDied) || attempt == attempts {
			return fmt.Errorf("%s: %w", t.config.Name, err)
		}
	}
}

func (t *Target) attempt(ctx context.Context, j *job, restart bool) error {
	buffer := t.counters.Get().(*[]uint64)
	j.result = &Result{Counters: *buffer, buffer: buffer, target: t}
	w, err := t.takeWorker(ctx, j.variant, restart)
	if err != nil {
		return err
	}
	sound := false
	defer func() {
		if !sound { // also if the look of a Glance panics
			w.close()
		}
	}()
	if err := w.run(ctx, j); err != nil {
		return err
	}
	sound = true
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.idle = append(t.idle, w); len(t.idle) > t.Capacity()+shim.MaxVariant {
		t.idle[0].close()
		t.idle = slices.Delete(t.idle, 0, 1)
	}
	return nil
}

// takeIdle removes the best idle worker, if any fits. That is the latest to have run
// on this thread's core, since workers that swap their cores leave one idle. t.mu is held.
func (t *Target) takeIdle(variant int) worker {
	core, best := ownCore(), -1
	for i, idle := range slices.Backward(t.idle) {
		s, forks := idle.(*forkServer)
		if !forks || s.ws.variant == variant && s.core == core {
			best = i
			break
		} else if s.ws.variant == variant && best < 0 {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	w := t.idle[best]
	t.idle = slices.Delete(t.idle, best, best+1)
	return w
}

// takeWorker returns an idle worker or starts one. After a death it has to start
// one, since whatever killed one worker may have killed the idle ones too.
func (t *Target) takeWorker(ctx context.Context, variant int, restart bool) (w worker, err error) {
	t.mu.Lock()
	closed := t.closed
	if !restart {
		w = t.takeIdle(variant)
	}
	t.mu.Unlock()
	switch {
	case closed:
		return nil, errors.New("the target is closed")
	case w != nil:
		return w, nil
	case t.hosted != nil:
		return &host{resident: resident{t: t}}, nil
	case t.launch.library != nil:
		return startServer(ctx, t, variant)
	default:
		return newTracer(t)
	}
}

// Close waits for the runs in progress, then ends the target's processes and
// removes its temporary files.
func (t *Target) Close() {
	t.scheduler.active.Lock()
	defer t.scheduler.active.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.idle {
		w.close()
	}
	for _, image := range t.images {
		_ = image.Close() // opened for reading only
	}
	t.idle, t.closed = nil, true
	clear(t.images)
}
