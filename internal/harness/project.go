package harness

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/scaffold"
)

// Project is a library, with the harnesses that it has already, if any.
type Project struct {
	Name   string
	Recipe builder.Recipe // with absolute paths
	// Seeds has more inputs for the existing harnesses, by their binaries' names.
	Seeds map[string][]string
	// Adopted are the targets that were made of new harnesses. What their corpora cover is not new either.
	Adopted []project.Target
	// Linked are the harnesses that people wrote for a library.
	Linked []project.Target
	// StateDir is the project's .branchflip. The gate keeps its builds and baselines
	// in the subdirectory harness, and candidate bugs in findings.
	StateDir string
}

// A Selection names a project, and says how its harnesses are tried.
type Selection struct {
	// Config is by default the nearest one. Dir, an OSS-Fuzz project, takes its place.
	Config, Dir string
	Sources     []string // as project.RecipeOf takes them
	Options
}

// Project returns the selected project.
func (s Selection) Project() (p Project, err error) {
	switch path := cmp.Or(s.Config, config.Find()); {
	case s.Runs < 0 || s.Jobs < 0:
		err = project.Usagef("--runs and --jobs cannot be negative")
	case s.Dir != "":
		if p.Recipe.Project, err = filepath.Abs(s.Dir); err == nil {
			p.StateDir, err = filepath.Abs(project.StateDirName)
		}
	case path == "":
		err = project.Usagef("no project: pass --project DIR --source DIR for an OSS-Fuzz project, or run `branchflip init` for your own")
	default:
		if err = scaffold.UseLibrary(path, s.Notify); err == nil {
			p, err = configuredProject(path)
		}
	}
	if err != nil {
		return p, err
	}
	given, err := project.RecipeOf("", "", s.Sources)
	p.Recipe = p.Recipe.With(given)
	p.Name = p.Recipe.Name()
	return p, err
}

// Open returns the gate of the selected project.
func (s Selection) Open(ctx context.Context) (*Gate, error) {
	p, err := s.Project()
	if err != nil {
		return nil, err
	}
	return Open(ctx, p, s.Options)
}

// configuredProject gives the existing harnesses the corpora of their targets.
func configuredProject(path string) (Project, error) {
	file, err := project.Load(path)
	if err != nil {
		return Project{}, err
	}
	recipe, _, err := file.Recipe("")
	if names := file.TargetNames(); err != nil && len(names) > 0 { // its command builds one fuzzer at a time
		recipe, _, err = file.Recipe(names[max(0, slices.IndexFunc(names, func(name string) bool { return file.Targets[name].Build == nil }))])
	}
	if err != nil {
		return Project{}, err
	} else if recipe == nil {
		return Project{}, fmt.Errorf("%s has no build section, and a new harness has to be built: add one, or pass --project", path)
	}
	p := Project{Recipe: *recipe, Seeds: map[string][]string{}, StateDir: file.StateDir()}
	for _, name := range file.TargetNames() {
		own := file.Targets[name].Build
		if own != nil && !own.Contained && file.Targets[name].Harness == "" {
			continue
		}
		target, err := file.Resolve(name)
		if err != nil {
			return p, err
		}
		switch {
		case target.Build == nil:
		case target.Harness != "" && !target.Untrusted:
			p.Linked = append(p.Linked, target)
		case target.Harness != "" || own != nil:
			p.Adopted = append(p.Adopted, target)
		default:
			p.Seeds[target.Fuzzer] = append(p.Seeds[target.Fuzzer], target.Corpus...)
		}
	}
	if recipe.Kind() == config.Library {
		return p, p.addSamples(file)
	}
	return p, nil
}
