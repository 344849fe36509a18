package truth

import "branchflip/llvmcov"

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
