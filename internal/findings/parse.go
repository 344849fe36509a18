package findings

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
)

// Parse returns the report in a run's output, or nil if it has none. It reads the
// sanitizers' reports, libFuzzer's, Rust's panics, and Java and .NET exceptions.
// Of several, it takes the one that ended the run.
func Parse(output []byte) *Report {
	text := clean(output)
	for _, parse := range []func(string) (*Report, int){parseJava, parseDotNet, parseNative} {
		r, start := parse(text)
		if r == nil {
			continue
		}
		const lead = 2 << 10 // for the target's last words
		if start > lead {
			text = text[start-lead+strings.IndexByte(text[start-lead:start], '\n')+1:]
		}
		r.Kind, r.Message, r.Log = clip.Head(r.Kind, maxText), clip.Head(r.Message, maxText), clip.Head(text, maxLog)
		return r
	}
	return nil
}

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m|\r`)

func clean(output []byte) string {
	return colours.ReplaceAllString(strings.ToValidUTF8(string(output), "?"), "")
}

var (
	errorLine     = regexp.MustCompile(`==\d+== ?(?:ERROR|WARNING): (\w+Sanitizer|libFuzzer): (\S.*)`)
	undefinedLine = regexp.MustCompile(`(?m)^(.*?)(?::(\d+))?(?::(\d+))?: runtime error: (.*)`)
	summaryLine   = regexp.MustCompile(`(?m)^SUMMARY: \w+Sanitizer: ([a-zA-Z][\w-]*)`)
	accessLine    = regexp.MustCompile(`(?m)^(?:READ|WRITE) of size \d+|The signal is caused by a \w+ memory access|^(?:Direct|Indirect) leak of .* object\(s\)`)
	originLine    = regexp.MustCompile(`(?m)^(?:freed|allocated) by thread .* here:$`)
	addresses     = regexp.MustCompile(` (?:on|at) (?:unknown )?(?:address|pc|0x).*| \(pc 0x.*`)
)

// errorKinds maps how an error line starts to its kind, where the summary's word is not that.
var errorKinds = []struct{ prefix, kind string }{
	{"SEGV", Segfault}, {"ABRT", Abort}, {"ILL", Trap}, {"TRAP", Trap}, {"BUS", "bus-error"}, {"FPE", "arithmetic-exception"},
	{"detected memory leaks", Leak}, {"timeout", Timeout}, {"deadly signal", DeadlySignal}, {"fuzz target exited", Exit},
	{"out-of-memory", OutOfMemory}, {"out of memory", OutOfMemory}, {"allocator is out of memory", OutOfMemory},
	{"requested allocation size", OutOfMemory}, {"fuzz target overwrites its const input", "overwrites-const-input"},
}

func parseNative(text string) (_ *Report, start int) {
	at := errorLine.FindStringSubmatchIndex(text)
	if at == nil {
		return parseUndefined(text)
	}
	before, rest, words := text[:at[0]], text[at[0]:], text[at[4]:at[5]]
	r := &Report{Tool: text[at[2]:at[3]], Kind: errorKind(words, rest), Message: addresses.ReplaceAllString(words, ""), Frames: firstStack(rest)}
	if access := accessLine.FindString(rest); access != "" {
		r.Message = access
	}
	if origin := originLine.FindStringIndex(rest); origin != nil {
		frames := firstStack(rest[origin[0]:])
		if i := slices.IndexFunc(frames, func(f Frame) bool { return !releaser.MatchString(f.Function) && !allocator.MatchString(f.Function) }); i >= 0 {
			r.Origin = frames[i]
		}
	}
	if r.Kind == Abort || r.Kind == DeadlySignal {
		// With abort_on_error, a signal follows the report of undefined behaviour.
		if undefined, start := parseUndefined(before); !r.explainAbort(before) && undefined != nil && strings.Contains(rest, "__ubsan") {
			return undefined, start
		} else if r.Kind == Panic { // whose backtrace may be long
			return r, max(strings.LastIndex(before, " panicked at "), 0)
		}
	}
	return r, at[0]
}

func errorKind(words, report string) string {
	for _, k := range errorKinds {
		if strings.HasPrefix(words, k.prefix) {
			return k.kind
		}
	}
	if m := summaryLine.FindStringSubmatch(report); m != nil {
		return m[1]
	}
	word, _, _ := strings.Cut(words, " ")
	return cmp.Or(strings.TrimSuffix(word, ":"), DeadlySignal)
}

// undefinedKinds names UBSan's checks by their messages, since its summary does so only on request.
var undefinedKinds = []struct{ words, kind string }{
	{"signed integer overflow", "integer-overflow"}, {"negation of", "integer-overflow"}, {"division of", "integer-overflow"},
	{"division by zero", "division-by-zero"}, {"shift", "invalid-shift"}, {"out of bounds for type", "index-out-of-bounds"},
	{"offset", "pointer-overflow"}, {"pointer index expression", "pointer-overflow"}, {"null pointer", "null-pointer-use"},
	{"misaligned address", "misaligned-pointer-use"}, {"insufficient space", "insufficient-object-size"},
	{"not a valid value", "invalid-value"}, {"outside the range", "float-cast-overflow"}, {"unreachable", "unreachable-code"},
	{"without returning", "missing-return"}, {"incorrect function type", "function-type-mismatch"},
}

func parseUndefined(text string) (_ *Report, start int) {
	// Earlier ones did not end the run.
	last := strings.LastIndex(text, ": runtime error: ")
	if last < 0 {
		return nil, 0
	}
	start = strings.LastIndexByte(text[:last], '\n') + 1
	m := undefinedLine.FindStringSubmatch(text[start:])
	r := &Report{Tool: toolUBSan, Kind: "undefined-behavior", Message: m[4], Frames: firstStack(text[start:])}
	for _, k := range undefinedKinds {
		if strings.Contains(r.Message, k.words) {
			r.Kind = k.kind
			break
		}
	}
	r.placeAt(m[1], m[2], m[3])
	return r, start
}

// placeAt takes the place that a message names for that of the innermost frame.
// It is exact even where the optimiser has merged calls, or nothing was symbolised.
func (r *Report) placeAt(file, line, column string) {
	if number(line) == 0 {
		return
	}
	at := Frame{Function: unknownFunction, File: clip.Head(file, maxText), Line: number(line), Column: number(column)}
	if len(r.Frames) == 0 {
		r.Frames = []Frame{at}
	} else if top := &r.Frames[0]; top.File == "" {
		top.File, top.Line, top.Column = at.File, at.Line, at.Column
	} else if sameBaseName(top.File, at.File) {
		top.Line, top.Column = at.Line, at.Column
	}
}

var (
	assertionLine = regexp.MustCompile(`(?m)^.*?: (.+?):(\d+): .*: (Assertion .*' failed)\.$`)
	panicLines    = regexp.MustCompile(`(?m)^thread .* panicked at (.+):(\d+):(\d+):\n(.*)`)
	uncaughtLines = regexp.MustCompile(`terminat\w+ (?:called after throwing an instance|(?:due to|with) uncaught exception) of (?:type )?(.*(?:\n +what\(\):.*)?)`)
)

// explainAbort looks for the reason of an abort in what was printed before it.
func (r *Report) explainAbort(before string) bool {
	if r.Kind != Abort && r.Kind != DeadlySignal {
		return false
	}
	before = before[max(0, len(before)-maxLog):]
	if m := assertionLine.FindStringSubmatch(before); m != nil {
		r.Kind, r.Message = Assertion, m[3]
		r.placeAt(m[1], m[2], "")
	} else if m := panicLines.FindStringSubmatch(before); m != nil {
		r.Kind, r.Message = Panic, m[4]
		if frames := rustStack(before[strings.Index(before, m[0]):]); len(frames) > 0 {
			r.Frames = frames
		}
		r.placeAt(m[1], m[2], m[3])
	} else if m := uncaughtLines.FindStringSubmatch(before); m != nil {
		r.Kind, r.Message = "uncaught-exception", strings.Join(strings.Fields(m[1]), " ")
	} else {
		return false
	}
	r.Message = clip.Head(r.Message, maxText)
	return true
}

// FreedBy returns the frames that freed the memory in question, if the report says.
func (r *Report) FreedBy() []Frame {
	_, rest, _ := strings.Cut(r.Log, "\nfreed by thread ")
	return firstStack(rest)
}
