package datasets_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"branchflip/datasets"
	"branchflip/questions"
	"branchflip/runner"
)

func ExampleExport() {
	ctx, binary := context.Background(), os.Getenv("COVERAGE_BINARY")
	target, err := runner.Open(ctx, runner.Config{Program: binary})
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close()
	set, err := questions.Build(ctx, target, []questions.Seed{questions.NewSeed("greeting", []byte("hello there"))}, questions.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()
	source := datasets.Source{Target: target.Config(), Questions: set.All(), Report: set.Report}
	manifest, err := datasets.Export(ctx, filepath.Join(filepath.Dir(binary), "dataset"), []datasets.Source{source}, datasets.Options{TestFraction: 0.1})
	if err != nil {
		log.Fatal(err)
	}
	train := manifest.Splits["train"]
	fmt.Printf("%s has %d questions\n", train.File, train.Rows)
	// Output: train.parquet has 2 questions
}
