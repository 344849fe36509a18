package rewards_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

func ExampleExtract() {
	input, err := rewards.Extract(`<think>It wants a GIF.</think><answer encoding="hex">47 49 46</answer>`)
	fmt.Printf("%s %v\n", input, err)
	// Output: GIF <nil>
}

func ExampleScore() {
	ctx, binary := context.Background(), os.Getenv("COVERAGE_BINARY")
	target, err := runner.Open(ctx, runner.Config{Program: binary})
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close()
	set, err := questions.Build(ctx, target, []questions.Seed{questions.NewSeed("greeting", []byte("hello there"))}, questions.Options{Limit: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()
	for q, err := range set.All() {
		if err != nil {
			log.Fatal(err)
		}
		truth, err := questions.ParseTruth(q.GroundTruth)
		if err != nil {
			log.Fatal(err)
		}
		for _, input := range []string{"hello world", "hello Alice", "junk", "hello there"} {
			verdict, err := rewards.Score(ctx, target, truth, rewards.Format([]byte(input)), rewards.Strict)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%s: %s, %.1f\n", input, verdict.Status, verdict.Score)
		}
	}
	// Output:
	// hello world: inverted, 2.0
	// hello Alice: reached, 1.0
	// junk: missed, 0.1
	// hello there: copied, 0.0
}
