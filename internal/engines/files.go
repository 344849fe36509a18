package engines

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxSeed is the size above which both fuzzers ignore or cut an input.
const maxSeed = 1 << 20

// place writes a file by way of a temporary one outside its directory, where
// the fuzzer would take a half-written or stray file for a seed.
func place(path string, data []byte) error {
	temporary := filepath.Join(filepath.Dir(filepath.Dir(path)), ".incoming-"+filepath.Base(filepath.Dir(path)))
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// Read returns an entry's contents, if it is a plain file of at most limit bytes.
func (e Entry) Read(limit int) (data []byte, err error) {
	if e.seed != nil {
		return e.seed.Read(limit)
	}
	// AFL++ resumes by moving its queue aside and linking the files back.
	for _, path := range []string{e.Path, filepath.Join(e.Path, "../../_resume", filepath.Base(e.Path)), e.Path} {
		if data, err = readPlain(path, limit); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return data, err
}

func readPlain(path string, limit int) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > int64(limit) {
		return nil, fmt.Errorf("%s is not a file of at most %d bytes", path, limit)
	}
	return io.ReadAll(io.LimitReader(f, int64(limit)))
}

// readSmall returns a fuzzer's status file, or nothing.
func readSmall(path ...string) []byte {
	data, _ := readPlain(filepath.Join(path...), 1<<20)
	return data
}

// settleTime is how long a file or directory must have been left alone to count
// as complete. Fuzzers write in place, and time stamps are coarse.
const settleTime = 50 * time.Millisecond

func settled(info fs.FileInfo) bool { return time.Since(info.ModTime()).Abs() > settleTime }

// watcher reports each file of a directory once. The zero value is ready.
type watcher struct {
	seen   map[string]bool
	listed time.Time // the directory's time at the last complete listing
}

// newFiles returns the new names in order. The directory need not exist.
func (w *watcher) newFiles(dir string) (fresh []string, err error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w; run as the same user as the fuzzer", err)
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil || info.ModTime().Equal(w.listed) {
		return nil, err
	}
	// Some file systems keep whole seconds only.
	complete := time.Since(info.ModTime()).Abs() > 2*time.Second
	names, err := f.Readdirnames(-1)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if w.seen == nil {
		w.seen = map[string]bool{}
	}
	for _, name := range names {
		if w.seen[name] || strings.HasPrefix(name, ".") {
			continue
		}
		if file, err := os.Lstat(filepath.Join(dir, name)); err != nil || !settled(file) {
			complete = false
		} else if w.seen[name] = true; file.Mode().IsRegular() {
			fresh = append(fresh, name)
		}
	}
	if complete {
		w.listed = info.ModTime()
	}
	slices.Sort(fresh)
	return fresh, nil
}

// startingSeeds calls use with each seed that a fuzzer can start from.
func (o Options) startingSeeds(use func(data []byte) error) error {
	used := false
	for _, seed := range o.Seeds {
		data, err := seed.Read(maxSeed)
		if err != nil {
			o.Notify.Notef("skipped the seed %s: %v", seed.Name, err)
		} else if len(data) > 0 {
			if err := use(data); err != nil {
				return err
			}
			used = true
		}
	}
	if !used {
		return use([]byte("\n")) // AFL++ needs one
	}
	return nil
}
