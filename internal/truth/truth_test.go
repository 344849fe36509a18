package truth

import (
	"reflect"
	"strings"
	"testing"
)

const sample = `{"version":1,"id":"q","target":"lua","function":"f","fingerprint":"7","waypoints":[{"kind":"guard","name":"x"}]}`

func TestParseRefusesWhatItDoesNotUnderstand(t *testing.T) {
	if parsed, err := Parse(sample); err != nil || parsed.Fingerprint != 7 || parsed.Waypoints[0].Kind != PassGuard {
		t.Fatalf("got %+v, %v", parsed, err)
	}
	for text, want := range map[string]string{
		strings.Replace(sample, "guard", "loop", 1):       `unknown kind "loop"`,
		strings.Replace(sample, `"kind":"guard",`, "", 1): `unknown kind ""`,
		strings.Replace(sample, ":1,", ":99,", 1):         "format version 99",
		`{"id":"q"}`: "not one of branchflip's",
		"42":         "not one of branchflip's",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestRoute(t *testing.T) {
	question := &Truth{ID: "q", Target: "lua"}
	if i, err := Route(question, []string{"js", "lua"}); i != 1 || err != nil {
		t.Errorf("by name: %d, %v", i, err)
	}
	if i, err := Route(question, []string{"renamed"}); i != 0 || err != nil {
		t.Errorf("to the only target: %d, %v", i, err)
	}
	if _, err := Route(question, []string{"js", "sql"}); err == nil || !strings.Contains(err.Error(), `"lua"`) {
		t.Errorf("to no target: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil || parsed.Version < 1 || parsed.Version > Version {
			return
		}
		encoded, _ := Encode(parsed)
		if again, err := Parse(encoded); err != nil || !reflect.DeepEqual(again.Waypoints, parsed.Waypoints) {
			t.Fatalf("%s came back as %+v, %v", encoded, again, err)
		}
	})
}
