package questions

import (
	"bytes"
	"context"
	"slices"
	"unicode/utf8"

	"branchflip/runner"
)

const (
	shrinkAbove = 384 // bytes; shorter seeds are shown whole
	shrinkGoal  = 192
)

// shrinker cuts one seed down for the candidates that share it. Every trial is
// offered to all of them, so that most need no runs of their own.
type shrinker struct {
	*builder
	group []*candidate
	whole *runner.Result // the run of the seed as it is
	text  bool
	stubs bool // will do, for candidates that would otherwise be lost to the budget
	runs  int  // what is left for the sake of brevity alone
}

// shrink gives each candidate of a group the shortest seed found that still
// evaluates its branch without the wanted outcome.
func (b *builder) shrink(ctx context.Context, seed []byte, group []*candidate) error {
	for _, c := range group {
		c.seed = seed
	}
	if len(seed) <= shrinkAbove && !b.crowdsPrompt(seed) {
		return nil
	}
	run, err := b.target.Run(ctx, seed)
	if err != nil {
		return err
	}
	s := shrinker{builder: b, group: group, whole: run, text: IsText(seed), runs: min(24+6*len(group), 200)}
	defer run.Release()
	for _, s.stubs = range []bool{false, true} {
		for _, c := range group {
			if s.stubs && !s.crowdsPrompt(c.seed) {
				continue
			} else if err := s.shrinkFor(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// crowdsPrompt reports a seed that would take more than a third of the budget.
func (b *builder) crowdsPrompt(seed []byte) bool {
	third := b.options.MaxPromptTokens / 3
	return len(seed) > 8*third || estimateTokens(showSeed(seed)) > third
}

// shrinkFor removes ever smaller pieces, from the end backwards.
func (s *shrinker) shrinkFor(ctx context.Context, c *candidate) error {
	own := 150 // runs that a candidate gets so as not to be lost to the budget
	for size := len(c.seed) / 2; size >= max(len(c.seed)/32, 4); size = min(size, len(c.seed)) / 2 {
		for end := len(c.seed); end > 0; {
			if crowds := s.crowdsPrompt(c.seed); crowds && own > 0 {
				own--
			} else if s.runs--; s.runs < 0 || !crowds && len(c.seed) <= shrinkGoal {
				return nil
			}
			start := s.boundary(c.seed, end-size, size)
			if err := s.try(ctx, slices.Concat(c.seed[:start], c.seed[end:])); err != nil {
				return err
			}
			end = start
		}
	}
	return nil
}

// boundary moves a cut in text back to the end of a line, a statement or a word.
func (s *shrinker) boundary(seed []byte, at, reach int) int {
	if at <= 0 || !s.text {
		return max(at, 0)
	}
	from := max(at-reach/2, 0)
	for _, separators := range []string{"\n", ";}", " ,"} {
		if i := bytes.LastIndexAny(seed[from:at], separators); i >= 0 {
			return from + i + 1
		}
	}
	for at > 0 && !utf8.RuneStart(seed[at]) {
		at--
	}
	return at
}

func (s *shrinker) try(ctx context.Context, trial []byte) error {
	// An empty seed would give a model nothing to start from.
	if len(bytes.TrimSpace(trial)) == 0 {
		return nil
	}
	run, err := s.target.Run(ctx, trial)
	if err != nil {
		return err
	}
	defer run.Release()
	if run.Outcome != s.whole.Outcome {
		s.runs -= 20 // it may have been a timeout
		return nil
	}
	if !s.stubs && s.isStub(run) {
		return nil
	}
	tallies := newTallyCache(run)
	for _, c := range s.group {
		if len(trial) < len(c.seed) && len(c.seed) > shrinkGoal/2 && (!s.stubs || s.crowdsPrompt(c.seed)) && c.missedBy(tallies) {
			c.seed = trial
		}
	}
	return nil
}

// isStub reports a run that goes the way of junk where the whole seed does not, as to an error.
func (s *shrinker) isStub(run *runner.Result) bool {
	for i, n := range run.Counters {
		if n > 0 && s.junkRuns[i] && s.whole.Counters[i] == 0 {
			return true
		}
	}
	return false
}
