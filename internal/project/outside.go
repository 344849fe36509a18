package project

import (
	"path/filepath"

	"branchflip/internal/store"
)

// CheckOutside refuses a directory for results that lies in a corpus.
func CheckOutside(out string, corpus []string) error {
	real, err := resolved(out)
	if err != nil {
		return err
	}
	for _, path := range corpus {
		if dir, err := store.RealPath(path); err == nil { // opening the corpus reports the others
			if _, inside := store.Below(dir, real); inside {
				return Usagef("-o %s lies in the corpus %s, which is never changed: choose another directory", out, ShortPath(path))
			}
		}
	}
	return nil
}

// resolved is store.RealPath for a path whose end need not exist.
func resolved(path string) (string, error) {
	if store.Exists(path) || path == filepath.Dir(path) {
		return store.RealPath(path)
	}
	parent, err := resolved(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}
