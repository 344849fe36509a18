package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/harness"
)

// projectFlags name the project of a harness command, and say how its harnesses are tried.
type projectFlags struct {
	config, dir string
	sources     []string
	options     harness.Options
}

func addProjectFlags(cmd *cobra.Command) *projectFlags {
	p, flags := &projectFlags{}, cmd.Flags()
	flags.StringVar(&p.config, "config", "", "config `file` with a build section (default: the nearest "+config.FileName+")")
	flags.StringVar(&p.dir, "project", "", "OSS-Fuzz project `directory`, in place of a config")
	flags.StringArrayVar(&p.sources, "source", nil, "source `directory`; PATH=DIR stands for another download to $SRC/PATH (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("project", "config")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	addGateFlags(cmd, &p.options)
	return p
}

func addGateFlags(cmd *cobra.Command, options *harness.Options) {
	flags := cmd.Flags()
	options.RunTime, options.Notify = harness.DefaultRunTime, func(message string) { notef("%s", message) }
	flags.Var((*runTime)(&options.RunTime), "run-timeout", "how long to fuzz each harness, old or new; a bare number is seconds")
	flags.IntVar(&options.Runs, "runs", 0, "also stop fuzzing a harness after this many inputs")
	flags.BoolVar(&options.NoSandbox, "no-sandbox", false, "build and run harnesses uncontained, with all your rights")
}

// runTime is a duration that may also be given in seconds, as OSS-Fuzz-Gen takes it.
type runTime time.Duration

func (t *runTime) String() string { return time.Duration(*t).String() }
func (t *runTime) Type() string   { return "duration" }

func (t *runTime) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second {
		return fmt.Errorf("give a second or more, as in 30 or 5m")
	}
	*t = runTime(d)
	return nil
}

// project returns the project that the flags name.
func (p *projectFlags) project() (project harness.Project, err error) {
	switch path := cmp.Or(p.config, config.Find()); {
	case p.options.Runs < 0:
		return project, usagef("--runs cannot be negative")
	case p.dir != "":
		project.Recipe.Project, project.StateDir = absolute(p.dir), absolute(".branchflip")
	case path == "":
		return project, usagef("no project: pass --project DIR --source DIR for an OSS-Fuzz project, or run `branchflip init` for your own")
	default:
		if project, err = configuredProject(path); err != nil {
			return project, err
		}
	}
	given, err := (&recipeFlags{sources: p.sources}).recipe()
	if err != nil {
		return project, err
	}
	project.Recipe = project.Recipe.With(given)
	project.Name = project.Recipe.Name()
	return project, nil
}

// configuredProject gives the existing harnesses the corpora of their targets.
func configuredProject(path string) (harness.Project, error) {
	file, err := newSelection(path).Project()
	if err != nil {
		return harness.Project{}, err
	}
	recipe, _, err := file.Recipe("")
	if names := file.TargetNames(); err != nil && len(names) > 0 { // its command builds one fuzzer at a time
		recipe, _, err = file.Recipe(names[max(0, slices.IndexFunc(names, func(name string) bool { return file.Targets[name].Build == nil }))])
	}
	if err != nil {
		return harness.Project{}, err
	} else if recipe == nil {
		return harness.Project{}, fmt.Errorf("%s has no build section, and a new harness has to be built: add one, or pass --project", path)
	}
	project := harness.Project{Recipe: *recipe, Seeds: map[string][]string{}, StateDir: file.StateDir()}
	for _, name := range file.TargetNames() {
		own := file.Targets[name].Build
		if own != nil && !own.Contained {
			continue
		}
		target, err := file.Resolve(name)
		if err != nil {
			return project, err
		}
		if own != nil && target.Build != nil {
			project.Adopted = append(project.Adopted, target)
			continue
		}
		for _, seeds := range target.Corpus {
			if _, err := os.Stat(seeds); err == nil && target.Build != nil {
				project.Seeds[target.Fuzzer] = append(project.Seeds[target.Fuzzer], seeds)
			}
		}
	}
	return project, nil
}

// open returns the gate of the project that the flags name.
func (p *projectFlags) open(ctx context.Context) (*harness.Gate, harness.Project, error) {
	project, err := p.project()
	if err != nil {
		return nil, project, err
	}
	gate, err := harness.Open(ctx, project, p.options)
	return gate, project, err
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
