package attempt

import (
	"context"
	"errors"
	"fmt"

	"branchflip/internal/python"
	"branchflip/rewards"
)

// generator asks for a program that makes inputs. It can compute the checksums and
// lengths that stop both a fuzzer and a model, and more inputs cost no more tokens.
var generator = &Wide{Name: "generator", Sampled: true, write: writeGenerator, decode: sampleGenerator, amount: someLines, shortest: 1600}

// roundSize is how many inputs a generator makes in a round.
const roundSize = 100

func writeGenerator(ctx context.Context, s Subject, r *Request) error {
	r.say("Write a generator: a Python program that writes ONE input to standard output, a different one each time, choosing with the module random. " +
		"It will be run hundreds of times. Compute lengths and checksums, so that most inputs are valid and get deep into the program, " +
		"but now and then use a boundary value or break one rule. Vary every feature and option, above all those that are not covered yet. " +
		"Use the standard library only, and no files. An input should be small and quick to run.\n\n" +
		`Put the program inside <answer encoding="python"></answer>.`)
	r.show("Some of the code that reads an input:", s.Tracker.Parser(r.room(s)*2/5))
	r.showSamples(1, 0)
	if err := r.showGaps(ctx, s); err != nil || s.Last == nil {
		return err
	}
	// This comes on top of the prompt's budget, which it could fill alone.
	r.show("Your last generator:", ProgramIn(s.Last.Response))
	r.say("%s\n\nWrite a better one. Mend what failed, and aim at what is still not covered. "+
		"The last one is kept, so leave out what it does well.", s.Last.Feedback)
	return nil
}

func someLines(tokens int) string { return fmt.Sprintf("a program of %d lines or more", tokens/30) }

// ProgramIn returns a reply's last answer, whether or not it is marked as a program.
func ProgramIn(reply string) string {
	text, err := rewards.Extract(reply)
	if program, ok := errors.AsType[*rewards.ProgramError](err); ok {
		return program.Source
	}
	return string(text)
}

func sampleGenerator(ctx context.Context, reply string, round, maxInput int, _ bool) (Inputs, error) {
	inputs := Inputs{Program: ProgramIn(reply)}
	if inputs.Program == "" {
		return Inputs{Problem: noAnswer}, nil
	}
	results, err := python.Sample(ctx, inputs.Program, round*roundSize, roundSize, maxInput)
	for _, result := range results {
		inputs.add(result)
	}
	return inputs, err
}
