package main

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"branchflip/internal/attempt"
	"branchflip/internal/builder"
	"branchflip/internal/campaign"
	"branchflip/internal/engines"
	"branchflip/internal/model"
	"branchflip/internal/project"
	"branchflip/internal/triage"
	"branchflip/questions"
)

// fuzzFlags describe a campaign.
type fuzzFlags struct {
	targets      *project.Selection
	engine       engines.Options
	campaign     campaign.Options
	results      string
	findings     *triage.Session
	attach       bool
	templatePath string
	// until, if set, ends the campaign early.
	until func(campaign.Stats) bool
}

func newFuzzCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fuzz",
		Short: "Run AFL++ or libFuzzer, and feed it answers to the branches it cannot flip",
		Long: `Start a fuzzer, or join one, and follow its queue with the coverage binary. Branch
outcomes that no input has had become questions, and answers that flip their branch
or add coverage become seeds. The same command resumes a campaign.

A target that branchflip built needs no --fuzz-binary, and any in a config no -o.
Crashes become findings, and make the exit status 3.`,
		Example: `  branchflip fuzz --target parser --time 1h
  branchflip fuzz -o out --fuzz-binary ./target_afl --time 1h
  branchflip fuzz -o out --attach --model r1-fuzz-7b --base-url http://127.0.0.1:8000/v1`,
		Args: cobra.NoArgs,
	}
	f, models, flags := &fuzzFlags{targets: addTargetFlags(cmd), findings: addFindingFlags(cmd)}, addModelFlags(cmd), cmd.Flags()
	flags.Lookup("jobs").Usage = "fuzzer processes, and inputs to measure at once (default: one fuzzer)"
	flags.StringVarP(&f.engine.Out, "output", "o", "", "the fuzzer's output `directory` (default: .branchflip/campaigns/TARGET)")
	flags.StringVar(&f.engine.Binary, "fuzz-binary", "", "the target's `binary` as built with afl-clang-fast or -fsanitize=fuzzer")
	flags.BoolVar(&f.attach, "attach", false, "join a fuzzer that someone else runs in the output directory")
	flags.StringVar(&f.engine.Name, "engine", "", "`name` of the fuzzer, afl or libfuzzer (default: that of the binary, else afl)")
	flags.StringArrayVar(&f.engine.Args, "fuzz-arg", nil, "`argument` for the fuzzer; give paths in full (repeatable)")
	flags.StringVar(&f.results, "results", "", "`directory` for statistics and questions (default: OUTPUT/results)")
	flags.DurationVar(&f.campaign.Duration, "time", 0, "how long to run (default: until interrupted)")
	flags.DurationVar(&f.campaign.StatsInterval, "stats-interval", campaign.DefaultStatsInterval, "how often to write the results")
	flags.DurationVar(&f.campaign.Plateau, "plateau", 0, "ask only while the fuzzer has found nothing new for this long")
	flags.IntVar(&f.campaign.MaxAttempts, "max-attempts", 0, "most asks about one question (default 4, or 64 for builtin)")
	flags.Float64Var(&f.campaign.CPUShare, "cpu-share", campaign.DefaultCPUShare, "most `cores` to spend on making questions and running answers")
	flags.IntVar(&f.campaign.Questions.MaxPromptTokens, "max-prompt-tokens", questions.DefaultMaxPromptTokens, "token budget of a prompt")
	flags.BoolVar(&f.campaign.Questions.All, "all", false, "also ask the questions that junk flips or that no input can steer")
	flags.StringVar(&f.templatePath, "template", "", "prompt template `file` (see questions --print-template)")
	asJSON := flags.Bool("json", false, "print the final statistics as JSON")
	completeWith(cmd, "engine", engines.AFL, engines.LibFuzzer)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := f.check(); err != nil {
			return err
		}
		if _, err := models.config(f.targets); err != nil { // before a build
			return err
		}
		target, err := f.targets.One()
		if err != nil {
			return err
		}
		warnIfOutdated(cmd.Context(), target)
		stats, err := f.run(cmd.Context(), target, models.opener(f.targets, target))
		if err != nil {
			return err
		} else if *asJSON {
			err = printJSON(stats)
		} else {
			printCampaign(stats, f.results)
		}
		return cmp.Or(err, verdict(f.findings))
	}
	return cmd
}

// warnIfOutdated keeps a campaign from being spent on old code unawares: run and replay build only their own variants.
func warnIfOutdated(ctx context.Context, target project.Target) {
	for _, variant := range []builder.Variant{builder.AFL, builder.Coverage, builder.LibFuzzer} {
		if target.Build != nil && builder.Outdated(ctx, *target.Build, variant, target.BuildDir) {
			notef("warning: the %s build is out of date, and may show bugs that are fixed: run `branchflip build` first", variant)
			return
		}
	}
}

func (f *fuzzFlags) check() error {
	c := &f.campaign
	switch {
	case f.engine.Out == "" && (f.attach || f.targets.Overrides.Program != ""):
		return usagef("name the fuzzer's output directory with -o")
	case f.attach && (f.engine.Binary != "" || len(f.engine.Args) > 0):
		return usagef("--attach starts no fuzzer, so it takes no --fuzz-binary or --fuzz-arg")
	case c.Duration < 0 || c.Plateau < 0 || c.MaxAttempts < 0 || c.Questions.MaxPromptTokens < 0 || f.targets.Jobs < 0:
		return usagef("--time, --plateau, --max-attempts, --max-prompt-tokens and --jobs cannot be negative")
	case c.StatsInterval < 100*time.Millisecond:
		return usagef("--stats-interval must be at least 100ms")
	case !(c.CPUShare >= 0.001 && c.CPUShare <= 1024):
		return usagef("--cpu-share must be between 0.001 and 1024")
	}
	if err := engines.CheckName(f.engine.Name); err != nil {
		return usageError{Err: err}
	}
	var err error
	c.Questions.Template, err = project.ReadTemplate(f.templatePath)
	return err
}

// opener returns the way to open the solver, which also gets the target's dictionary.
func (m *modelFlags) opener(targets *project.Selection, target project.Target) func(spent model.Spend) (*attempt.Solver, error) {
	if target.Dict != "" {
		m.dictionaries = append(m.dictionaries, target.Dict)
	}
	return func(spent model.Spend) (*attempt.Solver, error) { return m.open(targets, spent) }
}

// prepare completes the engine's options from the target, and returns the paths of its starting seeds.
func (f *fuzzFlags) prepare(target project.Target) (engine engines.Options, seeds []string, err error) {
	if engine, seeds = f.engine, target.Corpus; f.attach {
		if engine.Name != engines.LibFuzzer {
			seeds = nil
		}
		engine.Target = f.targets.RunnerConfig(target)
	} else if engine, err = engine.ForTarget(f.targets, target); err != nil {
		return engine, nil, err
	}
	if engine.Out == "" {
		engine.Out, engine.Corpus = target.CampaignDir(), target.Generated
		if seeds = target.SeedPaths(); engine.Name != engines.LibFuzzer {
			seeds = append(seeds, target.Corpus...)
		}
		err = project.MakeStateDir(target.StateDir)
	}
	f.results = cmp.Or(f.results, filepath.Join(engine.Out, "results"))
	if f.engine.Out != "" && !f.attach {
		err = builder.LeaveOut(engine.Out)
	}
	err = cmp.Or(err, builder.LeaveOut(f.results))
	engine.Jobs, engine.LogDir = f.targets.Jobs, filepath.Join(f.results, "fuzzer")
	return engine, seeds, err
}

// run runs a campaign, or the fuzzer alone if there is no way to open a solver.
func (f *fuzzFlags) run(ctx context.Context, target project.Target, open func(spent model.Spend) (*attempt.Solver, error)) (none campaign.Stats, err error) {
	options, display := f.campaign, newStatusDisplay()
	defer display.clear()
	engine, seeds, err := f.prepare(target)
	if err != nil {
		return none, err
	}
	corpus, err := project.OpenSeeds(seeds)
	if err != nil {
		return none, err
	}
	defer corpus.Close()
	engine.Seeds, engine.Notify, options.Notify = corpus.Seeds, display.note, display.note
	results, err := campaign.OpenResults(f.results) // which also keeps a second run out
	if err != nil {
		return none, err
	}
	defer results.Close()
	if open != nil {
		if options.Target, err = f.targets.Open(ctx, target); err != nil {
			return none, err
		}
		defer options.Target.Close()
		if options.Solver, err = open(results.Spent()); err != nil {
			return none, err
		}
		defer options.Solver.Close()
		if f.targets.NoSandbox {
			display.note("answers run uncontained (--no-sandbox)")
		}
	}
	if options.Findings, err = f.findings.Collector(target, engine, options.Target, display.note); err != nil {
		return none, err
	}
	if options.Engine, err = engines.Open(engine); err != nil {
		return none, err
	}
	defer options.Engine.Close()
	options.Questions.Sources = target.Sources()
	options.Status = func(stats campaign.Stats) bool {
		display.show(stats)
		return f.until == nil || !f.until(stats)
	}
	if open == nil {
		return campaign.RunAlone(ctx, options)
	}
	return campaign.Run(ctx, results, options)
}
