package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Cached returns a directory in the user's cache, and fills it first if it is new.
// Its kind is a relative path, and its key a hash of all that decides its contents.
func Cached(ctx context.Context, kind string, key [32]byte, fill func(dir string) error) (string, error) {
	const cure = "set XDG_CACHE_HOME to a directory that you can write to"
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, cure)
	}
	home := filepath.Join(cache, "branchflip", kind)
	dir := filepath.Join(home, fmt.Sprintf("%x", key[:8]))
	if IsDir(dir) {
		return dir, nil
	} else if err := os.MkdirAll(home, 0o777); err != nil {
		return "", fmt.Errorf("%w: %s", err, cure)
	}
	unlock, err := Lock(ctx, home)
	if err != nil {
		return "", err
	}
	defer unlock()
	if IsDir(dir) {
		return dir, nil
	}
	return dir, CreateDir(dir, fill)
}

// Key hashes our own embedded sources, the base names and contents of some files, and some words.
func Key(sources fs.FS, files []string, words ...string) (key [32]byte, err error) {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q", words) // a hash does not fail
	add := func(tree fs.FS, name string) error {
		data, err := fs.ReadFile(tree, name)
		_, _ = fmt.Fprintf(sum, "%q %x", name, sha256.Sum256(data))
		return err
	}
	err = fs.WalkDir(sources, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		return add(sources, name)
	})
	for _, file := range files {
		err = cmp.Or(err, add(os.DirFS(filepath.Dir(file)), filepath.Base(file)))
	}
	return [32]byte(sum.Sum(nil)), err
}
