package jvm_test

import (
	"context"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"branchflip/internal/hosted"
	"branchflip/internal/jvm"
	"branchflip/internal/jvm/jvmtest"
	"branchflip/internal/runnertest"
	"branchflip/runner"
)

func TestJava(t *testing.T) {
	t.Parallel()
	target := jvmtest.Compile(t, "Shapes", "testdata/Shapes.java", "testdata/Stateful.java")
	configOf := func(class string) runner.Config {
		return runner.Config{Runtime: jvm.Name, Classpath: target.Classpath, Class: class, Sources: []string{"testdata"}, Workers: 1, Timeout: time.Minute}
	}
	t.Run("what an input leaves earns nothing", func(t *testing.T) { testState(t, configOf("Stateful")) })
	t.Run("a prompt shows what only a first run does", func(t *testing.T) { testLazyStart(t, configOf("Lazy")) })
	t.Run("a start that needs much memory", func(t *testing.T) { testLargeStart(t, configOf("Large")) })
	t.Run("the map has only the jumps of the source", func(t *testing.T) { testMap(t, target) })
	t.Run("the provider is Jazzer's", func(t *testing.T) {
		// The second is as a library that unpacks native code of its own, and keeps the file.
		for _, class := range []string{"Shapes", "Unpacks"} {
			opened := runnertest.Open(t, configOf(class))
			for _, do := range []func(context.Context, []byte) (*runner.Result, error){opened.Run, opened.Run, opened.RunFresh} {
				run, err := do(t.Context(), []byte(`a\\b\.rest`+"\x02\x01"))
				if want := `java.lang.IllegalStateException: 258 a\b 4`; err != nil || run.Exception != want {
					t.Errorf("%s: got %+v and %v, want %s", class, run, err, want)
				}
			}
		}
	})
	t.Run("a class that is not there", func(t *testing.T) {
		_, err := runner.Open(t.Context(), configOf("shapes"))
		if err == nil || !strings.Contains(err.Error(), "the class shapes is not on the classpath") {
			t.Error(err)
		}
	})
}

func testMap(t *testing.T, target hosted.Target) {
	host, err := jvm.Prepare(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	var described struct {
		Functions []struct {
			Display  string
			Input    string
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
		if (f.Input != "") != (f.Display == "Shapes.fuzzerTestOneInput" || f.Display == "Unpacks.fuzzerTestOneInput") {
			t.Errorf("%s says of its input: %q", f.Display, f.Input)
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
