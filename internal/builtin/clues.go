package builtin

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/ctext"
	"branchflip/llvmcov"
	"branchflip/questions"
)

// A clue is something that the input may have to contain.
type clue struct {
	text    string
	weight  float64
	anyCase bool // it was guessed from a name, which says nothing of its case
	numeric bool // value holds it too
	value   int64
}

// clues are what a question's condition, definitions and waypoints say about its input.
type clues struct {
	words []clue
	// rivals are what the condition and its guards look for, in lower case. Where
	// the seed has one, the branch probably reads the seed.
	rivals map[string]float64
	// topics are the words in the names of the functions on the stack.
	topics map[string]float64
	// limits are what the condition compares sizes with.
	limits []int
	// indexes are the constant subscripts in the code, which may be offsets in the input.
	indexes map[int]float64

	constants constants
}

// How much a literal counts, by where it stands.
const (
	inCondition  = 1.0
	inGuard      = 0.12
	fullRival    = 0.1 // from this weight on, a clue is as much of a rival as can be
	inDictionary = 0.04

	mostClues   = 80
	longestWord = 256
)

var ordering = regexp.MustCompile(`[^-<>][<>]=?[^<>]`)

func gather(q *questions.Question, dictionary []string) *clues {
	c := &clues{rivals: map[string]float64{}, topics: map[string]float64{}, indexes: map[int]float64{}, constants: readConstants(q.Definitions)}
	condition := q.Condition
	for _, text := range q.Definitions {
		if strings.HasPrefix(text, "#") && !strings.Contains(text, "\"") {
			continue // scan follows these by name
		}
		c.scan(text, inGuard, 0)
	}
	// A true test of equality is undone by taking its literal away, not by adding it.
	weight := inCondition
	if !q.Want && !strings.ContainsAny(strings.ReplaceAll(condition, "->", ""), "!<>") && !strings.Contains(condition, "cmp") {
		weight = inGuard
	}
	first := len(c.words)
	c.scan(condition, weight, 0)
	if ordering.MatchString(condition) {
		c.addNeighbours(c.words[first:])
	}
	var stack []string // a dataset's rows have it only in the ground truth
	if truth, err := questions.ParseTruth(q.GroundTruth); err == nil {
		for _, w := range truth.Waypoints {
			switch w.Kind {
			case questions.PassGuard:
				c.scan(w.Name, inGuard, 0)
			case questions.EnterFunction:
				stack = append(stack, (&llvmcov.Function{Name: w.Name}).DisplayName())
			}
		}
	}
	for _, word := range c.words {
		key := strings.ToLower(word.text)
		c.rivals[key] = max(c.rivals[key], min(1, word.weight/fullRival))
	}
	for i, name := range stack {
		for _, part := range splitName(name) {
			c.topics[part] = max(c.topics[part], 1/(1+0.15*float64(len(stack)-1-i)))
		}
	}
	c.addDictionary(q, dictionary)
	c.keepBest()
	return c
}

// scan adds the literals in some code, and what its constants stand for.
func (c *clues) scan(code string, weight float64, depth int) {
	const deepest, mostScanned = 3, 4096
	for _, m := range lexeme.FindAllStringIndex(code, mostScanned) {
		switch l := code[m[0]:m[1]]; {
		case len(c.words) > mostScanned:
			return
		case l[0] == '"' || l[0] == '\'':
			text := unquote(l)
			if strings.Count(text, " ") > 1 {
				c.add(clue{text: text, weight: weight / 10}) // probably a message
			} else {
				c.add(clue{text: text, weight: weight})
			}
		case ctext.IsDigit(l[0]):
			before := strings.TrimRight(code[:m[0]], " ")
			if n, ok := parseInteger(l); ok && strings.HasSuffix(before, "[") {
				if 0 <= n && n < mostScannedBytes {
					c.indexes[int(n)] = max(c.indexes[int(n)], weight)
				}
			} else if ok && (strings.HasSuffix(before, "<<") || strings.HasSuffix(before, ">>")) {
				c.addNumber(n, weight/5, false)
			} else if ok {
				c.addNumber(n, weight, strings.HasPrefix(l, "0x"))
			} else {
				c.add(clue{text: strings.TrimRight(l, "fFlL"), weight: weight / 2})
			}
		default:
			share := 0.5 // of the weight, for the name's value
			if isConstantName(l) && !strings.HasPrefix(code[m[1]:], "(") {
				if isTokenName(l) {
					share = 0.1
				}
				for _, word := range guess(l) {
					word.weight *= weight / 2
					c.add(word)
				}
			}
			body := c.constants[l]
			if body == "" {
				continue
			}
			if n, ok := c.constants.value(l); ok && !strings.Contains(body, "'") {
				c.addNumber(n, weight*share, strings.HasPrefix(body, "0x"))
			} else if depth < deepest {
				c.scan(body, weight*0.7, depth+1)
			}
		}
	}
}

func (c *clues) add(word clue) {
	if word.text != "" && len(word.text) <= longestWord {
		c.words = append(c.words, word)
	}
}

func (c *clues) addNumber(n int64, weight float64, hex bool) {
	if n == 0 || n == 1 {
		weight /= 8 // code is full of them
	}
	c.add(clue{text: strconv.FormatInt(n, 10), weight: weight / 3, numeric: true, value: n})
	if hex && '\t' <= n && n <= '~' {
		c.add(clue{text: string(rune(n)), weight: weight / 2})
	}
}

// addNeighbours adds what lies on either side of the bounds of a comparison.
func (c *clues) addNeighbours(bounds []clue) {
	for _, b := range slices.Clone(bounds) {
		for _, step := range []int64{1, -1} {
			if n := b.value + step; b.numeric {
				c.add(clue{text: strconv.FormatInt(n, 10), weight: max(b.weight*0.7, 0.15), numeric: true, value: n})
			} else if len(b.text) == 1 {
				c.add(clue{text: string([]byte{b.text[0] + byte(step)}), weight: b.weight / 2})
			}
		}
		if b.numeric && 2 <= b.value && b.value <= 1<<16 && len(c.limits) < 3 {
			c.limits = append(c.limits, int(b.value))
		}
	}
}

// addDictionary prefers the words that the condition or the stack mentions.
func (c *clues) addDictionary(q *questions.Question, dictionary []string) {
	condition := strings.ToLower(strings.ReplaceAll(q.Condition, "_", ""))
	turn := int(fingerprint(q)[0]) * len(dictionary) / 256 // so that questions share out a long dictionary
	for i := range dictionary {
		text := dictionary[(i+turn)%len(dictionary)]
		key, weight := strings.ToLower(strings.Trim(text, " .(")), inDictionary
		if len(key) > 2 && strings.Contains(condition, key) {
			weight = inCondition / 2
		} else if c.rivals[key] > 0 || c.topics[key] > 0 {
			weight *= 2
		}
		c.add(clue{text: text, weight: weight})
	}
}

func (c *clues) keepBest() {
	slices.SortStableFunc(c.words, func(a, b clue) int { return cmp.Compare(b.weight, a.weight) })
	seen := map[string]bool{}
	c.words = slices.DeleteFunc(c.words, func(w clue) bool {
		again := seen[w.text]
		seen[w.text] = true
		return again
	})
	c.words = c.words[:min(len(c.words), mostClues)]
}
