package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// temporary are the directories of which a guard's processes have their own, below ownRoot in
// their scratch directory. They are made when they are first used, so that other runs pay nothing.
var temporary = []string{"/tmp", "/var/tmp", "/dev/shm"}

const ownRoot = ".sandbox"

// RemoveEmptyTemporary removes from a scratch directory those of its temporary directories that have nothing in them.
func RemoveEmptyTemporary(scratch string) {
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return
	}
	for _, dir := range temporary {
		for path := ownRoot + dir; path != "."; path = filepath.Dir(path) {
			_ = root.Remove(path) // which fails for one that is in use
		}
	}
	_ = root.Close()
}

// files is how a guard's processes see the file system.
type files struct {
	scratch, program string
	scratchRoot      *os.Root
	writable         map[string]int // descriptors, by path
	// kept has the entries of the host's temporary directories that lead to what a rule
	// allows, and whether each is a directory. They appear among the processes' own.
	kept       map[string]bool
	neighbours neighbours
}

func openFiles(plan Plan, rules, startup Rules) (f *files, err error) {
	f = &files{writable: map[string]int{}, kept: map[string]bool{}}
	for path, access := range rules {
		if access&Manage != 0 && err == nil {
			f.writable[path], err = unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		}
	}
	for _, rules := range []Rules{rules, startup} {
		for path := range rules {
			if dir, entry := temporaryEntry(path); entry != dir {
				info, err := os.Stat(entry)
				f.kept[entry] = err == nil && info.IsDir()
			}
		}
	}
	if err == nil && plan.Scratch != "" {
		f.scratch = plan.Scratch
		f.scratchRoot, err = os.OpenRoot(plan.Scratch)
	}
	if err == nil && plan.Program != "" {
		f.program, err = filepath.EvalSymlinks(plan.Program)
	}
	if err != nil {
		f.close()
		return nil, fmt.Errorf("preparing the sandbox: %w", err)
	}
	return f, nil
}

func (f *files) close() {
	for _, fd := range f.writable {
		_ = unix.Close(fd)
	}
	if f.scratchRoot != nil {
		_ = f.scratchRoot.Close()
	}
}

// below reports that a clean path is a directory or lies in it.
func below(dir, path string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && (rest == "" || rest[0] == '/' || dir == "/")
}

// temporaryEntry returns the temporary directory that a path lies in, if any, and the entry of it that leads there.
func temporaryEntry(path string) (dir, entry string) {
	for _, dir := range temporary {
		if below(dir, path) {
			name, _, _ := strings.Cut(strings.TrimPrefix(path[len(dir):], "/"), "/")
			return dir, filepath.Join(dir, name)
		}
	}
	return "", ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isOwn reports that a path means a file in the processes' own temporary directories.
func (f *files) isOwn(path string, changes bool, rules Rules) bool {
	dir, entry := temporaryEntry(path)
	isDir, kept := f.kept[entry]
	switch {
	case dir == "" || f.scratch == "" || isDir:
		return false
	case path == dir, changes && path == entry, exists(f.ownPath(entry)):
		return true
	}
	return !kept && (!rules.allows(dir, Read) || !exists(entry))
}

func (f *files) ownPath(path string) string { return filepath.Join(f.scratch, ownRoot, path) }

// A place is a path and the directory that it cannot leave, by any link: there, it is the root.
type place struct {
	root int
	path string
}

func (p place) close() { _ = unix.Close(p.root) }

func (p place) open(flags, mode uint64) (int, error) {
	for {
		fd, err := unix.Openat2(p.root, p.path, &unix.OpenHow{
			Flags: flags | unix.O_CLOEXEC, Mode: mode, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
		})
		// The kernel gives up on a link with ".." in it when anything is renamed meanwhile.
		if !errors.Is(err, unix.EINTR) && (!errors.Is(err, unix.EAGAIN) || flags&unix.O_NONBLOCK != 0) {
			return fd, err
		}
	}
}

// own returns the place of a path for which isOwn holds.
func (f *files) own(path string) (place, error) {
	if dir, _ := temporaryEntry(path); !exists(f.ownPath(dir)) {
		if err := f.scratchRoot.MkdirAll(ownRoot+dir, 0o777); err != nil {
			return place{}, err
		}
	}
	root, err := place{f.writable[f.scratch], ownRoot}.open(unix.O_PATH|unix.O_DIRECTORY, 0)
	return place{root, path}, err
}

// writableDir returns the writable directory that has a path inside it, or "".
func (f *files) writableDir(path string) (found string) {
	for dir := range f.writable {
		if path != dir && below(dir, path) && (found == "" || len(dir) < len(found)) {
			found = dir
		}
	}
	return found
}

// inWritable returns the place of a path that has a writableDir.
func (f *files) inWritable(path string) (place, error) {
	dir := f.writableDir(path)
	root, err := unix.FcntlInt(uintptr(f.writable[dir]), unix.F_DUPFD_CLOEXEC, 0)
	return place{root, path[len(dir):]}, err
}

// unnamed stands in for memfd_create, whose memory no limit would count.
func (f *files) unnamed(r *request) (int, error) {
	fd, err := place{f.writable[f.scratch], "."}.open(unix.O_TMPFILE|unix.O_RDWR, 0o600)
	if err != nil {
		return 0, err
	}
	return r.give(fd, r.args[1]&unix.MFD_CLOEXEC != 0)
}

// resolved returns the rules that apply to something, under the names of that with and without links.
func (r Rules) resolved() Rules {
	all := Rules{}
	for path, access := range r {
		if real, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
			all.Allow(access, filepath.Clean(path), real)
		}
	}
	return all
}

// allows says what Landlock will make of a clean path without links. Nil rules allow anything.
func (r Rules) allows(path string, access Access) bool {
	for access &^= r[path]; access != 0 && path != "/"; access &^= r[path] {
		path = filepath.Dir(path)
	}
	return r == nil || access == 0
}

// denies returns the real path to which the rules deny an access, or "" if they
// allow it or if it would fail anyway. creates is for a file that need not exist.
func (r Rules) denies(path string, access Access, creates bool) string {
	if r == nil || r[path]&access == access {
		return ""
	}
	real, err := path, error(nil)
	switch {
	case below("/dev/fd", path), strings.HasPrefix(path, "/dev/std"), below("/proc", path) && strings.Contains(path, "/fd/"):
		return "" // it has the file already
	case below("/proc", path): // where links would lead to our own process
		_, err = os.Lstat(path)
	default:
		real, err = filepath.EvalSymlinks(path)
	}
	if errors.Is(err, fs.ErrNotExist) && creates {
		real, err = filepath.EvalSymlinks(filepath.Dir(path))
		real = filepath.Join(real, filepath.Base(path))
	}
	if err != nil || r.allows(real, access) {
		return ""
	}
	return real
}
