package evaluation

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"branchflip/internal/store"
)

// CheckDestination reports a directory that holds something other than an
// evaluation. Run checks it too; calling it first saves making the questions.
func CheckDestination(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := ReadSettings(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		// A run that was killed while it wrote its settings leaves a temporary file.
		if !strings.HasPrefix(entry.Name(), ".") {
			return fmt.Errorf("%s holds other files: name a new or empty directory with -o", dir)
		}
	}
	return nil
}

// A sampleLog appends to the samples of an evaluation that it has locked.
type sampleLog struct{ lock, file *os.File }

// openLog starts an evaluation, or resumes one and visits the samples that it has.
func openLog(dir string, settings *Settings, visit func(*Sample)) (_ *sampleLog, err error) {
	if err := CheckDestination(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = lock.Close()
		}
	}()
	// Other errors mean a file system without locks, which is no reason to stop.
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("another eval is writing to %s: wait for it, or name another directory with -o", dir)
	}
	size, err := ReadSamples(dir, visit)
	if err != nil {
		return nil, err
	}
	// With no samples there is nothing to mix up, so a mistyped model can be corrected.
	if size == 0 {
		err = writeJSON(filepath.Join(dir, SettingsName), settings)
	} else {
		err = checkSettings(dir, settings)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, SamplesName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(size); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &sampleLog{lock, file}, nil
}

func checkSettings(dir string, settings *Settings) error {
	old, err := ReadSettings(dir)
	if err != nil {
		return err
	}
	if changes := old.changes(settings); len(changes) > 0 {
		return fmt.Errorf("the evaluation in %s was started with %s: resume it with the same settings, or name another directory with -o",
			dir, strings.Join(changes, "; "))
	}
	return nil
}

// keepQuestions copies the questions, so that the samples can be read without
// their source. An evaluation that is resumed has the same ones.
func keepQuestions(dir string, source Source, resumed bool) error {
	path := filepath.Join(dir, QuestionsName)
	if _, err := os.Stat(path); err == nil && resumed {
		return nil
	}
	return store.Write(path, func(w io.Writer) error {
		for q, err := range source {
			if err == nil {
				err = q.Write(w)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// add writes a sample in one call, so that a kill can cut only the last line.
func (l *sampleLog) add(s *Sample) error { return newEncoder(l.file).Encode(s) }

func (l *sampleLog) close() error { return errors.Join(l.file.Sync(), l.file.Close(), l.lock.Close()) }

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func writeJSON(path string, value any) error {
	return store.Write(path, func(w io.Writer) error {
		encoder := newEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}
