package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"branchflip/internal/store"
)

// CheckDestination reports a directory that an export could not or should not
// write to. Export checks it too; calling it first saves making the questions.
func CheckDestination(dir string) error {
	inUse, err := store.HasEntries(dir, store.TempPrefix, "lost+found") // a kill leaves the one, and a new volume has the other
	if err != nil {
		return fmt.Errorf("%w; name a directory for the dataset", err)
	}
	if _, err := ReadManifest(dir); err != nil && inUse {
		return fmt.Errorf("%s holds files but no dataset that can be replaced: name a new or empty directory", dir)
	}
	return nil
}

// replace has fill write a dataset out of sight, and then puts it in place. A directory
// that holds only an earlier dataset is exchanged for the new one in one step. Any other
// keeps its identity, because a trainer may be writing checkpoints there.
func replace(destination string, fill func(*stage) error) error {
	if err := CheckDestination(destination); err != nil {
		return err
	}
	destination, err := filepath.Abs(destination)
	if err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(destination)
	if err != nil {
		return store.CreateDir(destination, func(dir string) error { return fill(&stage{dir: dir, destination: destination}) })
	}
	// The stage lies beside this path, with store's lock on it and under a name that a rerun clears.
	place, inPlace := resolved, errors.New("in place")
	if !isMovable(resolved) {
		place = filepath.Join(resolved, store.TempPrefix+"dataset")
	}
	err = store.CreateDir(place, func(dir string) error {
		s := &stage{dir: dir, destination: resolved}
		if err := fill(s); err != nil {
			return err
		} else if place == resolved && s.exchange() {
			return inPlace
		}
		return cmp.Or(s.moveIn(), inPlace)
	})
	if errors.Is(err, inPlace) {
		return nil
	}
	return err
}

// isMovable reports a directory that is no mount point, that we do not work in, and beside which we may write.
func isMovable(dir string) bool {
	// The kernel compares the mounts before it looks for the file. Device numbers would miss a bind mount.
	const missing = store.TempPrefix + "missing"
	mounted := errors.Is(unix.Rename(filepath.Join(dir, missing), filepath.Join(dir, "..", missing)), unix.EXDEV)
	working, _ := unix.Getwd()
	return !mounted && !strings.HasPrefix(working+"/", dir+"/") && unix.Access(filepath.Dir(dir), unix.W_OK) == nil
}

// earlierFiles returns the files of the dataset that is being replaced, its splits first.
func (s *stage) earlierFiles() []string {
	old, err := ReadManifest(s.destination)
	if err != nil { // there is none, as CheckDestination has seen
		return nil
	}
	return splitsFirst(slices.DeleteFunc(slices.Sorted(maps.Keys(old.Files)), func(name string) bool { return !filepath.IsLocal(name) }))
}

func splitsFirst(names []string) []string {
	isSplit := func(name string) bool { return strings.HasPrefix(name, train+".") || strings.HasPrefix(name, test+".") }
	splits := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isSplit(name) })
	return append(splits, slices.DeleteFunc(slices.Clone(names), isSplit)...)
}

// exchange swaps the stage and the destination, if nothing of the user's is lost by that and the file system can.
func (s *stage) exchange() bool {
	ours := map[string]bool{".": true, ManifestName: true}
	for _, name := range s.earlierFiles() {
		for ; !ours[name]; name = filepath.Dir(name) {
			ours[name] = true
		}
	}
	foreign := fs.WalkDir(os.DirFS(s.destination), ".", func(name string, _ fs.DirEntry, err error) error {
		if !ours[name] {
			return fs.ErrExist
		}
		return err
	})
	var old, fresh syscall.Stat_t
	return cmp.Or(foreign, syscall.Stat(s.destination, &old), syscall.Stat(s.dir, &fresh)) == nil &&
		len(ours) > 2 && old.Uid == fresh.Uid && old.Gid == fresh.Gid && syscall.Chmod(s.dir, old.Mode) == nil &&
		unix.Renameat2(unix.AT_FDCWD, s.dir, unix.AT_FDCWD, s.destination, unix.RENAME_EXCHANGE) == nil
}

// rename is a variable so that a test can stop an export at each step, as a kill would.
var rename = os.Rename

// moveIn replaces the files one by one. Wherever a kill stops it, the directory has files of
// one dataset only, its manifest lists them all, and it has all its splits only if it is whole.
func (s *stage) moveIn() error {
	for _, name := range s.earlierFiles() {
		if err := os.Remove(filepath.Join(s.destination, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// Its directories go too, as far as they are empty.
		for dir := filepath.Dir(name); dir != "." && unix.Rmdir(filepath.Join(s.destination, dir)) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	for _, name := range slices.Backward(splitsFirst(s.files)) { // the manifest was created last
		to := filepath.Join(s.destination, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o777), rename(filepath.Join(s.dir, name), to)); err != nil {
			return err
		}
	}
	stages, _ := fs.Glob(os.DirFS(s.destination), store.TempPrefix+"export-*") // that a kill of an earlier release left
	for _, name := range stages {
		if err := os.RemoveAll(filepath.Join(s.destination, name)); err != nil {
			return err
		}
	}
	return nil
}
