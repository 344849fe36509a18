// Package truth defines a question's ground truth: all that scoring an answer needs,
// in a form that passes through a trainer as one string. It comes from outside, so
// nothing is scored by one that has not passed Parse and Locate.
package truth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"branchflip/internal/store"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// Version is the format version of ground truths.
const Version = 1

var format = &store.Format{Name: "a ground truth", Version: Version}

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

// Parse decodes a ground truth, and checks all that can be checked without its program.
func Parse(text string) (*Truth, error) {
	t := new(Truth)
	if err := format.Decode([]byte(text), t); errors.Is(err, store.ErrNewer) {
		return nil, fmt.Errorf("ground_truth: %w", err)
	} else if err != nil {
		return nil, errors.New("ground_truth is not one of branchflip's: pass it on unchanged from the question or the dataset")
	}
	return t, t.check()
}

// Encode is the inverse of Parse.
func Encode(t *Truth) (string, error) {
	text, err := json.Marshal(t)
	return string(text), err
}

func (t *Truth) check() error {
	for _, w := range t.Waypoints {
		if w.Kind != EnterFunction && w.Kind != PassGuard && w.Kind != EvaluateCondition {
			return fmt.Errorf("question %s has a waypoint of the unknown kind %.40q: upgrade branchflip, or make the questions again", t.ID, w.Kind)
		}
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
		return f, t.check()
	}
	return nil, fmt.Errorf("question %s is from another build: the coverage mapping of %q differs; %s", t.ID, t.Function, cure)
}

// Route returns the index, among the names of some targets, of the one that scores a question.
// If there is only one, all questions go to it, whatever they call theirs.
func Route(t *Truth, names []string) (int, error) {
	if len(names) == 1 {
		return 0, nil
	} else if i := slices.Index(names, t.Target); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("question %s is about the target %q, which is not among %q: add it to the config", t.ID, t.Target, names)
}
