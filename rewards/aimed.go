package rewards

import (
	"fmt"

	"branchflip/internal/truth"
	"branchflip/llvmcov"
	"branchflip/runner"
)

const (
	// leastAimed is what any inversion earns, so that it outranks every answer that does not invert.
	leastAimed = 0.25
	// halfBreadth is the breadth that costs half of the rest.
	halfBreadth = 0.06
	// smallestSample is the size that a smaller sample counts as. Where a target has a
	// handful of questions, one more that an answer flips says little.
	smallestSample = 32
	// freeFlips is how many decoys of a sample cost nothing, since programs often test one thing twice.
	freeFlips = 1
)

// aimedScore forgives the few other questions that a right answer flips on its way, and then falls steeply.
// A reply that is the same for all questions inverts about the share of them that is its breadth,
// so it averages about leastAimed at most, however broad or narrow it is.
func aimedScore(breadth float64) float64 {
	x := breadth / halfBreadth
	return leastAimed + (2-leastAimed)/(1+x*x*x)
}

// outcomes settles each function of a run once.
type outcomes struct {
	run   *runner.Result
	known map[*llvmcov.Function][]llvmcov.Tally
}

func newOutcomes(run *runner.Result) outcomes {
	return outcomes{run, map[*llvmcov.Function][]llvmcov.Tally{}}
}

// of returns a function's tallies. hints may be nil, and only those of the first call count.
func (o outcomes) of(f *llvmcov.Function, hints *runner.Hints) []llvmcov.Tally {
	if o.known[f] == nil {
		o.known[f] = o.run.Branches(f, hints)
	}
	return o.known[f]
}

// flips counts an undecided outcome too, or a reply could hide its breadth by ending obscurely.
func (o outcomes) flips(d truth.Decoy) bool {
	// Corrections lower counts, except after a second return of setjmp, so most decoys need none.
	return d.Function.Branches[d.Branch].Side(d.Value).Eval(d.Function.Counters(o.run.Counters)) > 0 &&
		o.of(d.Function, nil)[d.Branch].Side(d.Value).Max > 0
}

// measureBreadth finds the greatest share of a sample of other questions that a run flips.
func (v *Verdict) measureBreadth(run outcomes, r *rule) {
	run.of(r.function, &r.truth.Hints)
	for i, which := range [...]string{truth.Near: "nearest in the source", truth.Anywhere: "drawn from the whole target"} {
		sample, flipped := r.decoys()[i], 0
		for _, decoy := range sample.Decoys {
			if run.flips(decoy) {
				flipped++
			}
		}
		if breadth := float64(flipped-freeFlips) / float64(max(sample.Size, smallestSample)); breadth > v.Breadth {
			v.Breadth, v.Lowered = breadth, fmt.Sprintf("the same run also flips %d of the %d other questions %s", flipped, sample.Size, which)
		}
	}
}
