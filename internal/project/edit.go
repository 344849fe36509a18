package project

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/store"
)

// AddTarget adds a target to a config, which it creates if there is none, and leaves every
// other line as it is. The target's paths are absolute or relative to the working directory;
// those below the config's directory are written relative to it.
func AddTarget(path, name string, t config.Target) error {
	w := writer{filepath.Dir(path)}
	t.Program, t.FilePathPrefix, t.Dict = w.path(t.Program), w.path(t.FilePathPrefix), w.path(t.Dict)
	for _, list := range []*[]string{&t.Objects, &t.Preload, &t.ReadPaths, &t.SrcFiles, &t.Corpus} {
		*list = mapped(*list, w.path)
	}
	for _, list := range []*[]string{&t.Args, &t.Launcher, &t.FuzzArgs} {
		*list = Literal(*list...)
	}
	if t.Env = mappedValues(t.Env, escaped); t.Build != nil {
		t.Build = Written(w.dir, *t.Build)
	}
	return config.InsertTarget(path, name, t)
}

// saveRecipe adds a build section for an OSS-Fuzz project, unless the config builds it already.
// undo puts the file back as it was.
func saveRecipe(path string, recipe builder.Recipe) (undo func(), err error) {
	before, readErr := config.Read(path)
	if readErr != nil && !errors.Is(readErr, os.ErrNotExist) {
		return nil, readErr
	}
	f, err := config.Parse(before, path)
	if err != nil {
		return nil, err
	}
	if f.Build != nil {
		if project, _ := (&Project{File: f}).ResolvePath(f.Build.Project); project != recipe.Project {
			return nil, fmt.Errorf("%s already builds another project: build this one in a directory of its own, or edit the build section", path)
		}
		return func() {}, nil
	}
	return func() {
		if readErr != nil {
			_ = os.Remove(path)
		} else {
			_ = store.WriteBytes(path, before)
		}
	}, config.InsertBuild(path, *Written(filepath.Dir(path), recipe))
}

// writer is the reverse of a resolver.
type writer struct{ dir string }

func escaped(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// Literal keeps a config from expanding the dollar signs in some values.
func Literal(values ...string) []string { return mapped(values, escaped) }

func (w writer) path(path string) string {
	if path == "" {
		return ""
	}
	dir, _ := filepath.Abs(w.dir)
	path, _ = filepath.Abs(path)
	if below, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(below) && !strings.HasPrefix(below, "~") {
		path = below
	}
	return escaped(path)
}

// Written returns a recipe as a config in a directory spells it.
func Written(dir string, r builder.Recipe) *builder.Recipe {
	w := writer{dir}
	r.Source, r.Project, r.Helper = w.path(r.Source), w.path(r.Project), w.path(r.Helper)
	r.Sources, r.Env, r.CMakeArgs = mappedValues(r.Sources, w.path), mappedValues(r.Env, escaped), Literal(r.CMakeArgs...)
	r.Overlay = mappedValues(r.Overlay, w.path)
	return &r
}
