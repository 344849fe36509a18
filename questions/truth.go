package questions

import (
	"fmt"
	"slices"

	"branchflip/internal/truth"
	"branchflip/llvmcov"
	"branchflip/runner"
)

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
	// Reversed has those of the branches above whose condition is true when the compiled branch is not taken.
	// Only the sources tell that, and scoring does without them.
	Reversed []int `json:"reversed,omitempty"`
	// Preset names the reward preset for those who name none. Without it, that is strict.
	Preset string `json:"preset,omitempty"`
	// Decoys stand for other questions of the target, which the preset aimed needs. Their encoding is private.
	Decoys []byte `json:"decoys_b64,omitempty"`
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
	Name string `json:"name"`
	// Display is a function's name for people, where that does not follow from Name.
	Display string `json:"display,omitempty"`
	Line    int    `json:"line,omitempty"`
	Branch  int    `json:"branch,omitempty"`
	Value   bool   `json:"value,omitempty"`
	// Free reports that one of the null inputs passes it too.
	Free bool `json:"free,omitempty"`
}

// Passed reports whether a run passed the waypoint. tallies are that run's for
// the question's function.
func (w Waypoint) Passed(program *llvmcov.Program, counters []uint64, tallies []llvmcov.Tally) bool {
	if w.Kind == PassGuard || w.Kind == EvaluateCondition {
		return w.PassedAt(tallies[w.Branch])
	}
	return program.Entries(w.Name).Eval(counters) > 0
}

// PassedAt is Passed for a waypoint at a branch, given the tally of that branch.
func (w Waypoint) PassedAt(tally llvmcov.Tally) bool {
	if w.Kind == PassGuard {
		return tally.Side(w.Value).Min > 0
	}
	return tally.Reached()
}

// ParseTruth decodes a question's ground truth, and refuses one that it does not wholly understand.
func ParseTruth(text string) (*Truth, error) {
	t := new(Truth)
	if err := truth.Decode(text, t); err != nil {
		return nil, err
	}
	if t.Decoys != nil {
		if err := truth.CheckDecoys(t.Decoys); err != nil {
			return nil, fmt.Errorf("question %s: %w", t.ID, err)
		}
	}
	return t, t.check()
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
	if err := t.check(); err != nil {
		return nil, err
	}
	branches := t.branches()
	f, err := truth.Locate(program, t.ID, t.Function, t.Fingerprint, branches)
	if err != nil || f.Direct == nil {
		return f, err
	}
	if differing := slices.DeleteFunc(branches, func(i int) bool { return f.Reversed(i) == slices.Contains(t.Reversed, i) }); len(differing) > 0 {
		return f.Reverse(differing), nil
	}
	return f, nil
}

// branches returns the branches that the truth names, each once.
func (t *Truth) branches() []int {
	branches := []int{t.Branch}
	for _, w := range t.Waypoints {
		if w.Kind != EnterFunction && !slices.Contains(branches, w.Branch) {
			branches = append(branches, w.Branch)
		}
	}
	return branches
}
