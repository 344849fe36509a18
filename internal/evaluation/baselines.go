package evaluation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"

	"branchflip/internal/attempt"
	"branchflip/internal/builtin"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
)

// The baselines that need no clue from the question.
const (
	SeedBaseline     = "seed"
	JunkBaseline     = "junk"
	PaddedBaseline   = "padded"
	ConstantBaseline = "constant"
	MutationBaseline = "mutation"
)

// Baselines returns the names of all baselines, weakest first.
func Baselines() []string {
	return []string{SeedBaseline, JunkBaseline, PaddedBaseline, ConstantBaseline, MutationBaseline, attempt.BuiltinName}
}

func (r *run) baseline(ctx context.Context, name string) (attempt.Heuristic, error) {
	switch name {
	case SeedBaseline:
		return blind(func(seed []byte, _ *rand.Rand) []byte { return seed }), nil
	case JunkBaseline:
		return blind(junk), nil
	case PaddedBaseline:
		return blind(func(seed []byte, _ *rand.Rand) []byte { return rewards.Pad(seed) }), nil
	case ConstantBaseline:
		return r.constant(ctx)
	case MutationBaseline:
		return blind(mutate), nil
	}
	return builtin.New(r.Solver.Dictionary).Input, nil
}

// constant gives all of a target's questions the one input that does best on them.
func (r *run) constant(ctx context.Context) (attempt.Heuristic, error) {
	inputs := map[string][]byte{}
	for name, target := range r.targets {
		ofTarget := store.Filter(r.Questions, func(q *questions.Question) bool { return q.Target == name })
		found, err := rewards.TryBlind(ctx, target, ofTarget, r.Preset)
		if err != nil {
			return nil, err
		}
		inputs[name] = found.ConstantInput
	}
	return func(q *questions.Question, _ int) []byte { return inputs[q.Target] }, nil
}

// blind answers from the seed and chance alone, the same way for the same attempt.
func blind(answer func(seed []byte, random *rand.Rand) []byte) attempt.Heuristic {
	return func(q *questions.Question, n int) []byte {
		return answer(q.Seed, rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, q.ID, " ", n)))))
	}
}

func printable(random *rand.Rand) byte { return byte(' ' + random.IntN('~'-' '+1)) }

func junk(_ []byte, random *rand.Rand) []byte {
	input := make([]byte, 1+random.IntN(32))
	for i := range input {
		input[i] = printable(random)
	}
	return input
}

// mutate makes one, two or four of the changes that byte-level fuzzers make.
func mutate(seed []byte, random *rand.Rand) []byte {
	input := slices.Clone(seed)
	for range 1 << random.IntN(3) {
		if len(input) == 0 {
			return junk(nil, random)
		}
		at, from := random.IntN(len(input)), random.IntN(len(input))
		size := 1 + random.IntN(min(8, len(input)-max(at, from)))
		switch random.IntN(8) {
		case 0:
			input[at] ^= 1 << random.IntN(8)
		case 1:
			input[at] = printable(random)
		case 2:
			input[at] = []byte{0, 1, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(6)]
		case 3:
			input[at] += byte(random.IntN(17) - 8)
		case 4:
			input = slices.Insert(input, at, printable(random))
		case 5:
			input = slices.Delete(input, at, at+size)
		case 6:
			input = slices.Insert(input, at, slices.Clone(input[from:from+size])...)
		case 7:
			copy(input[at:], input[from:from+size])
		}
	}
	return input
}
