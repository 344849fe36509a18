package branchflip

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"branchflip/datasets"
	"branchflip/internal/cctest"
	"branchflip/questions"
	"branchflip/runner"
)

// TestMain exports the example's dataset, with its target and a file that an argument names, and moves it.
func TestMain(m *testing.M) {
	cctest.RunWithSample(m, func(binary string) error {
		ctx, dir := context.Background(), filepath.Dir(binary)
		data := filepath.Join(dir, "data")
		if err := os.WriteFile(data, nil, 0o666); err != nil {
			return err
		}
		target, err := runner.Open(ctx, runner.Config{Program: binary, ReadPaths: []string{data}, Env: map[string]string{"DATA": data}})
		if err != nil {
			return err
		}
		defer target.Close()
		set, err := questions.Build(ctx, target, []questions.Seed{questions.NewSeed("", []byte("hello there"))}, questions.Options{Limit: 1})
		if err != nil {
			return err
		}
		defer set.Close()
		source := datasets.Source{Target: target.Config(), Questions: set.All(), Report: set.Report}
		if _, err = datasets.Export(ctx, filepath.Join(dir, "made"), []datasets.Source{source}, datasets.Options{WithTargets: true}); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, "made"), filepath.Join(dir, "moved")); err != nil {
			return err
		}
		return os.Setenv("DATASET", filepath.Join(dir, "moved"))
	})
}

func TestOpenTakesAConfigAndChecksNames(t *testing.T) {
	path := filepath.Join(os.Getenv("DATASET"), "branchflip.yaml")
	scorer, err := Open(t.Context(), path, Options{Targets: []string{"greeting"}, Workers: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer scorer.Close()
	c := scorer.Targets()[0].Config()
	if inside, _ := filepath.Rel(filepath.Dir(path), c.Env["DATA"]); c.Workers != 1 || !filepath.IsLocal(inside) {
		t.Errorf("the target has the settings %+v", c)
	}
	if _, err := Open(t.Context(), path, Options{Targets: []string{"other"}}); err == nil {
		t.Error("a target that the config lacks was opened")
	}
}
