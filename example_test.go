package branchflip_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"branchflip"
	"branchflip/datasets"
	"branchflip/rewards"
)

// This scores replies to a dataset's best question, as a trainer would.
func ExampleOpen() {
	ctx, dataset := context.Background(), os.Getenv("DATASET") // the -o of branchflip dataset export
	scorer, err := branchflip.Open(ctx, dataset, branchflip.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer scorer.Close()
	train, err := datasets.SplitFile(dataset, "train")
	if err != nil {
		log.Fatal(err)
	}
	for q, err := range datasets.ReadQuestions(train) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("make `%s` %t\n", q.Condition, q.Want)
		for _, reply := range []string{"<answer>hello world</answer>", "<answer>hello Alice</answer>", "I give up."} {
			verdict, err := scorer.Score(ctx, q.GroundTruth, reply, rewards.Strict)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%s, %.1f\n", verdict.Status, verdict.Score)
		}
	}
	// Output:
	// make `memcmp(name, "world", 5) == 0` true
	// inverted, 2.0
	// reached, 1.0
	// malformed, 0.0
}
