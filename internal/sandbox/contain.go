package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The values of argv[0] under which this program does one job in place of its own.
const (
	// containName contains itself and then becomes another program. Doing that on a thread of the
	// caller instead would leave the thread, and so the caller's memory and keys, inside the sandbox.
	containName   = "branchflip-contain"
	superviseName = "branchflip-supervise"
)

const self = "/proc/self/exe"

func init() {
	if len(os.Args) < 4 {
		return
	}
	switch os.Args[0] {
	case containName:
		err := enterContainment(os.Args[1], os.Args[2], os.Args[3:])
		fmt.Fprintf(os.Stderr, "starting %s contained: %v\n", os.Args[2], err)
		os.Exit(127)
	case superviseName:
		os.Exit(supervise(os.Args[1], os.Args[2], os.Args[3:]))
	}
}

// ProgramRules returns what [Run] lets a program read and execute.
func ProgramRules(program string, read []string) Rules {
	rules := SystemRules(Read | Execute)
	rules.Allow(Read, "/proc", "/sys/devices/system/cpu")
	rules.Allow(Read|Execute, "/bin", "/usr/bin", "/usr/local/bin", program)
	rules.Allow(Read|Execute, read...)
	return rules
}

// MachineFiles are what a virtual machine sizes itself by.
var MachineFiles = []string{"/proc", "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"}

// HostRules returns what a virtual machine may read and execute.
func HostRules(program string, read []string) Rules {
	rules := SystemRules(Read | Execute)
	rules.Allow(Read, MachineFiles...)
	rules.Allow(Read|Execute, append([]string{program}, read...)...)
	return rules
}

// contain makes a command one that contains itself first. The caller closes the ruleset after starting it.
func contain(cmd *exec.Cmd, rules Rules, profile Profile) (*os.File, error) {
	if _, err := Check(); err != nil {
		return nil, err
	}
	ruleset, err := rules.Ruleset()
	if err != nil {
		return nil, err
	}
	call := Call{cmd.Path, cmd.Args, cmd.Env}.Contained(3+len(cmd.ExtraFiles), profile)
	cmd.Path, cmd.Args, cmd.Env, cmd.ExtraFiles = call.Path, call.Args, call.Env, append(cmd.ExtraFiles, ruleset)
	return ruleset, nil
}

// A Call is the arguments of execve.
type Call struct {
	Path      string
	Args, Env []string
}

// deferred marks the dynamic loader's variables, which would load the program's libraries into ours, uncontained.
const deferred = "BRANCHFLIP_CONTAINED_"

// Contained returns a call that executes two programs: ours, which confines the process, and then c's. The process
// must get a ruleset as a descriptor, and a [Guard]'s Handover as the next. Where there can be no guard, it may do as a fuzzer does.
func (c Call) Contained(rulesetFD int, profile Profile) Call {
	flags := profile.listens()
	if flags == 0 && (profile == Process || profile == ForkServer) {
		profile = Fuzzer
	}
	env := []string{} // nil would stand for ours
	for _, variable := range c.Env {
		if strings.HasPrefix(variable, "LD_") {
			variable = deferred + variable
		}
		env = append(env, variable)
	}
	return Call{self, append([]string{containName, fmt.Sprintln(rulesetFD, profile, flags), c.Path}, c.Args...), env}
}

// enterContainment runs during initialization, so on the main thread. It returns only if it fails.
func enterContainment(settings, program string, argv []string) error {
	var fd int
	var profile Profile
	var flags uintptr
	if _, err := fmt.Sscan(settings, &fd, &profile, &flags); err != nil {
		return err
	}
	// Root would otherwise count as gaining capabilities with each program, and so lose its fixed addresses. Others may not ask.
	const noRoot = 1
	_ = unix.Prctl(unix.PR_SET_SECUREBITS, noRoot, 0, 0, 0)
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	// A thread that is locked leaves it to another to start threads, which its filter may forbid.
	runtime.LockOSThread()
	code := profile.filter(flags != 0)
	if profile == Host {
		if code = before(code, narrowing(uint32(os.Getpid()), false)); flags == 0 { // no guard can let this one program start
			code = before(code, when(is(unix.SYS_EXECVE), allow))
		}
	}
	listener, err := install(code, flags)
	if err == nil && flags != 0 {
		err = unix.Sendmsg(fd+1, []byte{0}, unix.UnixRights(listener), nil, 0)
	}
	if err != nil {
		return fmt.Errorf("applying the seccomp filter: %w", err)
	}
	if err := landlock.LandlockRestrictSelf(fd, 0); err != nil {
		return fmt.Errorf("applying the Landlock rules: %w", err)
	}
	unix.CloseOnExec(fd)
	unix.CloseOnExec(fd + 1)
	env := os.Environ()
	for i, variable := range env {
		env[i] = strings.TrimPrefix(variable, deferred)
	}
	return syscall.Exec(program, argv, env)
}
