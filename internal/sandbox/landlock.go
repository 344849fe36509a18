// Package sandbox contains untrusted programs with Landlock and seccomp.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Check describes the kernel's means of containment. The error says which one
// is missing; programs can then run only uncontained.
func Check() (string, error) {
	const cure = "; to run untrusted inputs uncontained anyway, pass --no-sandbox"
	abi, err := landlock.LandlockGetABIVersion()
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

var landlockABI = sync.OnceValues(landlock.LandlockGetABIVersion)

// systemFiles are what the C library reads on a program's behalf.
var systemFiles = []string{
	"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share/zoneinfo", "/usr/share/locale",
	"/etc/ld.so.cache", "/etc/localtime", "/dev/zero", "/dev/random", "/dev/urandom", "/sys/devices/system/cpu/online",
}

// Access is what may be done to a file, or to all below a directory.
type Access uint64

// The kinds of access.
const (
	Read    Access = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	Write   Access = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	Execute Access = unix.LANDLOCK_ACCESS_FS_EXECUTE
	// Manage is to make, move and remove files and directories.
	Manage Access = unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REFER
	// Link is to make symbolic links, which can lead a later reader out of the directory.
	Link Access = unix.LANDLOCK_ACCESS_FS_MAKE_SYM

	makePipes Access = unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	forFiles         = (Read | Write | Execute) &^ unix.LANDLOCK_ACCESS_FS_READ_DIR
)

// Rules say what may be done at which paths. Those that do not exist are passed over.
type Rules map[string]Access

// SystemRules returns the rules for what the C library uses on a program's behalf.
func SystemRules(access Access) Rules {
	rules := Rules{os.DevNull: Read | Write}
	rules.Allow(access, systemFiles...)
	return rules
}

// Allow adds access to paths.
func (r Rules) Allow(access Access, paths ...string) {
	for _, path := range paths {
		r[path] |= access
	}
}

// scopedABI is the first Landlock ABI that can keep signals inside a sandbox.
const scopedABI = 6

// Ruleset returns the descriptor with which a process applies the rules to itself, in one system call.
//
// It keeps to go-landlock's system calls. The layer above them confines nothing on ABI 1 if a rule
// allows moves between directories, and lets signals out on the first releases of Linux 6.12 to 6.14.
func (r Rules) Ruleset() (*os.File, error) {
	abi, err := landlockABI()
	if err != nil {
		return nil, err
	}
	// ABI 1 has 13 rights; 2 adds REFER and 3 TRUNCATE. Seccomp covers what later ones add.
	attr := landlock.RulesetAttr{HandledAccessFS: uint64(1)<<(12+min(abi, 3)) - 1}
	if abi >= scopedABI {
		attr.Scoped = landlock.ScopeSignal
	}
	fd, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, fmt.Errorf("creating a Landlock ruleset: %w", err)
	}
	ruleset := os.NewFile(uintptr(fd), "landlock")
	for path, access := range r {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if !info.IsDir() {
			access &= forFiles
		}
		if err := allowPath(fd, path, uint64(access)&attr.HandledAccessFS); err != nil {
			_ = ruleset.Close()
			return nil, fmt.Errorf("allowing %s in the sandbox: %w", path, err)
		}
	}
	return ruleset, nil
}

func allowPath(ruleset int, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	return landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
}
