package sandbox

import (
	"fmt"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// filter is a seccomp program, or a piece of one.
type filter = []syscall.SockFilter

// A Profile names the system calls that a process may make.
type Profile string

// The profiles.
const (
	Process    Profile = "process" // one run
	ForkServer Profile = "server"  // the same, and fork
	Fuzzer     Profile = "fuzzer"
	Host       Profile = "host" // a virtual machine that does many runs

	tool, toolWithNetwork Profile = "tool", "network"
	interpreter           Profile = "interpreter"
)

// harmless calls act on the process itself and on what it has open. Sockets come only in
// pairs. System V IPC, exec and tracing are left out, and so are owners and attributes.
var harmless = []uint32{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_PREADV,
	unix.SYS_PWRITEV, unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_CLOSE_RANGE, unix.SYS_DUP, unix.SYS_DUP2, unix.SYS_DUP3,
	unix.SYS_PIPE, unix.SYS_PIPE2, unix.SYS_EVENTFD2, unix.SYS_POLL, unix.SYS_PPOLL, unix.SYS_SELECT, unix.SYS_PSELECT6,
	unix.SYS_EPOLL_CREATE, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT,
	unix.SYS_FSTAT, unix.SYS_FSTATFS, unix.SYS_GETDENTS, unix.SYS_GETDENTS64, unix.SYS_GETCWD, unix.SYS_FCHDIR, unix.SYS_FTRUNCATE,
	unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FLOCK, unix.SYS_FADVISE64, unix.SYS_UMASK, unix.SYS_SENDFILE, unix.SYS_COPY_FILE_RANGE,
	unix.SYS_SIGNALFD4, unix.SYS_TIMERFD_CREATE, unix.SYS_TIMERFD_SETTIME, unix.SYS_TIMERFD_GETTIME, unix.SYS_RECVFROM, unix.SYS_RECVMSG,
	unix.SYS_SHUTDOWN, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME, unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT,
	unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_MSYNC, unix.SYS_MINCORE,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGPENDING, unix.SYS_RT_SIGTIMEDWAIT,
	unix.SYS_RT_SIGSUSPEND, unix.SYS_SIGALTSTACK, unix.SYS_PAUSE, unix.SYS_RESTART_SYSCALL, unix.SYS_ALARM, unix.SYS_GETITIMER,
	unix.SYS_SETITIMER, unix.SYS_TIMER_CREATE, unix.SYS_TIMER_SETTIME, unix.SYS_TIMER_GETTIME, unix.SYS_TIMER_DELETE,
	unix.SYS_TIME, unix.SYS_GETTIMEOFDAY, unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP,
	unix.SYS_TIMES, unix.SYS_GETRUSAGE, unix.SYS_GETRLIMIT, unix.SYS_SETRLIMIT, unix.SYS_SYSINFO, unix.SYS_UNAME, unix.SYS_GETRANDOM,
	unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETPGRP, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID,
	unix.SYS_GETEGID, unix.SYS_GETGROUPS, unix.SYS_GETRESUID, unix.SYS_GETRESGID, unix.SYS_GETCPU, unix.SYS_SCHED_GETAFFINITY,
	unix.SYS_SCHED_YIELD, unix.SYS_FUTEX, unix.SYS_SET_ROBUST_LIST, unix.SYS_SET_TID_ADDRESS, unix.SYS_RSEQ, unix.SYS_ARCH_PRCTL,
	unix.SYS_EXIT, unix.SYS_EXIT_GROUP, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_LANDLOCK_RESTRICT_SELF,
	unix.SYS_KILL, unix.SYS_TGKILL, unix.SYS_SENDMSG, // narrowed by the child's filter
}

// governed calls name files, and are harmless under Landlock's rules. Those do not govern modes or times.
var governed = []uint32{
	unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_STATFS, unix.SYS_ACCESS, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINK,
	unix.SYS_READLINKAT, unix.SYS_CHDIR, unix.SYS_CREAT, unix.SYS_MKDIR, unix.SYS_MKDIRAT, unix.SYS_RMDIR, unix.SYS_UNLINK, unix.SYS_UNLINKAT,
	unix.SYS_RENAME, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINK, unix.SYS_LINKAT, unix.SYS_SYMLINK, unix.SYS_SYMLINKAT,
}

// The offsets of struct seccomp_data. An argument is read as its low half.
const numberOffset, archOffset, argOffset = 0, 4, 16

func load(offset uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func masked(arg, mask uint32) filter {
	return append(load(argOffset+8*arg), syscall.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
}

func verdict(action uint32) filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

// refuse leaves it to the guard to fail a call. The kernel ignores the number; the guard finds it by running the filter again.
func refuse(errno syscall.Errno) filter { return verdict(unix.SECCOMP_RET_USER_NOTIF | uint32(errno)) }

// fail is for a call that programs often try, and do without. The guard does not hear of it.
func fail(errno syscall.Errno) filter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// consult allows a call once the guard has seen it.
var allow, consult = verdict(unix.SECCOMP_RET_ALLOW), refuse(0)

// unguarded returns a filter that decides by itself what f would refer to a guard.
func unguarded(f filter) filter {
	f = slices.Clone(f)
	for i, step := range f {
		if step == consult[0] {
			f[i] = allow[0]
		} else if step.Code == allow[0].Code && step.K&unix.SECCOMP_RET_ACTION_FULL == unix.SECCOMP_RET_USER_NOTIF {
			f[i] = fail(syscall.Errno(step.K & unix.SECCOMP_RET_DATA))[0]
		}
	}
	return f
}

// when runs a body, which must return or load the same word again, if the loaded word is one of the values.
func when(values []uint32, body ...filter) filter {
	var f filter
	for i, value := range values {
		f = append(f, syscall.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(values) - 1 - i)})
	}
	if len(values) > 256 || len(slices.Concat(body...)) > 255 {
		panic("a jump in a filter has eight bits")
	}
	f[len(f)-1].Jf = uint8(len(slices.Concat(body...)))
	return append(f, slices.Concat(body...)...)
}

func is(values ...uint32) []uint32 { return values }

// argIn allows a call only if an argument is one of the values.
func argIn(arg uint32, otherwise syscall.Errno, values ...uint32) filter {
	return slices.Concat(load(argOffset+8*arg), when(values, allow), refuse(otherwise))
}

const (
	socketType = 0xf
	thread     = unix.CLONE_THREAD | unix.CLONE_FILES
)

// InputLow and InputHigh stand in a filter for the halves of the address at which a process has the name of its
// input file. Whoever installs the filter may fill them in, so that opening the input does not wait for the guard.
const InputLow, InputHigh = 0x7fedcbaa, 0x7fedcbab

// runFilter is the long one of the two filters that a run is under.
func runFilter() filter { return slices.Clone(longFilter()) }

var longFilter = sync.OnceValue(func() filter {
	// Before ABI 3, Landlock lets a read-only open truncate its file.
	opening := func(flags uint32) filter {
		return slices.Concat(masked(flags, unix.O_ACCMODE|unix.O_TRUNC),
			when(is(unix.O_TRUNC, unix.O_TRUNC|unix.O_ACCMODE), refuse(unix.EACCES)),
			load(argOffset+8*(flags-1)), when(is(InputLow), load(argOffset+8*(flags-1)+4), when(is(InputHigh), allow)), consult)
	}
	looking := func(flags uint32) filter { // fstat is made of these calls
		return slices.Concat(masked(flags, unix.AT_EMPTY_PATH), when(is(0), consult), allow)
	}
	const fionread, fionbio, fioclex, address = 0x541b, 0x5421, 0x5451, argOffset + 8*4
	return slices.Concat(
		load(archOffset), when(is(unix.AUDIT_ARCH_X86_64), load(numberOffset), when(harmless, allow)),
		load(archOffset), when(is(unix.AUDIT_ARCH_X86_64),
			load(numberOffset),
			when(governed, consult),
			when(is(unix.SYS_OPEN), opening(1)),
			when(is(unix.SYS_OPENAT), opening(2)),
			when(is(unix.SYS_NEWFSTATAT), looking(3)),
			when(is(unix.SYS_STATX), looking(2)),
			when(is(unix.SYS_CLONE), masked(0, thread), when(is(thread), allow), refuse(unix.EAGAIN)),
			when(is(unix.SYS_SOCKETPAIR), load(argOffset), when(is(unix.AF_UNIX),
				masked(1, socketType), when(is(unix.SOCK_STREAM, unix.SOCK_SEQPACKET), allow)), refuse(unix.EACCES)),
			when(is(unix.SYS_SENDTO), load(address), when(is(0), load(address+4), when(is(0), allow)), refuse(unix.EPERM)),
			when(is(unix.SYS_FALLOCATE), argIn(1, unix.EOPNOTSUPP, 0)), // other modes get past the limit on a file's size
			when(is(unix.SYS_IOCTL), load(argOffset+8), when(is(unix.TCGETS), fail(unix.ENOTTY)), argIn(1, unix.ENOTTY, fionread, fionbio, fioclex)),
			// Other commands have the kernel send signals.
			when(is(unix.SYS_FCNTL), argIn(1, unix.EINVAL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD,
				unix.F_GETFL, unix.F_SETFL, unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_GETLK, unix.F_OFD_SETLK, unix.F_OFD_SETLKW)),
			when(is(unix.SYS_PRLIMIT64), argIn(0, unix.EPERM, 0)),
			when(is(unix.SYS_PRCTL), argIn(0, unix.EINVAL, unix.PR_SET_PDEATHSIG, unix.PR_SET_NAME, unix.PR_GET_NAME)),
			// With a listener of its own, a process could answer in the place of a guard that has gone.
			when(is(unix.SYS_SECCOMP), masked(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER), when(is(0), allow), fail(unix.EBUSY)),
			// The C library falls back from a call that does not exist, but not from one that is forbidden.
			when(is(unix.SYS_CLONE3, unix.SYS_OPENAT2), fail(unix.ENOSYS)),
			refuse(unix.EPERM)),
		fail(unix.ENOSYS))
})

// tracing calls are those by which a fork server restores its child.
var tracing = is(unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV)

// serverFilter leaves the C library's fork and tracing to the child's filter, since the server needs them.
func serverFilter() filter {
	const pagemapScan = 0xc0606610
	allowIf := func(call, arg, value uint32) filter {
		return when(is(call), load(argOffset+8*arg), when(is(value), allow), load(numberOffset))
	}
	return before(runFilter(),
		when(is(unix.SYS_CLONE), masked(0, unix.CLONE_VFORK), when(is(0), allow), refuse(unix.EAGAIN)),
		when(is(unix.SYS_PTRACE), load(argOffset), when(is(unix.PTRACE_TRACEME), refuse(unix.EPERM)), allow),
		when(tracing, allow), allowIf(unix.SYS_IOCTL, 1, pagemapScan), allowIf(unix.SYS_PRCTL, 0, unix.PR_SET_THP_DISABLE))
}

// narrowing has the rules that depend on a run. hasSockets says that its start-up has left some open, which could send anywhere.
func narrowing(pid uint32, hasSockets bool) filter {
	f := slices.Concat(
		when(is(unix.SYS_KILL, unix.SYS_TGKILL), argIn(0, unix.EPERM, pid)),
		when(is(unix.SYS_PRCTL), argIn(0, unix.EPERM, unix.PR_SET_NAME, unix.PR_GET_NAME)))
	if hasSockets {
		f = append(f, when(is(unix.SYS_SENDMSG), refuse(unix.EPERM))...)
	}
	return unguarded(f)
}

// ChildFilter is the second filter of a run. It costs a compilation in each, so it holds only what
// a fork server needs for itself or what depends on the run.
func (p Profile) ChildFilter(pid uint32, hasSockets bool) []syscall.SockFilter {
	f := append(load(numberOffset), narrowing(pid, hasSockets)...)
	if p == ForkServer { // vfork is left to the long filter, so that the guard hears of it
		f = slices.Concat(f,
			when(is(unix.SYS_CLONE), masked(0, thread|unix.CLONE_VFORK), when(is(thread, unix.CLONE_VFORK), allow), fail(unix.EAGAIN)),
			when(is(unix.SYS_PTRACE), load(argOffset), when(is(unix.PTRACE_TRACEME), allow), fail(unix.EPERM)),
			when(tracing, fail(unix.EPERM)))
	}
	return append(f, allow...)
}

// BothFilters is the Filter and the ChildFilter of a Process without sockets in one, which saves a compilation.
func BothFilters(pid uint32) (code []syscall.SockFilter, flags uintptr) {
	code, flags = Process.Filter()
	return before(code, narrowing(pid, false)), flags
}

func (p Profile) policy() filter {
	switch p {
	case Process:
		return runFilter()
	case ForkServer:
		return serverFilter()
	case Host:
		return hostFilter()
	case Fuzzer:
		return treeFilter()
	case interpreter:
		return interpreterFilter()
	}
	return toolFilter(p == toolWithNetwork)
}

// listens returns the flags for installing the profile's filter with a listener, or 0 if it is to have no guard.
func (p Profile) listens() uintptr {
	if abi, _ := landlockABI(); p == interpreter || (p == tool || p == toolWithNetwork) && abi > 1 {
		return 0
	}
	flags, _ := listenerFlags() // CheckGuard tells why not
	return flags
}

func (p Profile) filter(guarded bool) filter {
	switch {
	case !guarded:
		return unguarded(p.policy())
	case p == tool || p == toolWithNetwork:
		return before(unguarded(p.policy()), when(moves, consult))
	}
	return p.policy()
}

// Filter returns the profile's filter and the flags to install it with. Unless those are 0,
// installing it returns a listener, which must go to a [Guard] at once.
func (p Profile) Filter() (code []syscall.SockFilter, flags uintptr) {
	flags = p.listens()
	return p.filter(flags != 0), flags
}

// machine returns the profile's filter for a guard to run.
func (p Profile) machine() (*bpf.VM, error) {
	var program []bpf.Instruction
	for _, step := range p.policy() {
		program = append(program, bpf.RawInstruction{Op: step.Code, Jt: step.Jt, Jf: step.Jf, K: step.K}.Disassemble())
	}
	machine, err := bpf.NewVM(program)
	if err != nil {
		return nil, fmt.Errorf("the filter %s: %w", p, err)
	}
	return machine, nil
}

// before returns a filter that tries some rules first. Each must leave the call's number loaded or return.
func before(rest filter, rules ...filter) filter {
	return slices.Concat(load(archOffset), when(is(unix.AUDIT_ARCH_X86_64), load(numberOffset), slices.Concat(rules...)), rest)
}

// treeFilter is a host's filter, and what it takes to run programs.
func treeFilter() filter {
	// LeakSanitizer stops its process's threads by tracing them. Landlock keeps tracing inside the sandbox.
	// A fork server gives up its privileges once more.
	return before(hostFilter(),
		when(is(unix.SYS_EXECVE), consult),
		when(is(unix.SYS_RT_SIGACTION), load(argOffset), when(is(uint32(unix.SIGALRM)), consult), allow),
		when(is(unix.SYS_CLONE, unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_SETSID, unix.SYS_SETPGID, unix.SYS_GETPGID, unix.SYS_PTRACE,
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMDT, unix.SYS_SHMCTL, unix.SYS_PERSONALITY, unix.SYS_GETPRIORITY, unix.SYS_CAPSET), allow),
		when(is(unix.SYS_PRCTL), argIn(0, unix.EINVAL, unix.PR_SET_PDEATHSIG, unix.PR_SET_NAME, unix.PR_GET_NAME,
			unix.PR_SET_PTRACER, unix.PR_GET_DUMPABLE, unix.PR_SET_DUMPABLE, unix.PR_SET_NO_NEW_PRIVS)),
		when(is(unix.SYS_SCHED_SETAFFINITY), argIn(0, unix.EPERM, 0)))
}

// hostFilter is a run's filter, and what a virtual machine asks about its threads and its processors.
func hostFilter() filter {
	return before(runFilter(),
		when(is(unix.SYS_MEMBARRIER, unix.SYS_GETSID, unix.SYS_GETPRIORITY, unix.SYS_SCHED_GETPARAM, unix.SYS_SCHED_GETSCHEDULER,
			unix.SYS_SCHED_GET_PRIORITY_MAX, unix.SYS_SCHED_GET_PRIORITY_MIN), allow),
		// These could act on other processes, and a thread does as well without.
		when(is(unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SETPRIORITY), fail(0)),
		when(is(unix.SYS_GET_MEMPOLICY), fail(unix.ENOSYS)))
}

// interpreterFilter is a run's filter without the calls that wait, so that processor time is the only time that passes.
func interpreterFilter() filter {
	const futexWake, futexCommand = 1, 0x7f
	return before(runFilter(),
		when(is(unix.SYS_EXECVE), allow),
		when(is(unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SELECT, unix.SYS_PSELECT6), fail(0)), // a sleep ends at once
		when(is(unix.SYS_FUTEX), masked(1, futexCommand), when(is(futexWake), allow), fail(unix.EPERM)),
		// A lock on a file that all runs share would make others wait.
		when(is(unix.SYS_FCNTL), argIn(1, unix.EPERM, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC)),
		when(is(unix.SYS_CLONE, unix.SYS_KILL, unix.SYS_TGKILL, unix.SYS_PIPE, unix.SYS_PIPE2, unix.SYS_SOCKETPAIR, unix.SYS_EVENTFD2,
			unix.SYS_SIGNALFD4, unix.SYS_TIMERFD_CREATE, unix.SYS_TIMER_CREATE, unix.SYS_POLL, unix.SYS_PPOLL, unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT,
			unix.SYS_PAUSE, unix.SYS_RT_SIGSUSPEND, unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_FLOCK), fail(unix.EPERM)))
}

// forTools are the further calls of compilers, archivers, shells and language runtimes.
// Builds cannot do without setting modes and times, though Landlock does not govern those.
var forTools = []uint32{
	unix.SYS_CHMOD, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_UTIMENSAT,
	unix.SYS_MKNOD, unix.SYS_MKNODAT, unix.SYS_FALLOCATE, unix.SYS_SPLICE,
	unix.SYS_PREADV2, unix.SYS_PWRITEV2, unix.SYS_EXECVEAT, unix.SYS_GETSID, unix.SYS_TKILL, unix.SYS_CAPGET, unix.SYS_MEMBARRIER,
	unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETRESUID, unix.SYS_SETRESGID, unix.SYS_SETREUID, unix.SYS_SETREGID,
	unix.SYS_MEMFD_CREATE, unix.SYS_EVENTFD, unix.SYS_EPOLL_PWAIT2, unix.SYS_PIDFD_OPEN,
	unix.SYS_INOTIFY_INIT1, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_INOTIFY_RM_WATCH,
	unix.SYS_SCHED_GETPARAM, unix.SYS_SCHED_GETSCHEDULER, unix.SYS_SCHED_GET_PRIORITY_MAX, unix.SYS_SCHED_GET_PRIORITY_MIN,
	unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_SENDTO, unix.SYS_SENDMMSG, unix.SYS_RECVMMSG,
}

func toolFilter(network bool) filter {
	sockets := refuse(unix.EACCES)
	if network {
		sockets = argIn(0, unix.EACCES, unix.AF_INET, unix.AF_INET6)
	}
	return before(treeFilter(),
		when(forTools, allow),
		when(is(unix.SYS_SOCKET), sockets),
		// Under root, tar and cp -a insist on setting owners, so these calls succeed and do nothing.
		when(is(unix.SYS_CHOWN, unix.SYS_FCHOWN, unix.SYS_LCHOWN, unix.SYS_FCHOWNAT), fail(0)),
		when(is(unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_FGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FLISTXATTR,
			unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),
			refuse(unix.EOPNOTSUPP)))
}
