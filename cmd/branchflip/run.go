package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"branchflip/internal/campaign"
	"branchflip/internal/config"
	"branchflip/internal/everyday"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/internal/toolchain"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [NAME]",
		Short: "Build a target and fuzz it until the first finding",
		Long: `Build a target, replay its findings, and fuzz it with libFuzzer and the sanitizers.
Seeds come from NAME_seed_corpus/ or NAME_inputs/, and the corpus is kept for the next run.
With --model, or a model in the config, the question loop of fuzz runs beside the fuzzer.
An aim such as --diff also starts it, with the built-in solver if there is no model.

The exit status is 3 if a bug was met, and 0 if the time ran out or Ctrl-C came first.`,
		Example: `  branchflip run parser --time 10m
  branchflip run parser --keep-going --model builtin`,
		Args: cobra.MaximumNArgs(1),
	}
	r, models, flags := &everyday.Job{}, addModelFlags(cmd), cmd.Flags()
	r.Targets, r.Findings = addTargetFlags(cmd), addFindingFlags(cmd)
	r.StatsInterval = campaign.DefaultStatsInterval
	describeFuzzLimits(cmd)
	flags.Lookup("jobs").Usage = "fuzzer processes (default 1)"
	flags.Lookup("model").Usage, flags.Lookup("model").DefValue = "`name` of a model, or builtin (default: the config's first model, else none)", ""
	flags.Lookup("dict").Usage = "dictionary `file`, in place of the target's"
	_ = flags.MarkHidden("program")
	flags.DurationVar(&r.Duration, "time", 0, "how long to fuzz (default: until a finding or Ctrl-C)")
	flags.BoolVar(&r.KeepGoing, "keep-going", false, "go on after a finding")
	noModel := flags.Bool("no-model", false, "fuzz without the config's model")
	flags.StringVar(&r.Fuzzer.Binary, "fuzz-binary", "", "a libFuzzer `binary` that you built, in place of building one")
	flags.StringArrayVar(&r.Fuzzer.Args, "fuzz-arg", nil, "`argument` for libFuzzer; give paths in full (repeatable)")
	flags.Float64Var(&r.CPUShare, "cpu-share", campaign.DefaultCPUShare, "most `cores` to spend on making questions and running answers")
	addAimFlags(cmd, &r.Aim)
	asJSON := flags.Bool("json", false, "print the statistics and the findings as JSON")
	cmd.MarkFlagsMutuallyExclusive("model", "no-model")
	cmd.ValidArgsFunction, _ = cmd.GetFlagCompletionFunc("target")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if r.Targets.Overrides.Program != "" {
			return usagef("run needs a %s: write one with `branchflip init`, or use fuzz for binaries of your own", config.FileName)
		}
		if *noModel && !r.Aim.IsZero() {
			return usagef("only a model can be aimed: leave out --no-model, or pass --model builtin")
		}
		if len(models.dictionaries) > 1 {
			return usagef("libFuzzer takes one --dict")
		}
		r.Targets.Names, r.ModelOptional = append(r.Targets.Names, names...), !flags.Changed("model")
		r.Dict, models.dictionaries = cmp.Or(models.dictionaries...), nil
		home, err := r.Targets.Project()
		if err = cmp.Or(r.Check(), err); err != nil {
			return err
		}
		useDefault := r.ModelOptional && !*noModel && models.takeFirst(home)
		if solver, err := models.config(r.Targets); err != nil {
			return err
		} else if useDefault || !r.ModelOptional || !r.Aim.IsZero() {
			r.Model = &solver
		}
		target, err := r.Build(cmd.Context())
		if err != nil {
			return err
		}
		display := showStatus(&r.Job)
		stats, err := r.Run(cmd.Context(), target)
		if display.clear(); err != nil {
			return err
		} else if *asJSON {
			err = printJSON(map[string]any{
				"version": findings.Version, "statistics": stats, "findings": findings.WithPaths(r.Findings.Met()), "warnings": append([]string{}, r.Warnings...),
			})
		} else {
			printRun(r, stats, target)
		}
		return cmp.Or(err, exitStatus(r.Findings, stats.Err()))
	}
	return cmd
}

// describeFuzzLimits gives the limits' flags the defaults that they have under libFuzzer.
func describeFuzzLimits(cmd *cobra.Command) {
	cmd.Flags().Lookup("timeout").Usage = "time that one input may take (default 10s)"
	cmd.Flags().Lookup("memory-mb").Usage = "memory that the target may use, in MiB (default 2048)"
}

func printRun(r *everyday.Job, stats campaign.Stats, target project.Target) {
	met := r.Findings.Met()
	if stats.Model != "" {
		printCampaign(stats, r.Results)
	} else if stats.Executions != nil {
		printf("%s\n", stats.Line())
	}
	for _, f := range met {
		printf("\n%s", f.Describe(nearby))
	}
	if stats.Unreproduced > 0 {
		notef("note: %s failed in the fuzzer but not alone; see %s", counted(stats.Unreproduced, "input"), nearby(everyday.LastArtifacts(target)))
	}
	name := toolchain.Quote(target.Name)
	if len(met) > 0 {
		notef("\nNext: fix the bug and run `branchflip replay %s`, or look for others with `branchflip run %[1]s --keep-going`.", name)
		notef("`branchflip report %s` shows it with its source.", toolchain.Quote(nearby(cmp.Or(r.Results, stats.FindingsDir))))
	} else if r.Findings.Lost() != nil {
		return
	} else if len(target.Launcher) == 0 {
		notef("No findings. Next: `branchflip build %s && branchflip cover --target %[1]s` shows what the corpus reaches.", name)
	} else {
		notef("No findings. The corpus is in %s.", nearby(target.Generated))
	}
}
