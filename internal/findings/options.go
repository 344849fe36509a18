package findings

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Options are the settings of a target that decide whether an input fails. A finding keeps
// those under which it last failed, so that a change to them is not taken for a fix.
type Options struct {
	// These are limits, of which 0 is none. Inputs are cut to MaxLen bytes.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
	MemoryMB       int     `json:"rss_limit_mb,omitempty"`
	MallocMB       int     `json:"malloc_limit_mb,omitempty"`
	MaxLen         int     `json:"max_len,omitempty"`
	IgnoreLeaks    bool    `json:"ignore_leaks,omitempty"`
	// Sanitizers are those that the build section chose, in lower case, or nil if it left the choice open.
	Sanitizers []string `json:"sanitizers,omitzero"`
	// Others might hide any bug. They are the sanitizers' options, libFuzzer's on signals, and digests of the rest.
	Others map[string]string `json:"others,omitempty"`
}

// cut returns as much of an input as the target is given.
func (o *Options) cut(input []byte) []byte {
	if o == nil || o.MaxLen == 0 {
		return input
	}
	return input[:min(len(input), o.MaxLen)]
}

// sanitizerOf maps a report's tool to its name in a build section.
var sanitizerOf = map[string]string{"AddressSanitizer": "address", "LeakSanitizer": "address", toolUBSan: "undefined"}

// mayHide says why a finding's input may pass under these options though its bug is still there, or returns "".
func (o *Options) mayHide(f *Finding) string {
	if o == nil {
		return ""
	}
	was, sanitizer := cmp.Or(f.Options, optionsIn(f.Command, o)), sanitizerOf[f.Tool]
	switch {
	case f.Kind == Leak && o.IgnoreLeaks:
		return "detect_leaks is 0"
	case f.Kind == Timeout && looser(o.TimeoutSeconds, was.TimeoutSeconds):
		return fmt.Sprintf("it was found with a shorter timeout, of %gs", was.TimeoutSeconds)
	case f.Kind == OutOfMemory && (looser(o.MemoryMB, was.MemoryMB) || looser(o.MallocMB, was.MallocMB)):
		return "it was found with a lower memory limit"
	case o.MaxLen > 0 && f.Size > o.MaxLen:
		return fmt.Sprintf("max_len cuts its input to %d bytes", o.MaxLen)
	case sanitizer != "" && o.Sanitizers != nil && !slices.Contains(o.Sanitizers, sanitizer):
		return fmt.Sprintf("the build has no %s sanitizer", sanitizer)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(o.Others)), slices.Sorted(maps.Keys(was.Others))) {
		if o.Others[name] != was.Others[name] {
			return "it was found with another setting of " + name
		}
	}
	return ""
}

func looser[T int | float64](limit, than T) bool { return than > 0 && (limit == 0 || limit > than) }

// DigestMark starts a value of Options.Others that stands for something too long or too secret to keep.
const DigestMark = "sha256:"

var setting = regexp.MustCompile(`(\w+)=([^\s:',]*)`)

// optionsIn returns the options of a finding that has no record of them, as far as its command
// tells. What a command cannot show is taken to be as it is now.
func optionsIn(command string, now *Options) *Options {
	values := map[string]string{}
	for _, m := range setting.FindAllStringSubmatch(command, -1) {
		values[m[1]] = m[2]
	}
	was := &Options{TimeoutSeconds: 2, MemoryMB: 1024, Others: maps.Clone(now.Others)} // a coverage binary's defaults
	if values["timeout"] != "" {
		was.TimeoutSeconds, was.MemoryMB = float64(number(values["timeout"])), number(cmp.Or(values["rss_limit_mb"], "2048"))
	}
	was.MallocMB = cmp.Or(number(values["malloc_limit_mb"]), was.MemoryMB)
	for name, value := range now.Others {
		if !strings.HasPrefix(value, DigestMark) {
			was.Others[name] = values[name]
		}
	}
	return was
}
