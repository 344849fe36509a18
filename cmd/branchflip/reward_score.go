package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"branchflip/internal/project"
	"branchflip/internal/scoring"
	"branchflip/rewards"
)

// presetFlag is a --preset flag that checks its value.
type presetFlag struct{ rewards.Preset }

func (p *presetFlag) String() string { return string(p.Preset) }
func (p *presetFlag) Type() string   { return "name" }
func (p *presetFlag) Set(name string) (err error) {
	p.Preset, err = rewards.ParsePreset(name)
	return err
}

func addPresetFlag(cmd *cobra.Command) *rewards.Preset {
	p := &presetFlag{}
	cmd.Flags().Var(p, "preset", "reward preset: aimed, strict or classic (default: the one that the question was made with)")
	completeWith(cmd, "preset", string(rewards.Aimed), string(rewards.Strict), string(rewards.Classic))
	return &p.Preset
}

func openBook(ctx context.Context, path string, targets *project.Selection) (*scoring.Book, error) {
	in, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	return scoring.OpenBook(ctx, targets, in, path)
}

func newRewardScoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "score --questions FILE --answers FILE",
		Short: "Score a file of answers, one result line each, in order",
		Long:  `Score answers. Each line of the answers is {"id": ..., "response": ...}, with a model's whole reply.`,
		Example: `  branchflip reward score --questions questions.jsonl --answers answers.jsonl
  generate | branchflip reward score --questions questions.jsonl --answers - --preset classic`,
		Args: cobra.NoArgs,
	}
	targets, preset := addTargetFlags(cmd), addPresetFlag(cmd)
	questionsPath := cmd.Flags().String("questions", "", "questions `file`")
	answersPath := cmd.Flags().String("answers", "", "answers `file`, or - for standard input")
	_ = cmd.MarkFlagRequired("questions")
	_ = cmd.MarkFlagRequired("answers")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		answers, err := openInput(*answersPath)
		if err != nil {
			return err
		}
		defer func() { _ = answers.Close() }()
		book, err := openBook(cmd.Context(), *questionsPath, targets)
		if err != nil {
			return err
		}
		defer book.Close()
		var bar progress
		var totals rewards.Totals
		showBar := !term.IsTerminal(int(os.Stdout.Fd()))
		err = book.WriteResults(cmd.Context(), answers, *answersPath, *preset, os.Stdout, func(r rewards.Result) {
			if totals.Add(r); showBar {
				bar.update("Scoring", totals.Answers, -1)
			}
		})
		if bar.clear(); err == nil {
			notef("%s", describeTotals(totals))
		}
		return err
	}
	return cmd
}

func describeTotals(t rewards.Totals) string {
	var parts []string
	for _, status := range []rewards.Status{rewards.Inverted, rewards.Reached, rewards.Missed, rewards.Copied, rewards.Malformed} {
		parts = append(parts, fmt.Sprintf("%d %s", t.Statuses[status], status))
	}
	return fmt.Sprintf("%s, mean score %.3f: %s; %d undecided, %d flaky", counted(t.Answers, "answer"), t.Mean(), strings.Join(parts, ", "), t.Undecided, t.Flaky)
}
