package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sandbox describes the kernel's means of containment. The error says which one
// is missing; targets then need Config.NoSandbox.
func Sandbox() (string, error) {
	const cure = "; to run untrusted inputs uncontained anyway, pass --no-sandbox"
	abi, err := landlockABI()
	switch {
	case errors.Is(err, unix.EOPNOTSUPP):
		return "", errors.New("this kernel has Landlock but it is turned off (add landlock to the lsm= boot parameter)" + cure)
	case err != nil:
		return "", fmt.Errorf("this kernel lacks Landlock (Linux 5.13, CONFIG_SECURITY_LANDLOCK), or a container hides it (%w)%s", err, cure)
	}
	// A kernel with filters faults on the null program; one without refuses the call.
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, 0); errno != unix.EFAULT {
		return "", fmt.Errorf("this kernel lacks seccomp filters (CONFIG_SECCOMP_FILTER), or a container hides them (%w)%s", errno, cure)
	}
	return fmt.Sprintf("Landlock ABI %d, seccomp and resource limits", abi), nil
}

func landlockABI() (int, error) {
	abi, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, errno
	}
	return int(abi), nil
}

// systemFiles are what the C library reads on a program's behalf.
var systemFiles = []string{
	"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share/zoneinfo", "/usr/share/locale",
	"/etc/ld.so.cache", "/etc/localtime", "/dev/zero", "/dev/random", "/dev/urandom", "/sys/devices/system/cpu/online",
}

// newRuleset returns the Landlock rules for a workspace. A child applies them
// to itself with one system call.
func newRuleset(t *Target, ws *workspace) (*os.File, error) {
	const (
		read     = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
		write    = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
		forFiles = unix.LANDLOCK_ACCESS_FS_READ_FILE | write
		manage   = unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
			unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REFER
	)
	abi, err := landlockABI()
	if err != nil {
		return nil, err
	}
	// ABI 1 has 13 rights; 2 adds REFER and 3 TRUNCATE. Seccomp covers what later ones add.
	handled := uint64(1)<<(12+min(abi, 3)) - 1
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return nil, fmt.Errorf("creating a Landlock ruleset: %w", errno)
	}
	ruleset := os.NewFile(fd, "landlock")

	c := &t.config
	rules := map[string]uint64{}
	for _, path := range slices.Concat(systemFiles, c.Objects, c.Preload, c.ReadPaths, []string{c.Program, ws.input.Name(), ws.noise}) {
		rules[path] = read
	}
	for _, arg := range c.Args {
		path := arg[strings.IndexByte(arg, '=')+1:]
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() {
			rules[path] = read
		}
	}
	rules[os.DevNull], rules[ws.scratch] = read|write, read|write|manage
	for path, access := range rules {
		info, err := os.Stat(path)
		if err != nil {
			continue // not every system has all of them
		}
		if !info.IsDir() {
			access &= forFiles
		}
		if err := allowPath(ruleset, path, access&handled); err != nil {
			closeAll(ruleset)
			return nil, fmt.Errorf("allowing %s in the sandbox: %w", path, err)
		}
	}
	return ruleset, nil
}

func allowPath(ruleset *os.File, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
