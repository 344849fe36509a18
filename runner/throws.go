package runner

import (
	"slices"

	"branchflip/runner/internal/shim"
)

// Throws returns the instrumented functions that each longjmp or exception of the run left, innermost first.
// A run notes each call site once, so a later throw lacks those that it shares with an earlier one.
func (r *Result) Throws() (throws [][]Call) {
	r.locateExits()
	caught := true
	for i, e := range r.exits {
		if e.kind == shim.Resumed || e.kind == shim.PassedOn { // the latter after a destructor, which catches nothing
			caught = e.kind == shim.Resumed || len(throws) == 0
			continue
		}
		// A frame waits for the one before it, unless it belongs to another throw whose inner frames were noted earlier.
		if caught || !r.exits[i-1].runs(e.callee) && slices.ContainsFunc(r.exits[:i], func(old exit) bool { return old.callee == e.callee }) {
			throws = append(throws, nil)
		}
		throws[len(throws)-1], caught = append(throws[len(throws)-1], e.location.calls(r.Counters)...), e.kind == shim.Landed
	}
	if len(r.trace) > 0 && !caught { // these are the frames of Trace
		throws = throws[:len(throws)-1]
	}
	return slices.DeleteFunc(throws, func(calls []Call) bool { return len(calls) == 0 })
}

// runs reports whether the frame is one of the function that starts at an address.
func (e exit) runs(start address) bool {
	return e.location.host != nil && start == address{e.at.module, e.location.host.Start}
}
