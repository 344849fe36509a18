package project

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/runner"
)

// Selection names one or more targets, and says how to run them.
type Selection struct {
	// Configs default to the nearest one, and Names to all their targets.
	Configs, Names []string
	// Overrides take the place of the config's settings. With a Program, no config is read for targets.
	Overrides config.Target
	// Jobs is how many inputs run at once, by default one per core.
	Jobs int
	// TotalMemoryMB bounds all runs together, by default to half the machine's memory.
	TotalMemoryMB           int
	NoSandbox, NoForkServer bool
	Notify                  Notifier
}

// Select selects the targets of a config, or of the nearest one if path is empty.
func Select(path string, notify Notifier) *Selection {
	if path == "" {
		return &Selection{Notify: notify}
	}
	return &Selection{Configs: []string{path}, Notify: notify}
}

// Projects loads the configs that were named, or else the nearest one, if any.
func (s *Selection) Projects() (projects []*Project, err error) {
	paths := s.Configs
	if nearest := config.Find(); len(paths) == 0 && nearest != "" {
		paths = []string{nearest}
	}
	for _, path := range paths {
		p, err := Load(path)
		if err != nil {
			return nil, err
		}
		p.Notify = s.Notify
		projects = append(projects, p)
	}
	return projects, nil
}

// Project returns the config of a job that cannot do without one: the first that has the first of Names.
func (s *Selection) Project() (*Project, error) {
	projects, err := s.Projects()
	if err != nil {
		return nil, err
	} else if len(projects) == 0 {
		return nil, Usagef("there is no %s here or above: write one with `branchflip init`", config.FileName)
	}
	return Home(projects, cmp.Or(s.Names...)), nil
}

// Home returns the first project that has a target, or else the first of all.
func Home(projects []*Project, name string) *Project {
	return projects[max(0, slices.IndexFunc(projects, func(p *Project) bool { return slices.Contains(p.TargetNames(), name) }))]
}

// Model returns a model's entry in the configs, or else the names that they have.
func (s *Selection) Model(name string) (_ config.Model, others []string, _ error) {
	projects, err := s.Projects()
	for _, p := range projects {
		for _, entry := range p.Models {
			if entry.Name == name {
				entry.APIKeyFile, err = p.ResolvePath(entry.APIKeyFile)
				return entry, nil, err
			}
			others = append(others, entry.Name)
		}
	}
	return config.Model{}, others, err
}

// One returns the target of a command that takes just one.
func (s *Selection) One() (Target, error) {
	targets, err := s.All()
	if err != nil {
		return Target{}, err
	}
	if len(targets) > 1 {
		return Target{}, Usagef("this command takes one target: choose among %q with --target", TargetNames(targets))
	}
	return targets[0], nil
}

// All returns the targets that were named, or else all those of the configs that can have
// branch data. Each has a coverage binary.
func (s *Selection) All() ([]Target, error) {
	targets, err := s.Resolved()
	if err != nil {
		return nil, err
	}
	onlyLauncher := func(target Target) bool { return !target.Runnable() && target.Build == nil }
	if others := slices.DeleteFunc(slices.Clone(targets), onlyLauncher); len(s.Names) == 0 && len(others) > 0 {
		targets = others
	}
	for _, target := range targets {
		if err := target.CheckProgram(); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// Resolved is All for jobs that need no coverage binary.
func (s *Selection) Resolved() (targets []Target, err error) {
	if s.Overrides.Program != "" {
		return []Target{s.override(Target{Name: cmp.Or(cmp.Or(s.Names...), filepath.Base(s.Overrides.Program))})}, nil
	}
	projects, err := s.Projects()
	if err != nil {
		return nil, err
	}
	if len(projects) == 0 {
		return nil, Usagef("no target: pass --program BINARY or --config FILE, or put a %s here", config.FileName)
	}
	names := s.Names
	if len(names) == 0 {
		names = allNames(projects)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, Usagef("the target %s is named twice", name)
		}
		target, err := Home(projects, name).Resolve(name)
		if err != nil {
			return nil, err
		}
		targets = append(targets, s.override(target))
	}
	return targets, nil
}

// Built is One, but first brings some variants of the target up to date. It needs no coverage binary.
func (s *Selection) Built(ctx context.Context, variants ...builder.Variant) (Target, error) {
	if len(s.Names) > 1 {
		return Target{}, Usagef("this command takes one target: choose among %q", s.Names)
	}
	return s.BuildTarget(ctx, cmp.Or(s.Names...), variants...)
}

// BuildTarget is Built for a target of the configs by its name, which may be empty if there is one.
func (s *Selection) BuildTarget(ctx context.Context, name string, variants ...builder.Variant) (Target, error) {
	projects, err := s.Projects()
	if err != nil {
		return Target{}, err
	}
	if s.Overrides.Program != "" || len(projects) == 0 {
		return s.One()
	}
	p := Home(projects, name)
	if names := p.TargetNames(); name == "" && len(names) > 1 {
		return Target{}, Usagef("name one of the targets %q", names)
	} else if name == "" && len(names) == 1 {
		name = names[0]
	}
	if err := p.build(ctx, name, s.NoSandbox, variants); err != nil {
		return Target{}, err
	}
	target, err := p.Resolve(name)
	if err == nil && target.Build != nil {
		err = target.CheckBuilt(variants...)
	}
	return s.override(target), err
}

// BuiltNames returns the names of all targets in the configs. Some are only known
// once they are built, so it first builds some variants of each build section.
func (s *Selection) BuiltNames(ctx context.Context, variants ...builder.Variant) ([]string, error) {
	projects, err := s.Projects()
	if err != nil {
		return nil, err
	}
	for _, p := range projects {
		// A recipe that needs a target's name has nothing to discover.
		if err := p.build(ctx, "", s.NoSandbox, variants); err != nil && !errors.Is(err, errNeedsName) {
			return nil, err
		}
	}
	return allNames(projects), nil
}

func allNames(projects []*Project) (names []string) {
	for _, p := range projects {
		names = append(names, p.TargetNames()...)
	}
	if len(names) == 0 {
		return []string{""} // for the config's own message
	}
	return names
}

func (s *Selection) override(target Target) Target {
	given := s.Overrides
	given.Args, given.SrcFiles = absoluteArguments(given.Args, "."), target.inCopy(given.SrcFiles)
	if target.Target = config.Or(given, target.Target); len(given.Corpus) > 0 {
		target.Seeds = given.Corpus
	}
	return target
}

// RunnerConfig returns the settings with which a target runs.
func (s *Selection) RunnerConfig(target Target) runner.Config {
	settings := target.Runner()
	settings.Workers, settings.NoSandbox, settings.NoForkServer = s.Jobs, s.NoSandbox, s.NoForkServer
	settings.TotalMemoryMB = s.TotalMemoryMB
	return settings
}

// Open starts a target, and says so if it cannot take the fast path.
func (s *Selection) Open(ctx context.Context, target Target) (*runner.Target, error) {
	target.ReadPaths = target.ProgramReads()
	opened, err := runner.Open(ctx, s.RunnerConfig(target))
	if err == nil && opened.Fallback() != "" {
		s.Notify.Notef("note: %s runs slowly because %s", target.Name, opened.Fallback())
	}
	return opened, err
}
