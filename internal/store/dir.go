package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// HasEntries reports whether a directory exists and holds anything whose name starts with none of some prefixes.
func HasEntries(dir string, ignored ...string) (bool, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return !slices.ContainsFunc(ignored, func(prefix string) bool { return strings.HasPrefix(e.Name(), prefix) })
	}), err
}

// CreateDir makes a directory that appears whole or not at all, in place of none or of an
// empty one. fill writes into a stand-in beside it, and its error is returned as it is.
func CreateDir(path string, fill func(dir string) error) error {
	return stageDir(path, fill, unix.Rename) // unlike os.Rename, this replaces an empty directory
}

// ReplaceDir is CreateDir in place of whatever is there, which it removes.
func ReplaceDir(path string, fill func(dir string) error) error {
	return stageDir(path, fill, func(staged, path string) error {
		if unix.Renameat2(unix.AT_FDCWD, staged, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE) == nil {
			return nil
		}
		// There is nothing to exchange it with, or the file system cannot.
		old := filepath.Join(filepath.Dir(staged), "old")
		if err := unix.Rename(path, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		err := unix.Rename(staged, path)
		if err != nil {
			_ = unix.Rename(old, path)
		}
		return err
	})
}

func stageDir(path string, fill func(dir string) error, move func(staged, path string) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	// The name is the same each time, so that a rerun clears what a kill left behind.
	sum := sha256.Sum256([]byte(filepath.Base(path)))
	stage := filepath.Join(filepath.Dir(path), fmt.Sprintf("%s%x", TempPrefix, sum[:8]))
	if err := os.MkdirAll(stage, 0o777); err != nil {
		return fmt.Errorf("creating %s: %w", path, errors.Unwrap(err))
	}
	unlock, err := TryLock(stage)
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, err)
	}
	defer unlock()
	defer func() { _ = os.RemoveAll(stage) }()
	staged := filepath.Join(stage, "new")
	if err := errors.Join(os.RemoveAll(filepath.Join(stage, "old")), os.RemoveAll(staged), os.Mkdir(staged, 0o777)); err != nil {
		return err
	}
	if err := fill(staged); err != nil {
		return err
	}
	if err := move(staged, path); err != nil {
		return fmt.Errorf("creating %s: %w", path, err)
	}
	return nil
}
