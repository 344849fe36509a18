package datasets

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/runner"
)

// newSource has two questions about each function, the second with a witness that is not text.
func newSource(t *testing.T, name string, functions ...string) Source {
	return Source{
		Target: runner.Config{Name: name, Program: cctest.WriteFile(t, t.TempDir(), "program", name)},
		Report: questions.Report{Questions: 2 * len(functions), WithWitness: len(functions)},
		Questions: func(yield func(*questions.Question, error) bool) {
			for i := range 2 * len(functions) {
				q := &questions.Question{
					ID: fmt.Sprint(name, i), Target: name, Function: functions[i/2], Seed: []byte("seed"), GroundTruth: `{"é":1}`,
					Prompt: []questions.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "é\r\n\"<\x00"}}, PromptTokens: 1000 + i,
				}
				if i%2 == 1 {
					q.Witness, q.Definitions = []byte{0xff, 0}, []string{"#define A 1"}
				}
				if !yield(q, nil) {
					return
				}
			}
		},
	}
}

func numbered(format string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

func export(t *testing.T, options Options, sources ...Source) (string, *Manifest) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data sét")
	manifest, err := Export(t.Context(), dir, sources, options)
	if err != nil {
		t.Fatal(err)
	}
	return dir, manifest
}

func readRows(t *testing.T, dir, split string) []Row {
	rows, err := parquet.ReadFile[Row](filepath.Join(dir, split+".parquet"))
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// tree returns all that is below a directory.
func tree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	if err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		files[strings.TrimPrefix(path, dir)] = string(data)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestPythonReadsEveryFormat(t *testing.T) {
	sources := []Source{newSource(t, "a", numbered("f%d", 600)...), newSource(t, "b|<", "g")}
	python := exec.Command(cctest.Tool(t, "python3"), "testdata/load.py")
	for _, format := range []Format{Parquet, JSONL, JSON} {
		dir, _ := export(t, Options{Format: format, TestFraction: 0.1, SFT: true}, sources...)
		python.Args = append(python.Args, dir)
	}
	python.Env = append(os.Environ(), "HF_HOME="+t.TempDir(), "HF_HUB_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1")
	if got := string(cctest.Run(t, python)); got != "1202 rows, 601 conversations\n" {
		t.Error(got)
	}
}

func TestNoFunctionIsInBothSplits(t *testing.T) {
	inTest := func(sources ...Source) map[string]bool {
		dir, _ := export(t, Options{TestFraction: 0.3}, sources...)
		names := map[string]bool{}
		for _, split := range []string{test, train} {
			for _, row := range readRows(t, dir, split) {
				name, _, _ := strings.Cut(row.ExtraInfo.Function, "<")
				if split == test {
					names[name] = true
				} else if names[name] {
					t.Errorf("%s is in both splits", name)
				}
			}
		}
		return names
	}
	a := newSource(t, "a", numbered("f%d<int>", 200)...)
	before, after := inTest(a), inTest(a, newSource(t, "b", numbered("f%d<pair<a, b>>", 400)...))
	if len(before) < 40 || len(before) > 80 {
		t.Errorf("%d of 200 functions are in the test split", len(before))
	}
	for _, name := range numbered("f%d", 200) {
		if before[name] != after[name] {
			t.Errorf("%s moved when the dataset grew", name)
		}
	}
	if few := inTest(newSource(t, "a", "f", "g")); len(few) != 1 {
		t.Errorf("of two functions, %v are in the test split", few)
	}
}

func TestHoldout(t *testing.T) {
	a, b := newSource(t, "a", "shared", "f", "g"), newSource(t, "b", "shared", "h")
	dir, m := export(t, Options{Holdout: "b", TestFraction: 0.5}, a, b)
	for split, target := range map[string]string{train: "a", test: "b"} {
		rows := readRows(t, dir, split)
		for _, row := range rows {
			if info := row.ExtraInfo; len(rows) != 4 || info.Target != target || split == train && info.Function == "shared" {
				t.Errorf("%s has %d rows, with %+v", split, len(rows), info)
			}
		}
	}
	if r := m.Targets[0].Report; r.Dropped[SharedWithHoldout] != 2 || r.Questions != 4 || r.WithWitness != 2 {
		t.Errorf("the report is %+v", r)
	}
	for holdout, want := range map[string]string{"c": "has no questions", "a": "nothing to train on"} {
		if _, err := Export(t.Context(), dir, []Source{a}, Options{Holdout: holdout}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("holding out %s: %v", holdout, err)
		}
	}
}

func TestDifficulty(t *testing.T) {
	source, attempted, err := newSource(t, "a", "f", "g").WithoutExtremes(map[string]Attempts{"a0": {4, 0}, "a1": {4, 4}, "a2": {4, 1}, "x": {4, 0}})
	if err != nil || attempted != 3 {
		t.Fatal(attempted, err)
	}
	dir, m := export(t, Options{}, source)
	rows, report := readRows(t, dir, train), m.Targets[0].Report
	if len(rows) != 2 || rows[0].ExtraInfo.ID != "a2" || report.WithWitness != 1 ||
		!maps.Equal(report.Dropped, map[questions.Reason]int{AlwaysSolved: 1, NeverSolved: 1}) {
		t.Errorf("%+v\n%+v", rows, report)
	}
}

func TestExportsAreIdenticalAndReplaceOnlyTheirOwnFiles(t *testing.T) {
	source := newSource(t, "a", numbered("f%d", 600)...)
	dir, _ := export(t, Options{TestFraction: 0.1, SFT: true}, source)
	cctest.WriteFile(t, dir, "notes", "mine")
	for _, format := range []Format{JSON, JSONL, Parquet} {
		options := Options{Format: format, TestFraction: 0.1}
		if _, err := Export(t.Context(), dir, []Source{source}, options); err != nil {
			t.Fatal(err)
		}
		fresh, _ := export(t, options, source)
		want := tree(t, fresh)
		if want["/notes"] = "mine"; !maps.Equal(tree(t, dir), want) {
			t.Errorf("two exports as %s differ", format)
		}
	}
	foreign := filepath.Dir(source.Target.Program)
	if _, err := Export(t.Context(), foreign, []Source{source}, Options{}); !strings.Contains(fmt.Sprint(err), "holds files but no dataset") {
		t.Errorf("exporting over other files: %v", err)
	}
}

func TestInterruptedExportLeavesNothing(t *testing.T) {
	source := newSource(t, "a", "f", "g")
	existing, _ := export(t, Options{Format: JSON}, source)
	parent := filepath.Dir(existing)
	before := tree(t, parent)
	for _, dir := range []string{existing, filepath.Join(parent, "new")} {
		// The questions are read five times: to split, to count, for each split and for the preflight.
		for stopAt := range 5 {
			ctx, cancel := context.WithCancel(t.Context())
			interrupted, pass := source, 0
			interrupted.Questions = func(yield func(*questions.Question, error) bool) {
				if pass++; pass > stopAt {
					cancel()
				}
				source.Questions(yield)
			}
			_, err := Export(ctx, dir, []Source{interrupted}, Options{TestFraction: 0.5})
			if cancel(); !errors.Is(err, context.Canceled) || !maps.Equal(tree(t, parent), before) {
				t.Fatalf("stopped in pass %d: %v, or files changed", stopAt, err)
			}
		}
	}
}

func TestLaunchSettingsFitTheData(t *testing.T) {
	for rows, batch := range map[int]int{1: 1, 63: 32, 64: 64, 5000: 128} {
		got := launchSettings(&Manifest{Splits: map[string]*Split{train: {Rows: rows, MaxPromptTokens: 10}, test: {MaxPromptTokens: 4096}}})
		if !strings.HasSuffix(got, fmt.Sprintf("LENGTH=4864\nDATASET_BATCH=%d\n", batch)) {
			t.Errorf("%d rows: %s", rows, got)
		}
	}
}

func TestConfigKeepsEverySetting(t *testing.T) {
	source := newSource(t, "odd: \"name\" #é", "f")
	want := &source.Target
	want.Args, want.Env = []string{"@@", "$HOME", "", "a: b\n'\"\\<", "null"}, map[string]string{"Mixed_Case": "${x}"}
	want.Objects, want.Preload, want.ReadPaths = []string{want.Program}, []string{"/a $b"}, []string{"/c"}
	want.Timeout, want.MemoryMB, want.MaxInput, want.Deterministic, want.Untrusted = 1500*time.Millisecond, 7, 9, true, true
	dir, _ := export(t, Options{}, source)
	file, err := project.Load(filepath.Join(dir, config.FileName))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := file.Target(want.Name); err != nil || !reflect.DeepEqual(got.Runner(), *want) {
		t.Errorf("got %#v, %v\nwant %#v", got.Runner(), err, *want)
	}
}
