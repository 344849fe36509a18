package findings

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// How much of a finding Describe shows.
const shownFrames, shownBytes = 16, 64

// Describe returns a finding as text for people, with its paths as shorten makes them.
func (f *Finding) Describe(shorten func(path string) string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Finding %s: %s\n", f.ID, f.Title())
	field := func(name, format string, args ...any) {
		fmt.Fprintf(&text, "  %-10s %s\n", name, fmt.Sprintf(format, args...))
	}
	field("target", "%s", f.Target)
	for _, other := range f.Also {
		field("also", "%s, as finding %s", other.Target, other.ID)
	}
	field("status", "%s, found by %s on %s", f.Status, f.FoundBy, f.Found.Local().Format("2006-01-02 15:04"))
	if f.Message != "" && f.Message != f.Kind {
		field("message", "%s", f.Message)
	}
	for i, frame := range f.Frames[:min(len(f.Frames), shownFrames)] {
		name := ""
		if frame.File = shorten(frame.File); i == 0 {
			name = "stack"
		}
		field(name, "%s", strings.TrimSpace(fmt.Sprintf("#%d %s %s", i, frame.Function, frame.Place())))
	}
	if len(f.Frames) > shownFrames {
		field("", "...")
	}
	if origin := f.Origin; origin.Line > 0 {
		name := "allocated"
		if origin.File = shorten(origin.File); strings.Contains(f.Kind, "free") {
			name = "freed"
		}
		field(name, "%s %s", origin.Function, origin.Place())
	}
	size := fmt.Sprintf("%d bytes", f.Size)
	if f.Size == 1 {
		size = "1 byte"
	}
	if f.FirstSize > f.Size {
		size += fmt.Sprintf(", minimised from %d", f.FirstSize)
	}
	field("input", "%s (%s)", shorten(f.InputPath()), size)
	if input, err := os.ReadFile(f.InputPath()); err == nil && len(input) > shownBytes {
		field("", "%s...", quoteBytes(input[:shownBytes]))
	} else if err == nil {
		field("", "%s", quoteBytes(input))
	}
	for _, denial := range f.Denied {
		field("note", "%s", denial)
	}
	field("report", "%s", shorten(f.LogPath()))
	if f.Command != "" {
		field("reproduce", "%s", f.Reproduction())
	}
	return text.String()
}

// WithPaths returns findings for JSON, each with what its record leaves to its directory.
func WithPaths(list []*Finding) []any {
	records := []any{}
	for _, f := range list {
		records = append(records, struct {
			*Finding
			Title     string `json:"title"`
			Input     string `json:"input"`
			Log       string `json:"report"`
			Reproduce string `json:"reproduce"`
		}{f, f.Title(), f.InputPath(), f.LogPath(), f.Reproduction()})
	}
	return records
}

// quoteBytes returns a string literal in which each byte can be told.
func quoteBytes(data []byte) string {
	var text strings.Builder
	for _, b := range data {
		text.WriteString(strings.TrimSuffix(strconv.Quote(string([]byte{b}))[1:], `"`))
	}
	return `"` + text.String() + `"`
}
