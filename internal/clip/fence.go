package clip

import (
	"regexp"
	"strings"
)

// Fenced puts text in a code fence that nothing in the text can close.
func Fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + text + "\n" + fence
}

var fenceLine = regexp.MustCompile("^\\s*(?:`{3,}|~{3,})[\\w+#. -]*$")

// Blocks cuts a text at its fences, so every second piece was inside one.
func Blocks(text string) (pieces []string) {
	var lines []string
	for line := range strings.SplitSeq(text+"\n```", "\n") {
		if !fenceLine.MatchString(line) {
			lines = append(lines, line)
			continue
		}
		pieces, lines = append(pieces, strings.TrimSpace(strings.Join(lines, "\n"))), nil
	}
	return pieces
}
