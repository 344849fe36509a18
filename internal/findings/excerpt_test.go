package findings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

func TestAFindingKeepsItsSource(t *testing.T) {
	project, build, outside := t.TempDir(), t.TempDir(), t.TempDir()
	built, edited := cctest.WriteFile(t, build, "a é.c", "\ufeffone\r\ntwo\r\n"), cctest.WriteFile(t, project, "a é.c", "new\none\ntwo\n")
	key := cctest.WriteFile(t, outside, "key.h", "secret\n")
	cctest.WriteFile(t, project, "org/A.java", "class A {}")
	if err := os.Symlink(key, filepath.Join(project, "link.c")); err != nil {
		t.Fatal(err)
	}
	c := &Collector{Store: NewStore(t.TempDir()), SourceDirs: []string{project, build}, Relocate: strings.NewReplacer(built, edited).Replace}
	report := &Report{Kind: Abort, Frames: []Frame{{File: built, Line: 2}, {File: built, Line: 3}, {}}}
	for _, file := range []string{"org/A.java", key, "link.c", "../" + filepath.Base(outside) + "/key.h", cctest.WriteFile(t, project, ".env", "secret")} {
		report.Frames = append(report.Frames, Frame{File: file, Line: 1})
	}
	f, _, err := c.Store.Add(Finding{Report: c.relocated(report)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Store.update(f, func(f *Finding) error { f.Status = Fixed; return nil }); err != nil {
		t.Fatal(err)
	}
	if got, err := f.Excerpts(); err != nil || fmt.Sprint(got) != "[{"+edited+" 2 1 [one two]} {org/A.java 1 1 [class A {}]}]" {
		t.Errorf("got %v, %v", got, err)
	}
}
