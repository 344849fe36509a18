// Package triage has the jobs on a project's findings: collecting them from
// fuzzers and from answers, replaying them, and looking them up.
package triage

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/runner"
)

// Session says where a job's findings go, and remembers those that it has met.
// The zero value is ready, and goroutines may share one.
type Session struct {
	// Dir is the directory of findings, by default "findings" in the target's state directory.
	Dir string

	mu     sync.Mutex
	met    []*findings.Finding
	lost   error
	denied []string // the failures after a denial that have been told of
}

// Store returns the store for a state directory, which is "" if there is no config.
func (s *Session) Store(stateDir string) *findings.Store {
	return findings.NewStore(cmp.Or(s.Dir, filepath.Join(cmp.Or(stateDir, project.StateDirName), "findings")))
}

// Met returns a finding for each bug, new or known, that the session's collectors have met.
func (s *Session) Met() []*findings.Finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return findings.Bugs(s.met)
}

// Lost returns an error if a crash could not be examined or stored, in which case a job that met no finding has not passed.
func (s *Session) Lost() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lost
}

// Collector returns a target's collector, which runs inputs on the fuzzer's binary and on
// the coverage binary, whichever there are. notify is told of each bug once.
func (s *Session) Collector(target project.Target, fuzzer engines.Options, coverage *runner.Target, notify project.Notifier) (*findings.Collector, error) {
	c := &findings.Collector{Store: s.Store(target.StateDir), Target: target.Name, Relocate: target.OriginalPath(), SourceDirs: target.SourceDirs()}
	_, err := c.Store.List(target.Name)
	if s.Dir != "" { // otherwise it is made when it is needed
		err = cmp.Or(c.Store.Create(), err)
	}
	if err != nil {
		return nil, err
	}
	if fuzzer.Notify = nil; fuzzer.Binary != "" || len(fuzzer.Launcher) > 0 {
		program, err := engines.NewProgram(fuzzer)
		if err != nil {
			return nil, err
		}
		c.Programs = append(c.Programs, program)
		c.Options = program.Deciding()
	} else if coverage != nil {
		c.Options = engines.Options{Target: coverage.Config()}.Deciding()
		c.Options.TimeoutSeconds = coverage.Config().Timeout.Seconds()
	}
	if coverage != nil {
		c.Programs = append(c.Programs, findings.Coverage(coverage))
	}
	c.Lost = func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if errors.Is(err, findings.ErrDenied) {
			const mostTold = 10
			if !slices.Contains(s.denied, err.Error()) && len(s.denied) < mostTold {
				s.denied = append(s.denied, err.Error())
				notify.Notef("%v", err)
			}
			err = findings.ErrDenied
		}
		s.lost = cmp.Or(s.lost, fmt.Errorf("an input crashed %s, but could not be made a finding: %w", target.Name, err))
	}
	c.Found = func(found *findings.Finding, isNew bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if isNew && s.Dir == "" {
			_ = project.MakeStateDir(target.StateDir) // it exists, and at worst git does not ignore it
		}
		if slices.ContainsFunc(s.met, func(other *findings.Finding) bool { return other.Dir == found.Dir }) {
			return
		}
		if s.met = append(s.met, found); isNew {
			notify.Notef("%s found %s: %s", found.FoundBy, found.Title(), project.ShortPath(found.Dir))
		} else {
			notify.Notef("met the known finding %s, %s", found.ID, found.Title())
		}
	}
	return c, nil
}
