// Package clip shortens and fences text for a message, a prompt or a page. Limits are in bytes, and no character is cut in two.
package clip

import (
	"fmt"
	"strings"
)

// Head returns the start of a text, without whatever is not UTF-8.
func Head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// Short returns a text, or its start and a mark if it is too long.
func Short(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return Head(text, limit) + " ..."
}

// Counted is Short with a mark that says how much is left out. What is not UTF-8 is replaced.
func Counted(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s [%d more bytes]", text[:limit], len(text)-limit)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Ends returns a text, or its start and its end around a mark if it is too long.
func Ends(text string, limit int, mark string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+mark+text[len(text)-limit/2:], "")
}

// LastLine returns the start of the last line that a program printed, which usually says why it stopped.
func LastLine(output []byte, limit int) string {
	text := strings.TrimSpace(string(output))
	text = strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	return strings.ToValidUTF8(text[:min(len(text), limit)], "?")
}

// List joins the first items with commas, and counts the rest.
func List(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
