package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/engines"
	"branchflip/internal/project"
	"branchflip/questions"
)

func newFuzzCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fuzz",
		Short: "Run AFL++ or libFuzzer, and feed it answers to the branches it cannot flip",
		Long: `Start a fuzzer, or join one, and follow its queue with the coverage binary. A model is
asked for inputs with branch outcomes that none has had, in the kind of ask that has
lately found the most per token. Answers that flip their branch or add coverage become
seeds. The same command resumes a campaign.

A target that branchflip built needs no --fuzz-binary, and any in a config no -o.
Crashes become findings, and make the exit status 3. Otherwise it is 1 if the model
was failing when the run ended.`,
		Example: `  branchflip fuzz --target parser --time 1h
  branchflip fuzz -o out --fuzz-binary ./target_afl --time 1h
  branchflip fuzz -o out --attach --asks branch --model r1-fuzz-7b --base-url http://127.0.0.1:8000/v1`,
		Args: cobra.NoArgs,
	}
	job, flags := &campaign.Job{Targets: addTargetFlags(cmd), Findings: addFindingFlags(cmd)}, cmd.Flags()
	flags.Lookup("jobs").Usage = "fuzzer processes, and inputs to measure at once (default: one fuzzer)"
	flags.StringVarP(&job.Fuzzer.Out, "output", "o", "", "the fuzzer's output `directory` (default: .branchflip/campaigns/TARGET)")
	flags.StringVar(&job.Fuzzer.Binary, "fuzz-binary", "", "the target's `binary` as built with afl-clang-fast or -fsanitize=fuzzer")
	flags.BoolVar(&job.Attach, "attach", false, "join a fuzzer that someone else runs in the output directory")
	flags.StringVar(&job.Fuzzer.Name, "engine", "", "`name` of the fuzzer, afl or libfuzzer (default: that of the binary, else afl)")
	flags.StringArrayVar(&job.Fuzzer.Args, "fuzz-arg", nil, "`argument` for the fuzzer; give paths in full (repeatable)")
	flags.StringVar(&job.Results, "results", "", "`directory` for statistics and questions (default: OUTPUT/results)")
	flags.DurationVar(&job.Duration, "time", 0, "how long to run (default: until interrupted)")
	flags.DurationVar(&job.Plateau, "plateau", 0, "ask only while the fuzzer has found nothing new for this long")
	flags.DurationVar(&job.MaxOutage, "max-outage", 0, "stop once the model has failed for this long (default: fuzz on, and keep trying)")
	flags.Float64Var(&job.CPUShare, "cpu-share", campaign.DefaultCPUShare, "most `cores` to spend on making questions and running answers")
	completeWith(cmd, "engine", engines.AFL, engines.LibFuzzer)
	return runsCampaign(cmd, job)
}

// runsCampaign makes a command run a job, and adds the flags that say what to ask of whom.
func runsCampaign(cmd *cobra.Command, job *campaign.Job) *cobra.Command {
	models, flags := addModelFlags(cmd), cmd.Flags()
	flags.Lookup("max-tokens").Usage = "output limit of a reply, reasoning included (default 2048 about a branch, else 8192)"
	flags.StringSliceVar(&job.Asks, "asks", nil, "`kinds` of ask, of "+strings.Join(attempt.Kinds, ", ")+" (default: all; gaps and branch with an aim; branch for builtin)")
	flags.DurationVar(&job.StatsInterval, "stats-interval", campaign.DefaultStatsInterval, "how often to write the results")
	flags.IntVar(&job.MaxAttempts, "max-attempts", 0, "most asks about one question (default 4, or 64 for builtin)")
	flags.IntVar(&job.Questions.MaxPromptTokens, "max-prompt-tokens", questions.DefaultMaxPromptTokens, "token budget of a prompt")
	flags.BoolVar(&job.Questions.All, "all", false, "also ask the questions that junk flips or that no input can steer")
	addAimFlags(cmd, &job.Aim)
	template := flags.String("template", "", "template `file` of the prompts about a branch (see questions --print-template)")
	asJSON := flags.Bool("json", false, "print the final statistics as JSON")
	completeWith(cmd, "asks", attempt.Kinds...)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := job.Check(); err != nil {
			return err
		} else if job.Questions.Template, err = project.ReadTemplate(*template); err != nil {
			return err
		}
		solver, err := models.config(job.Targets)
		if job.Model = &solver; err != nil {
			return err
		}
		target, err := job.Target(cmd.Context())
		if err != nil {
			return err
		}
		display := showStatus(job)
		stats, err := job.Run(cmd.Context(), target)
		if display.clear(); err != nil {
			return err
		} else if *asJSON {
			err = printJSON(stats)
		} else {
			printCampaign(stats, job.Results)
		}
		return cmp.Or(err, exitStatus(job.Findings, stats.Err()))
	}
	return cmd
}
