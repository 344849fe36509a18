package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"branchflip/questions"
)

// maxRecord bounds a JSON file that is read whole.
const maxRecord = 64 << 20

// A directory lies in the one that the user named. No path or link that is
// opened through it leads out of that.
type directory struct {
	root *os.Root
	name string
}

func (d directory) sub(name string) directory { return directory{d.root, path.Join(d.name, name)} }

// path is for messages, and for other packages' readers once vet has passed their files.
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

// vet checks the files that another package is about to read whole, by their paths.
func (d directory) vet(patterns ...string) error {
	for _, pattern := range patterns {
		for _, name := range d.glob(pattern) {
			f, info, err := d.open(name)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
				continue // nor can they read it
			} else if err != nil {
				return err
			}
			if _ = f.Close(); info.Size() > maxRecord {
				return fmt.Errorf("%s is larger than the limit of %d MiB", d.path(name), maxRecord>>20)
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

// readOptional reads a JSON file that has a version. It returns nil if there is none.
func readOptional[T any](d directory, name string, newest int) (*T, error) {
	f, _, err := d.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	var head struct{ Version int }
	value := new(T)
	data, err := io.ReadAll(io.LimitReader(f, maxRecord))
	if err == nil {
		err = json.Unmarshal(data, &head)
	}
	if err == nil {
		err = checkVersion(head.Version, newest)
	}
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.path(name), err)
	}
	return value, nil
}

func checkVersion(version, newest int) error {
	if version > newest {
		return fmt.Errorf("it has format version %d, and this branchflip reads up to %d: upgrade it", version, newest)
	}
	return nil
}

// An extent is the place of a record in a file.
type extent struct{ offset, size int64 }

func readAt[T any](f *os.File, at extent) (*T, error) {
	data, value := make([]byte, at.size), new(T)
	_, err := f.ReadAt(data, at.offset)
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s changed while it was read: %w", f.Name(), err)
	}
	return value, nil
}

// A tail is how far a growing JSON Lines file has been read.
type tail struct {
	offset int64
	lines  int
	// first is the first line. Inode numbers are reused, so only this tells a new file from the old.
	first []byte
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
	return err != nil || info.Size() < t.offset || !bytes.Equal(first, t.first)
}

// follow visits the records that a file has gained. It leaves a line without its end for later.
func follow[T any](d directory, name string, t *tail, visit func(*T, extent) error) error {
	f, info, err := d.open(name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	lines := bufio.NewScanner(io.NewSectionReader(f, t.offset, info.Size()-t.offset))
	lines.Buffer(make([]byte, 64<<10), questions.MaxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
			return end, data[:end], nil
		}
		return 0, nil, nil
	})
	for ; lines.Scan(); t.offset, t.lines = t.offset+int64(len(lines.Bytes())), t.lines+1 {
		if t.offset == 0 {
			t.first = bytes.Clone(lines.Bytes())
		}
		line, record := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")), new(T)
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err = json.Unmarshal(line, record); err != nil {
			err = fmt.Errorf("%w; mend or delete that line", err)
		} else {
			err = visit(record, extent{t.offset + int64(len(lines.Bytes())-len(line)), int64(len(line))})
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", d.path(name), t.lines+1, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than the limit of %d MiB", d.path(name), t.lines+1, questions.MaxLine>>20)
	}
	return lines.Err()
}
