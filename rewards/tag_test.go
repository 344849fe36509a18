package rewards

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzNextTag(f *testing.F) {
	pattern := regexp.MustCompile(`<(/?)([Tt][Hh][Ii][Nn][Kk]|[Aa][Nn][Ss][Ww][Ee][Rr])(\s[^<>]{0,64})?>`)
	for _, text := range []string{
		"a < b <thinker> </THINK >", "<answer <answer\tencoding='hex'>", "<//think><answer", "<answer/>", "<",
		"<answer " + strings.Repeat("é", 64) + ">", "<answer " + strings.Repeat("x", 65) + "><think>",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, found := nextTag(text, 0)
		m := pattern.FindStringSubmatchIndex(text)
		if found != (m != nil) || found && got != (tag{m[0], m[1], m[3] > m[2], strings.ToLower(text[m[4]:m[5]]), text[m[5] : m[1]-1]}) {
			t.Fatalf("got %+v, %t, want %v", got, found, m)
		}
	})
}
