package datasets

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"branchflip/questions"
)

const train, test = "train", "test"

// family names a function together with its overloads, its template instances
// and its copies in other targets. They are too alike to be split up.
func family(q *questions.Question) string {
	var name strings.Builder
	depth := 0
	for _, r := range q.Function {
		switch {
		case r == '<':
			depth++
		case r == '>' && depth > 0:
			depth--
		case depth == 0:
			name.WriteRune(r)
		}
	}
	return name.String()
}

// splitter assigns each family to one split.
type splitter struct {
	holdout string
	inTest  map[string]bool
}

// newSplitter goes by a hash of the name, so that a function stays in its split
// when the corpus grows. Only if a split would be empty is one family moved.
func newSplitter(sources []Source, options Options) (*splitter, error) {
	s := &splitter{holdout: options.Holdout, inTest: map[string]bool{}}
	lots := map[string]float64{}
	for _, source := range sources {
		for q, err := range source.Questions {
			if err != nil {
				return nil, err
			}
			name := family(q)
			sum := sha256.Sum256([]byte(name))
			lots[name] = float64(binary.BigEndian.Uint64(sum[:])) / math.MaxUint64
			if s.holdout == "" && lots[name] < options.TestFraction || s.holdout != "" && q.Target == s.holdout {
				s.inTest[name] = true
			}
		}
	}
	if s.holdout == "" && options.TestFraction > 0 && len(lots) > 0 {
		names := slices.SortedFunc(maps.Keys(lots), func(a, b string) int { return cmp.Compare(lots[a], lots[b]) })
		s.inTest[names[0]] = true
		delete(s.inTest, names[len(names)-1])
	}
	return s, nil
}

// splitOf returns "" for a question about a function that the held-out target has too.
func (s *splitter) splitOf(q *questions.Question) string {
	switch {
	case !s.inTest[family(q)]:
		return train
	case s.holdout == "" || q.Target == s.holdout:
		return test
	}
	return ""
}
