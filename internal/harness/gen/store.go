package gen

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/builder"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/model"
	"branchflip/internal/store"
)

const benchmarkFile = "benchmark.yaml"

// claim makes a directory an experiment's, or checks that it is the same experiment's.
func claim(dir string, settings Settings) error {
	var stored Settings
	name := filepath.Join(dir, SettingsFile)
	switch err := settingsFormat.Read(name, &stored); {
	case errors.Is(err, fs.ErrNotExist):
		// OSS-Fuzz-Gen has the same default directory, and names its own like ours.
		if outputs, _ := fs.Glob(os.DirFS(dir), outputPrefix+"*/status"); outputs != nil {
			return fmt.Errorf("%s holds another tool's results: name a new --work-dir", dir)
		}
	case err != nil:
		return err
	case store.Differences(stored, settings) == nil:
		return nil
	case replies(dir, outputPrefix+"*") != nil: // without any, a mistyped model can be corrected
		return fmt.Errorf("%s holds an experiment with %s: repeat its settings to resume it, or name a new --work-dir", dir, strings.Join(store.Differences(stored, settings), "; "))
	}
	if err := builder.LeaveOut(dir); err != nil {
		return err
	}
	return store.WriteJSON(name, settings)
}

// replies returns the stored replies of the benchmarks whose directories match a pattern.
func replies(dir, outputs string) []string {
	names, _ := fs.Glob(os.DirFS(dir), path.Join(outputs, "samples", "*", "*", replyFile))
	return names
}

// A task is one benchmark of a run, and its directory.
type task struct {
	*experimenter
	benchmark benchmark.Benchmark
	output    string // below Dir
	gate      Gate
	prompter  *prompter

	mu     sync.Mutex
	result Result
}

// resume returns a benchmark's task with the samples that earlier runs finished.
func (e *experimenter) resume(b benchmark.Benchmark) (*task, error) {
	t := &task{experimenter: e, benchmark: b, output: outputPrefix + b.ID}
	if replies(e.Dir, t.output) != nil {
		stored, err := benchmark.Load(t.path(t.output, benchmarkFile))
		if err != nil {
			return nil, fmt.Errorf("%w; without it, what the replies in %s are about is not known: delete that directory", err, t.path(t.output))
		}
		if was := benchmark.Split(stored)[0]; was.Subject() != b.Subject() || was.File.TargetPath != b.File.TargetPath {
			return nil, fmt.Errorf("%s is about %s in %s, not %s in %s: delete it, or name a new --work-dir",
				t.path(t.output), was.Subject(), was.File.TargetPath, b.Subject(), b.File.TargetPath)
		}
	}
	return t, t.load()
}

func (t *task) load() error {
	var stored Result
	if err := resultFormat.Read(t.path(t.output, resultFile), &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b := t.benchmark
	t.result = Result{Version: resultFormat.Version, ID: b.ID, Project: b.File.Project, Subject: b.Subject(), Samples: append([]Sample{}, stored.Samples...)}
	t.result.Metrics, t.result.Finished = measure(t.result.Samples), t.missing() == nil
	return nil
}

// missing returns the numbers of the samples that are not finished.
func (t *task) missing() (numbers []int) {
	for n := 1; n <= t.Samples; n++ {
		if !slices.ContainsFunc(t.result.Samples, func(s Sample) bool { return s.Number == n }) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// usageIn adds up the stored replies of some benchmarks, those of unfinished samples too.
func usageIn(dir, outputs string) (total model.Usage, _ error) {
	for _, name := range replies(dir, outputs) {
		var reply storedReply
		if err := replyFormat.Read(filepath.Join(dir, name), &reply); err != nil {
			return total, err
		}
		total.Add(reply.Usage)
	}
	return total, nil
}

// lock keeps other runs out of the task's directory, and reads what they have done meanwhile.
func (t *task) lock() (unlock func(), err error) {
	if err := os.MkdirAll(t.path(t.output), 0o777); err != nil {
		return nil, err
	}
	if unlock, err = store.TryLock(t.path(t.output)); errors.Is(err, store.ErrLocked) {
		return nil, fmt.Errorf("another run is writing to %s: wait for it, or give each run its own --shard", t.path(t.output))
	} else if err != nil {
		return nil, err
	}
	if err = errors.Join(t.load(), store.Write(t.path(t.output, benchmarkFile), t.benchmark.File.Write)); err != nil {
		unlock()
	}
	return unlock, err
}

// record stores the result with a finished sample, or with the error that kept one from finishing.
func (t *task) record(sample *Sample, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &t.result
	if sample != nil {
		r.Samples = append(r.Samples, *sample)
		slices.SortFunc(r.Samples, func(a, b Sample) int { return a.Number - b.Number })
		r.Metrics, r.Finished = measure(r.Samples), t.missing() == nil
	} else if !errors.Is(err, context.Canceled) && !errors.Is(err, context.Cause(t.asking)) {
		r.Error = err.Error()
	}
	if err := store.WriteJSON(t.path(t.output, resultFile), r); err != nil {
		t.stop(err)
	}
}
