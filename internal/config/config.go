// Package config reads branchflip.yaml, which names targets and models.
package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/model"
	"branchflip/internal/store"
)

// FileName is the config that commands look for.
const FileName = "branchflip.yaml"

// Version is the newest format version. A file without one has version 1.
const Version = 1

const maxSize = 1 << 20

// File is a config. Its paths are as they were written until Target resolves them.
type File struct {
	Version int             `yaml:"version"`
	Build   *builder.Recipe `yaml:"build"`
	// Defaults has the settings of the targets that lack their own.
	Defaults Target            `yaml:"defaults"`
	Targets  map[string]Target `yaml:"targets"`
	Models   []model.Config    `yaml:"models"`

	path string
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
	if d := f.Defaults; err == nil && (d.Program != "" || d.Launcher != nil || d.Build != nil || d.Fuzzer != "") {
		err = fmt.Errorf("%s: program, launcher, build and fuzzer cannot be defaults: move them to a target", path)
	}
	return f, err
}

// Path returns the path that the config was loaded from.
func (f *File) Path() string { return f.path }

// StateDir returns the directory beside the config for builds, generated corpora and findings.
func (f *File) StateDir() string { return filepath.Join(f.dir(), ".branchflip") }

// MakeStateDir creates the state directory, which ignores itself in git.
func (f *File) MakeStateDir() error {
	if ignore := filepath.Join(f.StateDir(), ".gitignore"); !isFile(ignore) {
		return store.WriteBytes(ignore, []byte("*\n"))
	}
	return nil
}

func (f *File) dir() string {
	dir, _ := filepath.Abs(filepath.Dir(f.path))
	return dir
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

func (r *resolver) paths(paths []string) []string { return mapped(paths, r.path) }

func mapped(list []string, change func(string) string) (changed []string) {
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

func subdirectories(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}
