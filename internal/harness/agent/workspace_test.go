package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/sandbox"
)

const testKey = "sk-test-0123456789abcdef"

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func content(path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		return "(missing)"
	}
	return string(data)
}

func newWorkspace(t *testing.T) *workspace {
	project, source := t.TempDir(), filepath.Join(t.TempDir(), "ma bibliothèque")
	cctest.WriteFile(t, project, "build.sh", "make\n")
	for _, name := range []string{"lib.c", "doc/a", "configure", ".git/HEAD", "ignored/x"} {
		cctest.WriteFile(t, source, name, "old")
	}
	must(t, os.Symlink("lib.c", filepath.Join(source, "link")), os.Chmod(filepath.Join(source, "configure"), 0o555))
	w := &workspace{
		dir: t.TempDir(), originals: map[string]string{ProjectDir: project, SourceDir: source}, secrets: sandbox.NewSecrets(testKey),
		ignore: []string{"ignored"},
	}
	must(t, w.fill())
	return w
}

func listed(changes []Change) (text string) {
	for _, change := range changes {
		text += fmt.Sprintf("%s %s; ", change.Kind, change.Path)
	}
	return text
}

func TestSourceIsExportedOnlyIfChanged(t *testing.T) {
	w, out := newWorkspace(t), t.TempDir()
	if content(w.dir, SourceDir, ".git/HEAD") != "(missing)" {
		t.Error("the working copy has git's files")
	}
	cctest.WriteFile(t, w.dir, "fuzz-proj/new.c", "new")
	cctest.WriteFile(t, w.dir, "fuzz-proj/new_corpus/elf", "\x7fELF")
	for _, noChange := range []string{"notes.md", "target-source/.git/config", "target-source/b/CMakeCache.txt"} {
		cctest.WriteFile(t, w.dir, noChange, "text")
	}
	cctest.WriteFile(t, w.dir, "target-source/lib.o", "\x7fELF")
	changes, err := w.changes()
	must(t, err, w.export(out, changes, false))
	if got := listed(changes); got != "added fuzz-proj/new.c; added fuzz-proj/new_corpus/elf; " {
		t.Errorf("changes: %s", got)
	}
	if entries, _ := os.ReadDir(out); len(entries) != 1 || content(out, ProjectDir, "new.c") != "new" || content(out, buildScript) != "make\n" {
		t.Errorf("exported %v", entries)
	}
}

func TestExportReproducesChanges(t *testing.T) {
	w := newWorkspace(t)
	source := filepath.Join(w.dir, SourceDir)
	must(t, os.RemoveAll(filepath.Join(source, "doc")), os.Remove(filepath.Join(source, "link")), os.Remove(filepath.Join(source, "lib.c")))
	want := map[string]string{"doc": "a file now", "link": "no link now", "lib.c/inner": "in a directory now"}
	for name, text := range want {
		cctest.WriteFile(t, source, name, text)
	}
	changes, err := w.changes()
	must(t, err)
	for verbatim, git := range map[bool]string{true: "old", false: "(missing)"} {
		out := t.TempDir()
		want[".git/HEAD"], want["ignored/x"] = git, git
		must(t, w.export(out, changes, verbatim))
		for name, text := range want {
			if got := content(out, SourceDir, name); got != text {
				t.Errorf("verbatim %t: %s has %q, want %q", verbatim, name, got, text)
			}
		}
		if info, err := os.Stat(filepath.Join(out, SourceDir, "configure")); err != nil || info.Mode()&0o100 == 0 {
			t.Errorf("configure lost its mode: %v, %v", info, err)
		}
	}
	if content(w.originals[SourceDir], "lib.c") != "old" {
		t.Error("the original changed")
	}
}

func TestRefusedChanges(t *testing.T) {
	for want, change := range map[string]func(path string) error{
		"is a link":    func(path string) error { return os.Symlink(t.TempDir(), path) },
		"special file": func(path string) error { return syscall.Mkfifo(path, 0o666) },
		"holds a key":  func(path string) error { return os.WriteFile(path, []byte("// "+testKey), 0o666) },
		"[redacted]":   func(path string) error { return os.WriteFile(path+testKey, nil, 0o666) },
		"exceed 64 MiB": func(path string) error {
			must(t, os.WriteFile(path, nil, 0o666))
			return os.Truncate(path, maxChangedBytes+1)
		},
	} {
		w := newWorkspace(t)
		must(t, change(filepath.Join(w.dir, ProjectDir, "new")))
		if _, err := w.changes(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testKey) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
