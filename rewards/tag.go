package rewards

import (
	"strings"
	"unicode/utf8"
)

// A tag opens or closes the reasoning or an answer.
type tag struct {
	start, end       int
	closes           bool
	name, attributes string
}

// mostAttributes is how many characters may follow a tag's name, with the white space that sets them off.
const mostAttributes = 65

// nextTag finds the first tag from an offset on, in any case. A regular expression would take as long as all the rest of Extract.
func nextTag(text string, from int) (t tag, found bool) {
	for {
		skipped := strings.IndexByte(text[from:], '<')
		if skipped < 0 {
			return t, false
		}
		t.start, from = from+skipped, from+skipped+1
		var rest string
		rest, t.closes = strings.CutPrefix(text[from:], "/")
		for _, t.name = range [...]string{"think", "answer"} {
			if len(rest) < len(t.name) || !strings.EqualFold(rest[:len(t.name)], t.name) {
				continue
			}
			after := rest[len(t.name):]
			size := strings.IndexAny(after, "<>")
			if size < 0 || after[size] != '>' {
				continue
			}
			t.attributes, t.end = after[:size], len(text)-len(after)+size+1
			if size == 0 || strings.Contains(" \t\n\f\r", after[:1]) && utf8.RuneCountInString(t.attributes) <= mostAttributes {
				return t, true
			}
		}
	}
}
