package attempt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"branchflip/internal/clip"
	"branchflip/internal/model"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// A Branch asks for one input that flips a question's branch.
type Branch struct {
	Question *questions.Question
	// Attempt counts the earlier requests about the question, with or without
	// History. A heuristic gives the same answer to the same attempt.
	Attempt int
	// History has earlier tries, oldest first. A language model is shown the last
	// ShownTurns, if they fit its context; a heuristic repeats none of them.
	History []Turn
	// Score runs the answer in a reply.
	Score func(ctx context.Context, response string) (*rewards.Verdict, error)
}

// A Turn is an earlier reply, and the feedback on it.
type Turn struct{ Response, Feedback string }

// A Record is what is kept of a reply and of the verdict on it.
type Record struct {
	Reply    model.Reply    `json:"reply"`
	Status   rewards.Status `json:"status"`
	Outcome  runner.Outcome `json:"outcome"`
	Feedback string         `json:"feedback"`
	// Passed says of each of the question's waypoints whether the input passed it.
	Passed []bool `json:"waypoints_passed,omitempty"`
}

// Turn returns the record as a part of a later History.
func (r Record) Turn() Turn { return Turn{r.Reply.Text, r.Feedback} }

// Truncated reports whether the output limit came before the end of an answer.
func (r Record) Truncated() bool { return r.Reply.Truncated && r.Status == rewards.Malformed }

// Ask gets one answer and scores it. [Triage] sorts its error.
func (b Branch) Ask(ctx context.Context, s *Solver) (Record, *rewards.Verdict, error) {
	reply, err := b.reply(ctx, s)
	if err != nil {
		return Record{}, nil, err
	}
	v, err := b.Score(ctx, reply.Text)
	if err != nil {
		return Record{}, nil, fmt.Errorf("scoring an answer to question %s: %w", b.Question.ID, err)
	}
	r := Record{Reply: reply, Status: v.Status, Outcome: v.Outcome, Feedback: v.Feedback(), Passed: v.Passed()}
	if r.Truncated() {
		r.Feedback = "The reply reached the output limit before its answer. Reason more briefly."
	}
	return r, v, nil
}

func (b Branch) reply(ctx context.Context, s *Solver) (model.Reply, error) {
	if s.client == nil {
		return model.Reply{Text: b.guess(s.heuristic), FinishReason: "stop"}, ctx.Err()
	}
	return Fit(func() (model.Reply, error) { return s.client.Complete(ctx, b.prompt()) }, func() bool {
		had := len(b.History) > 0
		b.History = nil
		return had
	})
}

// guess skips the answers that were tried.
func (b Branch) guess(heuristic Heuristic) (text string) {
	for skipped := range len(b.History) + 1 {
		text = rewards.Format(heuristic(b.Question, b.Attempt+skipped))
		if !slices.ContainsFunc(b.History, func(t Turn) bool { return t.Response == text }) {
			break
		}
	}
	return text
}

// A history must not crowd the code out of a small model's context.
const (
	ShownTurns = 2
	shownBytes = 2048
)

func (b Branch) prompt() []model.Message {
	messages := slices.Clone(b.Question.Prompt)
	for _, turn := range b.History[max(0, len(b.History)-ShownTurns):] {
		messages = append(messages,
			model.Message{Role: "assistant", Content: clip.Ends(answerOf(turn.Response), shownBytes, " [...] ")},
			model.Message{Role: "user", Content: clip.Ends(turn.Feedback, shownBytes, " [...] ") + " Try a different input, in the same format."})
	}
	return messages
}

// answerOf drops a response's reasoning.
func answerOf(response string) string {
	if input, err := rewards.Extract(response); err == nil {
		return rewards.Format(input)
	} else if program := new(rewards.ProgramError); errors.As(err, &program) {
		return "<answer encoding=\"python\">\n" + program.Source + "\n</answer>"
	}
	if response == "" {
		return "(no reply)" // some servers refuse an empty message
	}
	return response
}
