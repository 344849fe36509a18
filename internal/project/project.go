// Package project is a config at its place on disk: its state directory, its paths, its
// builds, and its targets as they are once all of these are resolved.
package project

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// ErrNotBuilt is the error for a config whose targets will all come from a build that has not succeeded.
var ErrNotBuilt = errors.New("has no targets yet: run `branchflip build`")

// UsageError is a wrong choice of the caller's, such as two targets for a job that takes one.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// Usagef returns a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Notifier takes notes for the user, such as that a build has begun. A nil one drops them.
type Notifier func(note string)

// Notef formats a note.
func (n Notifier) Notef(format string, args ...any) {
	if n != nil {
		n(fmt.Sprintf(format, args...))
	}
}

// Project is a config that has been loaded.
type Project struct {
	*config.File
	Notify Notifier
}

// Load reads a config, and keeps the keys of its models from the builds that follow.
func Load(path string) (*Project, error) {
	file, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	p := &Project{File: file}
	sandbox.GuardKeyFile(path) // a base_url may hold a password
	for i := range file.Models {
		file.Models[i].APIKeyEnv = sandbox.GuardKey(file.Models[i].APIKeyEnv)
		if path, err := p.ResolvePath(file.Models[i].APIKeyFile); err == nil { // or else using the model fails
			sandbox.GuardKeyFile(path)
		}
	}
	return p, nil
}

// StateDirName is the directory beside a config for builds, generated corpora and findings.
const StateDirName = ".branchflip"

// StateDir returns the project's state directory.
func (p *Project) StateDir() string { return filepath.Join(p.dir(), StateDirName) }

// MakeStateDir creates a state directory, which ignores itself in git. It does nothing
// for "", which is the StateDir of a target that has no config.
func MakeStateDir(dir string) error {
	if ignore := filepath.Join(dir, ".gitignore"); dir != "" && !store.IsFile(ignore) {
		return store.WriteBytes(ignore, []byte("*\n"))
	}
	return nil
}

func (p *Project) dir() string {
	dir, _ := filepath.Abs(filepath.Dir(p.Path()))
	return dir
}

// TargetNames returns, in order, the names of the targets that the file lists,
// and of the other fuzzers that its build section last made.
func (p *Project) TargetNames() []string {
	names := slices.AppendSeq(p.unlisted(), maps.Keys(p.Targets))
	slices.Sort(names)
	return slices.Compact(names)
}

// Target is Resolve for those who need a coverage binary.
func (p *Project) Target(name string) (Target, error) {
	t, err := p.Resolve(name)
	if err == nil {
		err = t.CheckProgram()
	}
	return t, err
}

// Resolve returns a target with its variables expanded, its paths resolved and
// its last builds filled in. The name may be empty if there is only one.
func (p *Project) Resolve(name string) (Target, error) {
	name, err := p.choose(name)
	if err != nil {
		return Target{}, err
	}
	r := resolver{dir: p.dir()}
	t := Target{Target: spelling{r.path, r.expand}.target(config.Or(p.Targets[name], p.Defaults)), Name: name, Dir: r.dir, StateDir: p.StateDir()}
	t.Args = absoluteArguments(t.Args, r.dir)
	if r.err != nil {
		return t, fmt.Errorf("%s: the target %s %w", p.Path(), name, r.err)
	}
	if t.Build, t.BuildDir, err = p.Recipe(name); err != nil {
		return t, err
	}
	if t.Build != nil {
		t.addBuilds()
	} else if !t.Runnable() && len(t.Launcher) == 0 {
		return t, fmt.Errorf("%s: the target %s needs the key program, or else classpath, launcher or a build section", p.Path(), name)
	}
	t.Seeds, t.Generated = slices.Clone(t.Corpus), filepath.Join(t.StateDir, "corpus", fileName(name))
	if entries, err := os.ReadDir(t.Generated); len(entries) > 0 {
		t.Corpus = append(t.Corpus, t.Generated)
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return t, fmt.Errorf("the inputs that fuzzing found for %s cannot be listed (%w): make that a readable directory, or move it away", name, err)
	}
	return t, nil
}

func (p *Project) choose(name string) (string, error) {
	switch names := p.TargetNames(); {
	case len(names) == 0 && p.Build != nil && p.Build.Kind() == config.Library:
		return "", fmt.Errorf("%s has no harness yet: write one with `branchflip create NAME`, or have them written with `branchflip auto`", p.Path())
	case len(names) == 0 && p.Build != nil:
		return "", fmt.Errorf("%s %w", p.Path(), ErrNotBuilt)
	case len(names) == 0:
		return "", fmt.Errorf("%s has no targets: add one under the key targets", p.Path())
	case name == "" && len(names) > 1:
		return "", fmt.Errorf("%s has several targets: choose one of %s with --target", p.Path(), strings.Join(names, ", "))
	case name == "":
		return names[0], nil
	case !slices.Contains(names, name):
		return "", fmt.Errorf("%s has no target %q; the nearest is %q", p.Path(), name, config.Nearest(name, names))
	}
	return name, nil
}

// fileName keeps a target's name from acting as a path.
func fileName(name string) string {
	if strings.HasPrefix(name, ".") {
		return "%2E" + url.PathEscape(name[1:])
	}
	return url.PathEscape(name)
}
