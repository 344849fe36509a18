// Package questions turns the branch outcomes that a corpus reaches but does not
// take into ranked questions for a language model, each with a prompt and with
// all that scoring an answer needs.
package questions

import (
	"errors"
	"io"
	"iter"

	"branchflip/internal/store"
)

// Version is the format version of questions.
const Version = 1

var format = &store.Format{Name: "a question", Version: Version, Optional: true}

// MaxLine is the longest line, in bytes, of a JSON Lines file.
const MaxLine = store.MaxLine

// Question asks for an input that gives one branch another outcome.
type Question struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Target  string `json:"target"`
	// File is the path at build time. Line and Column are where a reader sees
	// the branch: for one inside a macro, at the macro's use.
	File      string `json:"file"`
	Function  string `json:"function"`
	Line      int    `json:"line"`
	Column    int    `json:"column"`
	Condition string `json:"condition"`
	Want      bool   `json:"want"`
	Seed      []byte `json:"seed_b64"`
	// Witness is an input that is known to have the wanted outcome, or nil.
	Witness []byte `json:"witness_b64"`
	// Stack has the functions that lead to the branch, outermost first, and
	// StackSource says where they come from: "observed" or "call_graph".
	Stack       []string `json:"stack"`
	StackSource string   `json:"stack_source"`
	// Unlocks counts the uncovered regions behind the wanted outcome, callees
	// included. Priority is what questions are ranked by.
	Unlocks  int     `json:"unlocks"`
	Priority float64 `json:"priority"`
	// Definitions are those of the macros and constants in the condition.
	Definitions  []string  `json:"definitions"`
	Prompt       []Message `json:"prompt"`
	PromptTokens int       `json:"prompt_tokens"` // an estimate that errs high
	// GroundTruth is an encoded Truth.
	GroundTruth string `json:"ground_truth"`
}

// Message is a chat message.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Write writes a question as one line of JSON.
func (q *Question) Write(w io.Writer) error { return store.EncodeLine(w, q) }

// Read yields the questions in a JSON Lines file. name is for error messages.
func Read(r io.Reader, name string) iter.Seq2[*Question, error] {
	return store.Records(r, name, format, func(q *Question) error {
		if q.ID == "" || q.GroundTruth == "" {
			return errors.New("not a question, which has an id and a ground_truth: use a file written by branchflip questions")
		}
		return nil
	})
}

// ReadLines yields the records of a JSON Lines file that pass a check, and stops
// at the first that does not.
//
// Deprecated: It has nothing to do with questions. Use Read, or rewards.ReadAnswers.
func ReadLines[T any](r io.Reader, name string, check func(*T) error) iter.Seq2[*T, error] {
	return store.Records(r, name, nil, check)
}
