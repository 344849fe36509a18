package runner

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// workspace is a worker's private directory and the files that it runs on.
type workspace struct {
	dir, scratch, noise string
	initial             []keptFile // what start-up left in scratch

	unlock func() // dir is locked for as long as this process lives

	input, stdin, null, stderr, stderrWriter, ruleset, scratchDir *os.File

	startupRuleset *os.File       // nil unless the start-up is contained too
	guard          *sandbox.Guard // nil without the sandbox

	// heard says that the guard hears of every call that can make a file, and emptyAt
	// is one more than its count of calls when a run last left the scratch directory empty.
	heard   bool
	emptyAt uint64

	feedsFile bool
	variant   int // of its fork server; see Replays
}

var workspaceName = regexp.MustCompile(`^branchflip-[a-z]{12}$`)

func newWorkspace(t *Target) (_ *workspace, err error) {
	// The name has a fixed length, because the length of the environment moves the stack.
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	name := []byte("branchflip-0123456789ab")
	for i := len("branchflip-"); i < len(name); i++ {
		name[i] = byte('a' + rand.IntN(26))
	}
	dir := filepath.Join(parent, string(name))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, errors.Join(err, errors.New("set TMPDIR to a writable directory"))
	}
	ws := &workspace{dir: dir, scratch: filepath.Join(dir, "scratch"), noise: filepath.Join(dir, "noise"), feedsFile: !t.launch.harness}
	open := func(path string, flag int) (f *os.File) {
		if err == nil {
			f, err = os.OpenFile(path, flag, 0o600)
		}
		return f
	}
	if ws.unlock, err = store.TryLock(dir); err == nil {
		err = os.Mkdir(ws.scratch, 0o700)
	}
	ws.scratchDir = open(ws.scratch, os.O_RDONLY)
	ws.input = open(filepath.Join(dir, "input"), os.O_WRONLY|os.O_CREATE)
	ws.stderr = open(filepath.Join(dir, "stderr"), os.O_RDWR|os.O_CREATE)
	ws.stderrWriter = open(filepath.Join(dir, "stderr"), os.O_WRONLY|os.O_APPEND)
	ws.null = open(os.DevNull, os.O_WRONLY)
	stdin := os.DevNull
	if ws.feedsFile && !t.config.readsFile() {
		stdin = filepath.Join(dir, "input")
	}
	ws.stdin = open(stdin, os.O_RDONLY)
	if err == nil && t.config.Deterministic {
		noise := make([]byte, 64<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		err = os.WriteFile(ws.noise, noise, 0o400)
	}
	if t.config.NoSandbox {
		ws.ruleset = open(os.DevNull, os.O_RDONLY)
	} else if err == nil {
		err = ws.contain(t)
	}
	if err != nil {
		ws.close()
		return nil, err
	}
	return ws, nil
}

// contain makes the rulesets and the guard.
func (ws *workspace) contain(t *Target) (err error) {
	if t.hosted != nil {
		return ws.containHost(t)
	}
	c := &t.config
	plan := sandbox.Plan{Profile: t.launch.profile(), Rules: ws.allowRun(c, sandbox.SystemRules(sandbox.Read)), Scratch: ws.scratch, Program: c.Program}
	if ws.ruleset, err = plan.Rules.Ruleset(); err == nil && c.Untrusted {
		plan.Startup = ws.allowRun(c, sandbox.ProgramRules(c.Program, nil))
		ws.startupRuleset, err = plan.Startup.Ruleset()
	}
	if err == nil {
		ws.guard, err = sandbox.NewGuard(plan)
	}
	return err
}

// handover returns the socket through which a process gets its guard, or a stand-in.
func (ws *workspace) handover() *os.File {
	if ws.guard == nil {
		return ws.null
	}
	return ws.guard.Handover
}

// sweepWorkspaces removes those that killed processes left behind. A workspace
// is locked before it gets its scratch directory. store.TryLock will not do here:
// it succeeds where there are no locks, and then nothing must be swept.
func sweepWorkspaces() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !workspaceName.MatchString(entry.Name()) {
			continue
		}
		path := filepath.Join(os.TempDir(), entry.Name())
		dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		var info unix.Stat_t
		if fd := int(dir.Fd()); unix.Fstat(fd, &info) == nil && int(info.Uid) == os.Geteuid() &&
			unix.Faccessat(fd, "scratch", unix.F_OK, 0) == nil && unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = store.RemoveAll(path)
		}
		closeAll(dir)
	}
}

// feed prepares a run. It writes the input file, if the target reads one.
func (ws *workspace) feed(input []byte) error {
	if err := ws.checkRoom(); err != nil || !ws.feedsFile {
		return err
	}
	_, err := ws.input.WriteAt(input, 0)
	_, seekErr := ws.stdin.Seek(0, io.SeekStart)
	// Truncating is slow, also when it changes nothing.
	if size, sizeErr := ws.input.Seek(0, io.SeekEnd); size != int64(len(input)) || sizeErr != nil {
		err = errors.Join(err, ws.input.Truncate(int64(len(input))))
	}
	return errors.Join(err, seekErr)
}

// takeStderr returns the end of the target's standard error, and empties it.
func (ws *workspace) takeStderr() []byte {
	size, err := ws.stderr.Seek(0, io.SeekEnd)
	if size == 0 || err != nil {
		return nil
	}
	tail := make([]byte, min(size, stderrKept))
	n, _ := ws.stderr.ReadAt(tail, size-int64(len(tail)))
	_ = ws.stderr.Truncate(0) // at worst, the next run's tail starts with this one
	return tail[:n]
}

func (ws *workspace) close() {
	closeAll(ws.input, ws.stdin, ws.null, ws.stderr, ws.stderrWriter, ws.ruleset, ws.startupRuleset, ws.scratchDir)
	ws.guard.Close()
	_ = store.RemoveAll(ws.dir)
	if ws.unlock != nil {
		ws.unlock()
	}
}

// closeAll closes files that hold nothing worth keeping. They may be nil.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// allowRun adds the files of a run to some Landlock rules.
func (ws *workspace) allowRun(c *Config, rules sandbox.Rules) sandbox.Rules {
	rules.Allow(sandbox.Read, slices.Concat(c.Classpath, c.Objects, c.Preload, c.ReadPaths, []string{c.Program, ws.input.Name(), ws.noise})...)
	for _, arg := range c.Args {
		if path := arg[strings.IndexByte(arg, '=')+1:]; filepath.IsAbs(path) && store.IsFile(path) {
			rules.Allow(sandbox.Read, path)
		}
	}
	rules.Allow(sandbox.Read|sandbox.Write|sandbox.Manage|sandbox.Link, ws.scratch)
	return rules
}
