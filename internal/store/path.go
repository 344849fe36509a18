package store

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
)

// Exists reports whether a path leads to anything.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsFile reports whether a path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// SameFile reports whether two paths lead to one file or directory.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// SameContents reports whether the first file can be read and the second has its bytes. A missing second one counts as empty.
func SameContents(a, b string) bool {
	first, err := os.ReadFile(a)
	second, _ := os.ReadFile(b)
	return err == nil && bytes.Equal(first, second)
}

// Below returns a path relative to a directory, and whether it lies in it. It follows no links.
func Below(dir, path string) (string, bool) {
	dir, _ = filepath.Abs(dir)
	path, _ = filepath.Abs(path)
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// RealPath returns the absolute path, without links, of something that exists.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// RemoveAll also removes the directories that a program made read-only.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
