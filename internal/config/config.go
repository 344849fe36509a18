// Package config reads branchflip.yaml, which names targets and models.
package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"branchflip/internal/model"
	"branchflip/questions"
	"branchflip/runner"
)

// FileName is the config that commands look for.
const FileName = "branchflip.yaml"

// Version is the newest format version. A file without one has version 1.
const Version = 1

const maxSize = 1 << 20

// File is a config. Its paths are as they were written until Target resolves them.
type File struct {
	Version int               `yaml:"version"`
	Targets map[string]Target `yaml:"targets"`
	Models  []model.Config    `yaml:"models"`

	path string
}

// Target is a program with its corpus and its sources.
type Target struct {
	Program        string            `yaml:"program"`
	Args           []string          `yaml:"args"`
	Objects        []string          `yaml:"objects"`
	Preload        []string          `yaml:"ld_preload"`
	Env            map[string]string `yaml:"env"`
	ReadPaths      []string          `yaml:"read_paths"`
	FilePathPrefix string            `yaml:"file_path_prefix"`
	SrcFiles       []string          `yaml:"src_files"`
	Corpus         []string          `yaml:"corpus"`
	Timeout        time.Duration     `yaml:"timeout"`
	MemoryMB       int               `yaml:"memory_mb"`
	MaxInput       int               `yaml:"max_input"`
	Deterministic  bool              `yaml:"deterministic"`

	// Launcher is a libFuzzer-compatible command, which runs in the config's directory.
	// It stands in for a built harness, and gives no branch data.
	Launcher []string `yaml:"launcher"`
	Dict     string   `yaml:"dict"`
	FuzzArgs []string `yaml:"fuzz_args"`

	Name string `yaml:"-"`
}

// Runner returns the target's settings for package runner.
func (t Target) Runner() runner.Config {
	return runner.Config{
		Name: t.Name, Program: t.Program, Args: t.Args, Objects: t.Objects, Preload: t.Preload, Env: t.Env, ReadPaths: t.ReadPaths,
		Timeout: t.Timeout, MemoryMB: t.MemoryMB, MaxInput: t.MaxInput, Deterministic: t.Deterministic,
	}
}

// Sources returns the target's settings for finding its source files.
func (t Target) Sources() questions.Sources {
	return questions.Sources{Prefix: t.FilePathPrefix, Only: t.SrcFiles}
}

// Find returns the config in the working directory or the nearest one above it, or "".
func Find() string {
	for dir, _ := os.Getwd(); dir != ""; dir = filepath.Dir(dir) {
		if path := filepath.Join(dir, FileName); isFile(path) {
			return path
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Load reads a config.
func Load(path string) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("config %s: %w; correct the path", path, errors.Unwrap(err))
	}
	defer func() { _ = r.Close() }()
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return nil, err
	}
	return parse(data, path)
}

func parse(data []byte, path string) (*File, error) {
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB for a config", path)
	}
	f := &File{path: path}
	err := Decode(data, path, f)
	if f.Version > Version {
		return nil, fmt.Errorf("%s has format version %d, and this branchflip reads up to %d: upgrade it", path, f.Version, Version)
	}
	return f, err
}

// Path returns the path that the config was loaded from.
func (f *File) Path() string { return f.path }

// StateDir returns the directory beside the config for builds, generated corpora and findings.
func (f *File) StateDir() string { return filepath.Join(filepath.Dir(f.path), ".branchflip") }

// TargetNames returns the names of the targets, in order.
func (f *File) TargetNames() []string { return slices.Sorted(maps.Keys(f.Targets)) }

// Target returns a target with its variables expanded and its paths resolved.
// The name may be empty if there is only one.
func (f *File) Target(name string) (Target, error) {
	names := f.TargetNames()
	switch {
	case len(names) == 0:
		return Target{}, fmt.Errorf("%s has no targets: add one under the key targets", f.path)
	case name == "" && len(names) > 1:
		return Target{}, fmt.Errorf("%s has several targets: choose one of %s with --target", f.path, strings.Join(names, ", "))
	case name == "":
		name = names[0]
	case !slices.Contains(names, name):
		return Target{}, fmt.Errorf("%s has no target %q; the nearest is %q", f.path, name, nearest(name, names))
	}
	t := f.Targets[name]
	if t.Name = name; t.Program == "" {
		return t, fmt.Errorf("%s: the target %s needs the key program", f.path, name)
	}
	r := resolver{dir: filepath.Dir(f.path)}
	t.Program, t.FilePathPrefix = r.path(t.Program), r.path(t.FilePathPrefix)
	for _, list := range []*[]string{&t.Objects, &t.Preload, &t.ReadPaths, &t.SrcFiles, &t.Corpus} {
		*list = slices.Clone(*list)
		for i, path := range *list {
			(*list)[i] = r.path(path)
		}
	}
	t.Args, t.Env = slices.Clone(t.Args), maps.Clone(t.Env)
	for i, arg := range t.Args {
		t.Args[i] = Argument(r.expand(arg), r.dir)
	}
	for key, value := range t.Env {
		t.Env[key] = r.expand(value)
	}
	if r.err != nil {
		return t, fmt.Errorf("%s: the target %s %w", f.path, name, r.err)
	}
	return t, nil
}

// ResolvePath expands a path in the config and makes it absolute.
func (f *File) ResolvePath(path string) (string, error) {
	r := resolver{dir: filepath.Dir(f.path)}
	if path = r.path(path); r.err != nil {
		return "", fmt.Errorf("%s %w", f.path, r.err)
	}
	return path, nil
}

// Argument makes an argument absolute if it names a file below a directory,
// because a target runs in a scratch directory of its own.
func Argument(arg, dir string) string {
	if path, err := filepath.Abs(filepath.Join(dir, arg)); err == nil && strings.ContainsAny(arg, "./") && !filepath.IsAbs(arg) && isFile(path) {
		return path
	}
	return arg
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
