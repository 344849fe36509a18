package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/gen"
	"branchflip/internal/model"
)

// genFlags say which harnesses to ask for, and how.
type genFlags struct {
	gen.Options
	project *projectFlags
	models  *modelFlags

	files                       []string
	directory, projects         string
	templateDir, writeTemplates string
	shard                       benchmark.Shard
	dryRun, asJSON              bool
}

func newHarnessGenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gen {-y FILE | -b DIR} --model NAME",
		Short: "Have a model write a harness for each function of a benchmark",
		Long: `Ask a model for harnesses, build and fuzz each, and send it back with what went wrong.
One is accepted if it runs its function and covers lines that the existing harnesses miss.
Every prompt, reply and log is kept, and the same command resumes a run that was stopped.
The exit status is 3 if a harness found a candidate bug.`,
		Example: `  branchflip harness bench -o functions.yaml
  branchflip harness gen -y functions.yaml --model my-model --base-url http://127.0.0.1:8000/v1
  branchflip harness gen -b benchmarks --projects projects --model my-model --shard 2/8`,
		Args: cobra.NoArgs,
	}
	g, flags := &genFlags{project: addProjectFlags(cmd), models: addModelFlags(cmd)}, cmd.Flags()
	name := flags.Lookup("model") // the built-in solver writes no code
	g.models.given.Name, name.DefValue, name.Usage = "", "", "`name` of a model in the config or on the server"
	flags.Lookup("max-tokens").Usage = fmt.Sprintf("output limit of a reply, reasoning included (default %d)", harnessReplyTokens)
	_ = flags.MarkHidden("dict")

	flags.StringArrayVarP(&g.files, "benchmark-yaml", "y", nil, "benchmark `file` in OSS-Fuzz-Gen's format (repeatable)")
	flags.StringVarP(&g.directory, "benchmarks-directory", "b", "", "`directory` of benchmark files")
	flags.StringVar(&g.projects, "projects", "", "`directory` with a PROJECT/"+config.FileName+" for each project of the benchmarks")
	flags.StringVarP(&g.Dir, "work-dir", "w", "results", "`directory` for prompts, replies, logs and results")
	flags.IntVarP(&g.Samples, "num-samples", "n", 2, "harnesses to ask for, for each function")
	flags.IntVar(&g.Settings.MaxRepairs, "max-repairs", 5, "times that a sample may go back with its errors")
	flags.IntVar(&g.Settings.Refinements, "refinements", 1, "times that an accepted harness goes back with the branches that block it")
	flags.IntVar(&g.MaxPromptTokens, "max-prompt-tokens", 12000, "leave out the least useful source to keep a prompt this short")
	flags.StringVar(&g.templateDir, "template-directory", "", "`directory` of templates that replace ours, file by file")
	flags.StringVar(&g.writeTemplates, "write-templates", "", "only write our templates to a `directory`, to be edited")
	flags.Var(&g.shard, "shard", "do only part I of N of the benchmarks, counted from 1")
	flags.IntVarP(&g.Jobs, "jobs", "j", 0, "harnesses to build and fuzz at once (default: one per core)")
	flags.BoolVar(&g.dryRun, "dry-run", false, "print each function's first prompt, and ask no model")
	flags.BoolVar(&g.asJSON, "json", false, "print the results as JSON")
	cmd.MarkFlagsOneRequired("benchmark-yaml", "benchmarks-directory", "write-templates")
	cmd.MarkFlagsMutuallyExclusive("benchmark-yaml", "benchmarks-directory", "write-templates")
	cmd.MarkFlagsMutuallyExclusive("projects", "project")
	cmd.MarkFlagsMutuallyExclusive("projects", "source")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "json")
	_ = cmd.MarkFlagFilename("benchmark-yaml", "yaml", "yml")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return g.run(cmd.Context()) }
	return cmd
}

// harnessReplyTokens leaves room for reasoning and a whole file.
const harnessReplyTokens = 4096

func (g *genFlags) run(ctx context.Context) (err error) {
	switch {
	case g.Samples < 1 || g.Samples > 99:
		return usagef("--num-samples must be from 1 to 99")
	case min(g.Settings.MaxRepairs, g.Settings.Refinements) < 0 || max(g.Settings.MaxRepairs, g.Settings.Refinements) > 49:
		return usagef("--max-repairs and --refinements must be from 0 to 49")
	case g.Jobs < 0 || g.project.options.Runs < 0 || g.MaxPromptTokens < 1:
		return usagef("--jobs, --runs and --max-prompt-tokens must be positive")
	case g.Dir == "" || g.Dir == "-":
		return usagef("--work-dir must name a directory")
	}
	var unused []string
	if g.Templates, unused, err = gen.LoadTemplates(g.templateDir, g.models.given.Name); err != nil {
		return err
	} else if unused != nil {
		notef("note: these files of %s are not used: %s", g.templateDir, strings.Join(unused, ", "))
	}
	if g.writeTemplates != "" {
		return g.Templates.Write(g.writeTemplates)
	}
	if !g.dryRun {
		if g.Model, err = g.languageModel(); err != nil {
			return err
		}
	}
	if err := g.loadBenchmarks(); err != nil {
		return err
	}
	g.Open, g.Note, g.Jobs = g.open, notef, cmp.Or(g.Jobs, runtime.GOMAXPROCS(0))
	if g.dryRun {
		return gen.FirstPrompts(ctx, g.Options, func(b benchmark.Benchmark, prompt string) { printf("########## %s\n%s\n", b.ID, prompt) })
	}
	g.Settings.RunSeconds, g.Settings.Runs = g.project.options.RunTime.Seconds(), g.project.options.Runs
	results, err := gen.Run(ctx, g.Options)
	if err == nil {
		return g.print(results)
	}
	if results = slices.DeleteFunc(results, func(r gen.Result) bool { return len(r.Samples) == 0 }); len(results) > 0 {
		_ = g.print(results) // the run's own error says more
		err = fmt.Errorf("%w\nRun the command again to resume; its budgets and server may differ", err)
	}
	return err
}

func (g *genFlags) languageModel() (model.Config, error) {
	if name := g.models.given.Name; name == "" || name == "builtin" {
		return model.Config{}, usagef("writing harnesses takes a language model: name one with --model, or see the prompts with --dry-run")
	}
	configs := newSelection("")
	if g.project.config != "" {
		configs.Configs = []string{g.project.config}
	}
	solver, err := g.models.config(configs)
	solver.Model.MaxTokens = cmp.Or(solver.Model.MaxTokens, harnessReplyTokens)
	return solver.Model, err
}

// loadBenchmarks reads the benchmarks, and keeps this shard of those whose projects are at hand.
func (g *genFlags) loadBenchmarks() (err error) {
	var files []*benchmark.File
	for _, path := range g.files {
		file, err := benchmark.Load(path)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	if g.directory != "" {
		var refused []error
		if files, refused, err = benchmark.LoadDir(g.directory); err != nil {
			return err
		} else if refused != nil {
			notef("note: %d of %d files are left out for their language, such as %v", len(refused), len(refused)+len(files), refused[0])
		}
	}
	all := benchmark.Split(files...)
	names, only := gen.Projects(all), harness.Project{}
	if g.projects == "" {
		if only, err = g.project.project(); err != nil {
			return err
		}
	}
	lacking := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if g.projects == "" {
			return len(names) == 1 || strings.EqualFold(name, only.Name)
		}
		_, err := os.Stat(filepath.Join(g.projects, name, config.FileName))
		return err == nil
	})
	if len(lacking) > 0 {
		text := fmt.Sprintf("%d of %d projects have no build, such as %s: give each a %s", len(lacking), len(names), lacking[0],
			filepath.Join(cmp.Or(g.projects, "DIR"), "PROJECT", config.FileName)+" and name the directory with --projects")
		if len(lacking) == len(names) {
			return errors.New(text)
		}
		notef("note: %s", text)
	}
	g.Benchmarks = g.shard.Of(slices.DeleteFunc(all, func(b benchmark.Benchmark) bool { return slices.Contains(lacking, b.File.Project) }))
	return nil
}

func (g *genFlags) open(ctx context.Context, name string) (gen.Gate, builder.Recipe, error) {
	flags := *g.project
	if g.projects != "" {
		flags.config = filepath.Join(g.projects, name, config.FileName)
	}
	gate, project, err := flags.open(ctx)
	return gate, project.Recipe, err
}

// print prints the results, and returns the error that they amount to.
func (g *genFlags) print(results []gen.Result) (err error) {
	var accepted, failed, bugs int
	for _, r := range results {
		if accepted, bugs = accepted+min(r.Accepted, 1), bugs+r.FoundBugs; r.Error != "" {
			failed++
		}
		if !g.asJSON {
			printf("%s", r.Text(g.Dir))
		}
	}
	if g.asJSON {
		err = printJSON(append([]gen.Result{}, results...))
	}
	notef("%d of %d functions have an accepted harness. `branchflip report %s` shows every attempt.", accepted, len(results), g.Dir)
	if accepted > 0 {
		notef("`branchflip harness adopt %s` makes targets of them.", g.Dir)
	}
	switch {
	case err != nil:
		return err
	case failed > 0:
		return fmt.Errorf("%d of %d functions ended in an error; once it is mended, the same command resumes them", failed, len(results))
	case bugs > 0:
		notef("`branchflip findings` lists the candidate bugs.")
		return errFinding
	}
	return nil
}
