// Package doctor checks a machine and a target, and names the cure for what they lack.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/python"
	"branchflip/internal/sandbox"
	"branchflip/internal/toolchain"
	"branchflip/questions"
	"branchflip/runner"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning" // things work, but less well
	Problem Level = "PROBLEM"
)

// Check is one finding.
type Check struct {
	Name   string `json:"name"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
}

func check(name, good string, err error, level Level) Check {
	if err != nil {
		return Check{name, level, err.Error()}
	}
	return Check{name, OK, good}
}

func unless(good bool, format string, args ...any) error {
	if good {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Run checks the machine, and then the builds and the targets of a selection, if it has any.
func Run(ctx context.Context, selection project.Selection) []Check {
	selection.Notify = nil // the checks say it
	checks := machine(ctx, selection.NoSandbox)
	targets, err := selection.Resolved()
	projects, _ := selection.Projects() // Resolved reports it
	for _, p := range projects {
		if p.Build != nil && selection.Overrides.Program == "" {
			recipe, _, _ := p.Recipe("") // Resolved reports it
			checks = append(checks, checkRecipe(ctx, *cmp.Or(recipe, p.Build)))
		}
	}
	switch {
	case errors.Is(err, project.ErrNotBuilt):
		checks = append(checks, Check{"target", Warning, err.Error()})
	case errors.As(err, new(project.UsageError)):
		checks = append(checks, Check{"target", OK, "none named; pass --program or --config to check one"})
	case err != nil:
		checks = append(checks, Check{"config", Problem, err.Error()})
	}
	for _, target := range targets {
		checks = append(checks, checkTarget(ctx, &selection, target)...)
	}
	return checks
}

// machine checks what all targets need.
func machine(ctx context.Context, noSandbox bool) []Check {
	sandboxLevel := Problem
	if noSandbox {
		sandboxLevel = Warning
	}
	means, sandboxErr := sandbox.Check()
	guardErr := sandbox.CheckGuard()
	if guardErr != nil {
		guardErr = fmt.Errorf("%w. A run can write only to $TMPDIR and read only its read_paths, and what it is denied is not reported; "+
			"try a failing harness with --no-sandbox", guardErr)
	}
	restore, fixed := sandbox.FixAddresses()
	restore()
	clang, clangErr := builder.Check(ctx, builder.LibFuzzer)
	if clangErr == nil {
		_, clangErr = builder.Check(ctx, builder.Coverage)
	}
	afl, aflErr := builder.Check(ctx, builder.AFL)
	return []Check{
		check("containment", means, sandboxErr, sandboxLevel),
		check("temporary files", "each run has its own /tmp, and what the sandbox denies is reported", guardErr, Warning),
		check("addresses", "fixed from run to run", unless(fixed,
			"stay random, because personality(2) is forbidden, as in Docker; targets that hash pointers lose questions as unstable, "+
				"and sanitizers before clang 16 die at random unless the host has vm.mmap_rnd_bits=28"), Warning),
		check("clang", clang+" (needed only to build targets)", clangErr, Warning),
		check("AFL++", afl+" (optional)", aflErr, Warning),
		check("python3", "runs contained (for answers that are programs)", python.Check(ctx), Warning),
	}
}

// checkRecipe checks for the program that a build starts besides the compiler.
func checkRecipe(ctx context.Context, recipe builder.Recipe) Check {
	if found, err := builder.Toolchain(ctx, recipe); found != "" {
		return check("build", found, err, Problem)
	}
	program, pkg := "bash", "bash"
	if recipe.Helper != "" {
		program, pkg = "docker", "docker.io"
	} else if recipe.Kind() == config.CMake {
		program, pkg = "cmake", "cmake"
	} else if strings.HasPrefix(recipe.Command, "make ") {
		program, pkg = "make", "make"
	}
	path, err := toolchain.Find(program, pkg)
	return check("build", path, err, Problem)
}

// checkSpeed names the executor, which depends on what the runs so far have done.
func checkSpeed(name string, opened *runner.Target) Check {
	executor, because := opened.Executor()
	return check(name+"speed", fmt.Sprintf("executor %s, because %s", executor, because),
		unless(opened.Fallback() == "", "slow, because %s", opened.Fallback()), Warning)
}

// checkTarget starts a target, runs some of its seeds and makes a question.
func checkTarget(ctx context.Context, selection *project.Selection, target project.Target) []Check {
	name := target.Name + ": "
	if target.Program == "" && len(target.Launcher) > 0 {
		program := target.Launcher[0]
		if strings.Contains(program, "/") && !filepath.IsAbs(program) {
			program = filepath.Join(target.Dir, program)
		}
		path, err := toolchain.Find(program, "that has it, or correct the key launcher")
		return []Check{check(name+"launcher", path+" (gives no branch data)", err, Problem)}
	} else if err := target.CheckProgram(); err != nil {
		return []Check{{name + "program", Warning, err.Error()}}
	}
	start := time.Now()
	opened, err := selection.Open(ctx, target)
	if err != nil {
		return []Check{{name + "program", Problem, err.Error()}}
	}
	defer opened.Close()
	checks := []Check{
		{name + "program", OK, fmt.Sprintf("%d functions, loaded in %v", len(opened.Coverage().Functions), time.Since(start).Round(time.Millisecond))},
	}
	corpus, err := target.OpenCorpus()
	if err != nil {
		level := Problem
		if len(target.Corpus) == 0 {
			level = Warning // scoring needs none
		}
		return append(checks, checkSpeed(name, opened), Check{name + "corpus", level, err.Error()})
	}
	defer corpus.Close()
	const sample = 20
	set, err := questions.Build(ctx, opened, corpus.Seeds, questions.Options{Sources: target.Sources(), MaxSeeds: sample, Limit: sample})
	if err != nil {
		return append(checks, checkSpeed(name, opened), Check{name + "questions", Problem, err.Error()})
	}
	defer set.Close()
	checks, report := append(checks, checkSpeed(name, opened)), set.Report
	for _, seed := range report.SkippedSeeds {
		checks = append(checks, Check{name + "corpus", Warning, seed.Name + ": " + seed.Why})
	}
	for _, warning := range report.Warnings {
		checks = append(checks, Check{name + "questions", Warning, warning})
	}
	return append(checks,
		checkInput(ctx, name+"input", opened, corpus.Seeds),
		check(name+"questions", fmt.Sprintf("%d of %d seeds leave %d outcomes to ask about", report.Seeds, len(corpus.Seeds), report.Candidates),
			unless(report.Questions > 0, "there are none: add seeds that get further"), Warning))
}

// checkInput sees that the program gets its input at all.
func checkInput(ctx context.Context, name string, target *runner.Target, seeds []questions.Seed) Check {
	data, err := seeds[len(seeds)-1].Read(target.Config().MaxInput)
	if err != nil {
		return Check{name, Warning, fmt.Sprintf("not checked, since the largest seed cannot be used: %v", err)}
	}
	full, fullErr := target.Run(ctx, data)
	empty, emptyErr := target.Run(ctx, nil)
	if err := errors.Join(fullErr, emptyErr); err != nil {
		return Check{name, Problem, err.Error()}
	}
	return check(name, "changes what runs", unless(!slices.Equal(full.Counters, empty.Counters),
		"the largest seed runs the same code as an empty input; %s", cmp.Or(strings.Join(full.Denied, "; "), "check args (@@)")), Warning)
}
