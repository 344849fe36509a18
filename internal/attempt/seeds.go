package attempt

import (
	"context"
	"errors"
	"fmt"

	"branchflip/internal/python"
	"branchflip/rewards"
)

// seeds asks for varied inputs and shows no code but the harness. It draws on what a model knows of the format.
var seeds = &Wide{Name: "seeds", write: writeSeeds, decode: decodeAnswers, amount: someInputs, shortest: 512}

func writeSeeds(_ context.Context, s Subject, r *Request) error {
	r.askForAnswers(s, "Write many varied inputs that together use as much of the program as you can: every feature, option and edge case, rare ones above all.")
	if r.showSamples(3, s.Asked); s.Asked > 0 {
		r.say("This is request %d for such inputs. The usual features are covered, so pick a few obscure areas and go deep.", s.Asked+1)
	}
	return nil
}

func (r *Request) askForAnswers(s Subject, task string) {
	programs := ""
	if s.Python {
		programs = ` If it needs checksums, lengths, compression or great size, use <answer encoding="python"></answer>` +
			" around a program that writes it to standard output, with the standard library only."
	}
	r.say("%s Each input runs by itself, and the first error may end its run, so keep them short and independent. Let a few be slightly invalid.\n\n"+
		`Put each input inside its own <answer></answer>, or inside <answer encoding="hex"></answer> as hexadecimal digits.%s`, task, programs)
}

func someInputs(tokens int) string { return fmt.Sprintf("%d inputs or more", max(tokens/100, 2)) }

const (
	noAnswer = "there is no complete <answer> block"
	// These bound the work that a model in a loop can cause.
	mostAnswers, mostPrograms = 500, 50
)

// decodeAnswers keeps the good answers of a reply that also has bad ones.
func decodeAnswers(ctx context.Context, reply string, _, maxInput int, hasPython bool) (inputs Inputs, _ error) {
	answers, programs := 0, 0
	for input, err := range rewards.ExtractAll(reply) {
		if answers++; answers > mostAnswers {
			break
		}
		result := python.Result{Output: input}
		if program, ok := errors.AsType[*rewards.ProgramError](err); ok && !hasPython {
			result.Fault = "programs cannot be run here" // the prompt did not offer them
		} else if ok && programs == mostPrograms {
			result.Fault = fmt.Sprintf("a reply may have %d programs", mostPrograms)
		} else if ok {
			programs++
			if result, err = python.Run(ctx, program.Source, maxInput); err != nil {
				return Inputs{}, err
			}
		} else if err != nil {
			result.Fault = err.Error()
		} else if len(input) > maxInput {
			result.Fault = fmt.Sprintf("an input has more than %d bytes", maxInput)
		}
		inputs.add(result)
	}
	if answers == 0 {
		inputs.Problem = noAnswer
	}
	return inputs, nil
}
