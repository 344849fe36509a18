package gen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// DefaultMaxTokens is the output limit of a reply, which leaves room for reasoning and a whole file.
const DefaultMaxTokens = 8192

// A Request names the files of a run. Prepare and then Load turn it into its Options.
type Request struct {
	Options
	// The benchmarks are a Shard of those in Files, or in BenchmarksDir.
	Files         []string
	BenchmarksDir string
	Shard         benchmark.Shard
	// Selection has their project, unless ProjectsDir has a config for each.
	Selection   *harness.Selection
	ProjectsDir string
	TemplateDir string // may be empty
}

// Prepare checks the options, and loads the templates for a model.
func (r *Request) Prepare(modelName string) (err error) {
	switch {
	case r.Samples < 1 || r.Samples > 99:
		return project.Usagef("--num-samples must be from 1 to 99")
	case min(r.Settings.MaxRepairs, r.Settings.Refinements) < 0 || max(r.Settings.MaxRepairs, r.Settings.Refinements) > 49:
		return project.Usagef("--max-repairs and --refinements must be from 0 to 49")
	case r.Selection.Jobs < 0 || r.Selection.Runs < 0 || r.MaxPromptTokens < 1:
		return project.Usagef("--jobs, --runs and --max-prompt-tokens must be positive")
	case r.Dir == "" || r.Dir == "-":
		return project.Usagef("--work-dir must name a directory")
	}
	var unused []string
	if r.Templates, unused, err = LoadTemplates(r.TemplateDir, modelName); err != nil {
		return err
	} else if unused != nil {
		r.Note("note: these files of %s are not used: %s", r.TemplateDir, strings.Join(unused, ", "))
	}
	r.Open, r.Jobs = r.open, cmp.Or(r.Selection.Jobs, runtime.GOMAXPROCS(0))
	r.Settings.RunSeconds, r.Settings.Runs = r.Selection.RunTime.Seconds(), r.Selection.Runs
	return nil
}

// Load reads the benchmarks, and keeps this shard of those whose projects are at hand.
func (r *Request) Load() (err error) {
	var files []*benchmark.File
	for _, path := range r.Files {
		file, err := benchmark.Load(path)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	if r.BenchmarksDir != "" {
		var refused []error
		if files, refused, err = benchmark.LoadDir(r.BenchmarksDir); err != nil {
			return err
		} else if refused != nil {
			r.Note("note: %d of %d files are left out for their language, such as %v", len(refused), len(refused)+len(files), refused[0])
		}
	}
	all := benchmark.Split(files...)
	names, only := Projects(all), harness.Project{}
	if r.ProjectsDir == "" {
		if only, err = r.Selection.Project(); err != nil {
			return err
		}
	}
	lacking := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if r.ProjectsDir == "" {
			return len(names) == 1 || strings.EqualFold(name, only.Name)
		}
		return store.Exists(filepath.Join(r.ProjectsDir, name, config.FileName))
	})
	if len(lacking) > 0 {
		text := fmt.Sprintf("%d of %d projects have no build, such as %s: give each a %s", len(lacking), len(names), lacking[0],
			filepath.Join(cmp.Or(r.ProjectsDir, "DIR"), "PROJECT", config.FileName)+" and name the directory with --projects")
		if len(lacking) == len(names) {
			return errors.New(text)
		}
		r.Note("note: %s", text)
	}
	r.Benchmarks = r.Shard.Of(slices.DeleteFunc(all, func(b benchmark.Benchmark) bool { return slices.Contains(lacking, b.File.Project) }))
	return nil
}

func (r *Request) open(ctx context.Context, name string) (Gate, error) {
	selection := *r.Selection
	if r.ProjectsDir != "" {
		selection.Config = filepath.Join(r.ProjectsDir, name, config.FileName)
	}
	return selection.Open(ctx)
}
