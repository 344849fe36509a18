package findings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"branchflip/internal/store"
)

// CopyTo brings the copies of some findings, in another store's directory, up to
// date. A finding that has been deleted keeps its copy.
func (s *Store) CopyTo(dir string, ids []string) error {
	for _, id := range ids {
		original, err := os.Stat(filepath.Join(s.dir, id, recordFile))
		if err != nil || !filepath.IsLocal(id) {
			continue
		}
		if copied, err := os.Stat(filepath.Join(dir, id, recordFile)); err == nil && (os.SameFile(original, copied) || copied.ModTime().After(original.ModTime())) {
			continue
		}
		for _, name := range []string{inputFile, logFile, excerptFile, recordFile} { // the record makes it a finding
			data, err := os.ReadFile(filepath.Join(s.dir, id, name))
			if err == nil {
				err = store.WriteBytes(filepath.Join(dir, id, name), data)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
