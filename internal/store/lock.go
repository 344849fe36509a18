package store

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrLocked is TryLock's error if another process or goroutine has the lock.
var ErrLocked = errors.New("another process is writing to it")

// TryLock locks a file or a directory, which must exist. The lock ends with the process at the latest.
// On a file system that has no locks it succeeds, since that is no reason to stop.
func TryLock(path string) (unlock func(), err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		_ = f.Close()
		return nil, ErrLocked
	}
	// A child between fork and exec shares the lock, so closing is not enough.
	return func() { _, _ = unix.Flock(int(f.Fd()), unix.LOCK_UN), f.Close() }, nil
}

// Lock is TryLock, but waits its turn.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if unlock, err = TryLock(path); !errors.Is(err, ErrLocked) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
