package runner

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// containName is the argv[0] under which this program contains itself and then
// becomes another. Doing that on a thread of the caller instead would leave the
// thread, and so the caller's memory and keys, inside the sandbox.
const containName = "branchflip-contain"

// scopedABI is the first Landlock ABI that can keep signals inside a sandbox.
const scopedABI = 6

func init() {
	if len(os.Args) > 3 && os.Args[0] == containName {
		err := enterContainment(os.Args[1], os.Args[2], os.Args[3:])
		fmt.Fprintf(os.Stderr, "starting %s contained: %v\n", os.Args[2], err)
		os.Exit(127)
	}
}

// StartContained starts a command, such as a fuzzer, that runs untrusted inputs
// by its own means. It and its descendants can read and execute only the
// system's programs and libraries, /proc and the paths in read; can change only
// the directories in write; and have no sockets and no capabilities. Its
// environment is cmd.Env alone.
//
// This is weaker than a Target's sandbox. gaps says what is left open.
func StartContained(cmd *exec.Cmd, read, write []string) (gaps string, err error) {
	if _, err := Sandbox(); err != nil {
		return "", err
	}
	abi, err := landlockABI()
	if err != nil {
		return "", err
	}
	ruleset, err := treeRuleset(abi, append(slices.Clone(read), cmd.Path), write)
	if err != nil {
		return "", err
	}
	defer closeAll(ruleset)
	cmd.Args = append([]string{containName, strconv.Itoa(3 + len(cmd.ExtraFiles)), cmd.Path}, cmd.Args...)
	cmd.Path, cmd.ExtraFiles = "/proc/self/exe", append(cmd.ExtraFiles, ruleset)
	cmd.Env = append([]string{}, cmd.Env...) // nil would stand for ours
	gaps = "memory, disk space, process count and System V shared memory"
	if abi < scopedABI {
		gaps = "signals to your other processes (Linux 6.12 stops those), " + gaps
	}
	return gaps, cmd.Start()
}

func treeRuleset(abi int, readable, writable []string) (*os.File, error) {
	const (
		read     = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
		run      = read | unix.LANDLOCK_ACCESS_FS_EXECUTE
		write    = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
		forFiles = (run | write) &^ unix.LANDLOCK_ACCESS_FS_READ_DIR
		// Without symbolic links, whoever reads these directories cannot be led out of them.
		manage = unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
			unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REFER
	)
	attr := struct{ files, network, scoped uint64 }{files: uint64(1)<<(12+min(abi, 3)) - 1}
	if abi >= scopedABI {
		attr.scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("creating a Landlock ruleset: %w", errno)
	}
	ruleset := os.NewFile(fd, "landlock")
	rules := map[string]uint64{"/proc": read, "/sys/devices/system/cpu": read, os.DevNull: read | write}
	for _, path := range slices.Concat(systemFiles, []string{"/bin", "/usr/bin", "/usr/local/bin"}, readable) {
		rules[path] |= run
	}
	for _, path := range writable {
		rules[path] |= read | write | manage
	}
	for path, access := range rules {
		info, err := os.Stat(path)
		if err != nil {
			continue // not every system has all of them
		}
		if !info.IsDir() {
			access &= forFiles
		}
		if err := allowPath(ruleset, path, access&attr.files); err != nil {
			closeAll(ruleset)
			return nil, fmt.Errorf("allowing %s in the sandbox: %w", path, err)
		}
	}
	return ruleset, nil
}

// treeFilter is the fork server's filter, and what it takes to run programs.
func treeFilter() filter {
	more := slices.Concat(
		load(numberOffset),
		when(is(unix.SYS_EXECVE, unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_SETSID, unix.SYS_SETPGID, unix.SYS_GETPGID,
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMDT, unix.SYS_SHMCTL, unix.SYS_PERSONALITY, unix.SYS_GETPRIORITY), allow),
		when(is(unix.SYS_SCHED_SETAFFINITY), argIn(0, unix.EPERM, 0)))
	return slices.Concat(load(archOffset), when(is(unix.AUDIT_ARCH_X86_64), more), serverFilter())
}

// enterContainment runs during initialization, so on the main thread. It returns only if it fails.
func enterContainment(rulesetFD, program string, argv []string) error {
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
	if _, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(fd), 0, 0); errno != 0 {
		return fmt.Errorf("applying the Landlock rules: %w", errno)
	}
	unix.CloseOnExec(fd)
	code := treeFilter()
	filter := syscall.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return fmt.Errorf("applying the seccomp filter: %w", errno)
	}
	return syscall.Exec(program, argv, os.Environ())
}
