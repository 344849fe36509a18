package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/internal/toolchain"
)

// recipeFlags name an OSS-Fuzz project, or other sources than the config's.
type recipeFlags struct {
	project, helper string
	sources         []string
}

func addRecipeFlags(cmd *cobra.Command) *recipeFlags {
	r, flags := &recipeFlags{}, cmd.Flags()
	flags.StringVar(&r.project, "project", "", "OSS-Fuzz project `directory`, with a Dockerfile and a build.sh")
	flags.StringArrayVar(&r.sources, "source", nil, "source `directory`; PATH=DIR stands for another download to $SRC/PATH (repeatable)")
	flags.StringVar(&r.helper, "helper", "", "`path` of OSS-Fuzz's infra/helper.py, to build in Docker")
	return r
}

// recipe returns what the flags say, with absolute paths.
func (r *recipeFlags) recipe() (recipe builder.Recipe, err error) {
	existing := func(path string) string {
		if path == "" {
			return ""
		} else if _, statErr := os.Stat(path); statErr != nil {
			err = usagef("there is no %s: correct the path", path)
		}
		return absolute(path)
	}
	recipe.Project, recipe.Helper = existing(r.project), existing(r.helper)
	for _, source := range r.sources {
		place, dir, placed := strings.Cut(source, "=")
		if _, statErr := os.Stat(source); placed && statErr != nil {
			recipe = recipe.With(builder.Recipe{Sources: map[string]string{place: existing(dir)}})
		} else if recipe.Source != "" {
			return recipe, usagef("only one --source can be the main one: give the others as PATH=DIR")
		} else {
			recipe.Source = existing(source)
		}
	}
	return recipe, err
}

// buildFlags describe one use of the command.
type buildFlags struct {
	given    builder.Recipe
	options  builder.Options
	variants []string
	outputs  []*builder.Output
}

func newBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build [NAME...]",
		Short: "Build the fuzzers, with CMake, a command or an OSS-Fuzz project",
		Long: `Build the project's fuzzers on a private copy of its sources, in these variants:

  libfuzzer  libFuzzer with AddressSanitizer and UndefinedBehaviorSanitizer
  coverage   source-based coverage, for cover, questions and rewards
  afl        AFL++ with AddressSanitizer
  cmplog     for afl-fuzz -c
  replayer   plain, and runs the files and directories that it is given

What is up to date is not built again. Afterwards other commands need only --target NAME.
--project is saved in ` + config.FileName + ` in the working directory.`,
		Example: `  branchflip build
  branchflip build parse_fuzzer --variant libfuzzer,coverage
  branchflip build --project oss-fuzz/projects/zlib --source zlib`,
	}
	b, flags := &buildFlags{}, cmd.Flags()
	path, recipeFlags := addConfigFlag(cmd), addRecipeFlags(cmd)
	targets := flags.StringArray("target", nil, "`name` of a target, like NAME (repeatable)")
	flags.StringSliceVar(&b.variants, "variant", nil, "only these `variants` (default: all, and AFL++'s if it is installed)")
	flags.BoolVar(&b.options.Clean, "clean", false, "build anew, even what is up to date")
	flags.IntVarP(&b.options.Jobs, "jobs", "j", 0, "compilers to run at once (default: one per core)")
	flags.BoolVar(&b.options.NoSandbox, "no-sandbox", false, "let an OSS-Fuzz or a contained build write wherever you can")
	asJSON := flags.Bool("json", false, "print the builds as JSON")
	_ = cmd.RegisterFlagCompletionFunc("variant", cobra.FixedCompletions(variantNames(), cobra.ShellCompDirectiveNoFileComp))

	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		if b.given, err = recipeFlags.recipe(); err != nil {
			return err
		}
		if err := b.check(); err != nil {
			return err
		}
		if b.given.Project != "" {
			*path = cmp.Or(*path, config.FileName)
			undo, err := project.SaveRecipe(*path, b.given)
			if err != nil {
				return err
			}
			defer func() {
				if len(b.outputs) == 0 { // the flags may be what was wrong
					undo()
				}
			}()
		}
		file, err := newSelection(*path).Project()
		if err != nil {
			return err
		}
		built, err := b.build(cmd.Context(), file, append(names, *targets...))
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(map[string]any{"version": 1, "builds": b.outputs})
		}
		printBuilt(built, b.outputs)
		return nil
	}
	return cmd
}

func variantNames() (names []string) {
	for _, variant := range builder.Variants {
		names = append(names, string(variant))
	}
	return names
}

func (b *buildFlags) check() error {
	for i, name := range b.variants {
		if b.variants[i] = strings.ToLower(name); !slices.Contains(variantNames(), b.variants[i]) {
			return usagef("there is no variant %q: choose among %s", name, strings.Join(variantNames(), ", "))
		}
	}
	if b.options.Jobs < 0 {
		return usagef("--jobs cannot be negative")
	}
	return nil
}

// build builds some targets, or all, and returns them.
func (b *buildFlags) build(ctx context.Context, file *project.Project, names []string) (targets []project.Target, err error) {
	builds, err := file.Builds(names)
	if err != nil {
		return nil, err
	}
	for _, dir := range slices.Sorted(maps.Keys(builds)) {
		recipe := builds[dir].With(b.given)
		if !reflect.DeepEqual(recipe, builds[dir]) {
			notef("note: the flags differ from %s, which commands that build will go by", nearby(file.Path()))
		}
		b.options.Dir = dir
		if err := b.buildVariants(ctx, file, recipe); err != nil {
			return nil, err
		}
	}
	named := len(names) > 0
	if !named {
		names = file.TargetNames()
	}
	for _, name := range names {
		target, err := file.Resolve(name)
		if err != nil {
			return nil, err
		} else if target.Build == nil {
			continue
		}
		if err := target.CheckBuilt(b.outputs[0].Variant); err == nil {
			targets = append(targets, target)
		} else if named {
			return nil, err
		} else {
			notef("note: %v", err)
		}
	}
	return targets, nil
}

func (b *buildFlags) buildVariants(ctx context.Context, file *project.Project, recipe builder.Recipe) error {
	var told []string
	for _, variant := range builder.Variants {
		if len(b.variants) > 0 && !slices.Contains(b.variants, string(variant)) {
			continue
		}
		output, err := file.BuildVariant(ctx, recipe, variant, b.options)
		var notes []string
		switch missing := new(toolchain.Missing); {
		case err == nil:
			b.outputs, notes = append(b.outputs, output), output.Notes
		case len(b.variants) > 0:
			return err
		case errors.As(err, &missing) && (variant == builder.AFL || variant == builder.CmpLog):
			notes = []string{"no AFL++ variants, since " + missing.Error()}
		case !errors.Is(err, errors.ErrUnsupported):
			return err
		}
		for _, note := range notes {
			if !slices.Contains(told, note) {
				notef("note: %s", note)
				told = append(told, note)
			}
		}
	}
	return nil
}

func printBuilt(targets []project.Target, outputs []*builder.Output) {
	if !slices.ContainsFunc(outputs, func(output *builder.Output) bool { return !output.Cached }) {
		notef("Everything is up to date.")
	}
	for _, target := range targets {
		printf("%s\n", target.Name)
		for _, variant := range builder.Variants {
			if path := target.Binaries[variant]; path != "" {
				printf("  %-11s %s\n", variant, nearby(path))
			}
		}
		for _, path := range target.Seeds {
			printf("  %-11s %s\n", "seeds", nearby(path))
		}
		if target.Dict != "" {
			printf("  %-11s %s\n", "dictionary", nearby(target.Dict))
		}
	}
	if len(targets) == 0 {
		return
	}
	first, more := targets[0], ""
	if first.Program != "" && len(first.Corpus) > 0 {
		more = ", or see what the seeds reach with `branchflip cover --target " + findings.Quote(first.Name) + "`"
	}
	notef("\nNext: fuzz with `branchflip run %s`%s.", findings.Quote(first.Name), more)
}
