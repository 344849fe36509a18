package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"branchflip/internal/builder"
	"branchflip/questions"
	"branchflip/runner"
)

// ErrNotBuilt is the error for a config whose targets will all come from a build that has not succeeded.
var ErrNotBuilt = errors.New("has no targets yet: run `branchflip build`")

// Target is a program with its corpus and its sources.
type Target struct {
	Program        string            `yaml:"program,omitempty"`
	Args           []string          `yaml:"args,omitempty"`
	Objects        []string          `yaml:"objects,omitempty"`
	Preload        []string          `yaml:"ld_preload,omitempty"`
	Env            map[string]string `yaml:"env,omitempty"`
	ReadPaths      []string          `yaml:"read_paths,omitempty"`
	FilePathPrefix string            `yaml:"file_path_prefix,omitempty"`
	SrcFiles       []string          `yaml:"src_files,omitempty"`
	Corpus         []string          `yaml:"corpus,omitempty"`
	Timeout        time.Duration     `yaml:"timeout,omitempty"`
	MemoryMB       int               `yaml:"memory_mb,omitempty"`
	MaxInput       int               `yaml:"max_input,omitempty"`
	Deterministic  bool              `yaml:"deterministic,omitempty"`
	Untrusted      bool              `yaml:"untrusted,omitempty"`

	// Launcher is a libFuzzer-compatible command, which runs in the config's directory.
	// It stands in for a built harness, and gives no branch data.
	Launcher []string `yaml:"launcher,omitempty"`
	Dict     string   `yaml:"dict,omitempty"`
	// FuzzArgs are libFuzzer flags. Once resolved, those of a built fuzzer's options file come first.
	FuzzArgs []string `yaml:"fuzz_args,omitempty"`

	// Build overrides the file's build section. Once resolved it is the whole
	// recipe, or nil for a target with a Program or a Launcher.
	Build *builder.Recipe `yaml:"build,omitempty"`
	// Fuzzer is the name of the built executable, by default the target's.
	Fuzzer string `yaml:"fuzzer,omitempty"`

	// The rest is set by File.Resolve.

	Name string `yaml:"-"`
	// Dir is the config's directory, and StateDir its File.StateDir.
	Dir, StateDir string `yaml:"-"`
	// BuildDir is the builder.Options.Dir for Build.
	BuildDir string `yaml:"-"`
	// Binaries are the variants that have been built. Program is the Coverage one.
	Binaries map[builder.Variant]string `yaml:"-"`
	// Seeds are the inputs that people keep: the key corpus, and what the build found.
	Seeds []string `yaml:"-"`
	// Generated is the directory for the inputs that fuzzing finds. If it exists, Corpus is Seeds and it.
	Generated string `yaml:"-"`
}

// Runner returns the target's settings for package runner.
func (t Target) Runner() runner.Config {
	return runner.Config{
		Name: t.Name, Program: t.Program, Args: t.Args, Objects: t.Objects, Preload: t.Preload, Env: t.Env, ReadPaths: t.ReadPaths,
		Timeout: t.Timeout, MemoryMB: t.MemoryMB, MaxInput: t.MaxInput, Deterministic: t.Deterministic,
		Untrusted: t.Untrusted || t.Build != nil && t.Build.Contained,
	}
}

// Sources returns the target's settings for finding its source files.
func (t Target) Sources() questions.Sources {
	return questions.Sources{Prefix: t.FilePathPrefix, Only: t.SrcFiles}
}

// CheckProgram says why a resolved target has no coverage binary, if it has none.
func (t Target) CheckProgram() error {
	switch {
	case t.Program != "":
		return nil
	case len(t.Launcher) > 0:
		return fmt.Errorf("the target %s is a launcher, which gives no branch data: run, replay and findings work with it, "+
			"but this needs a binary with LLVM coverage, named by the key program", t.Name)
	}
	return fmt.Errorf("the target %s has no coverage build yet: run `branchflip build %[1]s`", t.Name)
}

// TargetNames returns, in order, the names of the targets that the file lists,
// and of the other fuzzers that its build section last made.
func (f *File) TargetNames() []string {
	names := slices.Collect(maps.Keys(f.Targets))
	names = append(names, f.unlisted()...)
	slices.Sort(names)
	return slices.Compact(names)
}

// Target is Resolve for those who need a coverage binary.
func (f *File) Target(name string) (Target, error) {
	t, err := f.Resolve(name)
	if err == nil {
		err = t.CheckProgram()
	}
	return t, err
}

// Resolve returns a target with its variables expanded, its paths resolved and
// its last builds filled in. The name may be empty if there is only one.
func (f *File) Resolve(name string) (Target, error) {
	name, err := f.choose(name)
	if err != nil {
		return Target{}, err
	}
	t, r := f.Targets[name].or(f.Defaults), resolver{dir: f.dir()}
	t.Name, t.Dir, t.StateDir = name, r.dir, f.StateDir()
	t.Program, t.FilePathPrefix, t.Dict = r.path(t.Program), r.path(t.FilePathPrefix), r.path(t.Dict)
	for _, list := range []*[]string{&t.Objects, &t.Preload, &t.ReadPaths, &t.SrcFiles, &t.Corpus} {
		*list = r.paths(*list)
	}
	t.Args = mapped(t.Args, func(arg string) string { return Argument(r.expand(arg), r.dir) })
	t.Launcher, t.FuzzArgs, t.Env = mapped(t.Launcher, r.expand), mapped(t.FuzzArgs, r.expand), mappedValues(t.Env, r.expand)
	if r.err != nil {
		return t, fmt.Errorf("%s: the target %s %w", f.path, name, r.err)
	}
	if t.Build, t.BuildDir, err = f.Recipe(name); err != nil {
		return t, err
	}
	if t.Build != nil {
		t.addBuilds()
	} else if t.Program == "" && len(t.Launcher) == 0 {
		return t, fmt.Errorf("%s: the target %s needs the key program, or else launcher or a build section", f.path, name)
	}
	t.Seeds, t.Generated = slices.Clone(t.Corpus), filepath.Join(t.StateDir, "corpus", fileName(name))
	if entries, _ := os.ReadDir(t.Generated); len(entries) > 0 {
		t.Corpus = append(t.Corpus, t.Generated)
	}
	return t, nil
}

// or returns the target with another's settings for those that it lacks.
func (t Target) or(defaults Target) Target {
	for field, value := range reflect.ValueOf(&t).Elem().Fields() {
		if value.IsZero() {
			value.Set(reflect.ValueOf(defaults).FieldByIndex(field.Index))
		}
	}
	return t
}

func (f *File) choose(name string) (string, error) {
	switch names := f.TargetNames(); {
	case len(names) == 0 && f.Build != nil:
		return "", fmt.Errorf("%s %w", f.path, ErrNotBuilt)
	case len(names) == 0:
		return "", fmt.Errorf("%s has no targets: add one under the key targets", f.path)
	case name == "" && len(names) > 1:
		return "", fmt.Errorf("%s has several targets: choose one of %s with --target", f.path, strings.Join(names, ", "))
	case name == "":
		return names[0], nil
	case !slices.Contains(names, name):
		return "", fmt.Errorf("%s has no target %q; the nearest is %q", f.path, name, nearest(name, names))
	}
	return name, nil
}

// fileName keeps a target's name from acting as a path.
func fileName(name string) string {
	if strings.HasPrefix(name, ".") {
		return "%2E" + url.PathEscape(name[1:])
	}
	return url.PathEscape(name)
}
