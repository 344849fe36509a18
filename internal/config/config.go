// Package config is the schema of branchflip.yaml, which names targets and models. It reads
// the file and adds to it; package project resolves what the file says.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"branchflip/internal/store"
)

// FileName is the config that commands look for.
const FileName = "branchflip.yaml"

// Version is the newest format version. A file without one has version 1.
const Version = 1

var format = store.Format{Name: "a config", Version: Version, Optional: true}

// File is a config. Its paths are as they were written.
type File struct {
	Version int     `yaml:"version"`
	Build   *Recipe `yaml:"build"`
	// Defaults has the settings of the targets that lack their own.
	Defaults Target            `yaml:"defaults"`
	Targets  map[string]Target `yaml:"targets"`
	Models   []Model           `yaml:"models"`

	path string
	data []byte // as Edit found it, or nil if there was no file
}

// Find returns the config in the working directory or the nearest one above it, or "".
func Find() string {
	for dir, _ := os.Getwd(); dir != ""; dir = filepath.Dir(dir) {
		if path := filepath.Join(dir, FileName); store.IsFile(path) {
			return path
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}

// Load reads a config.
func Load(path string) (*File, error) {
	data, err := read(path)
	if missing := new(fs.PathError); errors.As(err, &missing) {
		return nil, fmt.Errorf("config %s: %w; correct the path", path, missing.Err)
	} else if err != nil {
		return nil, err
	}
	return Parse(data, path)
}

func read(path string) ([]byte, error) { return store.Read(path, 1, format.Name) }

// Parse is Load for the content of a file.
func Parse(data []byte, path string) (*File, error) {
	f := &File{path: path}
	err := Decode(data, path, f)
	if err := format.Check(f.Version); errors.Is(err, store.ErrNewer) { // which explains any unknown key
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if d := f.Defaults; err == nil && (d.Program != "" || d.Launcher != nil || d.Build != nil || d.Fuzzer != "" || d.Harness != "") {
		err = fmt.Errorf("%s: program, launcher, harness, build and fuzzer cannot be defaults: move them to a target", path)
	}
	return f, err
}

// Path returns the path that the config was loaded from.
func (f *File) Path() string { return f.path }
