// Package findings turns crashes into one finding per bug.
//
// Parse reads what a sanitizer, libFuzzer or a managed runtime printed. A Store
// keeps the findings, and a Collector fills it: it runs each crashing input
// again, drops those of known bugs and minimises the rest.
package findings

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"branchflip/internal/clip"
	"branchflip/runner"
)

// The kinds that are not a sanitizer's own word, such as "heap-buffer-overflow",
// or the class of an exception.
const (
	Abort         = "abort"
	Assertion     = "assertion-failure"
	DeadlySignal  = "deadly-signal" // libFuzzer does not say which
	Exit          = "exit"          // the target called exit
	Leak          = "memory-leak"
	OutOfMemory   = "out-of-memory"
	Panic         = "panic"
	Segfault      = "segmentation-fault"
	StackOverflow = "stack-overflow"
	Timeout       = "timeout"
	Trap          = "illegal-instruction"
)

// The tools that are not a sanitizer, which goes by its own name, such as "AddressSanitizer".
const (
	toolUBSan  = "UndefinedBehaviorSanitizer"
	toolJava   = "Java"
	toolDotNet = ".NET"
	toolSignal = "signal" // nothing was printed; we saw the process end
)

// The limits of a Report.
const (
	maxFrames = 64
	maxLog    = 64 << 10
	maxText   = 500 // bytes of a message, a name or a path
)

// Report describes how one run failed.
type Report struct {
	Tool    string `json:"tool"`
	Kind    string `json:"kind"`
	Message string `json:"message,omitempty"`
	// Frames are the target's and its harness's, innermost first, without those of
	// sanitizers, the fuzzer and the language's runtime. A leak has those of its allocation.
	Frames []Frame `json:"stack"`
	// Origin is where the heap block of a bad access was freed, or else allocated.
	Origin Frame `json:"origin,omitzero"`
	// Denied says what the sandbox denied the process, with the cures.
	Denied []string `json:"denied,omitempty"`
	// Log is the report as it was printed, after a little of what came before it.
	Log string `json:"-"`

	excerpts []Excerpt // set by a Collector, and not loaded with a finding
}

// Frame is a call. Without debug information it has only a Function, and without
// symbols that is "module+0xoffset".
type Frame struct {
	// Function has no parameters and no template arguments.
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
}

// unknownFunction is that of a place that a message names, with no stack.
const unknownFunction = "?"

// Place returns "file:line:column", or as much of that as is known.
func (f Frame) Place() string {
	place := f.File
	for _, n := range []int{f.Line, f.Column} {
		if n == 0 {
			break
		}
		place += fmt.Sprintf(":%d", n)
	}
	return place
}

// Title returns a line such as "heap-buffer-overflow in parse (parser.c:12)".
func (r *Report) Title() string {
	at, known := r.Location()
	switch {
	case !known:
		return r.Kind
	case at.Line == 0:
		return r.Kind + " in " + at.Function
	case at.Function == unknownFunction:
		return fmt.Sprintf("%s at %s:%d", r.Kind, filepath.Base(at.File), at.Line)
	}
	return fmt.Sprintf("%s in %s (%s:%d)", r.Kind, at.Function, filepath.Base(at.File), at.Line)
}

var signalKinds = map[syscall.Signal]string{
	syscall.SIGSEGV: Segfault, syscall.SIGABRT: Abort, syscall.SIGILL: Trap, syscall.SIGTRAP: Trap,
	syscall.SIGBUS: "bus-error", syscall.SIGFPE: "arithmetic-exception",
}

// FromEnding describes a process that failed without a report, given what it had printed.
func FromEnding(kind, message string, output []byte) *Report {
	return &Report{Tool: toolSignal, Kind: kind, Message: message, Log: clean(output[max(0, len(output)-maxLog):])}
}

// FromSignal describes a process that a signal ended, given what it had printed.
func FromSignal(signal syscall.Signal, output []byte) *Report {
	r := FromEnding(signalKinds[signal], signal.String(), output)
	if r.Kind == "" {
		r.Kind = strings.ReplaceAll(signal.String(), " ", "-")
	}
	r.explainAbort(r.Log)
	return r
}

// FromAnswer describes the crash of a scored answer, given the functions on its stack, innermost first.
func FromAnswer(signal, stderr string, stack []string) *Report {
	r := FromEnding(DeadlySignal, signal, []byte(stderr))
	for _, function := range stack {
		r.Frames = append(r.Frames, Frame{Function: function})
	}
	r.Frames = ownFrames(r.Frames)
	return r
}

// fromException reads the exception that ended a run on a virtual machine, as the fuzzer would have reported it. It may return nil.
func fromException(run *runner.Result) *Report {
	at := bytes.Index(run.Stderr, []byte(clip.Head(run.Exception, 100)))
	if run.Exception == "" || at < 0 {
		return nil
	}
	text := run.Stderr[at:]
	if bytes.Contains(text, []byte("\n\tat ")) {
		text = append([]byte("== Java Exception: "), text...)
	}
	r := Parse(text)
	if r != nil {
		r.Denied = run.Denied
	}
	return r
}

// FromRun describes a run of a coverage binary, or is nil if that ended well.
func FromRun(run *runner.Result) *Report {
	r := fromException(run)
	if r != nil {
		return r
	}
	switch run.Outcome {
	case runner.Crash:
		r = FromSignal(run.Signal, run.Stderr)
	case runner.Timeout:
		r = FromEnding(Timeout, "", run.Stderr)
	case runner.OOM:
		r = FromEnding(OutOfMemory, "", run.Stderr)
	default:
		return nil
	}
	for _, call := range run.Trace() {
		r.Frames = append(r.Frames, Frame{call.Function.DisplayName(), call.Function.Files[0], call.Line, call.Column})
	}
	r.Frames, r.Denied = ownFrames(r.Frames), run.Denied
	if r.Kind == Segfault && r.isCutRecursion() {
		r.Kind = StackOverflow
	}
	return r
}
