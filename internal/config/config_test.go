package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestValuesAreReadAsWritten(t *testing.T) {
	f, err := Parse([]byte("targets: {7: {args: [1.10, 0755, 0x10, no], Corpus: seeds, timeout: 2, deterministic: yes}}"), "c.yaml")
	want := Target{Args: []string{"1.10", "0755", "0x10", "no"}, Corpus: []string{"seeds"}, Timeout: 2 * time.Second, Deterministic: true}
	if err != nil || !reflect.DeepEqual(f.Targets["7"], want) {
		t.Errorf("got %+v, %v", f, err)
	}
	for text, want := range map[string]string{
		"defaults: {memory_mb: 1.5}":     `c.yaml:1:23: "1.5" is not a number`,
		"defaults: {memory_mb: 1, 7: x}": `c.yaml:1:26: unknown key "7"`,
	} {
		if _, err := Parse([]byte(text), "c.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("x-a: &a {timeout: 1.5}\ntargets:\n  One:\n    <<: *a\n    Args: [-n, 3]\nmodels: [{name: m, extra_body: {a: [1]}}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Parse(data, "c.yaml"); err != nil && !strings.HasPrefix(err.Error(), "c.yaml") {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}

func TestSetBuildKeepsTheRest(t *testing.T) {
	const before, after = "# Mine.\nversion: 1\n", "\n# The targets.\ntargets:\n  a: {harness: a.c}\n"
	for _, newline := range []string{"\n", "\r\n"} {
		for _, build := range []string{"build: {command: make}\n", "Build:\n  command: |\n    make\n\n    make install\n  # env: {}\n"} {
			path := filepath.Join(t.TempDir(), FileName)
			if err := os.WriteFile(path, []byte(strings.ReplaceAll(before+build+after, "\n", newline)), 0o666); err != nil {
				t.Fatal(err)
			}
			if err := SetBuild(path, Recipe{Library: "cd lib\nmake\n"}); err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(before+build[:len("build:")]+"\n  library: |\n    cd lib\n    make\n"+after, "\n", newline)
			if got, _ := os.ReadFile(path); string(got) != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}
