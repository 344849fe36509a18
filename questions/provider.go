package questions

import (
	"regexp"
	"strings"
)

// providerRules are those of Jazzer's FuzzedDataProvider, whose source is in no prompt.
const providerRules = "The FuzzedDataProvider takes single numbers and booleans from the END of the input: the last byte is the most significant, " +
	"and a range takes only the bytes that its width needs. It takes strings and arrays from the start. " +
	"consumeString stops at its limit, or at a backslash and the byte after it; two backslashes stand for one."

// takesOnlyTheRest matches a harness that gives its input to the library in one piece.
var takesOnlyTheRest = regexp.MustCompile(`\.\s*consumeRemainingAs\w+\(`)

// providerNote returns what a reader has to know of how a stack's harness splits its input, or "".
func providerNote(frames []frame) string {
	f := frames[0].source
	if f == nil || !strings.Contains(f.Name, "/jazzer/api/FuzzedDataProvider;") {
		return ""
	}
	code := f.code(f.lo, f.hi)
	if takesOnlyTheRest.Match(code) && strings.Count(string(code), "consume")+strings.Count(string(code), "pickValue") == 1 {
		return ""
	}
	return providerRules
}
