package project

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

// Target is a config's target with its variables expanded, its paths absolute and its last builds filled in.
type Target struct {
	config.Target

	Name string
	// Dir is the config's directory, and StateDir its Project.StateDir.
	Dir, StateDir string
	// BuildDir is the builder.Options.Dir for Build.
	BuildDir string
	// Binaries are the variants that have been built. Program is the Coverage one.
	Binaries map[builder.Variant]string
	// Seeds are the inputs that people keep: the key corpus, and what the build found.
	Seeds []string
	// Generated is the directory for the inputs that fuzzing finds. If it exists, Corpus is Seeds and it.
	Generated string
}

// Runner returns the target's settings for package runner.
func (t Target) Runner() runner.Config {
	return runner.Config{
		Name: t.Name, Program: t.Program, Args: t.Args, Objects: t.Objects, Preload: t.Preload, Env: t.Env, ReadPaths: t.ReadPaths,
		Runtime: t.Runtime, Classpath: t.Classpath, Class: t.Class, Sources: t.sourceRoots(),
		Timeout: t.Timeout, MemoryMB: t.MemoryMB, MaxInput: t.MaxInput, Deterministic: t.Deterministic, Executor: runner.Executor(t.Executor),
		Untrusted: t.Untrusted || t.Build != nil && t.Build.Contained,
	}
}

// sourceRoots returns where to look for the sources of a target whose runtime does not record their whole paths.
func (t Target) sourceRoots() []string {
	if t.Runtime == "" {
		return nil
	}
	home := t.Dir
	if t.Build != nil { // the user's files may have changed since
		if output := builder.Last(t.BuildDir, builder.Coverage); output != nil {
			home = output.Src
		}
	}
	return slices.DeleteFunc(slices.Concat(t.SrcFiles, []string{t.FilePathPrefix, home}), func(path string) bool { return path == "" })
}

// Sources returns the target's settings for finding its source files.
func (t Target) Sources() questions.Sources {
	return questions.Sources{Prefix: t.FilePathPrefix, Only: t.SrcFiles}
}

// CheckProgram says why a resolved target has no coverage binary, if it has none.
func (t Target) CheckProgram() error {
	switch {
	case t.Runnable():
		return nil
	case len(t.Launcher) > 0:
		return fmt.Errorf("the target %s is a launcher, which gives no branch data: run, replay and findings work with it, "+
			"but this needs a binary with LLVM coverage, named by the key program", t.Name)
	}
	return fmt.Errorf("the target %s has no coverage build yet: run `branchflip build %[1]s`", t.Name)
}

// TargetNames returns the names of some targets.
func TargetNames(targets []Target) []string {
	return mapped(targets, func(t Target) string { return t.Name })
}

// OpenCorpus opens the target's seeds and what fuzzing has added to them.
func (t Target) OpenCorpus() (*questions.Corpus, error) { return questions.OpenCorpus(t.Corpus...) }

// CampaignDir is where a target in a config is fuzzed, unless the user says otherwise.
func (t Target) CampaignDir() string {
	return filepath.Join(t.StateDir, "campaigns", filepath.Base(t.Generated))
}

// SeedPaths returns the paths of the inputs that people keep for a target.
func (t Target) SeedPaths() []string {
	paths := slices.Clone(t.Seeds)
	for _, suffix := range []string{"_seed_corpus", "_inputs"} {
		path := filepath.Join(t.Dir, filepath.Base(t.Name)+suffix)
		if t.Dir != "" && store.Exists(path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// OpenSeeds is questions.OpenCorpus for those who can do without seeds.
func OpenSeeds(paths []string) (*questions.Corpus, error) {
	corpus, err := questions.OpenCorpus(paths...)
	if len(paths) == 0 || errors.Is(err, questions.ErrEmptyCorpus) {
		return &questions.Corpus{}, nil
	}
	return corpus, err
}
