package datasets

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/questions"
)

func checkDataset(dir string) error {
	m, err := ReadManifest(dir)
	if err != nil {
		return err
	}
	return m.Check(dir)
}

// TestKilledExport runs itself as the export, which kills itself at one step after another.
func TestKilledExport(t *testing.T) {
	source, options := newSource(t, "a", numbered("f%d", 20)...), Options{TestFraction: 0.5, SFT: true}
	source.Target.Program = "/bin/sh"
	if dir := os.Getenv("KILLED_EXPORT"); dir != "" {
		steps := len(os.Getenv("KILLED_AFTER"))
		step := func() {
			if steps--; steps < 0 {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				select {}
			}
		}
		rename = func(from, to string) error { step(); return os.Rename(from, to) }
		all, pass := source.Questions, 0
		source.Questions = func(yield func(*questions.Question, error) bool) {
			if pass++; pass == 4 { // the first split has been written
				step()
			}
			all(yield)
		}
		if _, err := Export(t.Context(), dir, []Source{source}, options); err != nil {
			t.Fatal(err)
		}
		return
	}
	fresh, _ := export(t, options, source)
	for _, own := range []string{"", "checkpoints/step/model"} {
		kills := 0
		for ; ; kills++ {
			dir, _ := export(t, Options{TestFraction: 0.2}, source)
			want := tree(t, fresh)
			if own != "" {
				cctest.WriteFile(t, dir, own, "weights")
				want["/checkpoints"], want["/checkpoints/step"], want["/"+own] = "", "", "weights"
			}
			before := tree(t, dir)
			child := exec.Command(os.Args[0], "-test.run=^TestKilledExport$")
			child.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), "KILLED_EXPORT="+dir, "KILLED_AFTER="+strings.Repeat("x", kills))
			output, err := child.CombinedOutput()
			if exit := (*exec.ExitError)(nil); err != nil && (!errors.As(err, &exit) || exit.Exited()) {
				t.Fatalf("%v: %s", err, output)
			} else if err != nil {
				if intact := maps.Equal(tree(t, dir), before); intact != (checkDataset(dir) == nil) || !intact && own == "" {
					t.Errorf("after %d steps, the earlier dataset is intact: %v, and the check says %v", kills, intact, checkDataset(dir))
				}
				if _, err := Export(t.Context(), dir, []Source{source}, options); err != nil {
					t.Fatal(err)
				}
			}
			if beside, _ := os.ReadDir(filepath.Dir(dir)); !maps.Equal(tree(t, dir), want) || len(beside) != 1 {
				t.Errorf("killed after %d steps, and run again, it leaves other files; beside it are %v", kills, beside)
			}
			if err == nil {
				break
			}
		}
		if own == "" && kills != 1 || own != "" && kills < 10 {
			t.Errorf("with the user's file %q, the export had %d steps", own, kills)
		}
	}
}

func TestExportInPlace(t *testing.T) {
	dir, source := t.TempDir(), newSource(t, "a", "f", "g")
	cctest.WriteFile(t, dir, ".branchflip-export-123/dataset/train.parquet", "left by a kill")
	t.Chdir(dir)
	for _, format := range []Format{JSON, Parquet} {
		if _, err := Export(t.Context(), ".", []Source{source}, Options{Format: format}); err != nil {
			t.Fatal(err)
		}
		fresh, _ := export(t, Options{Format: format}, source)
		if err := checkDataset("."); err != nil || !maps.Equal(tree(t, dir), tree(t, fresh)) {
			t.Errorf("as %s: other files, or %v", format, err)
		}
	}
	if isMovable("/proc") {
		t.Error("a mount point is taken for movable")
	}
}

func TestASplitOfAnotherExportIsRefused(t *testing.T) {
	source := newSource(t, "a", numbered("f%d", 20)...)
	dir, _ := export(t, Options{TestFraction: 0.5}, source)
	other, _ := export(t, Options{TestFraction: 0.1}, source)
	if err := os.Rename(filepath.Join(other, "train.parquet"), filepath.Join(dir, "train.parquet")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{dir: "train.parquet is not the file that manifest.json lists", other: "train.parquet is missing"} {
		var last error
		for _, last = range ReadQuestions(filepath.Join(path, "test.parquet")) {
		}
		if last == nil || !strings.Contains(last.Error(), want) {
			t.Errorf("got %v, want %s", last, want)
		}
	}
}
