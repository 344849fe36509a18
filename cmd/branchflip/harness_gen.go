package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"branchflip/internal/attempt"
	"branchflip/internal/config"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/gen"
)

// genFlags say which harnesses to ask for, and how.
type genFlags struct {
	gen.Request
	models         *modelFlags
	writeTemplates string
	dryRun, asJSON bool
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
	g, flags := &genFlags{models: addModelFlags(cmd)}, cmd.Flags()
	g.Selection, g.Note = addProjectFlags(cmd), notef
	g.models.withoutBuiltin(cmd, "`name` of a model in the config or on the server")
	flags.Lookup("max-tokens").Usage = fmt.Sprintf("output limit of a reply, reasoning included (default %d)", gen.DefaultMaxTokens)

	flags.StringArrayVarP(&g.Files, "benchmark-yaml", "y", nil, "benchmark `file` in OSS-Fuzz-Gen's format (repeatable)")
	flags.StringVarP(&g.BenchmarksDir, "benchmarks-directory", "b", "", "`directory` of benchmark files")
	flags.StringVar(&g.ProjectsDir, "projects", "", "`directory` with a PROJECT/"+config.FileName+" for each project of the benchmarks")
	flags.StringVarP(&g.Dir, "work-dir", "w", "results", "`directory` for prompts, replies, logs and results")
	flags.IntVarP(&g.Samples, "num-samples", "n", 2, "harnesses to ask for, for each function")
	flags.IntVar(&g.Settings.MaxRepairs, "max-repairs", gen.DefaultRepairs, "times that a sample may go back with its errors")
	flags.IntVar(&g.Settings.Refinements, "refinements", gen.DefaultRefinements, "times that an accepted harness goes back with the calls that it lacks")
	flags.IntVar(&g.MaxPromptTokens, "max-prompt-tokens", gen.DefaultPromptTokens, "leave out the least useful source to keep a prompt this short")
	flags.StringVar(&g.TemplateDir, "template-directory", "", "`directory` of templates that replace ours, file by file")
	flags.StringVar(&g.writeTemplates, "write-templates", "", "only write our templates to a `directory`, to be edited")
	flags.Var(&g.Shard, "shard", "do only part I of N of the benchmarks, counted from 1")
	flags.BoolVar(&g.dryRun, "dry-run", false, "print each function's first prompt, and neither fuzz nor ask a model")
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

func (g *genFlags) run(ctx context.Context) error {
	name := g.models.given.Name
	g.Selection.BuildOnly = g.dryRun
	if err := g.Prepare(name); err != nil {
		return err
	} else if g.writeTemplates != "" {
		return g.Templates.Write(g.writeTemplates)
	}
	if !g.dryRun {
		if name == "" || name == attempt.BuiltinName {
			return usagef("writing harnesses takes a language model: name one with --model, or see the prompts with --dry-run")
		}
		solver, err := g.models.config(newSelection(g.Selection.Config))
		if g.Model = solver.Model; err != nil {
			return err
		}
	}
	if err := g.Load(); err != nil {
		return err
	} else if g.dryRun {
		return gen.FirstPrompts(ctx, g.Options, func(b benchmark.Benchmark, prompt string) { printf("########## %s\n%s\n", b.ID, prompt) })
	}
	results, err := gen.Run(ctx, g.Options)
	if err != nil && len(results) == 0 {
		return err
	}
	return cmp.Or(err, g.print(results))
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
