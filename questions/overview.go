package questions

import (
	"cmp"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
)

// An Overview describes a target as a whole, for a prompt that is about no one branch.
type Overview struct {
	// Files are the base names of the sources, those with the most branches first.
	Files []string
	// Harness is the code that takes the input, or "" if it has no coverage mapping or no source.
	Harness string
	// Samples are small inputs that do what few others do, the best first.
	Samples [][]byte
}

const (
	mostSamples   = 32
	largestSample = 400  // bytes
	longestEntry  = 1200 // bytes of a harness
)

// Overview describes the target and the inputs so far.
func (t *Tracker) Overview() (o Overview, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	branches := map[string]float64{}
	for _, f := range t.b.selected {
		branches[path.Base(f.Files[f.Body().File])] += float64(len(f.Branches))
	}
	o.Files, o.Harness = mostFirst(branches), strings.TrimSpace(t.b.fuzzTarget())
	for _, mapped := range t.b.target.Coverage().Functions {
		if o.Harness != "" && mapped.Direct != nil && mapped.Entries(t.b.survey.total) == 0 {
			continue // an assembly may have many
		}
		// In Rust, the function with libFuzzer's name only calls the harness.
		if mapped.IsHarness() && (o.Harness == "" || mapped.Name != "main" && (mapped.Name != harnessEntry || languageOf(mapped.Files[0]).preprocessed)) {
			if f := t.b.tree.function(mapped); f != nil {
				o.Harness = f.compact(longestEntry)
			}
		}
	}
	for _, key := range t.b.tellingSeeds() {
		sample, err := t.b.readSeed(key)
		if err != nil {
			return o, err
		}
		o.Samples = append(o.Samples, sample)
	}
	return o, nil
}

// tellingSeeds shares out each outcome among the seeds that reach it, and gives the smallest one's share to it.
func (b *builder) tellingSeeds() []seedKey {
	merits := map[seedKey]float64{}
	for _, f := range b.selected {
		for _, branch := range b.survey.branches[f] {
			for _, side := range branch.sides {
				if side.witness != none && b.seeds[side.witness.index()].Size > 0 && b.seeds[side.witness.index()].Size <= largestSample {
					merits[side.witness] += 1 / float64(branch.reachedBy)
				}
			}
		}
	}
	return mostFirst(merits)[:min(len(merits), mostSamples)]
}

func mostFirst[K cmp.Ordered](amounts map[K]float64) []K {
	return slices.SortedFunc(maps.Keys(amounts), func(x, y K) int { return cmp.Or(cmp.Compare(amounts[y], amounts[x]), cmp.Compare(x, y)) })
}

var (
	parserName   = regexp.MustCompile(`(?i)pars|read|lex|token|scan|decod|unpack|load|head|chunk|record|valid`)
	checksumName = regexp.MustCompile(`(?i)crc|cksum|checksum|adler|digest`)
)

// Parser returns about some tokens of the code that reads the input's format, a function
// to a line. It guesses: that code runs for most inputs, goes different ways for them, and is named for its job.
func (t *Tracker) Parser(tokens int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	merits := map[int]float64{}
	for i, f := range t.b.target.Coverage().Functions {
		if f.NumCounters() == 0 || f.IsHarness() || !t.b.tree.file(f.Files[f.Body().File]).selected {
			continue
		}
		reached, steered := 0.02, 1.0
		for _, branch := range t.b.survey.branches[f] {
			if reached = max(reached, float64(branch.reachedBy)/float64(t.b.survey.runs)); branch.varies {
				steered++
			}
		}
		merits[i] = reached * steered / math.Sqrt(float64(len(f.Branches)+4))
		if name := shortName(f); checksumName.MatchString(name) {
			merits[i] *= 8
		} else if parserName.MatchString(name) {
			merits[i] *= 4
		}
	}
	var lines []string
	longest := tokens * 3 / 4 // in bytes, and so about a third of the tokens
	for _, i := range mostFirst(merits) {
		if f := t.b.tree.function(t.b.target.Coverage().Functions[i]); f != nil {
			line := f.compact(longest)
			if tokens -= estimateTokens(line); tokens < 0 {
				break
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// compact returns the start of a function as one line, without comments or inactive code.
func (f *function) compact(longest int) string {
	return clip.Short(oneLine(f.source.text[f.head:f.hi], f.active), longest)
}
