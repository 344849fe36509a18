package findings

import (
	"path/filepath"
	"regexp"
	"strings"
)

// A frame of Rust's own backtrace is a numbered name and, with debug information, its place:
//
//	2: sample::parse
//	          at /src/lib.rs:6:16
var rustFrame = regexp.MustCompile(`(?m)^ +\d+: (.+)\n(?: +at (.+?):(\d+)(?::(\d+))?$)?`)

// rustStack returns the target's frames in the backtrace that follows a panic's message, if there is one.
// A build without sanitizers has no other stack.
func rustStack(text string) (frames []Frame) {
	_, text, _ = strings.Cut(text, "\nstack backtrace:\n")
	text, _, _ = strings.Cut(text, "\nnote: ")
	for _, m := range rustFrame.FindAllStringSubmatch(text, -1) {
		if m[1] == "rust_fuzzer_test_input" { // what follows is libFuzzer's
			break
		}
		f := Frame{Function: plainName(m[1])}
		if m[2] != "" {
			f.File, f.Line, f.Column = filepath.Clean(m[2]), number(m[3]), number(m[4])
		}
		frames = append(frames, f)
	}
	return ownFrames(frames)
}
