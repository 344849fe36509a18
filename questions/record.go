// Package questions turns the branch outcomes that a corpus reaches but does not
// take into ranked questions for a language model, each with a prompt and with
// all that scoring an answer needs.
package questions

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"branchflip/llvmcov"
	"branchflip/runner"
)

// Version is the format version of questions and ground truths.
const Version = 1

// MaxLine is the longest line, in bytes, of a JSON Lines file.
const MaxLine = 64 << 20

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

// Truth is all that the scorer needs to know of a question.
type Truth struct {
	Version     int    `json:"version"`
	ID          string `json:"id"`
	Target      string `json:"target"`
	Function    string `json:"function"` // the name in the coverage mapping
	Fingerprint uint64 `json:"fingerprint,string"`
	Branch      int    `json:"branch"`
	Want        bool   `json:"want"`
	Seed        []byte `json:"seed_b64"`
	// Waypoints lead to the branch: the functions of the stack, the outcomes
	// that guard the branch in its function, and last the condition itself.
	Waypoints []Waypoint   `json:"waypoints"`
	Hints     runner.Hints `json:"hints"`
}

// WaypointKind says what passing a waypoint means.
type WaypointKind string

// The kinds of waypoint.
const (
	EnterFunction     WaypointKind = "function"
	PassGuard         WaypointKind = "guard"
	EvaluateCondition WaypointKind = "condition"
)

// Waypoint is a step on the way to a question's branch.
type Waypoint struct {
	Kind WaypointKind `json:"kind"`
	// Name is a function's name in the coverage mapping, or a condition's text.
	Name   string `json:"name"`
	Line   int    `json:"line,omitempty"`
	Branch int    `json:"branch,omitempty"`
	Value  bool   `json:"value,omitempty"`
	// Free reports that one of the null inputs passes it too.
	Free bool `json:"free,omitempty"`
}

// Passed reports whether a run passed the waypoint. tallies are that run's for
// the question's function.
func (w Waypoint) Passed(program *llvmcov.Program, counters []uint64, tallies []llvmcov.Tally) bool {
	switch w.Kind {
	case PassGuard:
		return tallies[w.Branch].Side(w.Value).Min > 0
	case EvaluateCondition:
		return tallies[w.Branch].Reached()
	}
	for _, f := range program.Lookup(w.Name) {
		if f.Entries(counters) > 0 {
			return true
		}
	}
	return false
}

// ParseTruth decodes a question's ground truth.
func ParseTruth(text string) (*Truth, error) {
	t := new(Truth)
	if err := json.Unmarshal([]byte(text), t); err != nil || t.Version == 0 {
		return nil, errors.New("ground_truth is not one of branchflip's: pass it on unchanged from the question or the dataset")
	}
	return t, checkVersion(t.Version)
}

func checkVersion(version int) error {
	if version > Version {
		return fmt.Errorf("the question has format version %d, and this branchflip reads up to %d: upgrade it", version, Version)
	}
	return nil
}

// Locate returns the function that the truth is about, or an error if the
// program was not built from the same code.
func (t *Truth) Locate(program *llvmcov.Program) (*llvmcov.Function, error) {
	const cure = "score it with the binary that it was made from, or make the questions again"
	candidates := program.Lookup(t.Function)
	if len(candidates) == 0 {
		return nil, fmt.Errorf("question %s is from another build: this program has no function %q; %s", t.ID, t.Function, cure)
	}
	for _, f := range candidates {
		if f.Fingerprint != t.Fingerprint {
			continue
		}
		for _, w := range append([]Waypoint{{Branch: t.Branch}}, t.Waypoints...) {
			if w.Branch < 0 || w.Branch >= len(f.Branches) {
				return nil, fmt.Errorf("question %s is damaged: %s has no branch %d; make the questions again", t.ID, t.Function, w.Branch)
			}
		}
		return f, nil
	}
	return nil, fmt.Errorf("question %s is from another build: the coverage mapping of %q differs; %s", t.ID, t.Function, cure)
}

// Write writes a question as one line of JSON.
func (q *Question) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(q)
}

// Read yields the questions in a JSON Lines file. name is for error messages.
func Read(r io.Reader, name string) iter.Seq2[*Question, error] {
	return ReadLines(r, name, func(q *Question) error {
		if q.ID == "" || q.GroundTruth == "" {
			return errors.New("not a question, which has an id and a ground_truth: use a file written by branchflip questions")
		}
		return checkVersion(q.Version)
	})
}

// ReadLines yields the records of a JSON Lines file that pass a check, and stops
// at the first that does not. It accepts a byte order mark, CRLF and blank lines.
func ReadLines[T any](r io.Reader, name string, check func(*T) error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		lines, number := bufio.NewScanner(r), 1
		lines.Buffer(make([]byte, 64<<10), MaxLine)
		for ; lines.Scan(); number++ {
			line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
			if len(line) == 0 {
				continue
			}
			record := new(T)
			err := json.Unmarshal(line, record)
			switch {
			case err == nil:
				err = check(record)
			case bytes.HasPrefix(line, []byte{0xff, 0xfe}), bytes.HasPrefix(line, []byte{0xfe, 0xff}):
				err = errors.New("the file is in UTF-16: save it as UTF-8")
			default:
				err = fmt.Errorf("%w; each line must be one whole JSON object", err)
			}
			if err != nil {
				yield(nil, fmt.Errorf("%s:%d: %w", name, number, err))
				return
			}
			if !yield(record, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, fmt.Errorf("%s:%d: the line is longer than the limit of %d MiB", name, number, MaxLine>>20))
		} else if err != nil {
			yield(nil, fmt.Errorf("%s: %w", name, err))
		}
	}
}
