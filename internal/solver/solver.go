// Package solver puts questions to a language model, or to the built-in solver
// that uses none, behind one interface.
package solver

import (
	"context"
	"slices"

	"branchflip/internal/builtin"
	"branchflip/internal/model"
	"branchflip/questions"
	"branchflip/rewards"
)

// A Solver answers questions. It is safe for concurrent use. Its errors are
// those of [model.Client.Complete].
type Solver interface {
	Solve(ctx context.Context, request Request) (model.Reply, error)
}

// A Request asks for one answer.
type Request struct {
	Question *questions.Question
	// Attempt counts the earlier requests about the question, with or without
	// History. The built-in solver gives the same answer to the same attempt.
	Attempt int
	// History has earlier tries, oldest first. A language model is shown the
	// last few; the built-in solver repeats none of them.
	History []Turn
}

// A Turn is an earlier reply, and the [rewards.Verdict.Feedback] on it.
type Turn struct{ Response, Feedback string }

// Chat returns a solver that asks a language model.
func Chat(completer model.Completer) Solver { return chat{completer} }

type chat struct{ completer model.Completer }

// A history must not crowd the code out of a small model's context.
const shownTurns, shownRunes = 2, 1024

func (c chat) Solve(ctx context.Context, request Request) (model.Reply, error) {
	var messages []model.Message
	for _, m := range request.Question.Prompt {
		messages = append(messages, model.Message(m))
	}
	for _, turn := range request.History[max(0, len(request.History)-shownTurns):] {
		messages = append(messages,
			model.Message{Role: "assistant", Content: shorten(answerOf(turn.Response))},
			model.Message{Role: "user", Content: shorten(turn.Feedback) + " Try a different input, in the same format."})
	}
	return c.completer.Complete(ctx, messages)
}

// answerOf drops a response's reasoning.
func answerOf(response string) string {
	if input, err := rewards.Extract(response); err == nil {
		return rewards.Format(input)
	}
	if response == "" {
		return "(no reply)" // some servers refuse an empty message
	}
	return response
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > shownRunes {
		return string(runes[:shownRunes/2]) + " [...] " + string(runes[len(runes)-shownRunes/2:])
	}
	return text
}

// Builtin returns the solver that uses no language model. The dictionary may be nil.
func Builtin(dictionary []string) Solver { return splicer{builtin.New(dictionary)} }

type splicer struct{ *builtin.Solver }

func (s splicer) Solve(ctx context.Context, request Request) (model.Reply, error) {
	var text string
	for skipped := range len(request.History) + 1 {
		text = rewards.Format(s.Input(request.Question, request.Attempt+skipped))
		if !slices.ContainsFunc(request.History, func(t Turn) bool { return t.Response == text }) {
			break
		}
	}
	return model.Reply{Text: text, FinishReason: "stop"}, ctx.Err()
}
