package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"branchflip/internal/store"
)

// maxRecord is the size, in MiB, of the largest JSON file that is read whole.
const maxRecord = 64

// A directory lies in the one that the user named. No path or link that is
// opened through it leads out of that.
type directory struct {
	root *os.Root
	name string
}

func (d directory) sub(name string) directory { return directory{d.root, path.Join(d.name, name)} }

// path is for messages, and for other packages' readers once check has passed their files.
func (d directory) path(name string) string { return filepath.Join(d.root.Name(), d.name, name) }

func (d directory) has(name string) bool {
	_, err := d.root.Lstat(path.Join(d.name, name))
	return err == nil
}

// glob only gives names, and follows links to do so, as other packages' readers would.
func (d directory) glob(pattern string) []string {
	if !filepath.IsLocal(d.name) { // it comes from a record
		return nil
	}
	names, _ := fs.Glob(os.DirFS(d.path(".")), pattern) // the patterns are valid
	return names
}

// open opens a regular file.
func (d directory) open(name string) (*os.File, fs.FileInfo, error) {
	f, err := d.root.OpenFile(path.Join(d.name, name), os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would block
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil, fmt.Errorf("%s: %w", d.path(name), errors.Unwrap(err))
	} else if err != nil {
		return nil, nil, fmt.Errorf("%s: %w; a report shows only files inside %s, so copy it there", d.path(name), errors.Unwrap(err), d.root.Name())
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", d.path(name))
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// check refuses files that lie outside or are too large, before they are read by their paths.
func (d directory) check(patterns ...string) error {
	for _, pattern := range patterns {
		for _, name := range d.glob(pattern) {
			f, info, err := d.open(name)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
				continue // nor can they read it
			} else if err != nil {
				return err
			}
			if _ = f.Close(); info.Size() > maxRecord<<20 {
				return fmt.Errorf("%s is larger than the limit of %d MiB", d.path(name), maxRecord)
			}
		}
	}
	return nil
}

// stamp changes whenever one of some files does.
func (d directory) stamp(patterns ...string) string {
	var sum int64
	for _, pattern := range patterns {
		for _, name := range d.glob(pattern) {
			if info, err := d.root.Stat(path.Join(d.name, name)); err == nil {
				sum += info.Size() + info.ModTime().UnixNano()
			}
		}
	}
	return fmt.Sprint(sum)
}

// readOptional reads a JSON file that has a version. It returns nil if there is none, or if it is damaged.
func readOptional[T any](d directory, name string, format *store.Format, w *warnings) (*T, error) {
	f, _, err := d.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := store.ReadAll(f, d.path(name), maxRecord, format.Name)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := format.Decode(data, value); err != nil {
		return nil, w.note(fmt.Errorf("%s: %w", d.path(name), err))
	}
	return value, nil
}

// readAt returns a record that follow has visited.
func readAt[T any](d directory, name string, at store.Extent, format *store.Format) (value T, err error) {
	f, _, err := d.open(name)
	if err != nil {
		return value, err
	}
	defer func() { _ = f.Close() }()
	record, err := store.ReadAt[T](f, at, format)
	if err != nil {
		return value, fmt.Errorf("%s changed while it was read: %w", f.Name(), err)
	}
	return *record, nil
}

// A tail is how far a growing JSON Lines file has been read.
type tail struct {
	store.Cursor
	// first reaches to the end of the first record. Inode numbers are reused, so file alone does not tell a new file from the old.
	first []byte
	file  os.FileInfo
	// damaged counts the lines that were left out, and named has the first of them.
	damaged int
	named   warnings
}

// mostNamed is how many of a file's damaged lines get a warning each.
const mostNamed = 5

func (t *tail) noteDamage(err error) {
	if t.damaged++; t.damaged <= mostNamed {
		t.named = append(t.named, err.Error())
	}
}

// replaced reports that the file is no longer the one that was read.
func (t *tail) replaced(d directory, name string) bool {
	f, info, err := d.open(name)
	if err != nil {
		return true
	}
	defer func() { _ = f.Close() }()
	first := make([]byte, len(t.first))
	_, err = f.ReadAt(first, 0)
	return err != nil || info.Size() < t.Offset || !bytes.Equal(first, t.first) || t.file != nil && !os.SameFile(t.file, info)
}

// follow visits the records that a file has gained. It leaves a line without its end for later.
// It skips those that are damaged or that visit refuses, and warns of all that it has ever skipped.
func follow[T any](d directory, name string, format *store.Format, t *tail, w *warnings, visit func(*T, store.Extent) error) error {
	f, info, err := d.open(name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	t.Name, t.Format, t.Growing, t.Damaged, t.file = d.path(name), format, true, t.noteDamage, info
	err = store.Scan(io.NewSectionReader(f, t.Offset, info.Size()-t.Offset), &t.Cursor, func(record *T, at store.Extent) error {
		if t.first == nil {
			t.first = make([]byte, at.Offset+at.Size)
			if _, err := f.ReadAt(t.first, 0); err != nil {
				return err
			}
		}
		return visit(record, at)
	})
	if *w = append(*w, t.named...); t.damaged > mostNamed {
		*w = append(*w, fmt.Sprintf("%s: %d lines are left out in all", t.Name, t.damaged))
	}
	return err
}
