package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/scaffold"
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

func (r *recipeFlags) recipe() (builder.Recipe, error) {
	return project.RecipeOf(r.project, r.helper, r.sources)
}

func newBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build [NAME...]",
		Short: "Build the fuzzers, with the project's build system or a command",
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
	var b project.BuildRequest
	flags := cmd.Flags()
	path, recipeFlags := addConfigFlag(cmd), addRecipeFlags(cmd)
	targets := flags.StringArray("target", nil, "`name` of a target, like NAME (repeatable)")
	flags.StringSliceVar(&b.Variants, "variant", nil, "only these `variants` (default: all, and AFL++'s if it is installed)")
	flags.BoolVar(&b.Options.Clean, "clean", false, "build anew, even what is up to date")
	flags.IntVarP(&b.Options.Jobs, "jobs", "j", 0, "compilers to run at once (default: one per core)")
	flags.BoolVar(&b.Options.NoSandbox, "no-sandbox", false, "let an OSS-Fuzz or a contained build write wherever you can")
	asJSON := flags.Bool("json", false, "print the builds as JSON")
	completeWith(cmd, "variant", project.VariantNames()...)

	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		if b.Recipe, err = recipeFlags.recipe(); err != nil {
			return err
		}
		b.Config, b.Names, b.Notify = *path, append(names, *targets...), note
		built, outputs, err := b.Build(cmd.Context())
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(map[string]any{"version": 1, "builds": outputs})
		}
		printBuilt(built, outputs)
		return nil
	}
	return cmd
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
	if at := slices.IndexFunc(outputs, func(output *builder.Output) bool { return output.Library != nil }); at >= 0 && len(targets) == 0 {
		libraries, headers := outputs[at].Library.Names()
		printf("libraries  %s\nheaders    %s\n", strings.Join(libraries, " "), strings.Join(headers, " "))
		notef("\nNext: %s.", scaffold.LibraryNext)
	}
	if len(targets) == 0 {
		return
	}
	first, more := targets[0], ""
	if first.Program != "" && len(first.Corpus) > 0 {
		more = ", or see what the seeds reach with `branchflip cover --target " + toolchain.Quote(first.Name) + "`"
	}
	notef("\nNext: fuzz with `branchflip run %s`%s.", toolchain.Quote(first.Name), more)
}
