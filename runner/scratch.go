package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"branchflip/internal/store"
)

// scratchUsed reports that there is something in the scratch directory.
func (ws *workspace) scratchUsed() bool {
	const dotEntries = 2 * 24 // the size of "." and ".."
	if ws.heard && ws.emptyAt == ws.guard.Answered()+1 {
		return false
	}
	var buffer [512]byte
	fd := int(ws.scratchDir.Fd())
	_, seekErr := unix.Seek(fd, 0, io.SeekStart)
	n, err := unix.Getdents(fd, buffer[:])
	return n > dotEntries || err != nil || seekErr != nil
}

// scratchOverflows reports that the scratch directory exceeds its limits.
func (ws *workspace) scratchOverflows() bool {
	if !ws.scratchUsed() {
		return false
	}
	var size, entries int64
	return filepath.WalkDir(ws.scratch, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, unix.ENAMETOOLONG) {
			return err
		} else if err != nil {
			return nil // removed meanwhile
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
			if info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
				ws.unlockDir(path) // or its contents would go uncounted
			}
		}
		if entries++; entries > maxScratchDirs || size > maxScratchSize {
			return unix.EDQUOT
		}
		return nil
	}) != nil
}

// unlockDir makes a directory in scratch readable. The run may have put a link in its place by now.
func (ws *workspace) unlockDir(path string) {
	if root, err := os.OpenRoot(ws.scratch); err == nil {
		_, _ = root.Chmod("."+path[len(ws.scratch):], 0o700), root.Close()
	}
}

// leastRoom, in bytes, is a variable so that a test need not fill a disk.
var leastRoom uint64 = 1 << 20

// checkRoom reports a full disk. A harness that goes through a file would give up on it, as if on a bad input.
func (ws *workspace) checkRoom() error {
	var disk unix.Statfs_t
	// Some file systems give no sizes.
	if unix.Fstatfs(int(ws.scratchDir.Fd()), &disk) == nil &&
		(disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < leastRoom || disk.Files > 0 && disk.Ffree == 0) {
		return fmt.Errorf("%s: %w; make room there, or set TMPDIR to another directory", filepath.Dir(ws.dir), unix.ENOSPC)
	}
	return nil
}

// openFiles has the names of what a process has open, by descriptor.
type openFiles map[int]openFile

type openFile struct{ link, name string }

func heldFiles(pid int) (openFiles, error) {
	held, dir := openFiles{}, fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		fd, fdErr := strconv.Atoi(entry.Name())
		name, linkErr := os.Readlink(dir + entry.Name())
		held[fd], err = openFile{dir + entry.Name(), name}, errors.Join(err, fdErr, linkErr)
	}
	return held, err
}

// has reports a file whose name starts in some way.
func (held openFiles) has(prefix string) bool {
	for _, f := range held {
		if strings.HasPrefix(f.name, prefix) {
			return true
		}
	}
	return false
}

// keptFile is something that start-up left in the scratch directory. The server may have it
// open or mapped, so a run must find the very same file under its name, and not a copy.
type keptFile struct {
	path string // "" if it has been unlinked
	mode fs.FileMode
	// source is what a symbolic link points to, or another name of the file, out of the runs' reach.
	source string
	data   []byte
}

// keepScratch makes what is in the scratch directory now part of every run's initial state.
func (ws *workspace) keepScratch(held openFiles) error {
	real, err := filepath.EvalSymlinks(ws.scratch)
	for _, f := range held {
		if err == nil && strings.HasPrefix(f.name, real+"/") && strings.HasSuffix(f.name, " (deleted)") {
			kept := keptFile{mode: 0o600, source: f.link}
			kept.data, err = os.ReadFile(f.link)
			ws.initial = append(ws.initial, kept)
		}
	}
	if err != nil {
		return err
	}
	return filepath.Walk(ws.scratch, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == ws.scratch {
			return err
		}
		kept := keptFile{path: path, mode: info.Mode()}
		if kept.mode.Type() == fs.ModeSymlink {
			kept.source, err = os.Readlink(path)
		} else if !info.IsDir() {
			kept.source = filepath.Join(ws.dir, fmt.Sprint("kept-", len(ws.initial)))
			if err = os.Link(path, kept.source); err == nil && kept.mode.IsRegular() {
				kept.data, err = os.ReadFile(path)
			}
		}
		ws.initial = append(ws.initial, kept)
		return err
	})
}

func (f keptFile) restore() (err error) {
	switch {
	case f.mode.IsDir():
		return os.Mkdir(f.path, f.mode.Perm()|0o700)
	case f.mode.Type() == fs.ModeSymlink:
		return os.Symlink(f.source, f.path)
	case f.mode.IsRegular():
		err = errors.Join(os.Chmod(f.source, 0o600), overwrite(f.source, f.data), os.Chmod(f.source, f.mode.Perm()))
	}
	if err == nil && f.path != "" {
		err = os.Link(f.source, f.path)
	}
	return err
}

// overwrite does not empty the file first. That would take from a process what it has changed in a
// private mapping, such as the relocations of a library that it has unpacked and loaded.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

// resetScratch undoes what a run did to the scratch directory, and so to its /tmp.
func (ws *workspace) resetScratch() error {
	if ws.initial == nil && !ws.scratchUsed() {
		ws.emptyAt = ws.guard.Answered() + 1
		return nil
	}
	entries, err := os.ReadDir(ws.scratch)
	for _, entry := range entries {
		err = errors.Join(err, store.RemoveAll(filepath.Join(ws.scratch, entry.Name())))
	}
	for _, f := range ws.initial {
		if err == nil {
			err = f.restore()
		}
	}
	return err
}
