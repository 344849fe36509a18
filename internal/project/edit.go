package project

import (
	"fmt"
	"path/filepath"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

// AddTarget adds a target to a config, which it creates if there is none, and leaves every
// other line as it is. The target's paths are absolute or relative to the working directory;
// those below the config's directory are written relative to it.
func AddTarget(path, name string, t config.Target) error {
	f, err := config.Edit(path)
	if err != nil {
		return err
	} else if _, taken := f.Targets[name]; taken {
		return fmt.Errorf("%s already has a target %s: remove it, or choose another name", path, name)
	}
	if t = writing(filepath.Dir(path)).target(t); t.Build != nil {
		t.Build = new(Written(filepath.Dir(path), *t.Build))
	}
	return f.Add("targets", map[string]config.Target{name: t})
}

// saveRecipe adds a build section for an OSS-Fuzz project, and returns the config that it has changed, unless that builds it already.
func saveRecipe(path string, recipe config.Recipe) (changed *config.File, _ error) {
	f, err := config.Edit(path)
	if err != nil {
		return nil, err
	} else if f.Build == nil {
		return f, f.Add("build", Written(filepath.Dir(path), recipe))
	} else if project, _ := (&Project{File: f}).ResolvePath(f.Build.Project); project != recipe.Project {
		return nil, fmt.Errorf("%s already builds another project: build this one in a directory of its own, or edit the build section", path)
	}
	return nil, nil
}

func escaped(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// Literal keeps a config from expanding the dollar signs in some values.
func Literal(values ...string) []string { return mapped(values, escaped) }

// writing is the reverse of a resolver.
func writing(dir string) spelling {
	return spelling{text: escaped, path: func(path string) string {
		if below, inside := store.Below(dir, path); path != "" && inside && !strings.HasPrefix(below, "~") {
			path = below
		} else if path != "" {
			path, _ = filepath.Abs(path)
		}
		return escaped(path)
	}}
}

// Written returns a recipe as a config in a directory spells it.
func Written(dir string, r config.Recipe) config.Recipe { return writing(dir).recipe(r) }
