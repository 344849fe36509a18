package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"runtime"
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
	Fuzzer bool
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

func (l Limits) policy(program string) (rules Rules, profile string) {
	rules = ProgramRules(program, l.Read)
	if rules.Allow(Read|Write|Manage, l.Write...); l.Fuzzer {
		return rules, fuzzerProfile
	}
	rules.Allow(Read|Execute, toolFiles...)
	if rules.Allow(Execute|Link|makePipes, l.Write...); !l.Network {
		return rules, toolProfile
	}
	rules.Allow(Read, networkFiles...)
	return rules, networkProfile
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
	if !limits.NoSandbox {
		rules, profile := limits.policy(cmd.Path)
		ruleset, err := contain(cmd, rules, profile)
		if err != nil {
			return err
		}
		defer func() { _ = ruleset.Close() }()
	}
	orders, err := json.Marshal(supervision{Descriptors: 3 + len(cmd.ExtraFiles), FileMB: limits.FileMB, Fuzzer: limits.Fuzzer})
	if err != nil {
		return err
	}
	cmd.Args = append([]string{superviseName, string(orders), cmd.Path}, cmd.Args...)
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
	if !limits.Fuzzer {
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
