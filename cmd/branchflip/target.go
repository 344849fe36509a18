package main

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/sandbox"
	"branchflip/runner"
)

// targetFlags name one or more targets, and say how to run them.
type targetFlags struct {
	configs, names []string
	given          config.Target // overrides the config
	jobs           int
	noSandbox      bool
	noForkServer   bool
}

func addTargetFlags(cmd *cobra.Command) *targetFlags {
	t, flags := &targetFlags{}, cmd.Flags()
	flags.StringArrayVar(&t.configs, "config", nil, "config `file` (default: the nearest "+config.FileName+")")
	flags.StringArrayVar(&t.names, "target", nil, "`name` of a target in the config, or to give to --program")
	flags.StringVar(&t.given.Program, "program", "", "coverage `binary`, in place of a config")
	flags.StringArrayVar(&t.given.Corpus, "corpus", nil, "seed `directory`, file or zip (repeatable)")
	flags.StringArrayVar(&t.given.Args, "arg", nil, "`argument` for the program, in which @@ is the input file (repeatable)")
	flags.StringArrayVar(&t.given.Objects, "object", nil, "instrumented shared `library` (repeatable)")
	flags.StringVar(&t.given.FilePathPrefix, "file-path-prefix", "", "`directory` below which the build's source paths lie now")
	flags.StringArrayVar(&t.given.SrcFiles, "src-files", nil, "only this source file or `directory` (repeatable)")
	flags.DurationVar(&t.given.Timeout, "timeout", 0, "time that one input may compute or sleep (default 2s)")
	flags.IntVar(&t.given.MemoryMB, "memory-mb", 0, "memory that one input may use, in MiB (default 1024)")
	flags.BoolVar(&t.given.Deterministic, "deterministic", false, "give every run the same clock and random bytes")
	flags.IntVarP(&t.jobs, "jobs", "j", 0, "inputs to run at once (default: one per core)")
	flags.BoolVar(&t.noSandbox, "no-sandbox", false, "run inputs uncontained, with all your rights")
	flags.BoolVar(&t.noForkServer, "no-fork-server", false, "start a process for every input")
	cmd.MarkFlagsMutuallyExclusive("program", "config")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	_ = cmd.RegisterFlagCompletionFunc("target", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		files, _ := t.files()
		for _, file := range files {
			names = append(names, file.TargetNames()...)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	return t
}

// files loads the configs that were named, or else the nearest one, if any.
func (t *targetFlags) files() (files []*config.File, err error) {
	paths := t.configs
	if nearest := config.Find(); len(paths) == 0 && nearest != "" {
		paths = []string{nearest}
	}
	for _, path := range paths {
		file, err := loadConfig(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// loadConfig also keeps the keys of the config's models from the builds that follow.
func loadConfig(path string) (*config.File, error) {
	file, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	for i := range file.Models {
		file.Models[i].APIKeyEnv = sandbox.GuardKey(file.Models[i].APIKeyEnv)
	}
	return file, nil
}

// one returns the target of a command that takes just one.
func (t *targetFlags) one() (config.Target, error) {
	targets, err := t.all()
	if err != nil {
		return config.Target{}, err
	}
	if len(targets) > 1 {
		return config.Target{}, usagef("this command takes one target: choose among %q with --target", targetNames(targets))
	}
	return targets[0], nil
}

func targetNames(targets []config.Target) (names []string) {
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return names
}

// all returns the targets that were named, or else all those of the configs that can have
// branch data. Each has a coverage binary.
func (t *targetFlags) all() ([]config.Target, error) {
	targets, err := t.resolved()
	if err != nil {
		return nil, err
	}
	onlyLauncher := func(target config.Target) bool { return target.Program == "" && target.Build == nil }
	if others := slices.DeleteFunc(slices.Clone(targets), onlyLauncher); len(t.names) == 0 && len(others) > 0 {
		targets = others
	}
	for _, target := range targets {
		if err := target.CheckProgram(); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// resolved is all for commands that need no coverage binary.
func (t *targetFlags) resolved() (targets []config.Target, err error) {
	if t.given.Program != "" {
		name := filepath.Base(t.given.Program)
		if len(t.names) > 0 {
			name = t.names[0]
		}
		return []config.Target{t.override(config.Target{Name: name, Program: t.given.Program})}, nil
	}
	files, err := t.files()
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, usagef("no target: pass --program BINARY or --config FILE, or put a %s here", config.FileName)
	}
	names := t.names
	for _, file := range files {
		if len(t.names) == 0 {
			names = append(names, file.TargetNames()...)
		}
	}
	if len(names) == 0 {
		names = []string{""} // for the config's own message
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, usagef("the target %s is named twice", name)
		}
		target, err := homeOf(files, name).Resolve(name)
		if err != nil {
			return nil, err
		}
		targets = append(targets, t.override(target))
	}
	return targets, nil
}

func (t *targetFlags) override(target config.Target) config.Target {
	given := t.given
	given.Args, given.SrcFiles = nil, target.InCopy(given.SrcFiles)
	for _, arg := range t.given.Args {
		given.Args = append(given.Args, config.Argument(arg, "."))
	}
	for into, from := range map[*[]string][]string{
		&target.Corpus: given.Corpus, &target.Seeds: given.Corpus, &target.Args: given.Args,
		&target.Objects: given.Objects, &target.SrcFiles: given.SrcFiles,
	} {
		if len(from) > 0 {
			*into = from
		}
	}
	target.FilePathPrefix = cmp.Or(given.FilePathPrefix, target.FilePathPrefix)
	target.Timeout, target.MemoryMB = cmp.Or(given.Timeout, target.Timeout), cmp.Or(given.MemoryMB, target.MemoryMB)
	target.Deterministic = target.Deterministic || given.Deterministic
	return target
}

func (t *targetFlags) settings(target config.Target) runner.Config {
	settings := target.Runner()
	settings.Workers, settings.NoSandbox, settings.NoForkServer = t.jobs, t.noSandbox, t.noForkServer
	return settings
}

// open starts a target, and says so if it cannot take the fast path.
func (t *targetFlags) open(ctx context.Context, target config.Target) (*runner.Target, error) {
	target.ReadPaths = target.ProgramReads()
	opened, err := runner.Open(ctx, t.settings(target))
	if err == nil && opened.Fallback() != "" {
		notef("note: %s runs slowly because %s", target.Name, opened.Fallback())
	}
	return opened, err
}
