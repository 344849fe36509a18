package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"branchflip/internal/sandbox"
	"branchflip/runner/internal/machine"
	"branchflip/runner/internal/shim"
)

// launch is how a target's processes are started.
type launch struct {
	program  *machine.Image
	library  []byte // the fork server; nil for a traced process per input
	harness  bool   // the fork server calls LLVMFuzzerTestOneInput, not main
	args     []string
	fallback string

	snapshots snapshotRecord
	// waitsInPlace says that each worker has a core, which its run needs anyway.
	waitsInPlace bool
	// asksForCores says that a pinned run has asked which cores it may use, so that none is pinned any more.
	asksForCores atomic.Bool
}

func (l *launch) profile() sandbox.Profile {
	if l.library == nil {
		return sandbox.Process
	}
	return sandbox.ForkServer
}

// inputArg returns where argv names the input file, or an index of 0.
func (l *launch) inputArg() (index, offset uint64) {
	for i, arg := range l.args {
		if at := strings.Index(arg, "@@"); at >= 0 {
			return uint64(i + 1), uint64(at)
		}
	}
	return 0, 0
}

// quietLibFuzzer makes libFuzzer's own main leave signals, time and memory to us.
var quietLibFuzzer = []string{
	"-handle_segv=0", "-handle_bus=0", "-handle_abrt=0", "-handle_ill=0", "-handle_fpe=0", "-handle_xfsz=0",
	"-timeout=0", "-rss_limit_mb=0", "-malloc_limit_mb=0", "-detect_leaks=0",
}

// These report a program that cannot be forked after its start-up.
var (
	errThreaded = errors.New("it starts threads before it reads its input, and a fork would lose them")
	errShares   = errors.New("it maps shared memory before it reads its input, and a fork would find there what the last one left")
)

// chooseLaunch picks the fastest way to run the target that works.
func (t *Target) chooseLaunch(ctx context.Context) error {
	c, l := &t.config, &t.launch
	var err error
	if l.program, err = t.image(c.Program); err != nil {
		return err
	}
	libFuzzer := l.program.HasText("ERROR: libFuzzer: deadly signal")
	hasEntry := l.program.Symbol("LLVMFuzzerTestOneInput") != 0
	viaMain := func() {
		l.harness, l.args = false, slices.Clone(c.Args)
		if libFuzzer {
			l.args = append(l.args, quietLibFuzzer...)
		}
		if (libFuzzer || hasEntry) && !c.readsFile() {
			l.args = append(l.args, "@@")
		}
	}

	switch {
	case c.NoForkServer || c.Executor == ExecutorProcess:
		err = errors.New("the fork server is turned off")
	case !l.program.Interpreted():
		err = errors.New("it is linked statically, so the fork server cannot be loaded into it")
	case !l.program.Imports("__libc_start_main"):
		err = errors.New("it does not start through the C library, where the fork server takes over")
	default:
		l.library, err = shim.Library(ctx)
	}
	if err == nil {
		l.harness, l.args, l.waitsInPlace = true, c.Args, c.Workers <= runtime.GOMAXPROCS(0)
		if !hasEntry || !libFuzzer && c.readsFile() {
			viaMain()
		}
		if libFuzzer && !hasEntry {
			l.fallback = "it is stripped, so its harness cannot be found: each input gets a process that runs all of libFuzzer's main"
		}
		var server *forkServer
		if server, err = startServer(ctx, t, 0); err == nil {
			t.idle, t.startup = append(t.idle, server), make([]uint64, t.coverage.NumCounters)
			server.readCounters(t.startup)
			t.coverage.Fold(t.startup)
			return server.trySnapshot(ctx)
		}
		if !errors.Is(err, errThreaded) && !errors.Is(err, errShares) {
			return err
		}
	}

	if c.Executor == ExecutorSnapshot {
		return c.noSnapshots(err.Error())
	}
	viaMain()
	l.library, l.fallback = nil, err.Error()+": each input gets a process of its own"
	if c.Deterministic {
		l.fallback += ", with the real clock and randomness"
	}
	_, err = t.Run(ctx, nil)
	return err
}

// start starts the program in a workspace. Its descriptors from 3 on are extra,
// then the preloaded libraries: naming those by descriptor lets their paths
// hold the spaces and colons that LD_PRELOAD splits at.
func (t *Target) start(ws *workspace, extra, preloads []*os.File, traced bool) (pid int, err error) {
	files := []uintptr{ws.stdin.Fd(), ws.null.Fd(), ws.stderrWriter.Fd()}
	for _, f := range extra {
		files = append(files, f.Fd())
	}
	for _, path := range t.config.Preload {
		f, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		defer func() { _ = f.Close() }()
		preloads = append(preloads, f)
	}
	var preloadNames []string
	for _, f := range preloads {
		preloadNames = append(preloadNames, fmt.Sprintf("/proc/self/fd/%d", len(files)))
		files = append(files, f.Fd())
	}
	call := sandbox.Call{Path: t.config.Program, Args: []string{t.config.Program}, Env: t.environment(ws, preloadNames)}
	for _, arg := range t.launch.args {
		call.Args = append(call.Args, strings.ReplaceAll(arg, "@@", ws.input.Name()))
	}
	if ws.startupRuleset != nil {
		call, files = call.Contained(len(files), t.launch.profile()), append(files, ws.startupRuleset.Fd(), ws.handover().Fd())
	}
	pid, err = ws.forkExec(call, files, traced)
	if errors.Is(err, syscall.ENOENT) {
		return 0, fmt.Errorf("%s needs a dynamic loader that this system lacks; see readelf -p .interp", t.config.Program)
	} else if err != nil {
		return 0, fmt.Errorf("starting %s: %w", t.config.Program, err)
	}
	return pid, nil
}

// forkExec starts a process in a session of its own, with only the given descriptors.
func (ws *workspace) forkExec(call sandbox.Call, files []uintptr, traced bool) (pid int, err error) {
	// Descriptors that we inherited would stay open in the target. This value has them closed.
	for last := lastInheritable(); len(files) <= last; {
		files = append(files, ^uintptr(0))
	}

	restore, _ := sandbox.FixAddresses()
	defer restore()
	return syscall.ForkExec(call.Path, call.Args, &syscall.ProcAttr{
		Dir: ws.scratch, Env: call.Env, Files: files,
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Ptrace: traced},
	})
}

// lastInheritable returns our highest descriptor that survives an exec.
func lastInheritable() (last int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			last = max(last, fd)
		}
	}
	return last
}

func (t *Target) environment(ws *workspace, preloads []string) []string {
	const sanitizers = "abort_on_error=1:detect_leaks=0:symbolize=0:verify_asan_link_order=0:" +
		"handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0"
	env := ws.environment()
	env["ASAN_OPTIONS"], env["UBSAN_OPTIONS"], env["MSAN_OPTIONS"] = sanitizers, sanitizers, sanitizers
	if t.launch.library != nil {
		env["LD_BIND_NOW"] = "1" // or else every child resolves the same symbols again
		env["BRANCHFLIP_VARIANT"] = strconv.Itoa(ws.variant)
	}
	maps.Copy(env, t.config.Env)
	env["LD_LIBRARY_PATH"] = strings.Join(t.libraryDirs(), ":")
	env["LD_PRELOAD"] = strings.Join(preloads, ":")
	env["LLVM_PROFILE_FILE"] = os.DevNull
	if t.config.Deterministic {
		env["BRANCHFLIP_NOISE"] = ws.noise
	}
	return variables(env)
}

// environment returns the variables that every target has.
func (ws *workspace) environment() map[string]string {
	return map[string]string{"PATH": "/usr/bin:/bin", "HOME": ws.scratch, "TMPDIR": ws.scratch, "TZ": "UTC"}
}

func variables(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// libraryDirs lists where the target's own libraries may lie, so that an
// unpacked build works although its recorded search path is gone.
func (t *Target) libraryDirs() []string {
	var dirs []string
	for _, object := range t.config.Objects {
		dirs = append(dirs, filepath.Dir(object))
	}
	dirs = append(dirs, filepath.SplitList(t.config.Env["LD_LIBRARY_PATH"])...)
	home := filepath.Dir(t.config.Program)
	return slices.DeleteFunc(append(dirs, home, filepath.Join(home, "lib")), func(dir string) bool { return dir == "" })
}

var missingLibrary = regexp.MustCompile(`error while loading shared libraries: (.*?): cannot open`)

// startupError explains a program that ended before it read an input.
func (t *Target) startupError(status syscall.WaitStatus, ws *workspace) error {
	stderr, denied := ws.takeStderr(), ws.guard.Denied()
	if m := missingLibrary.FindSubmatch(stderr); m != nil {
		return fmt.Errorf("%s needs the library %s, which was not found: list it under objects if it is instrumented, "+
			"or else put its directory in LD_LIBRARY_PATH under env", t.config.Program, m[1])
	}
	if status.Signaled() && status.Signal() == syscall.SIGKILL {
		return errWorkerDied
	}
	how := fmt.Sprintf("exited with status %d", status.ExitStatus())
	if status.Signaled() {
		how = "died of the signal " + unix.SignalName(status.Signal())
	}
	if at := bytes.Index(stderr, []byte("ERROR: ")); at >= 0 { // a sanitizer's report starts with what matters
		stderr = stderr[at:min(len(stderr), at+600)]
	}
	advice := cmp.Or(strings.Join(denied, "; "), "check its args and env")
	return fmt.Errorf("%s %s before it read an input; %s. It printed: %q",
		cmp.Or(t.config.Program, t.config.Class), how, advice, strings.TrimSpace(string(stderr[max(0, len(stderr)-600):])))
}
