// Package builtin answers questions with no language model, by splicing what
// the condition mentions into the seed. It is the baseline that a model has to beat.
//
// A question gives clues (clues.go), and its seed gives places to put them
// (seed.go). Each pairing is an edit with a score (text.go, binary.go), and
// some edits can share an input (pack.go). Attempt n makes the nth best edit;
// when those run out, attempts combine several. A CRC-32 that an edit breaks is
// mended (checksum.go). The weights were tuned on Duktape, SQLite and libpng; `make eval-builtin` measures a change to them.
package builtin

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"branchflip/questions"
)

const (
	plannedEdits = 512 // attempts that make one edit each
	cachedPlans  = 64
)

// A Solver proposes inputs. It is safe for concurrent use.
type Solver struct {
	dictionary []string
	plans      *lru.Cache[[sha256.Size]byte, *planner]
}

// New returns a solver that also tries the words of a dictionary, which may be nil.
func New(dictionary []string) *Solver {
	plans, _ := lru.New[[sha256.Size]byte, *planner](cachedPlans) // the size is valid
	return &Solver{dictionary: dictionary, plans: plans}
}

// Input returns the input of an attempt, counted from 0, the most promising
// first. It depends only on the dictionary, the attempt and the question, whose
// witness and prompt it never reads.
func (s *Solver) Input(q *questions.Question, attempt int) []byte {
	key := fingerprint(q)
	p := s.plan(key, q)
	edits := p.edits
	if attempt = max(attempt, 0); attempt < len(edits) {
		return mend(edits[attempt].apply(q.Seed), q.Seed, p.checksums)
	}
	random := rand.New(rand.NewPCG(binary.LittleEndian.Uint64(key[:]), uint64(attempt)))
	chosen := make([]edit, 2+random.IntN(3))
	for i := range chosen {
		chosen[i] = edits[random.IntN(1+random.IntN(len(edits)))]
	}
	// From the end backwards, so that the offsets still to be used hold.
	slices.SortStableFunc(chosen, func(a, b edit) int { return b.lo - a.lo })
	input, free := slices.Clone(q.Seed), len(q.Seed)
	for _, e := range chosen {
		if e.hi <= free {
			input, free = e.apply(input), e.lo
		}
	}
	return mend(input, q.Seed, p.checksums)
}

// fingerprint tells apart questions with one id, which a growing corpus asks with new seeds.
func fingerprint(q *questions.Question) [sha256.Size]byte {
	sum := sha256.New()
	sum.Write([]byte(q.ID + q.Condition + q.GroundTruth + strings.Join(q.Definitions, "\n")))
	sum.Write(q.Seed)
	return [sha256.Size]byte(sum.Sum(nil))
}

func (s *Solver) plan(key [sha256.Size]byte, q *questions.Question) *planner {
	if known, ok := s.plans.Get(key); ok {
		return known
	}
	c, p := gather(q, s.dictionary), &planner{seed: q.Seed}
	if looksLikeText(q.Seed) {
		p.editText(c)
	} else {
		p.checksums, p.codes = findChecksums(q.Seed), findFourCCs(q.Seed)
		p.editBytes(c, 1)
	}
	if p.rank(); looksLikeText(q.Seed) {
		p.edits = append(p.edits, p.pack()...)
		sortEdits(p.edits)
	}
	p.edits = p.distinct()
	s.plans.Add(key, p)
	return p
}

// An edit replaces the seed's bytes from lo up to hi.
type edit struct {
	lo, hi int
	text   string
	score  float64
	family family
}

func (e edit) apply(seed []byte) []byte {
	return slices.Concat(seed[:e.lo], []byte(e.text), seed[e.hi:])
}

// A planner collects the edits of one seed.
type planner struct {
	seed  []byte
	edits []edit
	// A binary seed may have checksums, and four-character codes at some offsets.
	checksums []checksum
	codes     []int
}

// Each further use of an idea, or of a place, is less likely to be the first that works.
const ideaFatigue, placeFatigue = 0.25, 0.3

// idea adds the ways to carry out one idea, such as the places for one word.
func (p *planner) idea(weight float64, ways []edit) {
	const most = 48
	ways = slices.DeleteFunc(ways, func(e edit) bool { return e.score <= 0 || string(p.seed[e.lo:e.hi]) == e.text })
	sortEdits(ways)
	for i, e := range ways[:min(len(ways), most)] {
		e.score *= weight / (1 + ideaFatigue*float64(i))
		p.edits = append(p.edits, e)
	}
}

// rank sorts the edits, of which it makes sure that there is one.
func (p *planner) rank() {
	p.edits = append(p.edits, edit{lo: len(p.seed), hi: len(p.seed), text: "0"})
	sortEdits(p.edits)
	uses := map[int]float64{}
	for i, e := range p.edits {
		p.edits[i].score /= 1 + placeFatigue*uses[e.lo]
		uses[e.lo]++
	}
	sortEdits(p.edits)
}

// distinct returns the first edits that give different inputs.
func (p *planner) distinct() (edits []edit) {
	seen := map[[sha256.Size]byte]bool{sha256.Sum256(p.seed): true}
	for _, e := range p.edits {
		if sum := sha256.Sum256(e.apply(p.seed)); !seen[sum] {
			if seen[sum], edits = true, append(edits, e); len(edits) == plannedEdits {
				break
			}
		}
	}
	return edits
}

func sortEdits(edits []edit) {
	slices.SortFunc(edits, func(a, b edit) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Or(a.lo-b.lo, a.hi-b.hi, cmp.Compare(a.text, b.text))
	})
}
