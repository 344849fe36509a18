package findings

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"branchflip/internal/cctest"
)

func TestAFindingKeepsItsSource(t *testing.T) {
	dir, store := t.TempDir(), NewStore(t.TempDir())
	store.SourceDirs = []string{t.TempDir(), dir}
	source, key := cctest.WriteFile(t, dir, "a é.c", "\ufeffone\r\ntwo\r\n"), cctest.WriteFile(t, dir, "key", "secret\n")
	cctest.WriteFile(t, dir, "org/A.java", "class A {}")
	if err := os.Symlink(key, filepath.Join(dir, "key.c")); err != nil {
		t.Fatal(err)
	}
	frames := []Frame{{File: source, Line: 2}, {File: source, Line: 3}, {File: "org/A.java", Line: 1}, {File: key, Line: 1}, {File: key + ".c", Line: 1}, {}}
	f, _, err := store.Add(Finding{Report: Report{Kind: Abort, Frames: frames}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	cctest.WriteFile(t, dir, "a é.c", "mended")
	if err := store.update(f, func(f *Finding) error { f.Status = Fixed; return nil }); err != nil {
		t.Fatal(err)
	}
	if got, err := f.Excerpts(); err != nil || fmt.Sprint(got) != "[{"+source+" 2 1 [one two]} {org/A.java 1 1 [class A {}]}]" {
		t.Errorf("got %v, %v", got, err)
	}
}
