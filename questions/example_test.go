package questions_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"branchflip/questions"
	"branchflip/runner"
)

func ExampleBuild() {
	ctx, binary := context.Background(), os.Getenv("COVERAGE_BINARY")
	target, err := runner.Open(ctx, runner.Config{Program: binary})
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close()
	seeds := []questions.Seed{questions.NewSeed("greeting", []byte("hello there"))}
	set, err := questions.Build(ctx, target, seeds, questions.Options{Limit: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()
	for q, err := range set.All() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("make `%s` %t, by way of %v\n", q.Condition, q.Want, q.Stack)
	}
	// Output: make `memcmp(name, "world", 5) == 0` true, by way of [LLVMFuzzerTestOneInput greet]
}
