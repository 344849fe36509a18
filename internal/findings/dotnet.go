package findings

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	dotNetHeader = regexp.MustCompile(`(?m)(?:(?:^Unhandled exception\. | ---> )([\w.+]+)|^(?:Fatal error\. )?((?:\w+\.)+\w*Exception))(?: \(0x\w+\))?(?:: (.*))?$|` +
		`^(Stack overflow|Timed out|Process terminated)\.`)
	dotNetFrame = regexp.MustCompile(`^   at ([^(]+)\(.*?\)(?:\+MoveNext\(\))?(?: in (.+):line (\d+))?\s*$`)
	// dotNetRemark is a line within a stack. An overflow's repeated frames are set off by a count and dashes.
	dotNetRemark = regexp.MustCompile(`^\s*(?:---|Repeat(?:ed)? \d+ times)`)
)

// dotNetKinds are the failures that mean what a native kind does.
var dotNetKinds = map[string]string{
	"Stack overflow": StackOverflow, "Timed out": Timeout, "Process terminated": Abort, "System.OutOfMemoryException": OutOfMemory,
}

// parseDotNet reads an exception as .NET prints it: the headers from the outside
// in, and then the stacks from the inside out.
func parseDotNet(text string) (*Report, int) {
	stack := strings.Index(text, "\n   at ")
	if stack < 0 {
		return nil, 0
	}
	headers := dotNetHeader.FindAllStringSubmatch(text[:stack], -1)
	if headers == nil {
		return nil, 0
	}
	var frames []Frame
	for line := range strings.Lines(text[stack+1:]) {
		if m := dotNetFrame.FindStringSubmatch(line); m != nil {
			frames = append(frames, Frame{Function: m[1], File: m[2], Line: number(m[3])})
		} else if !dotNetRemark.MatchString(line) {
			break
		}
	}
	cause := headers[len(headers)-1]
	kind := cmp.Or(cause[1], cause[2], cause[4])
	return &Report{Tool: toolDotNet, Kind: cmp.Or(dotNetKinds[kind], kind), Message: cause[3], Frames: ownFrames(frames)}, stack
}
