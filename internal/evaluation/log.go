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
func openLog(dir string, settings *Settings, visit func(*Sample)) (_ *store.Log, err error) {
	path := filepath.Join(dir, SamplesName)
	// With no samples there is nothing to mix up, so a mistyped model can be corrected.
	if info, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) || statErr == nil && info.Size() == 0 {
		err = store.WriteJSON(filepath.Join(dir, SettingsName), settings)
	} else {
		err = checkSettings(dir, settings)
	}
	if err != nil {
		return nil, err
	}
	return store.OpenLog(path, nil, checked(visit))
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
