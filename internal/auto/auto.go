// Package auto takes a source tree to findings. It only strings other jobs together: it builds the
// project, and then has harnesses written and fuzzes them, in turns, until its time is up.
package auto

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"branchflip/internal/campaign"
	"branchflip/internal/config"
	"branchflip/internal/findings"
	"branchflip/internal/model"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/internal/triage"
)

// DefaultTrialTime is how long the gate fuzzes a new harness.
const DefaultTrialTime = 10 * time.Second

// A Job describes a run. Running it again goes on from where it stopped.
type Job struct {
	Dir string // the project's
	// Duration is how long this run lasts. Builds and harnesses under way are waited for, and coverage is measured after it.
	Duration time.Duration
	// Model may be nil. Its budgets are for all runs together.
	Model *model.Config
	Asks  []string // as in a campaign
	// TrialTime and Runs bound the gate's fuzzing of a new harness.
	TrialTime time.Duration
	Runs      int
	Jobs      int
	NoSandbox bool

	Findings triage.Session
	// Notify is told of each step, from any goroutine.
	Notify project.Notifier
	// Watch, if set, is given each campaign before it runs, and returns what to call after it.
	Watch func(*campaign.Job) (done func())
}

// run is the state of a Job that is running.
type run struct {
	*Job
	dir    string // of the record
	config string
	record *Record
	end    time.Time
	saved  time.Time
	// modelErr is why the model is asked no more. Fuzzing goes on without it.
	modelErr error
	// answered is true once the model has replied in this run.
	answered bool
	// late is true if the last turn of writing ran out of time.
	late bool
	// told has the campaigns' notes so far.
	told sync.Map
	// ranks is true if new harnesses can be built for the project.
	ranks bool
}

// ConfigPath returns the path of the project's config, which need not exist yet.
func (j *Job) ConfigPath() string { return filepath.Join(j.Dir, config.FileName) }

// ResultsDir returns the directory of the Record.
func (j *Job) ResultsDir() string { return filepath.Join(j.Dir, project.StateDirName, "auto") }

// Check reports values that a user may not give.
func (j *Job) Check() error {
	switch {
	case !store.IsDir(j.Dir):
		return project.Usagef("%s is not a directory: name the one with the project's sources", j.Dir)
	case j.Duration < time.Second:
		return project.Usagef("--time must be a second or more, as in --time 30m")
	}
	return j.campaign("").Check()
}

// Run returns the record, even with an error, once there is one.
func (j *Job) Run(ctx context.Context) (_ *Record, err error) {
	if j.Dir, err = filepath.Abs(j.Dir); err != nil {
		return nil, err
	}
	r := &run{Job: j, dir: j.ResultsDir(), config: j.ConfigPath(), saved: time.Now(), end: time.Now().Add(j.Duration)}
	if err := errors.Join(project.MakeStateDir(filepath.Dir(r.dir)), os.MkdirAll(r.dir, 0o777)); err != nil {
		return nil, err
	}
	unlock, err := store.TryLock(r.dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; wait for that run", project.ShortPath(r.dir), err)
	}
	defer unlock()
	if r.record, err = Load(r.dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.record.Version, r.record.Project, r.record.Finished, r.record.Error = recordFormat.Version, filepath.Base(j.Dir), false, ""
	if j.Model != nil {
		r.record.Model = j.Model.Name
	}
	err = r.steps(ctx)
	if r.record.Finished = err == nil; cmp.Or(err, r.modelErr) != nil {
		err = cmp.Or(ctx.Err(), err, r.modelErr)
		r.record.Error = err.Error()
	}
	return r.record, errors.Join(err, r.save())
}

// The shares of the time and of the tokens that are left which a turn of writing or of fuzzing gets.
const (
	writingTime, writingTokens = 0.5, 0.7
	fuzzingTime                = 0.25
	// startingTime stands for writingTime while there is nothing to fuzz.
	startingTime = 0.9
	// firstSlice bounds a harness's first turn of fuzzing, and doubles with each turn.
	firstSlice = time.Minute
)

func (r *run) steps(ctx context.Context) error {
	if err := r.step("build", func() (string, error) { return r.build(ctx) }); err != nil {
		return err
	}
	// Fuzzing comes first in a turn, so that no harness is written for what the others reach by themselves.
	for slice, more := firstSlice, r.ranks; more; slice *= 2 {
		targets, err := r.targets(ctx)
		if err != nil {
			return err
		}
		part := startingTime
		if len(targets) > 0 {
			part = writingTime
			if err := r.fuzz(ctx, targets, min(r.share(fuzzingTime), slice*time.Duration(len(targets))), 1-writingTokens); err != nil {
				return err
			}
		}
		if more, err = r.write(ctx, time.Now().Add(r.share(part))); err != nil {
			return err
		}
		more = more && r.share(writingTime) > 2*r.TrialTime
	}
	targets, err := r.targets(ctx)
	if err != nil {
		return err
	} else if len(targets) == 0 {
		return r.noHarness()
	}
	if err := r.fuzz(ctx, targets, r.share(1), 1); err != nil {
		return err
	}
	return r.step("measure", func() (string, error) { return r.measure(ctx, targets) })
}

func (r *run) noHarness() error {
	switch {
	case r.modelErr != nil:
		return r.modelErr
	case r.late:
		return errors.New("the time ran out before there was a harness to fuzz: run the command again to go on")
	case r.Model == nil && r.ranks:
		return errors.New("there is no harness to fuzz, and no public function that takes just a buffer or a string made a good one: " +
			"name a model with --model, or write a harness with `branchflip create NAME`")
	}
	return fmt.Errorf("there is no harness to fuzz: see what was tried with `branchflip report %s`, and raise --token-budget or write one with `branchflip create NAME`",
		project.ShortPath(r.dir))
}

// share returns a part of the time that is left.
func (r *run) share(part float64) time.Duration {
	return time.Duration(part * float64(max(time.Until(r.end), 0)))
}

// step does a part of the run, and records it unless it has no summary.
func (r *run) step(name string, do func() (summary string, err error)) error {
	started := time.Now()
	summary, err := do()
	if summary != "" {
		r.record.Steps = append(r.record.Steps, Step{name, time.Since(started).Seconds(), summary})
		r.Notify.Notef("%s", summary)
	}
	return cmp.Or(err, r.save())
}

func (r *run) save() error {
	r.record.Seconds += time.Since(r.saved).Seconds()
	r.saved = time.Now()
	bugs, err := r.Bugs()
	r.record.Findings, r.record.FindingsDir = nil, r.relative(r.store().Dir())
	for _, f := range bugs {
		r.record.Findings = append(r.record.Findings, f.ID)
	}
	copies := filepath.Join(r.dir, campaign.FindingsName) // so that the run can be read alone
	return errors.Join(err, r.store().CopyTo(copies, r.record.Findings), store.WriteJSON(filepath.Join(r.dir, RecordFile), r.record))
}

func (j *Job) store() *findings.Store { return j.Findings.Store(filepath.Dir(j.ResultsDir())) }

// Bugs returns the project's findings, one for each bug.
func (j *Job) Bugs() ([]*findings.Finding, error) {
	all, err := j.store().List("")
	return findings.Bugs(all), err
}

// relative returns a path as the record has it.
func (r *run) relative(path string) string {
	relative, _ := filepath.Rel(r.dir, path)
	return relative
}

func (j *Job) selection(names ...string) *project.Selection {
	return &project.Selection{Configs: []string{j.ConfigPath()}, Names: names, Jobs: j.Jobs, NoSandbox: j.NoSandbox, Notify: j.Notify}
}
