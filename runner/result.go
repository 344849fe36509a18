package runner

import (
	"slices"
	"sync"
	"syscall"

	"branchflip/internal/toolchain"
	"branchflip/llvmcov"
	"branchflip/runner/internal/shim"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Crash   Outcome = "crash"
	Timeout Outcome = "timeout"
	OOM     Outcome = "oom"  // too much memory or scratch space
	Exit    Outcome = "exit" // the target called exit, or its main failed
)

// Result is what one input did.
type Result struct {
	Outcome  Outcome
	Signal   syscall.Signal // of a Crash
	ExitCode int            // of an Exit
	// Exception is the first line of the uncaught exception that a Crash was, in a target with a Runtime. Its Signal is SIGABRT.
	Exception string
	// Counters are those of this input alone, for use with package llvmcov.
	Counters []uint64
	// Stderr is the end of what the target wrote there.
	Stderr []byte
	// Denied has a sentence for each thing that the sandbox denied the run, with the cure.
	// Outside the sandbox, such a run may go another way.
	Denied []string

	target     *Target
	buffer     *[]uint64
	exits      []exit
	trace      []address // the innermost frames at the end
	calls      []Call    // the same, from a host
	lost       bool      // frames were abandoned that exits does not list
	marks      shim.Marks
	clockReads uint64

	oneThread  *llvmcov.Function // Examine has found that no two threads ran it
	examined   *llvmcov.Function
	locateOnce sync.Once

	finished     bool // see coroutinesFinished
	finishedOnce sync.Once
}

// Release lets a later run reuse the memory of Counters. Calling it is optional, and
// so is calling it again; afterwards the result must not be used.
func (r *Result) Release() {
	if r.buffer != nil {
		r.target.counters.Put(r.buffer)
	}
	r.Counters, r.buffer = nil, nil
}

// Cuts returns where calls of a function broke off in this run, for [llvmcov.Function.Lines].
func (r *Result) Cuts(f *llvmcov.Function) []llvmcov.Cut { return r.cuts(f, nil) }

// Branches returns how often each of a function's branches really had each
// outcome. Hints may be nil.
func (r *Result) Branches(f *llvmcov.Function, hints *Hints) []llvmcov.Tally {
	return r.settle(f, hints, r.cuts(f, hints))
}

// Tallies is Branches for a caller that looks at few of them. The function that it returns is valid until Release.
func (r *Result) Tallies(f *llvmcov.Function, hints *Hints) func(branch int) llvmcov.Tally {
	cuts := r.cuts(f, hints)
	if len(cuts) == 0 && !r.raced(f) {
		return func(branch int) llvmcov.Tally { return f.Tally(r.Counters, branch) }
	}
	tallies := r.settle(f, hints, cuts)
	return func(branch int) llvmcov.Tally { return tallies[branch] }
}

func (r *Result) settle(f *llvmcov.Function, hints *Hints, cuts []llvmcov.Cut) []llvmcov.Tally {
	tallies := f.Settle(r.Counters, cuts)
	hints.narrow(f, f.Counters(r.Counters), cuts, tallies)
	if r.raced(f) {
		discountRaces(f, f.Counters(r.Counters), tallies)
	}
	return tallies
}

// Trace returns the instrumented functions that were active when the run
// crashed, exited or was stopped, innermost first. Deep stacks are cut off.
func (r *Result) Trace() []Call {
	calls := slices.Clone(r.calls)
	for _, at := range r.trace {
		calls = append(calls, at.locate().calls(r.Counters)...)
	}
	return slices.DeleteFunc(calls, func(c Call) bool { return toolchain.IsFuzzingGlue(c.Function.Files[0]) })
}

// stopped reports a run that had to be ended, since it was too slow or too large.
func (r *Result) stopped() bool { return r.Outcome == Timeout || r.Outcome == OOM }

// conclude sets the outcome. verdict is the watchdog's, if it has one.
func (r *Result) conclude(status syscall.WaitStatus, report shim.Summary, verdict Outcome) error {
	switch {
	case verdict != "":
		r.Outcome = verdict
	case report.Ending == shim.EndedReturn:
		r.Outcome = OK
	case status.Signaled():
		r.Outcome, r.Signal = Crash, status.Signal()
		if r.Signal == syscall.SIGKILL {
			return errWorkerDied
		}
	case report.Signal != 0:
		r.Outcome, r.Signal = Crash, syscall.Signal(report.Signal&0x7f)
	case status.ExitStatus() == 0 && !r.target.launch.harness &&
		!slices.ContainsFunc(r.trace, func(at address) bool { return len(at.locate().guests) > 0 }):
		r.Outcome = OK
	default:
		r.Outcome, r.ExitCode = Exit, status.ExitStatus()
	}
	return nil
}
