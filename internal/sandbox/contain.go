package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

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

// The names by which a contained process learns its filter.
const fuzzerProfile, toolProfile, networkProfile = "fuzzer", "tool", "network"

func init() {
	if len(os.Args) < 4 {
		return
	}
	switch os.Args[0] {
	case containName:
		err := enterContainment(os.Args[1], os.Args[2], os.Args[3], os.Args[4:])
		fmt.Fprintf(os.Stderr, "starting %s contained: %v\n", os.Args[3], err)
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

// contain makes a command one that contains itself first. The caller closes the ruleset after starting it.
func contain(cmd *exec.Cmd, rules Rules, profile string) (*os.File, error) {
	if _, err := Check(); err != nil {
		return nil, err
	}
	ruleset, err := rules.Ruleset()
	if err != nil {
		return nil, err
	}
	call := Call{cmd.Path, cmd.Args, cmd.Env}.under(3+len(cmd.ExtraFiles), profile)
	cmd.Path, cmd.Args, cmd.Env, cmd.ExtraFiles = call.Path, call.Args, call.Env, append(cmd.ExtraFiles, ruleset)
	return ruleset, nil
}

// A Call is the arguments of execve.
type Call struct {
	Path      string
	Args, Env []string
}

// Contained confines a call as [Run] does a fuzzer, for a caller that starts the process itself and gives
// it a ruleset as a descriptor. The process executes two programs: ours, then the call's.
func (c Call) Contained(rulesetFD int) Call { return c.under(rulesetFD, fuzzerProfile) }

// deferred marks the dynamic loader's variables, which would load the program's libraries into ours, uncontained.
const deferred = "BRANCHFLIP_CONTAINED_"

func (c Call) under(rulesetFD int, profile string) Call {
	env := []string{} // nil would stand for ours
	for _, variable := range c.Env {
		if strings.HasPrefix(variable, "LD_") {
			variable = deferred + variable
		}
		env = append(env, variable)
	}
	return Call{self, append([]string{containName, strconv.Itoa(rulesetFD), profile, c.Path}, c.Args...), env}
}

// enterContainment runs during initialization, so on the main thread. It returns only if it fails.
func enterContainment(rulesetFD, profile, program string, argv []string) error {
	fd, err := strconv.Atoi(rulesetFD)
	if err != nil {
		return err
	}
	// With this, not even root regains capabilities by executing a program.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := landlock.LandlockRestrictSelf(fd, 0); err != nil {
		return fmt.Errorf("applying the Landlock rules: %w", err)
	}
	unix.CloseOnExec(fd)
	code := treeFilter()
	if profile != fuzzerProfile {
		code = toolFilter(profile == networkProfile)
	}
	filter := syscall.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return fmt.Errorf("applying the seccomp filter: %w", errno)
	}
	env := os.Environ()
	for i, variable := range env {
		env[i] = strings.TrimPrefix(variable, deferred)
	}
	return syscall.Exec(program, argv, env)
}
