package toolchain

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quote returns a line that bash splits into some words. A word ends at a zero byte, as an argument does.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		word, _, _ = strings.Cut(word, "\x00")
		quoted[i], _ = syntax.Quote(word, syntax.LangBash) // which refuses only zero bytes
	}
	return strings.Join(quoted, " ")
}

var terminalCodes = regexp.MustCompile(`\x1b(\[[0-9;?]*[a-zA-Z]|[()].)|[\x0e\x0f]`)

// PlainText removes the colours and cursor movements from what a tool printed.
func PlainText(output string) string { return terminalCodes.ReplaceAllString(output, "") }
