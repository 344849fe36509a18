package sandbox

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// FixAddresses turns address randomization off for the programs that this goroutine
// starts until it calls restore. Containers may refuse that, and then fixed is false.
func FixAddresses() (restore func(), fixed bool) {
	// A child inherits the personality of the thread that starts it.
	runtime.LockOSThread()
	const noRandomize, query = 0x40000, 0xffffffff
	old, _, errno := unix.RawSyscall(unix.SYS_PERSONALITY, query, 0, 0)
	if errno == 0 {
		_, _, errno = unix.RawSyscall(unix.SYS_PERSONALITY, old|noRandomize, 0, 0)
	}
	if errno != 0 {
		return runtime.UnlockOSThread, false
	}
	return func() {
		_, _, _ = unix.RawSyscall(unix.SYS_PERSONALITY, old, 0, 0)
		runtime.UnlockOSThread()
	}, true
}
