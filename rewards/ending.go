package rewards

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/runner"
)

// An Ending says where a run gave up. Each list of functions has the innermost first.
type Ending struct {
	// Thrown has the functions that the run's first longjmp or exception left,
	// and ThrownLast those that only its last one did, if there were several.
	Thrown     []string `json:"thrown,omitempty"`
	ThrownLast []string `json:"thrown_last,omitempty"`
	// Stopped has the functions that were active when it exited, crashed or was stopped.
	Stopped []string `json:"stopped,omitempty"`
	// Message is the last line on standard error.
	Message string `json:"message,omitempty"`
}

// EndingOf returns nil for a run that returned without an error or a word.
func EndingOf(run *runner.Result) *Ending {
	said, _, _ := bytes.Cut(run.Stderr, []byte("\nnote: run with `RUST_BACKTRACE")) // which follows a panic's message
	e := &Ending{Stopped: namesOf(run.Trace()), Message: cmp.Or(run.Exception, clip.LastLine(said, 300))}
	if throws := run.Throws(); len(throws) > 0 {
		if e.Thrown = namesOf(throws[0]); len(throws) > 1 {
			e.ThrownLast = namesOf(throws[len(throws)-1])
		}
	}
	if e.String() == "" {
		return nil
	}
	return e
}

// CrashOf returns nil for a run that did not crash.
func CrashOf(run *runner.Result) *Crash {
	if run.Outcome != runner.Crash {
		return nil
	}
	crash := &Crash{Signal: cmp.Or(run.Exception, run.Signal.String()), Stderr: strings.ToValidUTF8(string(run.Stderr), "?")}
	for _, call := range run.Trace() {
		crash.Stack = append(crash.Stack, call.Function.DisplayName())
	}
	return crash
}

// namesOf has room for the few functions that only raise errors, and for those that called them.
func namesOf(calls []runner.Call) (names []string) {
	const most = 8
	for _, call := range calls {
		name := call.Function.DisplayName()
		// A #line directive can number a line in a way that a reader of the file would not.
		if body := call.Function.Body(); body.Start.Line <= call.Line && call.Line <= body.End.Line {
			name += fmt.Sprintf(" (line %d)", call.Line)
		}
		names = append(names, name)
	}
	names = slices.Compact(names)
	return names[:min(len(names), most)]
}

// String words an ending for a model.
func (e *Ending) String() string {
	var text []string
	say := func(start string, names []string) {
		if len(names) > 0 {
			text = append(text, start+strings.Join(names, " < ")+".")
		}
	}
	say("An error was raised in ", e.Thrown)
	say("The last one came from ", e.ThrownLast)
	say("The run ended in ", e.Stopped)
	if e.Message != "" {
		text = append(text, fmt.Sprintf("The program's last message was %q.", e.Message))
	}
	return strings.Join(text, " ")
}
