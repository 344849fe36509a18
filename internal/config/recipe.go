package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
)

// System is a way to build.
type System string

// The systems.
const (
	CMake   System = "cmake"
	Command System = "command"
	OSSFuzz System = "oss-fuzz"
	Library System = "library"
)

// Recipe says how to build a project's fuzzers. It is the config's build section.
type Recipe struct {
	// System defaults to OSSFuzz with a Project, to Command with a Command, to Library with a Library, and else to CMake.
	System System `yaml:"system,omitempty"`
	// Source is the source tree. For OSSFuzz it stands for the main repository that the Dockerfile clones.
	Source string `yaml:"source,omitempty"`
	// Project is an OSS-Fuzz project directory, with a Dockerfile and a build.sh.
	Project string `yaml:"project,omitempty"`
	// Sources stand for what else the Dockerfile downloads, by their paths below $SRC.
	Sources map[string]string `yaml:"sources,omitempty"`
	// Helper is OSS-Fuzz's infra/helper.py. With it, Project is built in Docker.
	Helper string `yaml:"helper,omitempty"`

	Command   string            `yaml:"command,omitempty"` // for bash, in the copy of Source
	CMakeArgs []string          `yaml:"cmake_args,omitempty"`
	Env       map[string]string `yaml:"env,omitempty"`
	// Library has the commands by which a project builds its libraries. Targets link their harnesses against those.
	Library string `yaml:"library,omitempty"`
	// HarnessFlags are for the compiler that links a harness against the Library.
	HarnessFlags []string `yaml:"harness_flags,omitempty"`
	// Sanitizers are address and undefined by default, or those of the two that project.yaml lists.
	Sanitizers []string `yaml:"sanitizers,omitempty"`
	// Ignore has patterns for names, or paths below Source, that are neither copied nor watched.
	Ignore []string `yaml:"ignore,omitempty"`
	// Overlay names files to add to the copy or to replace in it, by their paths below $SRC.
	Overlay map[string]string `yaml:"overlay,omitempty"`
	// Contained confines the build, for a recipe with a harness or a script that a model wrote.
	Contained bool `yaml:"contained,omitempty"`

	// Harnesses are those of the Library's targets, and Link is the one to build, if any. Package project sets them.
	Harnesses []Harness `yaml:"-" json:"-"`
	Link      *Harness  `yaml:"-" json:",omitempty"`
}

// Harness is a file to link against a library's build.
type Harness struct {
	Name, File string
	Flags      []string
	Contained  bool
	// LibraryDir is where the library is built.
	LibraryDir string
}

// With returns the recipe with the settings that other has in place of its own.
func (r Recipe) With(other Recipe) Recipe {
	if other.Project != "" || other.Command != "" || other.Library != "" {
		r.System, r.Project, r.Command, r.Library = "", "", "", ""
	}
	other.Sources, other.Env, other.Overlay = merged(r.Sources, other.Sources), merged(r.Env, other.Env), merged(r.Overlay, other.Overlay)
	return Or(other, r)
}

// Or returns a struct of settings with another's for those that it lacks.
func Or[T any](settings, defaults T) T {
	for field, value := range reflect.ValueOf(&settings).Elem().Fields() {
		if value.IsZero() {
			value.Set(reflect.ValueOf(defaults).FieldByIndex(field.Index))
		}
	}
	return settings
}

func merged(base, more map[string]string) map[string]string {
	if len(base)+len(more) == 0 {
		return nil
	}
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

// Kind returns the recipe's system, also if it is implied.
func (r Recipe) Kind() System {
	switch {
	case r.System != "":
		return System(strings.ToLower(string(r.System)))
	case r.Project != "":
		return OSSFuzz
	case r.Command != "":
		return Command
	case r.Library != "":
		return Library
	}
	return CMake
}

// Name returns the name of the project that the recipe builds: that of its directory.
func (r Recipe) Name() string {
	return filepath.Base(strings.TrimSuffix(filepath.Clean(cmp.Or(r.Project, r.Source)), "/.clusterfuzzlite"))
}
