package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"branchflip/runner"
)

func ExampleTarget_Run() {
	ctx, binary := context.Background(), os.Getenv("COVERAGE_BINARY")
	target, err := runner.Open(ctx, runner.Config{Program: binary})
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close()
	for _, input := range []string{"hello there", "hello world"} {
		result, err := target.Run(ctx, []byte(input))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", input, result.Outcome)
		result.Release()
	}
	// Output:
	// hello there: ok
	// hello world: crash
}
