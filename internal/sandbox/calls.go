package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A fileCall is a system call that names files.
type fileCall struct {
	// args has a letter for each argument:
	//
	//	d  the directory that the next path starts from    F  a descriptor in place of a path
	//	p  a path, whose last link is followed             n  a path, whose last link is not
	//	a  AT_ flags        O  the flags of open           m  a mode
	//	s  a string         t  two times                   i  a number, and 0 one that must be 0
	//	o  a result of so many bytes, or as many as the argument z allows
	args string
	size int
	// need is what the rules must allow. It is 0 for a call that only looks.
	need Access
}

var fileCalls = map[uint32]fileCall{
	unix.SYS_OPEN: {args: "pOm"}, unix.SYS_OPENAT: {args: "dpOm"}, unix.SYS_CREAT: {args: "pm"},
	unix.SYS_STAT: {"po", 144, 0}, unix.SYS_LSTAT: {"no", 144, 0}, unix.SYS_NEWFSTATAT: {"dpoa", 144, 0},
	unix.SYS_STATX: {"dpaio", 256, 0}, unix.SYS_STATFS: {"po", 120, 0},
	unix.SYS_ACCESS: {args: "pi"}, unix.SYS_FACCESSAT: {args: "dpi"}, unix.SYS_FACCESSAT2: {args: "dpia"},
	unix.SYS_READLINK: {"noz", unix.PathMax, 0}, unix.SYS_READLINKAT: {"dnoz", unix.PathMax, 0},
	unix.SYS_MKDIR: {"nm", 0, Manage}, unix.SYS_MKDIRAT: {"dnm", 0, Manage}, unix.SYS_RMDIR: {"n", 0, Manage},
	unix.SYS_UNLINK: {"n", 0, Manage}, unix.SYS_UNLINKAT: {"dni", 0, Manage},
	unix.SYS_RENAME: {"nn", 0, Manage}, unix.SYS_RENAMEAT: {"dndn", 0, Manage}, unix.SYS_RENAMEAT2: {"dndni", 0, Manage},
	unix.SYS_LINK: {"nn", 0, Manage}, unix.SYS_LINKAT: {"dndn0", 0, Manage},
	unix.SYS_SYMLINK: {"sn", 0, Link}, unix.SYS_SYMLINKAT: {"sdn", 0, Link},
	unix.SYS_TRUNCATE: {"pi", 0, Write}, unix.SYS_UTIMENSAT: {"dpta", 0, Write},
	unix.SYS_CHMOD: {"pm", 0, Write}, unix.SYS_FCHMODAT: {"dpm", 0, Write}, unix.SYS_FCHMOD: {"Fm", 0, Write},
	unix.SYS_CHDIR: {args: "p"}, unix.SYS_EXECVE: {"p", 0, Execute},
}

// moves are the calls that Landlock's ABI 1 refuses between directories.
var moves = []uint32{unix.SYS_RENAME, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINK, unix.SYS_LINKAT}

// operand is a file that a call names.
type operand struct {
	arg         int
	path        string // absolute and clean
	follow, own bool
}

// operands reads a call's paths. It fails for those of which the kernel knows best what to say.
func (r *request) operands(call fileCall) (list []operand, ok bool) {
	for i, kind := range call.args {
		if !strings.ContainsRune("pnF", kind) {
			continue
		}
		from, path, err := int32(r.args[i]), "", error(nil)
		if kind != 'F' {
			if from = unix.AT_FDCWD; i > 0 && call.args[i-1] == 'd' {
				from = int32(r.args[i-1])
			}
			if r.args[i] != 0 || r.number != unix.SYS_UTIMENSAT { // that is futimens
				if path, err = r.text(r.args[i]); err != nil || path == "" {
					return nil, false
				}
			}
		}
		if !filepath.IsAbs(path) {
			dir, err := os.Readlink(r.descriptor(from))
			if err != nil || !filepath.IsAbs(dir) {
				return nil, false
			}
			path = dir + "/" + path
		}
		at := strings.IndexByte(call.args, 'a')
		list = append(list, operand{arg: i, path: filepath.Clean(path), follow: kind != 'n' && (at < 0 || r.args[at]&unix.AT_SYMLINK_NOFOLLOW == 0)})
	}
	return list, true
}

// onFiles makes a call for a process, if the kernel cannot, and notes what Landlock is about
// to deny. permitted says that the filter would let the call proceed.
func (g *Guard) onFiles(r *request, call fileCall, permitted bool) (_ reply, made bool) {
	operands, ok := r.operands(call)
	if !ok {
		return reply{}, false
	} else if r.number == unix.SYS_CREAT || strings.Contains(call.args, "O") {
		return g.onOpen(r, call, operands[0].path)
	}
	f, rules, changes := g.files, g.stage.rules, call.need&^Execute != 0
	anyOwn, allOurs := false, true
	for i := range operands {
		o := &operands[i]
		o.own = f.isOwn(o.path, changes, rules)
		real := o.path
		if o.own {
			real = f.ownPath(o.path)
		}
		anyOwn, allOurs = anyOwn || o.own, allOurs && f.writableDir(real) != "" && rules.allows(real, call.need)
	}
	first := operands[0]
	switch {
	case r.number == unix.SYS_CHDIR || r.number == unix.SYS_EXECVE: // only the process itself can make these
		if dir, _ := temporaryEntry(first.path); first.own && first.path != dir && exists(f.ownPath(first.path)) {
			g.deny(r, CallName(r.number)+" on "+shown(first.path), "use $TMPDIR in place of "+dir)
			return outcome(0, unix.EACCES), true
		}
	case allOurs && (anyOwn || !permitted || g.abi == 1 && len(operands) == 2):
		return outcome(f.make(r, call, operands)), true
	case anyOwn && !allOurs && len(operands) == 1:
		g.deny(r, "making the link "+shown(first.path), "do without it, or pass --no-sandbox")
		return outcome(0, unix.EACCES), true
	}
	for _, o := range operands {
		creates := strings.Contains(call.args, "m") && call.need == Manage || call.need == Link || o != first
		if o.own || call.need == 0 || creates && len(operands) == 1 && exists(o.path) {
			continue
		}
		if rules.denies(o.path, call.need, creates) != "" && (permitted || call.need == Write) {
			g.denyPath(r, o.path, call.need)
			if !permitted {
				return outcome(0, unix.EPERM), true
			}
		}
	}
	if anyOwn && len(operands) == 2 {
		return outcome(0, unix.EXDEV), true // as between file systems, so that the caller copies
	}
	return reply{}, false
}

// openFlags are those that mean the same when we open the file.
const openFlags = unix.O_ACCMODE | unix.O_APPEND | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC | unix.O_NONBLOCK |
	unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_TMPFILE | unix.O_SYNC

func (g *Guard) onOpen(r *request, call fileCall, path string) (_ reply, made bool) {
	flags, mode := uint64(unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC), r.args[len(call.args)-1]&0o777
	if at := strings.IndexByte(call.args, 'O'); at >= 0 {
		flags = r.args[at]
	}
	if flags&unix.O_PATH != 0 { // such a descriptor cannot be handed over, so it gets one for reading
		flags &= unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	}
	if flags&unix.O_CREAT == 0 && flags&unix.O_TMPFILE != unix.O_TMPFILE {
		mode = 0
	}
	need := Read
	if flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY || flags&unix.O_CREAT != 0 && !exists(path) {
		need = Write
	}
	var fd int
	var err error
	if f, rules := g.files, g.stage.rules; f.isOwn(path, need == Write || flags&unix.O_CREAT != 0, rules) {
		var p place
		if p, err = f.own(path); err == nil {
			defer p.close()
			fd, err = p.open(flags&openFlags, mode)
		}
		// The host's file of that name may be what it wants.
		if _, entry := temporaryEntry(path); err != nil && !exists(f.ownPath(entry)) && rules.denies(path, need, flags&unix.O_CREAT != 0) != "" {
			g.denyPath(r, path, need)
		}
	} else if real := rules.denies(path, need, flags&unix.O_CREAT != 0); real == "" || flags&unix.O_PATH != 0 {
		return reply{}, false
	} else if fd = f.neighbours.open(real, need, flags); fd < 0 {
		g.denyPath(r, path, need)
		return reply{}, false
	}
	if err != nil {
		return outcome(0, err), true
	}
	return outcome(r.give(fd, flags&unix.O_CLOEXEC != 0)), true
}

func (g *Guard) denyPath(r *request, path string, need Access) {
	switch {
	case need == Read && below("/proc", path):
		g.deny(r, "reading "+shown(path), "list /proc under the target's key read_paths")
	case need == Read:
		g.deny(r, "reading "+shown(path), "list it under the target's key read_paths")
	case need == Execute:
		g.deny(r, "running "+shown(path), "list it under the target's key read_paths")
	default:
		g.deny(r, "changing "+shown(path), "use a new name in /tmp or $TMPDIR, or pass --no-sandbox")
	}
}

// shown makes a path that an input may have chosen fit to print.
func shown(path string) string {
	if quoted := strconv.Quote(path[:min(len(path), 300)]); quoted[1:len(quoted)-1] != path {
		return quoted
	}
	return path
}

// make makes a call in our process, on files that lie in the writable directories. Each is looked
// up so that no link leads out of its directory, and then named by way of our descriptor for it.
func (f *files) make(r *request, call fileCall, operands []operand) (int, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	pointer := func(data []byte) uintptr {
		pins.Pin(&data[0])
		return uintptr(unsafe.Pointer(&data[0]))
	}
	var args [6]uintptr
	var isDir bool
	for _, o := range operands {
		locate, leaf := f.inWritable, ""
		if o.own {
			locate = f.own
		}
		p, err := locate(o.path)
		if err != nil {
			return 0, err
		}
		if !o.follow {
			p.path, leaf = filepath.Dir(p.path), "/"+filepath.Base(p.path)
		}
		fd, err := p.open(unix.O_PATH, 0)
		if p.close(); err != nil {
			if call.args[o.arg] == 'F' {
				return 0, nil // the mode of a file that has no name does not matter
			}
			return 0, err
		}
		defer func() { _ = unix.Close(fd) }()
		var info unix.Stat_t
		isDir = o.follow && unix.Fstat(fd, &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFDIR
		args[o.arg] = pointer(fmt.Appendf(nil, "/proc/self/fd/%d%s\x00", fd, leaf))
	}
	number, result := uintptr(r.number), make([]byte, call.size)
	for i, kind := range call.args {
		switch arg := r.args[i]; kind {
		case 'F':
			number = unix.SYS_CHMOD
		case 'a', 'i':
			args[i] = uintptr(arg)
		case 'm':
			if args[i] = uintptr(arg & 0o777); isDir {
				args[i] |= 0o700 // or it could not be emptied
			}
		case 'o':
			args[i] = pointer(result)
		case 'z':
			args[i] = uintptr(min(int(int32(arg)), len(result)))
		case 's':
			text, err := r.text(arg)
			if err != nil {
				return 0, err
			}
			args[i] = pointer([]byte(text + "\x00"))
		case 't':
			if times := make([]byte, 2*unsafe.Sizeof(unix.Timespec{})); arg != 0 {
				if err := r.read(arg, times); err != nil {
					return 0, err
				}
				args[i] = pointer(times)
			}
		}
	}
	if number == unix.SYS_RENAMEAT2 && args[4]&unix.RENAME_WHITEOUT != 0 { // which would make a device
		return 0, unix.EPERM
	}
	n, _, errno := unix.Syscall6(number, args[0], args[1], args[2], args[3], args[4], args[5])
	if errno != 0 {
		return 0, errno
	} else if strings.Contains(call.args, "z") {
		result = result[:n]
	}
	if at := strings.IndexByte(call.args, 'o'); at >= 0 {
		return int(n), r.write(r.args[at], result)
	}
	return int(n), nil
}
