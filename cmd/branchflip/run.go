package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/campaign"
	"branchflip/internal/config"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/internal/triage"
)

// runFlags describe everyday fuzzing, which is a campaign with most choices made.
type runFlags struct {
	campaign.Job
	models                     *modelFlags
	keepGoing, noModel, asJSON bool
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [NAME]",
		Short: "Build a target and fuzz it until the first finding",
		Long: `Build a target, replay its findings, and fuzz it with libFuzzer and the sanitizers.
Seeds come from NAME_seed_corpus/ or NAME_inputs/, and the corpus is kept for the next run.
With --model, or a model in the config, the question loop of fuzz runs beside the fuzzer.

The exit status is 3 if a bug was met, and 0 if the time ran out or Ctrl-C came first.`,
		Example: `  branchflip run parser --time 10m
  branchflip run parser --keep-going --model builtin`,
		Args: cobra.MaximumNArgs(1),
	}
	r, flags := &runFlags{models: addModelFlags(cmd)}, cmd.Flags()
	r.Targets, r.Findings = addTargetFlags(cmd), addFindingFlags(cmd)
	r.Fuzzer.Name, r.StatsInterval = engines.LibFuzzer, campaign.DefaultStatsInterval
	describeFuzzLimits(cmd)
	flags.Lookup("jobs").Usage = "fuzzer processes (default 1)"
	flags.Lookup("model").Usage, flags.Lookup("model").DefValue = "`name` of a model, or builtin (default: the config's first model, else none)", ""
	flags.Lookup("dict").Usage = "dictionary `file`, in place of the target's"
	_ = flags.MarkHidden("program")
	flags.DurationVar(&r.Duration, "time", 0, "how long to fuzz (default: until a finding or Ctrl-C)")
	flags.BoolVar(&r.keepGoing, "keep-going", false, "go on after a finding")
	flags.BoolVar(&r.noModel, "no-model", false, "fuzz without the config's model")
	flags.StringVar(&r.Fuzzer.Binary, "fuzz-binary", "", "a libFuzzer `binary` that you built, in place of building one")
	flags.StringArrayVar(&r.Fuzzer.Args, "fuzz-arg", nil, "`argument` for libFuzzer; give paths in full (repeatable)")
	flags.Float64Var(&r.CPUShare, "cpu-share", campaign.DefaultCPUShare, "most `cores` to spend on making questions and running answers")
	flags.BoolVar(&r.asJSON, "json", false, "print the statistics and the findings as JSON")
	cmd.MarkFlagsMutuallyExclusive("model", "no-model")
	cmd.ValidArgsFunction, _ = cmd.GetFlagCompletionFunc("target")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if r.Targets.Overrides.Program != "" {
			return usagef("run needs a %s: write one with `branchflip init`, or use fuzz for binaries of your own", config.FileName)
		}
		if len(r.models.dictionaries) > 1 {
			return usagef("libFuzzer takes one --dict")
		}
		r.Targets.Names, r.StopAtFinding, r.Fuzzer.Once = append(r.Targets.Names, names...), !r.keepGoing, !r.keepGoing
		if err := r.Check(); err != nil {
			return err
		}
		target, err := r.choose(cmd.Context(), flags.Changed("model"))
		if err != nil {
			return err
		}
		return r.fuzz(cmd.Context(), target)
	}
	return cmd
}

// describeFuzzLimits gives the limits' flags the defaults that they have under libFuzzer.
func describeFuzzLimits(cmd *cobra.Command) {
	cmd.Flags().Lookup("timeout").Usage = "time that one input may take (default 10s)"
	cmd.Flags().Lookup("memory-mb").Usage = "memory that the target may use, in MiB (default 2048)"
}

// choose builds the target, and chooses the model.
func (r *runFlags) choose(ctx context.Context, modelGiven bool) (target project.Target, _ error) {
	files, err := r.Targets.Projects()
	if err != nil {
		return target, err
	} else if len(files) == 0 {
		return target, usagef("there is no %s here or above: write one with `branchflip init`", config.FileName)
	}
	models := project.Home(files, strings.Join(r.Targets.Names, "")).Models
	ask := modelGiven || len(models) > 0 && !r.noModel
	if ask && !modelGiven {
		r.models.given.Name = models[0].Name
	}
	solver, err := r.models.config(r.Targets)
	if err != nil { // before a long build
		return target, err
	}
	var variants []builder.Variant
	if r.Fuzzer.Binary == "" {
		variants = append(variants, builder.LibFuzzer)
	}
	if ask {
		variants = append(variants, builder.Coverage)
	}
	if target, err = r.Targets.Built(ctx, variants...); err != nil {
		return target, err
	}
	if len(r.models.dictionaries) > 0 {
		target.Dict, solver.Dictionary = r.models.dictionaries[0], nil
	}
	switch err := target.CheckProgram(); {
	case target.Build == nil && len(target.Launcher) == 0 && r.Fuzzer.Binary == "":
		return target, usagef("the target %s has only a coverage binary: pass --fuzz-binary, or give it a build section", target.Name)
	case !ask:
	case err == nil:
		r.Model = &solver
		notef("note: asking %s about the branches that the fuzzer cannot flip", r.models.given.Name)
	case modelGiven:
		return target, err
	default:
		notef("note: %s gives no branch data, so it is fuzzed without the model", target.Name)
	}
	return target, nil
}

func (r *runFlags) fuzz(ctx context.Context, target project.Target) error {
	stats := campaign.Stats{Version: campaign.Version, Target: target.Name, State: "not started", FindingsDir: r.Findings.Store(target.StateDir).Dir()}
	// A bug that is still there need not be found again.
	replayed, err := triage.Replay{Targets: r.Targets, Findings: r.Findings, Binary: r.Fuzzer.Binary}.Target(ctx, target, findings.ReplayOptions{Findings: true})
	if err != nil {
		return err
	}
	for _, f := range replayed.Fixed {
		notef("Fixed: %s %s", f.ID, f.Title())
	}
	for _, f := range replayed.Failing {
		notef("Still failing: %s %s", f.ID, f.Title())
	}
	if len(replayed.Failing) == 0 || r.keepGoing {
		notef("Fuzzing %s; Ctrl-C stops it", target.Name)
		display := showStatus(&r.Job)
		stats, err = r.Run(ctx, target)
		if display.clear(); err != nil {
			return err
		}
		// Left in place, they would keep a seed out after its fix.
		err = cmp.Or(os.RemoveAll(lastArtifacts(target)), os.Rename(engines.ArtifactDir(target.CampaignDir()), lastArtifacts(target)))
	}
	return cmp.Or(err, r.print(stats, target), verdict(r.Findings))
}

// lastArtifacts is the directory of the inputs that stopped libFuzzer in the last run.
func lastArtifacts(target project.Target) string {
	return filepath.Join(target.CampaignDir(), "last-artifacts")
}

func (r *runFlags) print(stats campaign.Stats, target project.Target) error {
	met := r.Findings.Met()
	if r.asJSON {
		return printJSON(map[string]any{"version": findings.Version, "statistics": stats, "findings": findings.WithPaths(met)})
	}
	if stats.Model != "" {
		printCampaign(stats, r.Results)
	} else if stats.Executions != nil {
		printf("%s\n", statusLine(stats))
	}
	for _, f := range met {
		printf("\n%s", f.Describe(nearby))
	}
	if stats.Unreproduced > 0 {
		notef("note: %s failed in the fuzzer but not alone; see %s", counted(stats.Unreproduced, "input"), nearby(lastArtifacts(target)))
	}
	name := findings.Quote(target.Name)
	if len(met) > 0 {
		notef("\nNext: fix the bug and run `branchflip replay %s`, or look for others with `branchflip run %[1]s --keep-going`.", name)
	} else if len(target.Launcher) == 0 {
		notef("No findings. Next: `branchflip build %s && branchflip cover --target %[1]s` shows what the corpus reaches.", name)
	} else {
		notef("No findings. The corpus is in %s.", nearby(target.Generated))
	}
	return nil
}
