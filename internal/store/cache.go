package store

import (
	"context"
	"fmt"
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
