package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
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
	p := &presetFlag{rewards.Strict}
	cmd.Flags().Var(p, "preset", "reward preset: strict or classic")
	completeWith(cmd, "preset", string(rewards.Strict), string(rewards.Classic))
	return &p.Preset
}

// questionBook is a file of questions, with the targets that score them.
type questionBook struct {
	path    string
	truths  map[string]*questions.Truth
	targets map[string]*runner.Target // by the name in the questions
	opened  []*runner.Target
}

// openBook reads questions and starts their targets. If only one target is
// named, all questions go to it, whatever they call theirs.
func openBook(ctx context.Context, path string, flags *project.Selection) (_ *questionBook, err error) {
	named, err := flags.All()
	if err != nil {
		return nil, err
	}
	in, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	book := &questionBook{path: path, truths: map[string]*questions.Truth{}, targets: map[string]*runner.Target{}}
	for q, err := range questions.Read(in, path) {
		if err == nil {
			err = book.add(ctx, q, named, flags)
		}
		if err != nil {
			book.close()
			return nil, err
		}
	}
	return book, nil
}

func (b *questionBook) add(ctx context.Context, q *questions.Question, named []project.Target, flags *project.Selection) error {
	truth, err := questions.ParseTruth(q.GroundTruth)
	if err != nil {
		return fmt.Errorf("%s: question %s: %w", b.path, q.ID, err)
	}
	if b.truths[q.ID] = truth; b.targets[truth.Target] != nil {
		return nil
	}
	if len(named) == 1 && len(b.opened) == 1 {
		b.targets[truth.Target] = b.opened[0]
		return nil
	}
	for _, target := range named {
		if target.Name == truth.Target || len(named) == 1 {
			opened, err := flags.Open(ctx, target)
			if err == nil {
				b.targets[truth.Target], b.opened = opened, append(b.opened, opened)
			}
			return err
		}
	}
	return fmt.Errorf("%s: question %s is about the target %q, which is not among %q: add it to the config",
		b.path, q.ID, truth.Target, project.TargetNames(named))
}

func (b *questionBook) item(id, response string) (rewards.Item, error) {
	truth := b.truths[id]
	if truth == nil {
		return rewards.Item{}, fmt.Errorf("%s has no question with the id %q: pass the questions that were answered", b.path, id)
	}
	return rewards.Item{Target: b.targets[truth.Target], Truth: truth, Response: response}, nil
}

func (b *questionBook) close() {
	for _, target := range b.opened {
		target.Close()
	}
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
		defer book.close()
		items := func(yield func(rewards.Item, error) bool) {
			for answer, err := range rewards.ReadAnswers(answers, *answersPath) {
				var item rewards.Item
				if err == nil {
					item, err = book.item(answer.ID, *answer.Response)
				}
				if !yield(item, err) {
					return
				}
			}
		}
		var bar progress
		var totals rewards.Totals
		out, showBar, goroutines := json.NewEncoder(os.Stdout), !term.IsTerminal(int(os.Stdout.Fd())), 1
		for _, target := range book.opened {
			goroutines = max(goroutines, target.Capacity())
		}
		err = rewards.ScoreAll(cmd.Context(), items, *preset, goroutines, func(v *rewards.Verdict) error {
			if totals.Add(v.Result); showBar {
				bar.update("Scoring", totals.Answers, -1)
			}
			return out.Encode(v.Result)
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
