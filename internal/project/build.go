package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/store"
)

// namesOneTest matches a command that builds only the fuzz test it is told, as cifuzz's do.
var namesOneTest = regexp.MustCompile(`\$\{?FUZZ_TEST\b`)

var errNeedsName = errors.New("the build command uses $FUZZ_TEST, so name the fuzz test to build")

// Recipe returns the resolved recipe of a target, and the directory to build it in, which
// targets with no recipe of their own share. A name that the file does not list has the
// file's recipe. The recipe is nil if the target is not one to build.
func (p *Project) Recipe(name string) (*builder.Recipe, string, error) {
	t := p.Targets[name]
	if t.Runnable() || len(t.Launcher) > 0 || t.Build == nil && p.Build == nil {
		return nil, "", nil
	}
	recipe, dir := *cmp.Or(p.Build, &builder.Recipe{}), p.sharedBuildDir()
	ownDir := filepath.Join(p.StateDir(), "build", "target-"+fileName(name))
	// Flags for its harness give a target no library of its own.
	sharesLibrary := t.Harness != "" && (t.Build == nil || reflect.DeepEqual(*t.Build, builder.Recipe{HarnessFlags: t.Build.HarnessFlags}))
	if t.Build != nil && !sharesLibrary {
		recipe, dir = recipe.With(*t.Build), ownDir
	}
	r := resolver{dir: p.dir()}
	if recipe.Kind() != config.OSSFuzz {
		recipe.Source = cmp.Or(recipe.Source, ".")
	}
	recipe = spelling{r.path, r.expand}.recipe(recipe)
	for other, target := range p.Targets {
		if target.Harness != "" {
			recipe.Harnesses = append(recipe.Harnesses, config.Harness{Name: other, File: r.path(target.Harness)})
		}
	}
	slices.SortFunc(recipe.Harnesses, func(a, b config.Harness) int { return cmp.Compare(a.Name, b.Name) })
	if _, listed := p.Targets[name]; listed && (t.Harness != "") != (recipe.Kind() == config.Library) {
		return nil, "", fmt.Errorf("%s: the target %s has only one of the key harness and a build with the key library: give it both, or neither", p.Path(), name)
	} else if t.Harness != "" {
		recipe.Link = &config.Harness{Name: fileName(cmp.Or(t.Fuzzer, name)), File: r.path(t.Harness), Contained: t.Untrusted || p.Defaults.Untrusted, LibraryDir: dir}
		if dir = ownDir; !sharesLibrary {
			recipe.Link.LibraryDir = filepath.Join(dir, "library")
		} else if t.Build != nil {
			recipe.Link.Flags = mapped(t.Build.HarnessFlags, r.expand)
		}
	}
	if r.err != nil {
		return nil, "", fmt.Errorf("%s: the build section %w", p.Path(), r.err)
	}
	if namesOneTest.MatchString(recipe.Command) {
		if name == "" {
			return nil, "", fmt.Errorf("%s: %w", p.Path(), errNeedsName)
		}
		recipe, dir = recipe.With(builder.Recipe{Env: map[string]string{"FUZZ_TEST": cmp.Or(t.Fuzzer, name)}}), ownDir
	}
	return &recipe, dir, nil
}

// recipes returns the recipes of some targets, or of all, by the directories to build them in.
func (p *Project) recipes(names []string) (map[string]builder.Recipe, error) {
	if len(names) == 0 {
		if names = p.TargetNames(); len(names) == 0 || p.Build != nil && p.Build.Kind() != config.Library && !namesOneTest.MatchString(p.Build.Command) {
			names = append(names, "")
		}
	}
	builds := map[string]builder.Recipe{}
	for _, name := range names {
		recipe, dir, err := p.Recipe(name)
		if err != nil {
			return nil, err
		} else if recipe != nil {
			builds[dir] = *recipe
		}
	}
	if len(builds) == 0 {
		return nil, fmt.Errorf("%s has nothing to build: add a build section, which targets without the keys program and launcher use", p.Path())
	}
	return builds, nil
}

func (p *Project) sharedBuildDir() string { return filepath.Join(p.StateDir(), "build", "default") }

// unlisted returns the fuzzers that the file's recipe last built, and that no target stands for.
func (p *Project) unlisted() (names []string) {
	if p.Build == nil || p.Build.Kind() == config.Library {
		return nil
	}
	dirs := []string{p.sharedBuildDir()}
	if namesOneTest.MatchString(p.Build.Command) {
		entries, _ := os.ReadDir(filepath.Dir(dirs[0]))
		dirs = mapped(entries, func(entry os.DirEntry) string { return filepath.Join(filepath.Dir(p.sharedBuildDir()), entry.Name()) })
	}
	for _, dir := range dirs {
		for _, variant := range builder.Variants {
			if output := builder.Last(dir, variant); output != nil {
				names = append(names, builder.Names(output.Fuzzers)...)
			}
		}
	}
	for _, t := range p.Targets {
		names = slices.DeleteFunc(names, func(name string) bool { return name == t.Fuzzer && t.Build == nil })
	}
	return names
}

// addBuilds fills in what the target's last builds made.
func (t *Target) addBuilds() {
	t.Fuzzer, t.Binaries = cmp.Or(t.Fuzzer, t.Name), map[builder.Variant]string{}
	for _, variant := range builder.Variants {
		output := builder.Last(t.BuildDir, variant)
		if output == nil {
			continue
		}
		fuzzer, built := output.Fuzzer(t.Fuzzer)
		if !built {
			continue
		}
		if len(t.Binaries) == 0 { // the same in all variants
			t.Corpus = append(t.Corpus, slices.DeleteFunc(fuzzer.Seeds, func(path string) bool { return slices.Contains(t.Corpus, path) })...)
			t.Runtime, t.Class, t.Classpath = fuzzer.Runtime, fuzzer.Class, append(fuzzer.Classpath, t.Classpath...)
			t.Dict, t.FuzzArgs = cmp.Or(t.Dict, fuzzer.Dict), append(fuzzer.Args, t.FuzzArgs...)
			if fuzzer.Env != nil {
				maps.Copy(fuzzer.Env, t.Env)
				t.Env = fuzzer.Env
			}
		}
		t.Binaries[variant], t.ReadPaths = fuzzer.Path, append(t.ReadPaths, fuzzer.Objects...)
		if holdsData(output) {
			t.ReadPaths = append(t.ReadPaths, output.Out)
		}
		if variant == builder.Coverage {
			t.Program, t.FilePathPrefix = fuzzer.Path, cmp.Or(t.FilePathPrefix, output.Prefix)
			t.Objects = append(t.Objects, fuzzer.Objects...)
			t.SrcFiles = t.inCopy(t.SrcFiles)
		}
	}
}

// holdsData reports whether a build left more in $OUT than its fuzzers with their seeds and settings.
func holdsData(output *builder.Output) bool {
	known := map[string]bool{}
	for _, fuzzer := range output.Fuzzers {
		for _, path := range slices.Concat(fuzzer.Seeds, fuzzer.Objects, []string{fuzzer.Path, fuzzer.Path + ".options", fuzzer.Dict}) {
			known[path] = true
		}
	}
	entries, _ := os.ReadDir(output.Out)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !known[filepath.Join(output.Out, entry.Name())] })
}

// ProgramReads returns ReadPaths without the Objects, and without what only the other variants need.
func (t Target) ProgramReads() []string {
	return slices.DeleteFunc(slices.Clone(t.ReadPaths), func(path string) bool {
		return slices.Contains(t.Objects, path) || t.Build != nil && slices.ContainsFunc(builder.Variants, func(variant builder.Variant) bool {
			return variant != builder.Coverage && strings.HasPrefix(path, filepath.Join(t.BuildDir, string(variant))+"/")
		})
	})
}

// inCopy returns paths in a built target's source tree as they are in its coverage build's copy.
func (t Target) inCopy(paths []string) []string {
	if t.Build == nil || t.Build.Source == "" {
		return paths
	}
	output := builder.Last(t.BuildDir, builder.Coverage)
	return mapped(paths, func(path string) string {
		absolute, _ := filepath.Abs(path)
		below, inside := store.Below(t.Build.Source, path)
		if output == nil || !inside || strings.HasPrefix(absolute, t.StateDir) {
			return path
		}
		return filepath.Join(output.Source, below)
	})
}

// HasFuzzer reports whether the target can be fuzzed without a binary of the user's.
func (t Target) HasFuzzer() bool { return t.Build != nil || len(t.Launcher) > 0 || t.Runtime != "" }

// CheckBuilt says which of some variants a built target lacks.
func (t Target) CheckBuilt(variants ...builder.Variant) error {
	for _, variant := range variants {
		output := builder.Last(t.BuildDir, variant)
		if output == nil {
			return fmt.Errorf("the target %s has no %s build yet: run `branchflip build %[1]s`", t.Name, variant)
		}
		if t.Binaries[variant] == "" {
			return fmt.Errorf("the %s build made no fuzzer %s, only %s: add it to the build, or name one of these with the target's key fuzzer",
				variant, t.Fuzzer, strings.Join(builder.Names(output.Fuzzers), ", "))
		}
	}
	return nil
}

// build brings variants of a target up to date, unless it has a program or a launcher.
func (p *Project) build(ctx context.Context, name string, noSandbox bool, variants []builder.Variant) error {
	recipe, dir, err := p.Recipe(name)
	for _, variant := range variants {
		if err == nil && recipe != nil {
			_, err = p.buildVariant(ctx, *recipe, variant, builder.Options{Dir: dir, NoSandbox: noSandbox})
		}
	}
	return err
}

// buildVariant is builder.Build, with a note when a build begins.
func (p *Project) buildVariant(ctx context.Context, recipe builder.Recipe, variant builder.Variant, options builder.Options) (*builder.Output, error) {
	if err := MakeStateDir(p.StateDir()); err != nil {
		return nil, err
	}
	options.Started = func(log string) { p.Notify.Notef("Building the %s variant (log: %s)", variant, ShortPath(log)) }
	return builder.Build(ctx, recipe, variant, options)
}
