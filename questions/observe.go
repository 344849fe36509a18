package questions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// observations are what runs of a seed showed about one condition. Unlike origins, they are never guessed.
type observations struct {
	sentences []string
	checks    []place // that the sentences name
	steered   bool    // some byte was seen to matter
}

// observe runs a seed, and changed copies of it, for all the candidates that share it.
func (b *builder) observe(ctx context.Context, seed []byte, tallies tallyCache, group []*candidate, probes []runner.Probe) ([]observations, error) {
	all := make([]observations, len(group))
	operands, err := b.target.Operands(ctx, seed, tallies.run, probes)
	if err != nil {
		return nil, err
	}
	influences, piece := make([]runner.Influence, len(group)), pieceSize(seed, tallies.run.Counters)
	if piece > 0 {
		if influences, err = b.target.Influences(ctx, seed, tallies.run, probes, piece); err != nil {
			return nil, err
		}
	}
	for i, c := range group {
		o, effect := &all[i], "what the condition compares"
		if c.function.Branches[c.branch].Kind == llvmcov.Arm {
			effect = "which way the decision goes"
		} else if c.condition.kind != expressionCondition {
			o.sentences, effect = c.describeSwitch(tallies.of(c.function)), "where the switch jumps"
		} else if operands[i] != nil {
			o.say("The compiled condition compared %s. A compiler may adjust the constants.", operands[i])
		}
		if o.steered = len(influences[i].Pieces) > 0; o.steered {
			o.say("A change at %s, counting bytes from 0, changes %s.", offsets(influences[i].Pieces, piece, len(seed)), effect)
		}
		for _, check := range influences[i].Checks {
			o.sayCheck(b.tree, check, offsets(check.Pieces, piece, len(seed)))
		}
	}
	return all, nil
}

func (o *observations) say(format string, args ...any) {
	o.sentences = append(o.sentences, fmt.Sprintf(format, args...))
}

func (o *observations) sayCheck(tree *sourceTree, check runner.Check, where string) {
	const mostChecks = 3
	f := tree.function(check.Function)
	if f == nil || len(check.Pieces) < 2 || len(o.checks) == mostChecks {
		return
	}
	if at, ok := f.hints().Position(f.Function, check.Line, check.Column); ok {
		st := f.statementAt(f.source.offset(at))
		o.checks = append(o.checks, place{f, st.lo})
		o.say("A change at %s makes two values differ that `%s` in `%s` finds equal.", where, clip.Short(f.source.oneLine(st.lo, st.headEnd()), 100), f.DisplayName())
	}
}

// pieceSize returns into pieces of how many bytes to cut a seed to learn which matter, or 0 to do without.
// It goes by the work of the seed's run, since time would differ between machines. In text, where
// the parts are plain to see and most changes only break the syntax, it is worth little.
func pieceSize(seed []byte, counters []uint64) int {
	const mostPieces, fewestPieces, workForBinary, workForText = 128, 8, 1 << 26, 1 << 17
	work := uint64(1)
	for _, n := range counters {
		work += n
	}
	pieces := int(min(mostPieces, workForBinary/work))
	if IsText(seed) && min(mostPieces, workForText/work) < uint64(len(seed)) || pieces < fewestPieces {
		return 0
	}
	return (len(seed) + pieces - 1) / pieces
}

// offsets words some pieces of an input, as in "offsets 3, 8-11".
func offsets(pieces []int, pieceSize, size int) string {
	const most = 8
	var ranges []string
	for n := 0; len(pieces) > 0; pieces = pieces[n:] {
		for n = 1; n < len(pieces) && pieces[n] == pieces[0]+n; {
			n++
		}
		if first, last := pieces[0]*pieceSize, min((pieces[0]+n)*pieceSize, size)-1; first == last {
			ranges = append(ranges, fmt.Sprint(first))
		} else {
			ranges = append(ranges, fmt.Sprintf("%d-%d", first, last))
		}
	}
	if pieceSize > 1 {
		return "some of the offsets " + clip.List(ranges, most)
	}
	return "offset " + clip.List(ranges, most)
}

// labels returns the branches that are labels of the switch of a candidate's condition.
func (c *candidate) labels() (labels []int) {
	f, own := c.function, c.function.statementAt(c.at)
	for i, b := range f.Branches {
		if f.SameSwitch(i, c.branch) || c.condition.kind == switchCondition && f.IsCase(i) && f.statementAt(f.seenAt(b.Span)).guard() == own {
			labels = append(labels, i)
		}
	}
	return labels
}

// wantsNoLabel reports that an answer has to avoid all labels of a switch.
func (c *candidate) wantsNoLabel() bool {
	return c.condition.text == "default" && c.want || c.condition.kind == switchCondition && c.want == c.function.Derived(c.branch, true)
}

func (f *function) labelText(branch int) string {
	return strings.TrimPrefix(f.condition(branch).text, "case ")
}

// describeSwitch says which labels a run jumped to, and which others there are.
func (c *candidate) describeSwitch(tallies []llvmcov.Tally) (sentences []string) {
	labels, most := c.labels(), 12
	if c.wantsNoLabel() || c.condition.text == "default" {
		most = 48
	}
	list := func(opening string, belongs func(times llvmcov.Bounds) bool) {
		chosen := slices.DeleteFunc(slices.Clone(labels), func(i int) bool {
			return !belongs(tallies[i].True) || c.function.Direct != nil && c.function.labelText(i) == ""
		})
		texts := make([]string, len(chosen))
		for i := range min(len(chosen), most) {
			texts[i] = "`" + strings.ReplaceAll(c.function.labelText(chosen[i]), ": case ", "`, `") + "`"
		}
		if len(texts) > 0 {
			sentences = append(sentences, opening+clip.List(texts, most)+".")
		}
	}
	list("The switch jumped to ", func(times llvmcov.Bounds) bool { return times.Min > 0 })
	if len(sentences) == 0 {
		list("The switch's labels are ", func(llvmcov.Bounds) bool { return true })
	} else {
		list("Its other labels are ", func(times llvmcov.Bounds) bool { return times.Min <= 0 })
	}
	return sentences
}
