package sandbox

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// fleeting calls change nothing in a process but its memory, its signal mask and its new descriptors.
var fleeting = []uint32{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_PREADV, unix.SYS_PWRITEV,
	unix.SYS_LSEEK, unix.SYS_OPEN, unix.SYS_OPENAT, unix.SYS_DUP, unix.SYS_PIPE, unix.SYS_PIPE2, unix.SYS_EVENTFD2, unix.SYS_SOCKETPAIR,
	unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FSTATFS, unix.SYS_GETDENTS64, unix.SYS_GETCWD, unix.SYS_FTRUNCATE,
	unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FADVISE64, unix.SYS_POLL, unix.SYS_PPOLL, unix.SYS_SELECT, unix.SYS_PSELECT6,
	unix.SYS_TIME, unix.SYS_GETTIMEOFDAY, unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP,
	unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID, unix.SYS_GETEGID,
	unix.SYS_GETRLIMIT, unix.SYS_SYSINFO, unix.SYS_UNAME, unix.SYS_GETRANDOM, unix.SYS_GETCPU,
	unix.SYS_SCHED_YIELD, unix.SYS_FUTEX, unix.SYS_RT_SIGPROCMASK,
}

// needFork are calls that a tracer could not follow, or that would tell of earlier runs.
// The guard's hearing of chdir would keep the tracer from doing so.
var needFork = []uint32{
	unix.SYS_CLONE, unix.SYS_CLONE3, unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_EXECVE, unix.SYS_EXECVEAT, unix.SYS_PTRACE,
	unix.SYS_IO_URING_SETUP, unix.SYS_CHDIR, unix.SYS_GETRUSAGE, unix.SYS_TIMES,
}

// SnapshotFilter is the last filter of a process that is restored after each run, and that has some descriptors
// open before. It forbids nothing. It stops the process for its tracer at each call that may leave
// something behind or show that it is pinned to a core. It raises SIGSYS at those for which the run
// has to start again in a new process.
func SnapshotFilter(open []uint32) []syscall.SockFilter {
	stop, refuse := verdict(unix.SECCOMP_RET_TRACE), verdict(unix.SECCOMP_RET_TRAP)
	onlyIf := func(arg uint32, values ...uint32) filter {
		return slices.Concat(load(argOffset+8*arg), when(values, allow), stop)
	}
	ifNew := func(arg uint32) filter { return slices.Concat(load(argOffset+8*arg), when(open, stop), allow) }
	return slices.Concat(
		load(archOffset), when(is(unix.AUDIT_ARCH_X86_64), load(numberOffset),
			when(needFork, refuse),
			when(slices.Concat(fleeting, governed), allow)),
		load(archOffset), when(is(unix.AUDIT_ARCH_X86_64), load(numberOffset),
			when(is(unix.SYS_CLOSE), ifNew(0)),
			when(is(unix.SYS_DUP2, unix.SYS_DUP3), ifNew(1)),
			when(is(unix.SYS_CLOSE_RANGE), onlyIf(0, slices.Max(open)+1)),
			when(is(unix.SYS_FCNTL), load(argOffset+8), when(is(unix.F_SETFD, unix.F_SETFL), ifNew(0)),
				onlyIf(1, unix.F_GETFD, unix.F_GETFL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC)),
			when(is(unix.SYS_IOCTL), onlyIf(1, unix.TCGETS, unix.TIOCINQ)),
			when(is(unix.SYS_PRLIMIT64), load(argOffset+8*2+4), when(is(0), onlyIf(2, 0)), stop), // which only reads a limit
			stop),
		refuse)
}
