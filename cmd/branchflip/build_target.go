package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"branchflip/internal/builder"
	"branchflip/internal/config"
)

// buildTarget brings variants of a target up to date, and returns it with their Binaries. The name
// may be empty if there is one target. A target with a program or a launcher is returned as it is.
// Of the options, it sets Dir and Started.
func buildTarget(ctx context.Context, file *config.File, name string, options builder.Options, variants ...builder.Variant) (config.Target, error) {
	if names := file.TargetNames(); name == "" && len(names) == 1 {
		name = names[0]
	} else if name == "" && len(names) > 1 {
		return config.Target{}, usagef("name one of the targets %q", names)
	}
	recipe, dir, err := file.Recipe(name)
	if err != nil {
		return config.Target{}, err
	}
	if recipe == nil {
		return file.Resolve(name)
	}
	options.Dir = dir
	for _, variant := range variants {
		if _, err := buildVariant(ctx, file, *recipe, variant, options); err != nil {
			return config.Target{}, err
		}
	}
	target, err := file.Resolve(name)
	if err != nil {
		return target, err
	}
	return target, target.CheckBuilt(variants...)
}

// built is buildTarget for the one target that the flags name.
func (t *targetFlags) built(ctx context.Context, variants ...builder.Variant) (config.Target, error) {
	files, err := t.files()
	if err != nil {
		return config.Target{}, err
	}
	if len(t.names) > 1 {
		return config.Target{}, usagef("this command takes one target: choose among %q", t.names)
	}
	if t.given.Program != "" || len(files) == 0 {
		return t.one()
	}
	name := append(slices.Clone(t.names), "")[0]
	target, err := buildTarget(ctx, homeOf(files, name), name, builder.Options{NoSandbox: t.noSandbox}, variants...)
	return t.override(target), err
}

// homeOf returns the first config that has a target, or else the first of all.
func homeOf(files []*config.File, name string) *config.File {
	return files[max(0, slices.IndexFunc(files, func(f *config.File) bool { return slices.Contains(f.TargetNames(), name) }))]
}

func buildVariant(ctx context.Context, file *config.File, recipe builder.Recipe, variant builder.Variant, options builder.Options) (*builder.Output, error) {
	if err := file.MakeStateDir(); err != nil {
		return nil, err
	}
	options.Started = func(log string) { notef("Building the %s variant (log: %s)", variant, nearby(log)) }
	return builder.Build(ctx, recipe, variant, options)
}

// nearby shortens a path that lies below the working directory.
func nearby(path string) string {
	dir, _ := os.Getwd()
	if below, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(below) {
		return below
	}
	return path
}
