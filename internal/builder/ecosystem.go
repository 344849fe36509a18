package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

// ecosystems are the build systems of the languages other than C and C++.
var ecosystems = map[config.System]*ecosystem{
	DotNet: &dotNet,
	Cargo:  &cargo,
	Maven:  &maven,
	Gradle: &gradle,
}

// ecosystem is a way to build that brings its own compiler. It has the variants LibFuzzer and Coverage.
type ecosystem struct {
	// find returns the program that builds, with a Stamp for its version, or else a *toolchain.Missing.
	find func(ctx context.Context, recipe Recipe, variant Variant) (compiler, error)
	// ignore adds to Recipe.Ignore.
	ignore []string
	// build runs in the finished copy. The fuzzers get their companions afterwards.
	build func(ctx context.Context, j *job) ([]Fuzzer, error)
	// seeds, if set, returns where the ecosystem's own tools keep a fuzzer's inputs among the user's sources.
	seeds func(recipe Recipe, fuzzer Fuzzer) []string
	// incremental keeps the last build's files, since the tool knows what depends on what.
	incremental bool
	// oneBuild lets the LibFuzzer build stand for Coverage too.
	oneBuild bool
	// noFuzzer is the cure for a build that makes none.
	noFuzzer string
}

// foreign is the method of an ecosystem.
type foreign struct{ *ecosystem }

func (f foreign) gather(j *job) error {
	if variant := j.output.Variant; variant != LibFuzzer && variant != Coverage {
		return fmt.Errorf("%s has no %s build: %w", j.recipe.System, variant, errors.ErrUnsupported)
	}
	j.tree.ignore = slices.Concat(f.ignore, j.tree.ignore)
	return j.tree.add(j.recipe.Source, ".")
}

func (f foreign) build(ctx context.Context, j *job) (paths []string, err error) {
	fuzzers, err := f.ecosystem.build(ctx, j)
	for _, fuzzer := range fuzzers {
		j.output.Fuzzers = append(j.output.Fuzzers, j.withCompanions(fuzzer))
	}
	if err == nil && f.oneBuild {
		link := filepath.Join(j.options.Dir, string(Coverage))
		err = errors.Join(os.RemoveAll(link), os.Symlink(string(LibFuzzer), link))
	}
	return nil, err
}

// ownSeeds returns those of a fuzzer's seed directories by its ecosystem's custom that exist.
func (j *job) ownSeeds(fuzzer Fuzzer) (paths []string) {
	if j.ecosystem != nil && j.ecosystem.seeds != nil {
		for _, path := range j.ecosystem.seeds(j.recipe, fuzzer) {
			if store.IsDir(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Toolchain returns the program and the version that build a recipe, or "" if that is clang's job.
func Toolchain(ctx context.Context, recipe Recipe) (string, error) {
	e := ecosystems[recipe.Kind()]
	if e == nil {
		return "", nil
	}
	c, err := e.find(ctx, recipe, LibFuzzer)
	return c.Path + " (" + c.Stamp + ")", err
}
