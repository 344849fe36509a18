package findings

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Functions that stop the program or manage memory for others. The bug is their caller's.
var (
	stopper   = regexp.MustCompile(`(?i)(?:^|[_:.])(?:die|fatal|panic|fail(?:ed|ure)?|abort|assert|unreachable)(?:_?(?:error|fail|failed|handler|f))?$`)
	allocator = regexp.MustCompile(`(?i)(?:alloc(?:ate)?|strn?dup)$`)
	releaser  = regexp.MustCompile(`(?i)free$`)
)

// Location returns the frame that is to blame: the innermost one that is not a
// helper for failing or allocating, or the first that recurs in a stack overflow.
func (r *Report) Location() (at Frame, known bool) {
	if frames := r.blamed(); len(frames) > 0 {
		return frames[0], true
	}
	return Frame{}, false
}

// blamed returns the frames from the Location outwards.
func (r *Report) blamed() []Frame {
	innocent := func(Frame) bool { return false }
	switch r.Kind {
	case Abort, Trap, DeadlySignal, Exit:
		innocent = func(f Frame) bool { return stopper.MatchString(f.Function) }
	case Leak, OutOfMemory:
		innocent = func(f Frame) bool { return allocator.MatchString(f.Function) }
	case StackOverflow:
		cycle := r.cycle()
		innocent = func(f Frame) bool { return !slices.Contains(cycle, f.name()) }
	}
	return r.Frames[max(0, slices.IndexFunc(r.Frames, func(f Frame) bool { return !innocent(f) })):]
}

// name is the part of a function's name on which all builds and demanglers agree.
func (f Frame) name() string { return f.Function[strings.LastIndexByte(f.Function, ':')+1:] }

// cycle returns the functions that recur.
func (r *Report) cycle() (names []string) {
	calls := map[string]int{}
	for _, f := range r.Frames {
		if calls[f.name()]++; calls[f.name()] == 3 {
			names = append(names, f.name())
		}
	}
	return names
}

// isCutRecursion reports a recursion of which the stack's end was not seen.
func (r *Report) isCutRecursion() bool {
	return len(r.cycle()) > 0 && !slices.ContainsFunc(r.Frames, func(f Frame) bool {
		return f.Function == "LLVMFuzzerTestOneInput" || f.Function == "main"
	})
}

// family groups the kinds as which one bug can show. A bad index is an overflow,
// a use after free or a plain signal, depending on the input and on the build.
func (r *Report) family() string {
	if r.Tool == toolJava || r.Tool == toolDotNet || slices.Contains([]string{Leak, OutOfMemory, StackOverflow, Timeout}, r.Kind) {
		return r.Kind
	}
	return "crash"
}

// SameBug reports whether two runs of one target, perhaps of different builds,
// failed for one reason: in the same way at the same line, whoever the callers were,
// or in one function on a block of the same origin.
func (r *Report) SameBug(other *Report) bool {
	if r.family() != other.family() {
		return false
	}
	a, b := r.blamed(), other.blamed()
	switch {
	case r.Kind == Timeout: // its stack is wherever the clock struck
		return true
	case len(a) == 0 || len(b) == 0:
		return len(a) == len(b) && r.Kind == other.Kind
	case r.Kind == StackOverflow && len(r.cycle()) > 0:
		theirs := other.cycle()
		return slices.ContainsFunc(r.cycle(), func(name string) bool { return slices.Contains(theirs, name) })
	case a[0].Line > 0 && b[0].Line > 0:
		return !shareOnlyBaseName(a[0], b[0]) && sameLine(a[0], b[0]) || r.Kind == other.Kind && a[0].name() == b[0].name() && r.Origin.Line > 0 && sameLine(r.Origin, other.Origin)
	}
	// Without lines, the callers must tell bugs apart. Without symbols, the first few may all be a sanitizer's.
	depth := 3
	if strings.Contains(a[0].Function, "+0x") {
		depth = 8
	}
	return slices.Equal(callers(a, depth), callers(b, depth))
}

// sameFunction reports whether two reports may be of one bug, before and after its file was edited.
func (r *Report) sameFunction(other *Report) bool {
	a, _ := r.Location()
	b, _ := other.Location()
	return r.family() == other.family() && a.name() == b.name()
}

// isDistinctive reports whether a report is enough to tell its bug from others.
func (r *Report) isDistinctive() bool {
	at, _ := r.Location()
	return at.Line > 0 || r.Kind == Timeout
}

// Exhausted reports a failure that may be due to a busy machine, or to the inputs that ran before.
func (r *Report) Exhausted() bool { return r.Kind == Timeout || r.Kind == OutOfMemory }

func sameLine(a, b Frame) bool { return a.Line == b.Line && sameBaseName(a.File, b.File) }

// sameBaseName ignores directories, since each build may have its own copy of the sources.
func sameBaseName(a, b string) bool { return filepath.Base(a) == filepath.Base(b) }

// shareOnlyBaseName reports frames in two files that may share a base name, such as png/read.c and gif/read.c.
// Neither test will do alone: a copy's top directory has another name, and builds may name a lambda differently.
func shareOnlyBaseName(a, b Frame) bool {
	return filepath.IsAbs(a.File) && filepath.IsAbs(b.File) && a.name() != b.name() &&
		filepath.Base(filepath.Dir(a.File)) != filepath.Base(filepath.Dir(b.File))
}

// callers returns the names of the first few frames, however deep a recursion went.
func callers(frames []Frame, depth int) (names []string) {
	for _, f := range frames {
		if !slices.Contains(names, f.name()) && len(names) < depth {
			names = append(names, f.name())
		}
	}
	return names
}
