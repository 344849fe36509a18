package project

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/questions"
)

func TestUntrackedSourcesOfEveryLanguageAreChanges(t *testing.T) {
	dir, program := t.TempDir(), cctest.Tool(t, "git")
	cctest.Run(t, exec.Command(program, "-C", dir, "init", "-q"))
	cctest.Run(t, exec.Command(program, "-C", dir, "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-qm", "first", "--allow-empty"))
	want := []string{"a.c", "a.cs", "a.hh", "a.java", "a.rs"}
	for _, name := range append(want, "notes.txt") {
		cctest.WriteFile(t, dir, "src/"+name, "")
	}
	changes, err := changedLines(t.Context(), dir, "HEAD")
	if got := mapped(changes, func(l questions.Lines) string { return filepath.Base(l.File) }); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
