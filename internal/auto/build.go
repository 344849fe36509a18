package auto

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"branchflip/internal/builder"
	"branchflip/internal/clip"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/scaffold"
	"branchflip/internal/store"
)

// configure gives the project a config that can build it.
func (r *run) configure() error {
	if store.Exists(r.config) {
		return scaffold.UseLibrary(r.config, r.Notify)
	}
	result, err := scaffold.Init(r.Dir, builder.Recipe{System: config.Library})
	if err != nil {
		return err
	}
	r.Notify.Notef("Wrote %s for this %s project.", project.ShortPath(r.config), result.Kind)
	for _, note := range result.Notes {
		r.Notify.Notef("note: %s", note)
	}
	return nil
}

// build builds what all targets share, and mends a library's recipe that fails.
func (r *run) build(ctx context.Context) (string, error) {
	if err := r.configure(); err != nil {
		return "", err
	}
	p, err := r.selection().Project()
	if err != nil || p.Build == nil {
		return "", err
	}
	kind := p.Build.Kind()
	r.ranks = slices.Contains([]config.System{config.Library, config.CMake, config.Command, config.OSSFuzz}, kind)
	names, err := r.selection().BuiltNames(ctx, builder.LibFuzzer)
	if kind != config.Library {
		if err != nil {
			return "", err
		}
		return "Built " + clip.List(names, 5) + ".", nil
	}
	recipe, dir, recipeErr := p.Recipe("")
	if failure := new(builder.Error); errors.As(err, &failure) && recipeErr == nil {
		err = r.step("repair", func() (string, error) { return r.mend(ctx, library{*p.Build, *recipe, dir}, failure) })
	}
	if err != nil {
		return "", err
	}
	built := builder.Last(dir, builder.LibFuzzer)
	for _, note := range built.Notes {
		r.Notify.Notef("note: %s", note)
	}
	r.record.Libraries, r.record.Headers = built.Library.Names()
	if r.record.Headers == nil {
		return "Built " + clip.List(r.record.Libraries, 5) + ", and found no public header.", nil
	}
	return fmt.Sprintf("Built %s, with the API in %s.", clip.List(r.record.Libraries, 5), clip.List(r.record.Headers, 5)), nil
}

// targets builds the project's targets, and returns the names of those that can be fuzzed.
// A harness that does not compile is left out.
func (r *run) targets(ctx context.Context) (names []string, _ error) {
	p, err := r.selection().Project()
	if err != nil {
		return nil, err
	}
	all := p.TargetNames()
	r.record.Harnesses = slices.DeleteFunc(r.record.Harnesses, func(h Harness) bool { return !slices.Contains(all, h.Target) })
	for _, name := range all {
		target, err := r.selection().BuildTarget(ctx, name, builder.LibFuzzer)
		if failure := new(builder.Error); errors.As(err, &failure) {
			h := r.record.harness(name)
			if h.Error != failure.Cause() {
				h.Error = failure.Cause()
				r.Notify.Notef("warning: %s is left out, since %v", name, err)
			}
		} else if err != nil {
			return nil, err
		} else if target.HasFuzzer() {
			h := r.record.harness(name)
			if h.Error, names = "", append(names, name); target.Harness != "" {
				h.Source = r.relative(target.Harness)
			}
		}
	}
	return names, nil
}
