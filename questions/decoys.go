package questions

import (
	"cmp"
	"crypto/sha256"
	"math/rand/v2"
	"slices"

	"branchflip/internal/truth"
	"branchflip/llvmcov"
)

// sampleSize is how many other questions each of a ground truth's samples stands for.
const sampleSize = 128

// A decoyPool has all that could be asked about a target, however few questions are made.
type decoyPool struct {
	all []*candidate
	// byFile has them in the order of the source.
	byFile map[originalFile][]*candidate
}

// originalFile is a source file, or the part of an amalgamation from one "#line 1" to the next.
type originalFile struct {
	file  *file
	start int
}

func (c *candidate) originalFile() originalFile {
	source := c.function.source
	original, line := originalFile{file: source}, source.position(c.function.lo).Line
	for _, mark := range source.lineMarks {
		if mark[0] <= line && mark[1] == 1 {
			original.start = mark[0]
		}
	}
	return original
}

func newDecoyPool(all []*candidate) *decoyPool {
	p := &decoyPool{all: all, byFile: map[originalFile][]*candidate{}}
	for _, inFile := range groupBy(all, (*candidate).originalFile) {
		slices.SortFunc(inFile, inSource)
		p.byFile[inFile[0].originalFile()] = inFile
	}
	return p
}

func inSource(x, y *candidate) int { return cmp.Or(x.at-y.at, cmp.Compare(x.id, y.id)) }

func (p *decoyPool) has(c *candidate) bool {
	_, found := slices.BinarySearchFunc(p.byFile[c.originalFile()], c, inSource)
	return found
}

// samples returns a question's decoys. Those from anywhere expose a reply that tries
// everything, and the near ones a reply that tries all of one feature. Each question draws
// its own, so that there is no fixed set for a model to learn to avoid.
func (p *decoyPool) samples(c *candidate, seed tallyCache) (samples truth.Samples) {
	inFile := p.byFile[c.originalFile()]
	index, _ := slices.BinarySearchFunc(inFile, c, inSource)
	first := max(0, min(index-sampleSize/2, len(inFile)-sampleSize-1))
	samples[truth.Near] = c.sample(inFile[first:min(first+sampleSize+1, len(inFile))], seed)

	drawn := p.all
	if len(drawn) > sampleSize {
		// One from each stretch of the ranking.
		random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(c.id))))
		drawn = make([]*candidate, sampleSize)
		for i := range drawn {
			from, to := i*len(p.all)/sampleSize, (i+1)*len(p.all)/sampleSize
			drawn[i] = p.all[from+random.IntN(to-from)]
		}
	}
	samples[truth.Anywhere] = c.sample(drawn, seed)
	return samples
}

// sample leaves out of the decoys what a right answer may have to flip: what the question's
// own seed flips, and what far more seeds flip than this question, as they do a step on the way to it.
func (c *candidate) sample(others []*candidate, seed tallyCache) (sample truth.Sample) {
	for _, other := range others {
		if other == c {
			continue
		}
		sample.Size++
		f := other.function.Function
		if other.hadBy <= 2*max(c.hadBy, 1) && (f.Entries(seed.run.Counters) == 0 || seed.of(other.function)[other.branch].Side(other.want).Max == 0) {
			sample.Decoys = append(sample.Decoys, truth.Decoy{Function: f, Outcome: llvmcov.Outcome{Branch: other.branch, Value: other.want}})
		}
	}
	return sample
}
