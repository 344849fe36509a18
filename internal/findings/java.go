package findings

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

var (
	javaHeader = regexp.MustCompile(`^(?:== Java Exception|Caused by): ([\w.$]+)(?:: (.*))?`)
	javaFrame  = regexp.MustCompile(`^\tat (?:[\w.@-]*/)*([^\s(]+)\((?:([^:()]+):(\d+))?`)
)

// javaKinds are the errors that mean what a native kind does.
var javaKinds = map[string]string{"java.lang.StackOverflowError": StackOverflow, "java.lang.OutOfMemoryError": OutOfMemory}

// parseJava reads Jazzer's report. It goes by the root cause, since many bugs may share a wrapper.
func parseJava(text string) (r *Report, start int) {
	if start = strings.Index(text, "== Java Exception: "); start < 0 {
		return parseJavaTimeout(text)
	}
	var frames []Frame
	for line := range strings.Lines(text[start:]) {
		if m := javaHeader.FindStringSubmatch(line); m != nil {
			cause := &Report{Tool: toolJava, Kind: m[1], Message: m[2]}
			if r != nil { // for a cause that has no frames of the target's
				cause.Frames = r.Frames
			}
			r, frames = cause, nil
		} else if f, ok := parseJavaFrame(line); ok && r != nil && !f.isRuntime() && len(frames) < maxFrames {
			frames = append(frames, f)
			r.Frames = frames
		} else if strings.HasPrefix(line, "== libFuzzer crashing input") {
			break
		}
	}
	if r != nil {
		r.Kind, r.Frames = cmp.Or(javaKinds[r.Kind], r.Kind), ownFrames(r.Frames)
	}
	return r, start
}

// parseJavaTimeout reads the stack of the main thread, which Jazzer adds to libFuzzer's report.
func parseJavaTimeout(text string) (*Report, int) {
	_, stack, found := strings.Cut(text, "\nThread[main,")
	if !found {
		_, stack, found = strings.Cut(text, ",main,5,main]") // from Java 19, which numbers threads
	}
	if !found {
		return nil, 0
	}
	r, start := parseNative(text)
	if r == nil || r.Kind != Timeout {
		return nil, 0
	}
	stack, _, _ = strings.Cut(stack, "\n\n")
	var frames []Frame
	for line := range strings.Lines(stack) {
		if f, ok := parseJavaFrame(line); ok {
			frames = append(frames, f)
		}
	}
	r.Frames = ownFrames(frames)
	return r, start
}

func parseJavaFrame(line string) (Frame, bool) {
	m := javaFrame.FindStringSubmatch(line)
	if m == nil {
		return Frame{}, false
	}
	f := Frame{Function: m[1], Line: number(m[3])}
	if m[2] != "" { // a source file lies in its package's directory
		f.File = path.Join(path.Dir(path.Dir(strings.ReplaceAll(m[1], ".", "/"))), m[2])
	}
	return f, true
}
