package cctest

import (
	"fmt"
	"strings"
	"testing"
)

// Expect checks a value's text for some strings, in order. One that begins with ! must be absent.
func Expect(t testing.TB, what string, value any, wants ...string) {
	t.Helper()
	text := fmt.Sprint(value)
	rest := text
	for _, want := range wants {
		if absent, ok := strings.CutPrefix(want, "!"); ok {
			if strings.Contains(text, absent) {
				t.Errorf("%s has %q:\n%s", what, absent, text)
			}
		} else if _, rest, ok = strings.Cut(rest, want); !ok {
			t.Errorf("%s lacks %q, or has it out of order:\n%s", what, want, text)
			return
		}
	}
}
