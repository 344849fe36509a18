package findings

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
)

var (
	// dotNetEnd starts the report of what ends a process. SharpFuzz's own driver prints an exception without it.
	dotNetEnd    = regexp.MustCompile(`(?m)^(?:Unhandled exception|Fatal error|Stack overflow|Timed out|Process terminated)\.`)
	dotNetHeader = regexp.MustCompile(`(?m)(?:(?:^Unhandled exception\. | ---> )([^\s:]+)|^(?:Fatal error\. )?((?:\w+\.)+\w*Exception))(?: \(0x\w+\))?(?:: (.*))?$|` +
		`^(Stack overflow|Timed out|Process terminated)\.`)
	dotNetFrame = regexp.MustCompile(`^   at ([^(]+)\(.*?\)(?:\+MoveNext\(\))?(?: in (.+):line (\d+))?\s*$`)
	// dotNetRemark is a line within a stack. An overflow's repeated frames are set off by a count and dashes.
	dotNetRemark = regexp.MustCompile(`^\s*(?:---|Repeat(?:ed)? \d+ times)`)

	// testsFramework is how a fuzzer of package dotnet says that the functions of System are not all the runtime's.
	testsFramework = regexp.MustCompile(`(?m)^INFO: the assemblies under test are (?:.* )?System\.`)
	// frameworkPlumbing is what such a fuzzer is still not about.
	frameworkPlumbing = regexp.MustCompile(`^(?:Branchflip|System\.(?:Runtime|Threading|Environment|Diagnostics\.Debug\w*))\.|\.Throw`)
)

// dotNetKinds are the failures that mean what a native kind does.
var dotNetKinds = map[string]string{
	"Stack overflow": StackOverflow, "Timed out": Timeout, "Process terminated": Abort, "System.OutOfMemoryException": OutOfMemory,
}

// parseDotNet reads an exception as .NET prints it: the headers from the outside
// in, and then the stacks from the inside out.
func parseDotNet(text string) (*Report, int) {
	last := strings.LastIndex(text, "\n   at ")
	if last < 0 {
		return nil, 0
	}
	// The target may have logged exceptions that it caught.
	start := 0
	if ends := dotNetEnd.FindAllStringIndex(text[:last], -1); ends != nil {
		start = ends[len(ends)-1][0]
	} else if native, _ := parseNative(text[last:]); native != nil && (native.Exhausted() || native.Kind == Exit) {
		return nil, 0
	}
	stack := start + strings.Index(text[start:], "\n   at ")
	headers := dotNetHeader.FindAllStringSubmatch(text[start:stack], -1)
	if headers == nil {
		return nil, 0
	}
	var frames []Frame
	for line := range strings.Lines(text[stack+1:]) {
		if m := dotNetFrame.FindStringSubmatch(line); m != nil {
			frames = append(frames, Frame{Function: clip.Head(m[1], maxText), File: clip.Head(m[2], maxText), Line: number(m[3])})
		} else if !dotNetRemark.MatchString(line) {
			break
		}
	}
	if testsFramework.MatchString(text) {
		frames = slices.DeleteFunc(frames, func(f Frame) bool { return frameworkPlumbing.MatchString(f.Function) })
		frames = frames[:min(len(frames), maxFrames)]
	} else {
		frames = ownFrames(frames)
	}
	cause := headers[len(headers)-1]
	kind := cmp.Or(cause[1], cause[2], cause[4])
	return &Report{Tool: toolDotNet, Kind: cmp.Or(dotNetKinds[kind], kind), Message: cause[3], Frames: frames}, stack
}
