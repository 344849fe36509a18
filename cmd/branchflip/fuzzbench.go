package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/fuzzbench"
)

func newFuzzbenchCommand() *cobra.Command {
	return group("fuzzbench", "Run in FuzzBench, and use its builds and results",
		newFuzzbenchInstallCommand(), newFuzzbenchAddCommand(), newFuzzbenchImportCommand(), newFuzzbenchReportCommand())
}

func newFuzzbenchInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install CHECKOUT",
		Short: "Add the fuzzer " + fuzzbench.Fuzzer + " and three benchmarks to a FuzzBench checkout",
		Long: `Add the fuzzer ` + fuzzbench.Fuzzer + `, with a copy of this binary, a variant of it
that runs with --asks branch, and benchmarks for Duktape, Lua and SQLite. Running it
again updates them, unless you changed a file.`,
		Example: "  branchflip fuzzbench install ~/fuzzbench",
		Args:    cobra.ExactArgs(1),
	}
	var options fuzzbench.InstallOptions
	cmd.Flags().BoolVar(&options.Force, "force", false, "overwrite files that you changed")
	asJSON := cmd.Flags().Bool("json", false, "print the summary as JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.Binary, err = os.Executable(); err != nil {
			return err
		}
		done, err := fuzzbench.Install(cmd.Context(), args[0], options) //nolint:staticcheck // deprecated for other programs
		if err != nil {
			return err
		}
		noteWarnings(done.Warnings)
		if *asJSON {
			return printJSON(done)
		}
		printf("fuzzers     %s\nbenchmarks  %s\n", strings.Join(done.Fuzzers, " "), strings.Join(done.Benchmarks, " "))
		printf("files       %d written, %d unchanged, %d removed\n", done.Written, done.Unchanged, done.Removed)
		notef("Next, in %s: make test-run-%s-%s", args[0], done.Fuzzer, done.Benchmarks[0])
		return nil
	}
	return cmd
}

func newFuzzbenchImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import coverage-build-NAME.tar.gz",
		Short: "Unpack a FuzzBench coverage build and write its config",
		Example: `  branchflip fuzzbench import coverage-build-quickjs_fuzz_eval.tar.gz -o quickjs
  branchflip reward test --config quickjs/branchflip.yaml`,
		Args: cobra.ExactArgs(1),
	}
	var options fuzzbench.ImportOptions
	flags := cmd.Flags()
	flags.StringVarP(&options.Dir, "output", "o", "", "new `directory` (default: the target's name)")
	flags.StringVar(&options.Name, "name", "", "`name` of the target (default: the NAME in the archive's)")
	flags.StringVar(&options.Program, "program", "", "`path` of the fuzz target in the archive, if it has several")
	flags.IntVar(&options.MaxMB, "max-mb", fuzzbench.DefaultMaxMB, "most that the archive may unpack to, in MiB")     //nolint:staticcheck // deprecated for other programs
	flags.IntVar(&options.MaxFiles, "max-files", fuzzbench.DefaultMaxFiles, "most entries that the archive may have") //nolint:staticcheck // deprecated for other programs
	asJSON := flags.Bool("json", false, "print the summary as JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.MaxMB < 1 || options.MaxFiles < 1 {
			return usagef("--max-mb and --max-files must be at least 1")
		}
		build, err := fuzzbench.Import(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		noteWarnings(build.Warnings)
		if *asJSON {
			return printJSON(build)
		}
		printf("target     %s\nprogram    %s\n", build.Name, build.Program)
		for _, object := range build.Objects {
			printf("library    %s (instrumented)\n", object)
		}
		for _, library := range build.Libraries {
			printf("library    %s\n", library)
		}
		printf("sources    %s (%d of %d files found)\n", strings.Join(build.Sources, " "), build.FoundSources, build.MappedSources)
		printf("corpus     %s\nconfig     %s\n", strings.Join(build.Corpus, " "), build.Config)
		notef("Next: branchflip reward test --config %q", build.Config)
		return nil
	}
	return cmd
}
