package harness

import (
	"context"
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner"
)

const (
	// mostWatched is how many inputs are looked at for a sign that they matter.
	mostWatched = 48
	// A call that makes this many different counts can behave in more ways than a choice between two constants gives.
	manyCounters = 16
)

// behaviour is what one input did beneath one function, without what it did elsewhere.
type behaviour struct {
	calls   int64
	counts  map[runner.Counter]int64
	unknown map[runner.Counter]bool
}

// differs compares counts per call, so that repeating a call with the same arguments makes no difference.
func (a behaviour) differs(b behaviour) bool {
	for _, counts := range []map[runner.Counter]int64{a.counts, b.counts} {
		for c := range counts {
			if !a.unknown[c] && !b.unknown[c] && a.counts[c]*b.calls != b.counts[c]*a.calls {
				return true
			}
		}
	}
	return false
}

// behaviours are those of one function that all differ.
type behaviours []behaviour

func (all behaviours) varied() bool {
	rich := slices.ContainsFunc(all, func(b behaviour) bool { return len(b.counts) >= manyCounters })
	return len(all) > 2 || len(all) == 2 && !rich
}

// reaches reports whether they ran a function with one of some lines.
func (all behaviours) reaches(lines lineSet, lib library) bool {
	for _, b := range all {
		for c := range b.counts {
			body := c.Function.Body()
			for n := body.Start.Line; n <= body.End.Line && c.Index == 0; n++ {
				if lines[line{lib[c.Function], n}] {
					return true
				}
			}
		}
	}
	return false
}

// checkSteering makes sure that the library behaves differently for different inputs while an intended function
// is running. Branches of the harness and other calls, which may well depend on the input, play no part.
// If any function will do, it has to be one that leads to new lines.
func (t *trial) checkSteering(ctx context.Context, intended library, inputs [][]byte, fresh lineSet) error {
	if IsJava(t.built) {
		return t.checkJavaSteering(ctx, intended, inputs)
	}
	seen := map[*llvmcov.Function]behaviours{}
	n := min(len(inputs), mostWatched)
	for i := range n {
		input := inputs[i*len(inputs)/n]
		run, err := t.target.Run(ctx, input)
		if err != nil {
			return err
		}
		shares, err := t.target.Beneath(ctx, input, run, func(f *llvmcov.Function) bool { return intended[f] != "" })
		if run.Release(); err != nil {
			return err
		}
		for root, counts := range shares.ByRoot {
			entry := runner.Counter{Function: root}
			b := behaviour{counts[entry], map[runner.Counter]int64{}, shares.Unknown}
			for c, count := range counts {
				if t.library[c.Function] != "" { // not a callback of the harness's
					b.counts[c] = count
				}
			}
			if b.calls == 0 || b.unknown[entry] || slices.ContainsFunc(seen[root], func(a behaviour) bool { return !a.differs(b) }) {
				continue
			}
			seen[root] = append(seen[root], b)
			if seen[root].varied() && (t.function != nil || len(fresh) == 0 || seen[root].reaches(fresh, t.library)) {
				return nil
			}
		}
	}
	switch {
	case len(seen) == 0:
		t.verdict.unchecked(CheckSteered, "the calls could not be told apart, because there were too many or the binary cannot be watched")
		return nil
	case t.function == nil:
		return reject(InputIgnored, "The calls that lead to new code run in the same way whatever the input is. Make their arguments from the input.")
	}
	return reject(InputIgnored, "%s runs in the same way whatever the input is. Make its arguments from the input, not from constants.", t.verdict.Function)
}
