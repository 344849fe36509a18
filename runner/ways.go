package runner

import "branchflip/llvmcov"

// Way is what the source of a Rust function says of one outcome. Its coverage mapping
// shows neither loops nor nesting, so after a panic only this tells what came before.
type Way struct {
	Branch int  `json:"branch"`
	Value  bool `json:"value"`
	// Behind is the code {line, column, end line, end column} that only runs after the outcome.
	Behind [4]int `json:"behind"`
	// Settled is the position from which flow cannot come to the branch.
	Settled [2]int `json:"settled"`
	// MayEndLoop says that it may be a loop's only exit, which is counted as the loop begins.
	MayEndLoop bool `json:"may_end_loop,omitempty"`
}

// narrow tightens the tallies of a run in which calls of a function broke off.
func (h *Hints) narrow(f *llvmcov.Function, local []uint64, cuts []llvmcov.Cut, tallies []llvmcov.Tally) {
	if h == nil || len(cuts) == 0 {
		return
	}
	for _, w := range h.Ways {
		if w.Branch < 0 || w.Branch >= len(tallies) {
			continue
		}
		times := &tallies[w.Branch].False
		if w.Value {
			times = &tallies[w.Branch].True
		}
		var doubt int64
		for _, cut := range cuts {
			from := func(line, column int) bool { return cut.At.Compare(llvmcov.Position{Line: line, Column: column}) >= 0 }
			if cut.At.Line == 0 || cut.Onward || !from(w.Settled[0], w.Settled[1]) {
				doubt += cut.Times
			}
			if times.Max > 0 && !cut.Maybe && cut.At.Column > 0 && from(w.Behind[0], w.Behind[1]) && !from(w.Behind[2], w.Behind[3]) {
				times.Min = max(times.Min, 1)
			}
		}
		if !w.MayEndLoop && !f.Derived(w.Branch, w.Value) {
			doubt = 0
		}
		n := f.Branches[w.Branch].Side(w.Value).Eval(local)
		times.Min = max(times.Min, n-doubt)
		times.Max = max(min(times.Max, n+doubt), times.Min)
	}
}
