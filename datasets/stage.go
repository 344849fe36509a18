package datasets

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"branchflip/internal/store"
)

// stage collects a dataset's files before they go to their destination.
type stage struct {
	dir, destination string
	files            []string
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
	return errors.Join(store.Buffered(f, write), f.Sync(), f.Close())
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
