package main

import (
	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/project"
)

func newSelection(config string) *project.Selection { return project.Select(config, note) }

// addTargetFlags adds the flags that name one or more targets, and say how to run them.
func addTargetFlags(cmd *cobra.Command) *project.Selection {
	t, flags := newSelection(""), cmd.Flags()
	flags.StringArrayVar(&t.Configs, "config", nil, "config `file` (default: the nearest "+config.FileName+")")
	flags.StringArrayVar(&t.Names, "target", nil, "`name` of a target in the config, or to give to --program")
	flags.StringVar(&t.Overrides.Program, "program", "", "coverage `binary`, in place of a config")
	flags.StringArrayVar(&t.Overrides.Corpus, "corpus", nil, "seed `directory`, file or zip (repeatable)")
	flags.StringArrayVar(&t.Overrides.Args, "arg", nil, "`argument` for the program, in which @@ is the input file (repeatable)")
	flags.StringArrayVar(&t.Overrides.Objects, "object", nil, "instrumented shared `library` (repeatable)")
	flags.StringVar(&t.Overrides.FilePathPrefix, "file-path-prefix", "", "`directory` below which the build's source paths lie now")
	flags.StringArrayVar(&t.Overrides.SrcFiles, "src-files", nil, "only this source file or `directory` (repeatable)")
	flags.DurationVar(&t.Overrides.Timeout, "timeout", 0, "time that one input may compute or sleep (default 2s)")
	flags.IntVar(&t.Overrides.MemoryMB, "memory-mb", 0, "memory that one input may use, in MiB (default 1024)")
	flags.IntVar(&t.TotalMemoryMB, "total-memory-mb", 0, "memory that all inputs in progress may use together, in MiB (default: half the machine's)")
	flags.BoolVar(&t.Overrides.Deterministic, "deterministic", false, "give every run the same clock and random bytes")
	flags.IntVarP(&t.Jobs, "jobs", "j", 0, "inputs to run at once (default: one per core)")
	flags.BoolVar(&t.NoSandbox, "no-sandbox", false, "run inputs uncontained, with all your rights")
	flags.StringVar(&t.Overrides.Executor, "executor", "", "`way` to run inputs: snapshot, fork, process, or auto for the fastest that suits the target (default auto)")
	flags.BoolVar(&t.NoForkServer, "no-fork-server", false, "start a process for every input")
	cmd.MarkFlagsMutuallyExclusive("program", "config")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	_ = cmd.RegisterFlagCompletionFunc("target", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		files, _ := t.Projects()
		for _, file := range files {
			names = append(names, file.TargetNames()...)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	return t
}

func nearby(path string) string { return project.ShortPath(path) }
