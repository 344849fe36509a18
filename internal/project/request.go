package project

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

// BuildRequest asks for the variants of some targets, or of all.
type BuildRequest struct {
	// Config is by default the nearest one, or with a Recipe.Project the one in the working directory.
	Config string
	Names  []string
	// Recipe overrides the config's. One with a Project is saved in the config if anything could be built.
	Recipe builder.Recipe
	// Variants are by default all that this machine and the recipe can build.
	Variants []string
	Options  builder.Options
	Notify   Notifier
}

// RecipeOf returns the recipe for an OSS-Fuzz project directory, a helper.py and sources, any of
// which may be empty. A source is the main directory, or PATH=DIR for another place below $SRC.
func RecipeOf(dir, helper string, sources []string) (recipe builder.Recipe, err error) {
	existing := func(path string) string {
		if path == "" {
			return ""
		}
		absolute, absErr := filepath.Abs(path)
		if absErr != nil || !store.Exists(path) {
			err = Usagef("there is no %s: correct the path", path)
		}
		return absolute
	}
	recipe.Project, recipe.Helper = existing(dir), existing(helper)
	for _, source := range sources {
		place, dir, placed := strings.Cut(source, "=")
		if placed && !store.Exists(source) {
			recipe = recipe.With(builder.Recipe{Sources: map[string]string{place: existing(dir)}})
		} else if recipe.Source != "" {
			return recipe, Usagef("only one --source can be the main one: give the others as PATH=DIR")
		} else {
			recipe.Source = existing(source)
		}
	}
	return recipe, err
}

// VariantNames returns the choices for BuildRequest.Variants.
func VariantNames() []string {
	return mapped(builder.Variants, func(v builder.Variant) string { return string(v) })
}

func (b BuildRequest) check() error {
	for _, name := range b.Variants {
		if !slices.Contains(VariantNames(), strings.ToLower(name)) {
			return Usagef("there is no variant %q: choose among %s", name, strings.Join(VariantNames(), ", "))
		}
	}
	if b.Options.Jobs < 0 {
		return Usagef("--jobs cannot be negative")
	}
	return nil
}

// Build returns the targets that it has built, and all the builds.
func (b BuildRequest) Build(ctx context.Context) (_ []Target, outputs []*builder.Output, _ error) {
	if err := b.check(); err != nil {
		return nil, nil, err
	}
	if b.Recipe.Project != "" {
		b.Config = cmp.Or(b.Config, config.FileName)
		changed, err := saveRecipe(b.Config, b.Recipe)
		if err != nil {
			return nil, nil, err
		}
		defer func() {
			if len(outputs) == 0 && changed != nil { // the recipe may be what was wrong
				_ = changed.Restore() // the build's error is the one to show
			}
		}()
	}
	p, err := Select(b.Config, b.Notify).Project()
	if err != nil {
		return nil, nil, err
	}
	recipes, err := p.recipes(b.Names)
	if err != nil {
		return nil, nil, err
	}
	for _, dir := range slices.Sorted(maps.Keys(recipes)) {
		recipe := recipes[dir].With(b.Recipe)
		if !reflect.DeepEqual(recipe, recipes[dir]) {
			b.Notify.Notef("note: the flags differ from %s, which commands that build will go by", ShortPath(p.Path()))
		}
		b.Options.Dir = dir
		built, err := b.buildVariants(ctx, p, recipe)
		if outputs = append(outputs, built...); err != nil {
			return nil, outputs, err
		}
	}
	targets, err := b.targets(p, outputs[0].Variant)
	return targets, outputs, err
}

func (b BuildRequest) buildVariants(ctx context.Context, p *Project, recipe builder.Recipe) (outputs []*builder.Output, _ error) {
	var told []string
	for _, variant := range builder.Variants {
		if len(b.Variants) > 0 && !slices.Contains(mapped(b.Variants, strings.ToLower), string(variant)) {
			continue
		}
		output, err := p.buildVariant(ctx, recipe, variant, b.Options)
		var notes []string
		switch missing := new(toolchain.Missing); {
		case err == nil:
			outputs, notes = append(outputs, output), output.Notes
		case len(b.Variants) > 0:
			return outputs, err
		case errors.As(err, &missing) && (variant == builder.AFL || variant == builder.CmpLog):
			notes = []string{"no AFL++ variants, since " + missing.Error()}
		case !errors.Is(err, errors.ErrUnsupported):
			return outputs, err
		}
		for _, note := range notes {
			if !slices.Contains(told, note) {
				b.Notify.Notef("note: %s", note)
				told = append(told, note)
			}
		}
	}
	return outputs, nil
}

// targets returns those that a variant's builds made. One that is missing is an error if it was named.
func (b BuildRequest) targets(p *Project, variant builder.Variant) (targets []Target, _ error) {
	names := b.Names
	if len(names) == 0 {
		names = p.TargetNames()
	}
	for _, name := range names {
		target, err := p.Resolve(name)
		if err != nil {
			return nil, err
		} else if target.Build == nil {
			continue
		}
		if err := target.CheckBuilt(variant); err == nil {
			targets = append(targets, target)
		} else if len(b.Names) > 0 {
			return nil, err
		} else {
			b.Notify.Notef("note: %v", err)
		}
	}
	return targets, nil
}
