package main

import (
	"github.com/spf13/cobra"

	"branchflip/internal/store"
	"branchflip/rewards"
)

func newRewardExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain --questions FILE --id ID (--response FILE | --input FILE)",
		Short: "Show where one answer left the path, what the condition compared, and where the run ended",
		Example: `  branchflip reward explain --questions questions.jsonl --id 3f2a9c0e1b7d4a55 --response reply.txt
  echo 'print 1;' | branchflip reward explain --questions questions.jsonl --id 3f2a9c0e1b7d4a55 --input -`,
		Args: cobra.NoArgs,
	}
	targets, preset, flags := addTargetFlags(cmd), addPresetFlag(cmd), cmd.Flags()
	questionsPath := flags.String("questions", "", "questions `file`")
	id := flags.String("id", "", "the question's id")
	responsePath := flags.String("response", "", "`file` with a model's whole reply, or - for standard input")
	inputPath := flags.String("input", "", "`file` with a bare input, or - for standard input")
	asJSON := flags.Bool("json", false, "print the verdict as JSON")
	_ = cmd.MarkFlagRequired("questions")
	_ = cmd.MarkFlagRequired("id")
	cmd.MarkFlagsOneRequired("response", "input")
	cmd.MarkFlagsMutuallyExclusive("response", "input")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := openInput(*responsePath + *inputPath)
		if err != nil {
			return err
		}
		defer func() { _ = in.Close() }()
		data, err := store.ReadAll(in, *responsePath+*inputPath, 64, "an answer")
		if err != nil {
			return err
		}
		response := string(data)
		if *inputPath != "" {
			response = rewards.Format(data)
		}
		book, err := openBook(cmd.Context(), *questionsPath, targets)
		if err != nil {
			return err
		}
		defer book.Close()
		verdict, err := book.Explain(cmd.Context(), *id, response, *preset)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(struct {
				*rewards.Verdict
				Feedback string `json:"feedback"`
			}{verdict, verdict.Feedback()})
		}
		printVerdict(verdict)
		return nil
	}
	return cmd
}

func printVerdict(v *rewards.Verdict) {
	for _, step := range v.Steps {
		state, remark := "MISSED", ""
		if step.Passed {
			state = "passed"
		}
		if step.Free {
			remark = "  (junk passes this too)"
		}
		printf("  %s  %s%s\n", state, step, remark)
	}
	printf("%s\nstatus %s, outcome %s, score %.3g\n", v.Feedback(), v.Status, v.Outcome, v.Score)
}
