package datasets

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// stage collects a dataset's files beside their destination, so that an export
// that fails or is interrupted leaves nothing behind.
type stage struct {
	dir, destination string
	files            []string
}

// CheckDestination reports a directory that an export could not or should not
// write to. Export checks it too; calling it first saves making the questions.
func CheckDestination(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; name a directory for the dataset", err)
	}
	if _, err := ReadManifest(dir); err != nil {
		return fmt.Errorf("%s holds files but no dataset that can be replaced: name a new or empty directory", dir)
	}
	return nil
}

func newStage(destination string) (*stage, error) {
	if err := CheckDestination(destination); err != nil {
		return nil, err
	}
	// Inside a directory that exists, since it may be a mount point.
	parent := destination
	if _, err := os.Stat(destination); err != nil {
		parent = filepath.Dir(filepath.Clean(destination))
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, err
	}
	temporary, err := os.MkdirTemp(parent, ".branchflip-export-")
	if err != nil {
		return nil, err
	}
	s := &stage{dir: filepath.Join(temporary, "dataset"), destination: destination}
	return s, os.Mkdir(s.dir, 0o777)
}

// create writes one file, whose name may have slashes.
func (s *stage) create(name string, mode fs.FileMode, write func(io.Writer) error) error {
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	s.files = append(s.files, name)
	buffer := bufio.NewWriter(f)
	return errors.Join(write(buffer), buffer.Flush(), f.Sync(), f.Close())
}

func (s *stage) createText(name string, mode fs.FileMode, text string) error {
	return s.create(name, mode, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// copy adds a regular file, or the one behind a link.
func (s *stage) copy(name, from string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be packed", from)
	}
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return s.create(name, 0o666|info.Mode()&0o111, func(w io.Writer) error {
		_, err := io.Copy(w, f)
		return err
	})
}

// commit moves the files into place, in the order in which they were created. Of
// what is there already, it removes only the files of an earlier export.
func (s *stage) commit() error {
	if _, err := os.Stat(s.destination); errors.Is(err, fs.ErrNotExist) {
		return os.Rename(s.dir, s.destination)
	}
	var stale []string
	if old, err := ReadManifest(s.destination); err == nil {
		stale = slices.Collect(maps.Keys(old.Files))
	}
	for _, name := range s.files {
		to := filepath.Join(s.destination, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.Rename(filepath.Join(s.dir, name), to)); err != nil {
			return err
		}
	}
	for _, name := range stale {
		if filepath.IsLocal(name) && !slices.Contains(s.files, name) {
			// Its directories go too, as far as they are empty.
			for name != "." && os.Remove(filepath.Join(s.destination, name)) == nil {
				name = filepath.Dir(name)
			}
		}
	}
	return nil
}

func (s *stage) discard() { _ = os.RemoveAll(filepath.Dir(s.dir)) }
