package builtin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"branchflip/internal/ctext"
)

// kind is the sort of a token, in no particular language.
type kind int

const (
	wordKind kind = iota
	numberKind
	stringKind
	operatorKind
	delimiterKind
	groupKind // brackets and all between them
)

func kindOf(text string) kind {
	switch c := text[0]; {
	case ctext.IsDigit(c) || c == '-' && len(text) > 1 && ctext.IsDigit(text[1]):
		return numberKind
	case isLetter(c):
		return wordKind
	case (c == '"' || c == '\'') && len(text) > 1:
		return stringKind
	case strings.IndexByte("([{", c) >= 0 && len(text) > 1:
		return groupKind
	case strings.IndexByte(`()[]{},;."'`, c) >= 0:
		return delimiterKind
	}
	return operatorKind
}

// A token is a part of a text seed. Strings and groups overlap the tokens in them.
type token struct {
	lo, hi int
	text   string
	kind   kind
	quoted bool // it lies in a string
	value  bool // it is a literal, or stands where one could
	// focus says how likely it is that the branch depends on this part of the seed.
	focus float64
	// rival says how surely the code near the branch looks for this very token.
	rival float64
}

const (
	plainToken = `[A-Za-z_\x{80}-\x{10FFFF}][\w\x{80}-\x{10FFFF}]*|\d\w*(?:\.\d\w*)?|[-+*/%&|^~!<>=?:]{1,3}|\S`

	mostScannedBytes = 64 << 10
	mostTokens       = 200
)

var (
	outerToken = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` + plainToken)
	innerToken = regexp.MustCompile(plainToken)
)

func looksLikeText(seed []byte) bool {
	odd := 0
	for _, r := range string(seed) {
		if r == utf8.RuneError || r < ' ' && !strings.ContainsRune("\t\n\r", r) {
			odd++
		}
	}
	return odd*20 <= len(seed)
}

// tokenize returns the tokens of a seed that matter most, in order.
func tokenize(seed []byte, c *clues) (tokens []token) {
	text := string(seed[:min(len(seed), mostScannedBytes)])
	add := func(lo, hi int, quoted bool) {
		t := token{lo: lo, hi: hi, text: text[lo:hi], kind: kindOf(text[lo:hi]), quoted: quoted}
		before, after := strings.TrimRight(text[:lo], " \t"), strings.TrimLeft(text[hi:], " \t")
		opens := before != "" && strings.IndexByte("(,=[:", before[len(before)-1]) >= 0
		closes := after != "" && strings.IndexByte("),;]}", after[0]) >= 0
		t.value = t.kind == numberKind || t.kind == stringKind || !quoted && opens && closes && (t.kind == wordKind || t.kind == groupKind)
		tokens = append(tokens, t)
	}
	var open []int
	for _, m := range outerToken.FindAllStringIndex(text, -1) {
		add(m[0], m[1], false)
		switch first := text[m[0]]; {
		case kindOf(text[m[0]:m[1]]) == stringKind:
			for _, in := range innerToken.FindAllStringIndex(text[m[0]+1:m[1]-1], -1) {
				add(m[0]+1+in[0], m[0]+1+in[1], true)
			}
		case strings.IndexByte("([{", first) >= 0:
			open = append(open, m[0])
		case strings.IndexByte(")]}", first) >= 0 && len(open) > 0:
			add(open[len(open)-1], m[1], false)
			open = open[:len(open)-1]
		}
	}
	inOrder := func(a, b token) int { return cmp.Or(a.lo-b.lo, a.hi-b.hi) }
	slices.SortFunc(tokens, inOrder)
	c.weigh(tokens)
	if len(tokens) > mostTokens {
		slices.SortStableFunc(tokens, func(a, b token) int { return cmp.Compare(b.focus+b.rival, a.focus+a.rival) })
		tokens = tokens[:mostTokens]
		slices.SortFunc(tokens, inOrder)
	}
	return tokens
}

// weigh finds the tokens that the code names. What follows a word such as
// "substr" matters to a branch below a function such as string_substr.
func (c *clues) weigh(tokens []token) {
	const fading = 0.88
	heat := 0.0
	for i := range tokens {
		t := &tokens[i]
		t.rival = c.rivals[strings.ToLower(t.text)]
		if t.kind == delimiterKind || t.kind == numberKind {
			t.rival /= 4 // these match by chance
		}
		if t.focus = 1 + 2*heat; t.kind == wordKind && len(t.text) > 2 {
			parts, topical := splitName(t.text), 0.0
			for _, part := range parts {
				topical += c.topics[part] / float64(len(parts))
			}
			topical = max(topical, c.topics[strings.ToLower(t.text)])
			t.focus += topical
			heat = max(heat, topical, t.rival/2)
		}
		if heat *= fading; t.text == ";" {
			heat /= 2
		}
	}
	// The first of a name's several uses probably declares it, and the rest of the seed needs that.
	first := map[string]int{}
	for i, t := range tokens {
		if at, seen := first[t.text]; t.kind == wordKind && !seen {
			first[t.text] = i
		} else if seen && at >= 0 && tokens[at].value {
			tokens[at].focus, first[t.text] = tokens[at].focus/3, -1
		}
	}
}
