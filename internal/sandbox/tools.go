package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Limits bound a command that Run runs, together with all its descendants.
type Limits struct {
	// Read has what it may read and execute, besides /usr and what tools need of /etc, /dev and /proc.
	Read []string
	// Write has the directories that it may also change. It can make symbolic links
	// there, so read what it leaves through an os.Root. Point $HOME and $TMPDIR into one.
	Write []string
	// Network allows IP sockets, to any address. Local sockets are never allowed.
	Network bool
	// Fuzzer is for a command that runs untrusted inputs by its own means. It has fewer of the system's
	// files, no sockets and no symbolic links, and its processes are not counted or weighed. See FuzzerGaps.
	// It has its own /tmp, in cmd.Dir, which must be among Write.
	Fuzzer bool
	// Interpreter is for a command that only computes. It is one thread that cannot wait for anything
	// but its own streams, and it has only Read and the system's libraries.
	Interpreter bool
	// Target is the program that a fuzzer runs, whose neighbours it may read.
	Target string
	// Denied, if set, is told of what a fuzzer is denied, and of the cure.
	Denied func(sentence string)
	// FixAddresses turns address randomization off where that is allowed. The sanitizers
	// of clang 14 and 15 die at random of the wider range that newer systems use.
	FixAddresses bool
	// NoSandbox keeps only the limits below.
	NoSandbox bool

	Timeout  time.Duration // by the clock; 0 is no limit
	MemoryMB int           // resident in all processes together; 0 is no limit
	FileMB   int           // the size of each file; 0 is no limit
}

// The errors of Run for a command that it had to stop.
var (
	ErrTimeLimit    = errors.New("it ran out of time")
	ErrMemoryLimit  = errors.New("it ran out of memory")
	ErrProcessLimit = errors.New("it started too many processes")
)

const (
	maxProcesses  = 2048
	watchInterval = 200 * time.Millisecond
)

var (
	toolFiles = []string{
		"/usr", "/sbin", "/etc/alternatives", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf",
		"/etc/os-release", "/etc/debian_version", "/etc/lsb-release", "/etc/clang", "/etc/perl", "/etc/magic", "/etc/ssl/openssl.cnf",
		"/etc/gitconfig", "/sys/kernel/mm/transparent_hugepage",
	}
	networkFiles = []string{"/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/services", "/etc/ssl/certs", "/etc/pki/tls/certs"}
)

// FuzzerGaps says what a fuzzer's containment leaves open. A runner.Target's is tighter.
func FuzzerGaps() string {
	const gaps = "memory, disk space, process count and System V shared memory"
	if abi, _ := landlockABI(); abi < scopedABI {
		return "signals to your other processes (Linux 6.12 stops those), " + gaps
	}
	return gaps
}

func (l Limits) plan(cmd *exec.Cmd) Plan {
	if l.Interpreter {
		rules := SystemRules(Read | Execute)
		rules.Allow(Read|Execute, append(l.Read, cmd.Path)...)
		return Plan{Profile: interpreter, Rules: rules}
	}
	rules := ProgramRules(cmd.Path, l.Read)
	if rules.Allow(Read|Write|Manage, l.Write...); l.Fuzzer {
		return Plan{Profile: Fuzzer, Rules: rules, Scratch: cmd.Dir, Program: l.Target}
	}
	rules.Allow(Read|Execute, toolFiles...)
	if rules.Allow(Execute|Link|makePipes, l.Write...); !l.Network {
		return Plan{Profile: tool, Rules: rules}
	}
	rules.Allow(Read, networkFiles...)
	return Plan{Profile: toolWithNetwork, Rules: rules}
}

// Run runs a tool, such as a build script, a coding agent or a fuzzer, and returns as cmd.Run does; except
// for a fuzzer, death by a signal is the exit status 128 plus its number. Make cmd with exec.Command; its
// environment is cmd.Env alone. When it exits, breaks a limit or the context ends, every process that it
// started is sent SIGTERM, and soon afterwards SIGKILL.
//
// The tool can change the modes and times of the user's files anywhere: Landlock does not govern those.
func Run(ctx context.Context, cmd *exec.Cmd, limits Limits) error {
	if err := errors.Join(cmd.Err, ctx.Err()); err != nil {
		return err
	}
	s := supervision{FileMB: limits.FileMB, Fuzzer: limits.Fuzzer, FixAddresses: limits.FixAddresses}
	if !limits.NoSandbox {
		plan := limits.plan(cmd)
		ruleset, err := contain(cmd, plan.Rules, plan.Profile)
		if err != nil {
			return err
		}
		defer func() { _ = ruleset.Close() }()
		if plan.Profile.listens() != 0 {
			s.Plan, s.Host = &plan, thisHost()
		}
	}
	denials, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		for lines := bufio.NewScanner(denials); lines.Scan(); {
			if limits.Denied != nil {
				limits.Denied(lines.Text())
			}
		}
	})
	defer func() { _ = childEnd.Close(); reader.Wait(); _ = denials.Close() }()
	s.Descriptors, cmd.ExtraFiles = 3+len(cmd.ExtraFiles), append(cmd.ExtraFiles, childEnd)
	settings, err := json.Marshal(s)
	if err != nil {
		return err
	}
	cmd.Args = append([]string{superviseName, string(settings), cmd.Path}, cmd.Args...)
	cmd.Path, cmd.Env = self, append([]string{}, cmd.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}

	// The death signal is sent when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return err
	}
	var result error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result = cmd.Wait()
	}()
	var deadline, ticks <-chan time.Time
	if limits.Timeout > 0 {
		deadline = time.After(limits.Timeout)
	}
	if !limits.Fuzzer && !limits.Interpreter {
		ticks = time.Tick(watchInterval)
	}
	var broken error
	for broken == nil {
		select {
		case <-ended:
			return result
		case <-ctx.Done():
			broken = ctx.Err()
		case <-deadline:
			broken = ErrTimeLimit
		case <-ticks:
			if pids, resident := descendants(cmd.Process.Pid); len(pids) > maxProcesses {
				broken = ErrProcessLimit
			} else if limits.MemoryMB > 0 && resident > limits.MemoryMB<<20 {
				broken = ErrMemoryLimit
			}
		}
	}
	_ = cmd.Process.Signal(syscall.SIGTERM) // it may just have ended
	<-ended
	return broken
}
