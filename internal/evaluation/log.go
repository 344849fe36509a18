package evaluation

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"branchflip/internal/store"
)

// checkDestination reports a directory that holds something other than an evaluation.
func checkDestination(dir string) error {
	inUse, err := store.HasEntries(dir, ".") // a run that was killed while it wrote its settings leaves a temporary file
	if err != nil || !inUse {
		return err
	}
	if _, err = ReadSettings(dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds other files: name a new or empty directory with -o", dir)
	}
	return err
}

// lock makes an evaluation's directory, and keeps other runs out of it.
func lock(dir string) (unlock func(), err error) {
	if err := checkDestination(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	if unlock, err = store.TryLock(dir); errors.Is(err, store.ErrLocked) {
		err = fmt.Errorf("another eval is writing to %s: wait for it, or name another directory with -o", dir)
	}
	return unlock, err
}

// openLog starts an evaluation, or resumes one and visits the samples that it has.
// It drops the requests that got no reply, so that they are made again.
func openLog(dir string, settings *Settings, visit func(*Sample)) (*store.Log, error) {
	replies, unanswered := 0, 0
	err := ReadSamples(dir, func(s *Sample) {
		if !s.Answered() {
			unanswered++
		} else if s.Solver == Evaluated {
			replies++
		}
	})
	switch {
	case err != nil:
	case replies == 0 && !hasTurns(dir):
		// With no replies there is nothing to mix up, so wrong settings can be corrected.
		if err = remove(dir, SummaryName, SamplesName); err == nil {
			err = store.WriteJSON(filepath.Join(dir, SettingsName), settings)
		}
	default:
		if err = checkSettings(dir, settings); err == nil && unanswered > 0 {
			err = dropUnanswered(dir)
		}
	}
	if err != nil {
		return nil, err
	}
	return store.OpenLog(filepath.Join(dir, SamplesName), nil, checked(visit))
}

// dropUnanswered removes the summary too, which may count what is dropped.
func dropUnanswered(dir string) error {
	if err := remove(dir, SummaryName); err != nil {
		return err
	}
	return store.Write(filepath.Join(dir, SamplesName), func(w io.Writer) (writeErr error) {
		err := ReadSamples(dir, func(s *Sample) {
			if s.Answered() && writeErr == nil {
				writeErr = store.EncodeLine(w, s)
			}
		})
		return errors.Join(err, writeErr)
	})
}

func remove(dir string, names ...string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func checkSettings(dir string, settings *Settings) error {
	old, err := ReadSettings(dir)
	if err != nil {
		return err
	}
	if changes := store.Differences(*old, *settings); len(changes) > 0 {
		return fmt.Errorf("the evaluation in %s was started with %s: resume it with the same settings, or name another directory with -o",
			dir, strings.Join(changes, "; "))
	}
	return nil
}

// keepQuestions copies the questions, so that the samples can be read without
// their source. An evaluation that is resumed has the same ones.
func keepQuestions(dir string, source Source, resumed bool) error {
	path := filepath.Join(dir, QuestionsName)
	if resumed && store.Exists(path) {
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
