package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/config"
)

func TestAddTargetKeepsTheRest(t *testing.T) {
	for _, text := range []string{"", "# mine\r\ntargets:  # all\r\n    old: {program: x}\r\n", "targets: {}\nversion: 1", "# targets:\n#   old:\n"} {
		dir := t.TempDir()
		path, seeds := cctest.WriteFile(t, dir, config.FileName, text), filepath.Join(dir, "$seeds")
		if err := AddTarget(path, "new", config.Target{Corpus: []string{seeds}, Build: &builder.Recipe{Command: "make $X"}}); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		f, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		got, err := f.Resolve("new")
		if err != nil || !slices.Equal(got.Corpus, []string{seeds}) || got.Build.Command != "make $X" || got.Build.Source != dir {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
		after, _ := os.ReadFile(path)
		for line := range strings.Lines(strings.Replace(text, " {}", "", 1)) {
			if !strings.Contains(string(after), line) {
				t.Errorf("%q is gone from %q", line, after)
			}
		}
		if err := AddTarget(path, "new", config.Target{Program: "x"}); err == nil {
			t.Errorf("%q: a name was taken twice", text)
		}
	}
}

func TestDefaults(t *testing.T) {
	f, err := config.Parse([]byte("defaults: {timeout: 5s, max_input: 9}\ntargets: {a: {program: x, timeout: 1s}}"), "c.yaml")
	if got, _ := (&Project{File: f}).Target("a"); err != nil || got.Timeout != time.Second || got.MaxInput != 9 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := config.Parse([]byte("defaults: {program: x}"), "c.yaml"); err == nil || !strings.Contains(err.Error(), "cannot be defaults") {
		t.Errorf("got %v", err)
	}
}
