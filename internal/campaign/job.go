package campaign

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/builder"
	"branchflip/internal/builtin"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/model"
	"branchflip/internal/project"
	"branchflip/internal/python"
	"branchflip/internal/triage"
	"branchflip/questions"
	"branchflip/runner"
)

// The defaults of a Job.
const (
	DefaultStatsInterval = 15 * time.Minute
	DefaultCPUShare      = 0.3
)

// A Job describes a campaign. The first two fields are required.
type Job struct {
	Targets  *project.Selection
	Findings *triage.Session
	// Fuzzer is completed from the target. With Attach, someone else runs it.
	Fuzzer engines.Options
	Attach bool
	// Standalone runs no fuzzer. The useful answers become files in Fuzzer.Out, and the run ends when nothing is left to ask.
	Standalone bool
	// Model answers the questions. Without one the fuzzer runs alone, and the journal stays as it is.
	Model     *attempt.Config
	Questions questions.Options
	Aim       project.Aim
	// Asks names the kinds of ask. The default is all that the solver can answer, and that follow the Aim if there is one.
	Asks []string
	// Results is the campaign's directory. If it is empty, Run sets it to one in the fuzzer's.
	Results string

	// Duration is how long this run lasts. Zero is until the context ends.
	Duration      time.Duration
	StatsInterval time.Duration
	// Plateau is how long the fuzzer must have found nothing before anything is asked.
	Plateau time.Duration
	// MaxOutage, unless it is zero, ends the run when the model has failed for so long.
	MaxOutage time.Duration
	// MaxAttempts bounds the asks about one question. The default depends on the solver.
	MaxAttempts int
	// CPUShare bounds the time spent making questions and running answers, in cores.
	CPUShare float64
	// StopAtFinding ends the run when it meets a bug, new or known.
	StopAtFinding bool
	// Turn is set for one of many short runs that share a Model and its budget.
	Turn *Turn

	// Notify is told what the user should know. It may be called from any goroutine.
	Notify project.Notifier
	// Status is called about once a second, and ends the run by returning false.
	Status func(Stats) bool
}

// A Turn asks nothing after its Duration, but fuzzes on until the replies under way have come, since
// those are paid for. It has only a share of the budget, so it is no failure if that buys nothing.
type Turn struct {
	Deadline time.Time // ends that wait
	Answered bool      // the model has answered in an earlier turn, and needs no test
}

// Check reports values that a user may not give, by the names of their flags.
func (j *Job) Check() error {
	for _, kind := range j.Asks {
		if !slices.Contains(attempt.Kinds, kind) {
			return project.Usagef("--asks has the unknown kind %q: use %s", kind, strings.Join(attempt.Kinds, ", "))
		}
	}
	switch {
	case j.Fuzzer.Out == "" && j.Standalone:
		return project.Usagef("name the directory for the new inputs with -o")
	case j.Fuzzer.Out == "" && (j.Attach || j.Targets.Overrides.Program != ""):
		return project.Usagef("name the fuzzer's output directory with -o")
	case j.Attach && (j.Fuzzer.Binary != "" || len(j.Fuzzer.Args) > 0):
		return project.Usagef("--attach starts no fuzzer, so it takes no --fuzz-binary or --fuzz-arg")
	case j.Duration < 0 || j.Plateau < 0 || j.MaxOutage < 0 || j.MaxAttempts < 0 || j.Questions.MaxPromptTokens < 0 || j.Targets.Jobs < 0:
		return project.Usagef("--time, --plateau, --max-outage, --max-attempts, --max-prompt-tokens and --jobs cannot be negative")
	case j.StatsInterval < 100*time.Millisecond:
		return project.Usagef("--stats-interval must be at least 100ms")
	case !(j.CPUShare >= 0.001 && j.CPUShare <= 1024):
		return project.Usagef("--cpu-share must be between 0.001 and 1024")
	}
	if err := engines.CheckName(j.Fuzzer.Name); err != nil {
		return project.UsageError{Err: err}
	}
	return nil
}

// Target returns the job's one target. It keeps a campaign from being spent on old
// code unawares: run and replay build only their own variants.
func (j *Job) Target(ctx context.Context) (project.Target, error) {
	target, err := j.Targets.One()
	for _, variant := range []builder.Variant{builder.AFL, builder.Coverage, builder.LibFuzzer} {
		if err == nil && target.Build != nil && builder.Outdated(ctx, *target.Build, variant, target.BuildDir) {
			j.Targets.Notify.Notef("warning: the %s build is out of date, and may show bugs that are fixed: run `branchflip build` first", variant)
			break
		}
	}
	return target, err
}

// parts are what a job has opened. A fuzzer that runs alone has no target and no solver.
type parts struct {
	*Job
	subject   project.Target
	out       string // the fuzzer's directory
	results   *results
	target    *runner.Target // the coverage binary
	solver    *attempt.Solver
	kinds     []string // of ask
	hasPython bool
	engine    engines.Engine
	collector *findings.Collector
}

// Run runs or resumes the campaign, until its duration or ctx ends or the fuzzer
// stops. It returns the statistics that it wrote last, whose Err the caller must report.
func (j *Job) Run(ctx context.Context, target project.Target) (none Stats, err error) {
	p := &parts{Job: j, subject: target}
	if err := p.chooseKinds(ctx); err != nil {
		return none, err
	}
	fuzzer, seeds, err := j.prepare(target)
	if err != nil {
		return none, err
	}
	if j.Questions.Aim, err = j.Aim.For(ctx, target); err != nil {
		return none, err
	}
	corpus, err := project.OpenSeeds(seeds)
	if err != nil {
		return none, err
	}
	defer corpus.Close()
	p.out = fuzzer.Out
	if p.results, err = openResults(j.Results); err != nil { // which also keeps a second run out
		return none, err
	}
	defer p.results.close()
	if j.Model != nil {
		if p.target, err = j.Targets.Open(ctx, target); err != nil {
			return none, err
		}
		defer p.target.Close()
		if p.solver, err = j.openSolver(target, p.results.Spent); err != nil {
			return none, err
		}
		defer p.solver.Close()
		if j.Targets.NoSandbox {
			j.Notify.Notef("answers run uncontained (--no-sandbox)")
		}
	}
	fuzzer.Seeds, fuzzer.Notify, j.Questions.Sources = corpus.Seeds, j.Notify, target.Sources()
	if p.collector, err = j.Findings.Collector(target, fuzzer, p.target, j.Notify); err != nil {
		return none, err
	}
	if j.Standalone {
		p.engine = engines.OpenDirectory(fuzzer.Out, corpus.Seeds)
	} else if p.engine, err = engines.Open(fuzzer); err != nil {
		return none, err
	}
	defer p.engine.Close()
	if j.Model == nil {
		return p.runAlone(ctx)
	}
	return p.runWithSolver(ctx)
}

// chooseKinds settles the kinds of ask. Only one that the user has named is an error if it cannot be used.
func (p *parts) chooseKinds(ctx context.Context) error {
	if p.Model == nil || p.Model.IsBuiltin() {
		if p.kinds = []string{attempt.BranchName}; len(p.Asks) > 0 && !slices.Equal(slices.Compact(p.Asks), p.kinds) {
			return project.Usagef("builtin can answer only --asks branch: name a language model with --model")
		}
		return nil
	}
	noPython := python.Check(ctx)
	p.hasPython = noPython == nil
	for _, kind := range attempt.Kinds {
		switch wide := attempt.Wides[kind]; {
		case len(p.Asks) > 0 && !slices.Contains(p.Asks, kind):
		case len(p.Asks) == 0 && !p.Aim.IsZero() && wide != nil && !wide.FollowsAim:
		case wide == nil || !wide.Sampled || p.hasPython:
			p.kinds = append(p.kinds, kind)
		case len(p.Asks) > 0:
			return fmt.Errorf("--asks %s: %w", kind, noPython)
		default:
			p.Notify.Notef("the ask %s is left out: %v", kind, noPython)
		}
	}
	return nil
}

// prepare completes the fuzzer's options from the target, and returns the paths of its starting seeds.
func (j *Job) prepare(target project.Target) (fuzzer engines.Options, seeds []string, err error) {
	if fuzzer, seeds = j.Fuzzer, target.Corpus; j.Standalone {
		return fuzzer, append(slices.Clone(seeds), fuzzer.Out), j.prepareDirectory(seeds)
	} else if j.Attach {
		if fuzzer.Name != engines.LibFuzzer {
			seeds = nil
		}
		fuzzer.Target = j.Targets.RunnerConfig(target)
	} else if fuzzer, err = fuzzer.ForTarget(j.Targets, target); err != nil {
		return fuzzer, nil, err
	}
	if fuzzer.Out == "" {
		fuzzer.Out, fuzzer.Corpus = target.CampaignDir(), target.Generated
		if seeds = target.SeedPaths(); fuzzer.Name != engines.LibFuzzer {
			seeds = append(seeds, target.Corpus...)
		}
		err = project.MakeStateDir(target.StateDir)
	} else if !j.Attach {
		err = builder.LeaveOut(fuzzer.Out)
	}
	j.Results = cmp.Or(j.Results, filepath.Join(fuzzer.Out, "results"))
	fuzzer.Jobs, fuzzer.LogDir = j.Targets.Jobs, j.LogDir()
	return fuzzer, seeds, cmp.Or(err, builder.LeaveOut(j.Results))
}

// LogDir returns where the fuzzer's logs are, once Results is set.
func (j *Job) LogDir() string { return filepath.Join(j.Results, "fuzzer") }

// prepareDirectory makes a Standalone job's directory. The results are hidden in it, where fuzzers take nothing for a seed.
func (j *Job) prepareDirectory(corpus []string) error {
	if err := project.CheckOutside(j.Fuzzer.Out, corpus); err != nil {
		return err
	}
	j.Results = cmp.Or(j.Results, filepath.Join(j.Fuzzer.Out, ".results"))
	return cmp.Or(os.MkdirAll(j.Fuzzer.Out, 0o777), builder.LeaveOut(j.Results))
}

// openSolver adds the target's dictionary. spent is what earlier runs have used of the budgets.
func (j *Job) openSolver(target project.Target, spent model.Spend) (*attempt.Solver, error) {
	config := *j.Model
	if target.Dict != "" {
		words, err := builtin.ReadDictionary(target.Dict)
		if err != nil {
			return nil, err
		}
		config.Dictionary = slices.Concat(config.Dictionary, words)
	}
	return attempt.Open(config, model.Options{Spent: spent, Warn: func(message string) { j.Targets.Notify.Notef("warning: %s", message) }})
}
