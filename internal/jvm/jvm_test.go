package jvm_test

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"branchflip/internal/jvm"
	"branchflip/internal/jvm/jvmtest"
)

func TestMapHasOnlyTheJumpsOfTheSource(t *testing.T) {
	t.Parallel()
	host, err := jvm.Runtime.Prepare(t.Context(), jvmtest.Compile(t, "Shapes", "testdata/Shapes.java"))
	if err != nil {
		t.Fatal(err)
	}
	var described struct {
		Functions []struct {
			Display  string
			Jumps    []struct{ Test string }
			Switches []struct{ Arms []struct{ Keys int } }
		}
	}
	data, _ := os.ReadFile(host.Map)
	if err := json.Unmarshal(data, &described); err != nil {
		t.Fatal(err)
	}
	details := map[string]string{}
	for _, f := range described.Functions {
		if want, err := strconv.Atoi(f.Display[len(f.Display)-1:]); err == nil && len(f.Jumps) != want {
			t.Errorf("%s has the jumps %v", f.Display, f.Jumps)
		}
		for _, jump := range f.Jumps {
			details[f.Display] += jump.Test + " "
		}
		for _, choice := range f.Switches {
			for _, arm := range choice.Arms {
				details[f.Display] += strconv.Itoa(arm.Keys) + " "
			}
		}
	}
	for name, want := range map[string]string{"Shapes.plain2": "zero ge", "Shapes.strings0": "2 1 0", "Shapes.lambda0.<lambda>": "le"} {
		if got := strings.TrimSpace(details[name]); got != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
}
