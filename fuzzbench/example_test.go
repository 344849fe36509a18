package fuzzbench_test

import (
	"fmt"
	"log"

	"branchflip/fuzzbench"
)

func ExampleReadExperiment() {
	experiment, err := fuzzbench.ReadExperiment("testdata/experiment") // made-up figures
	if err != nil {
		log.Fatal(err)
	}
	for _, summary := range experiment.Benchmarks {
		fmt.Printf("%s: %d questions solved in %d asks\n", summary.Benchmark, summary.Total.Answered, summary.Total.Asked)
	}
	// Output: lua: 30 questions solved in 100 asks
}
