package sandbox

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// filter is a seccomp program, or a piece of one.
type filter = []syscall.SockFilter

// harmless calls act on the process itself, or on files under Landlock's rules.
// Landlock does not govern modes, owners, times or attributes, so those calls
// are left out, as are sockets, System V IPC, memfd, exec and tracing.
var harmless = []uint32{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_PREADV,
	unix.SYS_PWRITEV, unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_CLOSE_RANGE, unix.SYS_DUP, unix.SYS_DUP2, unix.SYS_DUP3,
	unix.SYS_PIPE, unix.SYS_PIPE2, unix.SYS_EVENTFD2, unix.SYS_POLL, unix.SYS_PPOLL, unix.SYS_SELECT, unix.SYS_PSELECT6,
	unix.SYS_EPOLL_CREATE, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT,
	unix.SYS_STAT, unix.SYS_FSTAT, unix.SYS_LSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_STATFS, unix.SYS_FSTATFS,
	unix.SYS_ACCESS, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINK, unix.SYS_READLINKAT, unix.SYS_GETDENTS,
	unix.SYS_GETDENTS64, unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR, unix.SYS_CREAT, unix.SYS_FTRUNCATE, unix.SYS_FSYNC,
	unix.SYS_FDATASYNC, unix.SYS_FLOCK, unix.SYS_FADVISE64, unix.SYS_UMASK, unix.SYS_MKDIR, unix.SYS_MKDIRAT, unix.SYS_RMDIR,
	unix.SYS_UNLINK, unix.SYS_UNLINKAT, unix.SYS_RENAME, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINK, unix.SYS_LINKAT,
	unix.SYS_SYMLINK, unix.SYS_SYMLINKAT,
	unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_MSYNC, unix.SYS_MINCORE,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGPENDING, unix.SYS_RT_SIGTIMEDWAIT,
	unix.SYS_RT_SIGSUSPEND, unix.SYS_SIGALTSTACK, unix.SYS_PAUSE, unix.SYS_RESTART_SYSCALL, unix.SYS_ALARM, unix.SYS_GETITIMER,
	unix.SYS_SETITIMER, unix.SYS_TIMER_CREATE, unix.SYS_TIMER_SETTIME, unix.SYS_TIMER_GETTIME, unix.SYS_TIMER_DELETE,
	unix.SYS_TIME, unix.SYS_GETTIMEOFDAY, unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP,
	unix.SYS_TIMES, unix.SYS_GETRUSAGE, unix.SYS_GETRLIMIT, unix.SYS_SETRLIMIT, unix.SYS_SYSINFO, unix.SYS_UNAME, unix.SYS_GETRANDOM,
	unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETPGRP, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID,
	unix.SYS_GETEGID, unix.SYS_GETGROUPS, unix.SYS_GETRESUID, unix.SYS_GETRESGID, unix.SYS_GETCPU, unix.SYS_SCHED_GETAFFINITY,
	unix.SYS_SCHED_YIELD, unix.SYS_FUTEX, unix.SYS_SET_ROBUST_LIST, unix.SYS_SET_TID_ADDRESS, unix.SYS_RSEQ, unix.SYS_ARCH_PRCTL,
	unix.SYS_EXIT, unix.SYS_EXIT_GROUP, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_SECCOMP, unix.SYS_LANDLOCK_RESTRICT_SELF,
	unix.SYS_KILL, unix.SYS_TGKILL, unix.SYS_CLONE, // narrowed by the child's filter
}

// The offsets of struct seccomp_data. An argument is read as its low half.
const numberOffset, archOffset, argOffset = 0, 4, 16

func load(offset uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func masked(arg, mask uint32) filter {
	return append(load(argOffset+8*arg), syscall.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
}

func refuse(errno syscall.Errno) filter {
	return filter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

var allow = filter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}

// when runs a body, which must return, if the loaded word is one of the values.
func when(values []uint32, body ...filter) filter {
	var f filter
	for i, value := range values {
		f = append(f, syscall.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(values) - 1 - i)})
	}
	f[len(f)-1].Jf = uint8(len(slices.Concat(body...)))
	return append(f, slices.Concat(body...)...)
}

func is(values ...uint32) []uint32 { return values }

// argIn allows a call only if an argument is one of the values.
func argIn(arg uint32, otherwise syscall.Errno, values ...uint32) filter {
	return slices.Concat(load(argOffset+8*arg), when(values, allow), refuse(otherwise))
}

// ServerFilter is the long one of the two filters that a run is under. It is installed once, in the fork server.
func ServerFilter() []syscall.SockFilter {
	// Before ABI 3, Landlock lets a read-only open truncate its file.
	opening := func(flags uint32) filter {
		return slices.Concat(masked(flags, unix.O_ACCMODE|unix.O_TRUNC),
			when(is(unix.O_TRUNC, unix.O_TRUNC|unix.O_ACCMODE), refuse(unix.EACCES)), allow)
	}
	const fionread, fionbio, fioclex = 0x541b, 0x5421, 0x5451
	return slices.Concat(
		load(archOffset), when(is(unix.AUDIT_ARCH_X86_64),
			load(numberOffset),
			when(harmless, allow),
			when(is(unix.SYS_OPEN), opening(1)),
			when(is(unix.SYS_OPENAT), opening(2)),
			when(is(unix.SYS_IOCTL), argIn(1, unix.ENOTTY, fionread, fionbio, fioclex)),
			// Other commands have the kernel send signals.
			when(is(unix.SYS_FCNTL), argIn(1, unix.EINVAL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD,
				unix.F_GETFL, unix.F_SETFL, unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW)),
			when(is(unix.SYS_PRLIMIT64), argIn(0, unix.EPERM, 0)),
			when(is(unix.SYS_PRCTL), argIn(0, unix.EINVAL, unix.PR_SET_PDEATHSIG, unix.PR_SET_NAME, unix.PR_GET_NAME)),
			// The C library falls back from a call that does not exist, but not from one that is forbidden.
			when(is(unix.SYS_CLONE3, unix.SYS_OPENAT2), refuse(unix.ENOSYS)),
			refuse(unix.EPERM)),
		refuse(unix.ENOSYS))
}

// ChildFilter costs a compilation in every child, so it holds only what the
// server needs for itself or what depends on the child's pid.
func ChildFilter(pid uint32) []syscall.SockFilter {
	return slices.Concat(
		load(numberOffset),
		when(is(unix.SYS_KILL, unix.SYS_TGKILL), argIn(0, unix.EPERM, pid)),
		when(is(unix.SYS_CLONE), masked(0, unix.CLONE_THREAD|unix.CLONE_FILES), when(is(unix.CLONE_THREAD|unix.CLONE_FILES), allow), refuse(unix.EAGAIN)),
		when(is(unix.SYS_PRCTL), argIn(0, unix.EPERM, unix.PR_SET_NAME, unix.PR_GET_NAME)),
		allow)
}

// before returns a filter that tries some rules first. Each must leave the call's number loaded or return.
func before(rest filter, rules ...filter) filter {
	return slices.Concat(load(archOffset), when(is(unix.AUDIT_ARCH_X86_64), load(numberOffset), slices.Concat(rules...)), rest)
}

// treeFilter is the fork server's filter, and what it takes to run programs.
func treeFilter() filter {
	// LeakSanitizer stops its process's threads by tracing them. Landlock keeps tracing inside the sandbox.
	// A fork server gives up its privileges once more.
	return before(ServerFilter(),
		when(is(unix.SYS_EXECVE, unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_SETSID, unix.SYS_SETPGID, unix.SYS_GETPGID, unix.SYS_PTRACE,
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMDT, unix.SYS_SHMCTL, unix.SYS_PERSONALITY, unix.SYS_GETPRIORITY, unix.SYS_CAPSET), allow),
		when(is(unix.SYS_PRCTL), argIn(0, unix.EINVAL, unix.PR_SET_PDEATHSIG, unix.PR_SET_NAME, unix.PR_GET_NAME,
			unix.PR_SET_PTRACER, unix.PR_GET_DUMPABLE, unix.PR_SET_DUMPABLE, unix.PR_SET_NO_NEW_PRIVS)),
		when(is(unix.SYS_SCHED_SETAFFINITY), argIn(0, unix.EPERM, 0)))
}

// forTools are the further calls of compilers, archivers, shells and language runtimes.
// Builds cannot do without setting modes and times, though Landlock does not govern those.
var forTools = []uint32{
	unix.SYS_CHMOD, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_UTIMENSAT,
	unix.SYS_MKNOD, unix.SYS_MKNODAT, unix.SYS_FALLOCATE, unix.SYS_SENDFILE, unix.SYS_SPLICE, unix.SYS_COPY_FILE_RANGE,
	unix.SYS_PREADV2, unix.SYS_PWRITEV2, unix.SYS_EXECVEAT, unix.SYS_GETSID, unix.SYS_TKILL, unix.SYS_CAPGET, unix.SYS_MEMBARRIER,
	unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETRESUID, unix.SYS_SETRESGID, unix.SYS_SETREUID, unix.SYS_SETREGID,
	unix.SYS_MEMFD_CREATE, unix.SYS_EVENTFD, unix.SYS_SIGNALFD4, unix.SYS_EPOLL_PWAIT2, unix.SYS_PIDFD_OPEN,
	unix.SYS_TIMERFD_CREATE, unix.SYS_TIMERFD_SETTIME, unix.SYS_TIMERFD_GETTIME,
	unix.SYS_INOTIFY_INIT1, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_INOTIFY_RM_WATCH,
	unix.SYS_SCHED_GETPARAM, unix.SYS_SCHED_GETSCHEDULER, unix.SYS_SCHED_GET_PRIORITY_MAX, unix.SYS_SCHED_GET_PRIORITY_MIN,
	unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_SHUTDOWN,
	unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG,
	unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME, unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT,
}

func toolFilter(network bool) filter {
	sockets := refuse(unix.EACCES)
	if network {
		sockets = argIn(0, unix.EACCES, unix.AF_INET, unix.AF_INET6)
	}
	const socketType = 0xf
	return before(treeFilter(),
		when(forTools, allow),
		when(is(unix.SYS_SOCKET), sockets),
		// A pair of datagram sockets could send to any other local socket.
		when(is(unix.SYS_SOCKETPAIR), masked(1, socketType), when(is(unix.SOCK_STREAM, unix.SOCK_SEQPACKET), allow), refuse(unix.EACCES)),
		// Under root, tar and cp -a insist on setting owners, so these calls succeed and do nothing.
		when(is(unix.SYS_CHOWN, unix.SYS_FCHOWN, unix.SYS_LCHOWN, unix.SYS_FCHOWNAT), refuse(0)),
		when(is(unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_FGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FLISTXATTR,
			unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),
			refuse(unix.EOPNOTSUPP)))
}
