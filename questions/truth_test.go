package questions

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"branchflip/internal/truth"
)

const sampleTruth = `{"version":1,"id":"q","target":"lua","function":"f","fingerprint":"7","waypoints":[{"kind":"guard","name":"x"}]}`

func TestParseRefusesWhatItDoesNotUnderstand(t *testing.T) {
	if parsed, err := ParseTruth(sampleTruth); err != nil || parsed.Fingerprint != 7 || parsed.Waypoints[0].Kind != PassGuard {
		t.Fatalf("got %+v, %v", parsed, err)
	}
	for text, want := range map[string]string{
		strings.Replace(sampleTruth, "guard", "loop", 1):       `unknown kind "loop"`,
		strings.Replace(sampleTruth, `"kind":"guard",`, "", 1): `unknown kind ""`,
		strings.Replace(sampleTruth, ":1,", ":99,", 1):         "format version 99",
		`{"id":"q"}`: "not one of branchflip's",
		"42":         "not one of branchflip's",
	} {
		if _, err := ParseTruth(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseTruth(f *testing.F) {
	f.Add(sampleTruth)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseTruth(text)
		if err != nil || parsed.Version < 1 || parsed.Version > truth.Version {
			return
		}
		encoded, _ := json.Marshal(parsed)
		if again, err := ParseTruth(string(encoded)); err != nil || !reflect.DeepEqual(again.Waypoints, parsed.Waypoints) {
			t.Fatalf("%s came back as %+v, %v", encoded, again, err)
		}
	})
}
