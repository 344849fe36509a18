// Package crashes keeps one crashing input for each bug.
//
// A store is a directory with a directory per bug, named by a hash of the
// target, the signal and the innermost frames. That holds the files "input", as
// the target read it, and "crash.json", a Record.
package crashes

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"branchflip/internal/atomicfile"
	"branchflip/rewards"
)

// Version is the format version of records.
const Version = 1

// MaxBugs is how many bugs a store holds.
const MaxBugs = 1000

// ErrFull reports a new bug that was not stored.
var ErrFull = errors.New("the crash directory is full")

const (
	topFrames = 3
	maxFrames = 64
	maxStderr = 16 << 10
)

// Record describes the first input that showed a bug.
type Record struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Target  string    `json:"target"`
	Found   time.Time `json:"found"`
	rewards.Crash
}

// Store is a directory of bugs. Several goroutines and processes may add to it at once.
type Store struct {
	dir   string
	limit int
}

// Open returns the store in a directory, which it creates if need be.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("%w; name a writable directory for crashes", err)
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return nil, fmt.Errorf("%s: %w; name a writable directory for crashes", dir, err)
	}
	return &Store{dir: dir, limit: MaxBugs}, nil
}

// Path returns the directory in which a crash's bug is or would be stored.
func (s *Store) Path(target string, crash *rewards.Crash) string {
	// The depth of a recursion does not make another bug.
	frames := slices.Compact(slices.Clone(crash.Stack))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", target, crash.Signal, frames[:min(len(frames), topFrames)]))
	return filepath.Join(s.dir, fmt.Sprintf("%x", sum[:8]))
}

// Add stores a crash, unless its bug is known. The error is ErrFull if the store
// has MaxBugs others.
func (s *Store) Add(target string, input []byte, crash *rewards.Crash) (isNew bool, err error) {
	path := s.Path(target, crash)
	if exists(path) {
		return false, nil
	}
	// Each call opens the directory anew, so the lock excludes goroutines too.
	dir, err := os.Open(s.dir)
	if err != nil {
		return false, err
	}
	defer func() { _ = dir.Close() }()
	// Some network file systems have no locks. Then only the limit is inexact.
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	// A child between fork and exec shares the lock, so closing is not enough.
	defer func() { _ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) }()
	if exists(path) {
		return false, nil
	}
	names, err := dir.Readdirnames(0)
	if err != nil {
		return false, err
	}
	if len(slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") })) >= s.limit {
		return false, fmt.Errorf("%w: %s holds %d bugs; move some away", ErrFull, s.dir, s.limit)
	}
	return write(path, input, Record{
		Version: Version, ID: filepath.Base(path), Target: target, Found: time.Now().UTC().Truncate(time.Second),
		Crash: rewards.Crash{
			Signal: crash.Signal, Stack: crash.Stack[:min(len(crash.Stack), maxFrames)],
			Stderr: crash.Stderr[max(0, len(crash.Stderr)-maxStderr):],
		},
	})
}

func write(path string, input []byte, record Record) (isNew bool, err error) {
	text, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return false, err
	}
	temporary := filepath.Join(filepath.Dir(path), ".branchflip-"+rand.Text())
	defer func() { _ = os.RemoveAll(temporary) }() // gone already on success
	if err := errors.Join(
		atomicfile.WriteBytes(filepath.Join(temporary, "input"), input),
		atomicfile.WriteBytes(filepath.Join(temporary, "crash.json"), append(text, '\n')),
	); err != nil {
		return false, err
	}
	if err = os.Rename(temporary, path); err != nil && exists(path) {
		return false, nil
	}
	return err == nil, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
