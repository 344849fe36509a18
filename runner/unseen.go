package runner

import (
	"slices"
	"strings"

	"branchflip/llvmcov"
	"branchflip/runner/internal/machine"
	"branchflip/runner/internal/shim"
)

// countless stands for any number of times.
const countless = 1 << 40

// Obscures reports that the run was of a kind in which a function's derived
// outcomes cannot be told from phantoms, whatever their counts: it switched
// stacks, its threads raced, or it left coroutines suspended. Hints may be nil.
func (r *Result) Obscures(f *llvmcov.Function, hints *Hints) bool {
	return r.lost || r.suspended(f, hints) || r.raced(f)
}

// unseenCuts returns the cuts that the run may have had besides its exits.
func (r *Result) unseenCuts(f *llvmcov.Function, hints *Hints) []llvmcov.Cut {
	t, suspended := r.target, r.suspended(f, hints)
	switch {
	case r.marks&shim.Jumped != 0, r.lost && t.resumes(f), suspended && t.enteredAtStartup(f):
		return []llvmcov.Cut{{Times: countless, Maybe: true}, {Times: countless, Maybe: true, Resume: true}}
	case r.lost, suspended:
		return []llvmcov.Cut{{Times: f.Entries(r.Counters), Maybe: true}}
	}
	return nil
}

// resumes reports that a call of a function may go on after it was cut, and so be cut again.
func (t *Target) resumes(f *llvmcov.Function) bool {
	for _, m := range t.modules {
		for _, host := range m.index().hosts[f] {
			if m.image.Stripped() || slices.ContainsFunc(host.Calls, func(call machine.Transfer) bool {
				return strings.Contains(call.Name, "setjmp") || call.Name == "getcontext" || call.Name == "__cxa_begin_catch"
			}) {
				return true
			}
		}
	}
	return false
}
