package project

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

// ResolvePath expands a path in the config and makes it absolute.
func (p *Project) ResolvePath(path string) (string, error) {
	r := resolver{dir: p.dir()}
	if path = r.path(path); r.err != nil {
		return "", fmt.Errorf("%s %w", p.Path(), r.err)
	}
	return path, nil
}

// absoluteArguments makes the arguments absolute that name files below a directory,
// because a target runs in a scratch directory of its own.
func absoluteArguments(args []string, dir string) []string {
	return mapped(args, func(arg string) string {
		if path, err := filepath.Abs(filepath.Join(dir, arg)); err == nil && strings.ContainsAny(arg, "./") && !filepath.IsAbs(arg) && store.IsFile(path) {
			return path
		}
		return arg
	})
}

type resolver struct {
	dir string
	err error
}

func (r *resolver) expand(text string) string {
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = "${HOME}" + text[1:]
	}
	return os.Expand(text, func(name string) string {
		value, set := os.LookupEnv(name)
		if name == "$" {
			return "$"
		} else if name == "BRANCHFLIP_BUNDLE" && !set { // how an exported dataset names its own directory
			return r.dir
		} else if !set && r.err == nil {
			r.err = fmt.Errorf("uses $%s, which is not set: set it, or write $$ for a dollar sign", name)
		}
		return value
	})
}

func (r *resolver) path(path string) string {
	if path = r.expand(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	path, _ = filepath.Abs(filepath.Join(r.dir, path))
	return path
}

// spelling turns the values of a config into those that they stand for, or back.
type spelling struct{ path, text func(string) string }

func (s spelling) target(t config.Target) config.Target {
	t.Program, t.FilePathPrefix, t.Dict = s.path(t.Program), s.path(t.FilePathPrefix), s.path(t.Dict)
	t.Harness = s.path(t.Harness)
	for _, list := range []*[]string{&t.Classpath, &t.Objects, &t.Preload, &t.ReadPaths, &t.SrcFiles, &t.Corpus} {
		*list = mapped(*list, s.path)
	}
	t.Args, t.Launcher, t.FuzzArgs, t.Env = mapped(t.Args, s.text), mapped(t.Launcher, s.text), mapped(t.FuzzArgs, s.text), mappedValues(t.Env, s.text)
	return t
}

func (s spelling) recipe(r config.Recipe) config.Recipe {
	r.Source, r.Project, r.Helper = s.path(r.Source), s.path(r.Project), s.path(r.Helper)
	r.Sources, r.Overlay = mappedValues(r.Sources, s.path), mappedValues(r.Overlay, s.path)
	r.Env, r.CMakeArgs = mappedValues(r.Env, s.text), mapped(r.CMakeArgs, s.text)
	r.HarnessFlags = mapped(r.HarnessFlags, s.text)
	return r
}

func mapped[T any](list []T, change func(T) string) (changed []string) {
	for _, item := range list {
		changed = append(changed, change(item))
	}
	return changed
}

func mappedValues(values map[string]string, change func(string) string) map[string]string {
	values = maps.Clone(values)
	for key, value := range values {
		values[key] = change(value)
	}
	return values
}

// ShortPath returns a path for people to read: one below the working directory is relative to it.
func ShortPath(path string) string {
	if below, inside := store.Below(".", path); inside && filepath.IsAbs(path) {
		return below
	}
	return path
}

// Counted returns a number with its noun, such as "2 seeds", for people to read.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
