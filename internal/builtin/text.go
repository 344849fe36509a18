package builtin

import "strings"

// edgeValues are values that programs tend to treat apart.
var edgeValues = []clue{
	{text: "0", weight: 0.12}, {text: "-1", weight: 0.17}, {text: "null", weight: 0.15}, {text: "''", weight: 0.16},
	{text: `"a"`, weight: 0.1}, {text: "1.5", weight: 0.16}, {text: "1e999", weight: 0.12}, {text: "1", weight: 0.08},
	{text: "100", weight: 0.1}, {text: "4294967296", weight: 0.12}, {text: "9223372036854775807", weight: 0.08},
	{text: "-1e999", weight: 0.06}, {text: "{}", weight: 0.1}, {text: "[]", weight: 0.06}, {text: "true", weight: 0.06},
	{text: "0/0", weight: 0.06},
}

// edgeCharacters are characters that lexers and decoders tend to treat apart.
var edgeCharacters = []clue{
	{text: "\u20ac", weight: 0.2}, {text: " ", weight: 0.04}, {text: "\\", weight: 0.04}, {text: "-", weight: 0.03},
	{text: "\n", weight: 0.03}, {text: "\x00", weight: 0.03}, {text: "0", weight: 0.03},
}

// edgeOperators are those that most languages share.
var edgeOperators = []string{"+", "-", "*", "/", "%", "<", ">=", "==", "!=", "||", "&", "<<"}

// editText plans the edits of a seed that is text.
func (p *planner) editText(c *clues) {
	tokens := tokenize(p.seed, c)
	for _, word := range c.words {
		ways := p.placeWord(word, tokens)
		if len(word.text) == 1 && !word.numeric && !word.anyCase {
			ways = append(ways, p.placeCharacter(word.text, tokens, c)...)
		}
		p.idea(word.weight, ways)
	}
	for _, value := range edgeValues {
		p.idea(value.weight, each(tokens, func(t token) edit {
			if !t.value || t.quoted && kindOf(value.text) != numberKind {
				return edit{}
			}
			return t.replace(value.text, 1)
		}))
	}
	for _, char := range edgeCharacters {
		p.idea(char.weight, p.placeCharacter(char.text, tokens, c))
	}
	for _, sign := range edgeOperators {
		p.idea(0.06, each(tokens, func(t token) edit {
			if t.quoted {
				return edit{}
			} else if t.kind == operatorKind && t.text != "=" {
				return t.replace(sign, 1)
			} else if t.value {
				return t.insert(t.hi, " "+sign+" "+t.text, 0.6).in(operators)
			}
			return edit{}
		}))
	}
	p.reshape(tokens)
	p.grow(tokens, c.limits)
	// A seed of a binary format may happen to be printable.
	p.editBytes(c, 0.02)
}

func each(tokens []token, change func(token) edit) []edit {
	edits := make([]edit, len(tokens))
	for i, t := range tokens {
		edits[i] = change(t)
	}
	return edits
}

func (t token) replace(text string, fit float64) edit {
	e := edit{lo: t.lo, hi: t.hi, text: text, score: fit * t.focus * (1 + 2*t.rival)}
	switch {
	case t.quoted && !strings.ContainsAny(text, "\"'\\\n"):
		e.family = contents
	case text == "":
	case t.value && isValue(text):
		e.family = values
	case t.kind == operatorKind && t.text != "=" && kindOf(text) == operatorKind:
		e.family = operators
	}
	return e
}

func isValue(text string) bool {
	sort := kindOf(text)
	return sort == numberKind || sort == stringKind || sort == groupKind || text == "null" || text == "true"
}

func (e edit) in(f family) edit {
	e.family = f
	return e
}

func (t token) insert(at int, text string, fit float64) edit {
	return edit{lo: at, hi: at, text: text, score: fit * t.focus}
}

// placeWord puts a word over the tokens like it, between tokens, and on its own.
func (p *planner) placeWord(word clue, tokens []token) (ways []edit) {
	sort := kindOf(word.text)
	for i, t := range tokens {
		text := word.text
		if word.anyCase && t.kind == wordKind && t.text == strings.ToUpper(t.text) {
			text = strings.ToUpper(text)
		}
		switch {
		case t.kind == sort && sort == wordKind && !t.value && !t.quoted && t.rival == 0:
			ways = append(ways, t.replace(text, 0.5))
		case t.kind == sort:
			ways = append(ways, t.replace(text, 1))
		case t.kind == stringKind && sort != numberKind && sort != groupKind:
			ways = append(ways, t.replace(t.text[:1]+text+t.text[:1], 0.5))
		case t.value && sort != operatorKind && sort != delimiterKind:
			ways = append(ways, t.replace(text, 0.6))
		case t.kind == operatorKind && sort == wordKind:
			ways = append(ways, t.replace(" "+text+" ", 0.2))
		case t.kind != groupKind:
			ways = append(ways, t.replace(text, 0.05))
		}
		switch {
		case t.value && sort == operatorKind:
			ways = append(ways, t.insert(t.hi, " "+text+" "+t.text, 0.5).in(operators), t.insert(t.lo, text, 0.25))
		case sort == wordKind && !t.quoted && (t.kind == wordKind || t.value):
			ways = append(ways, t.insert(t.lo, text+" ", 0.15))
			if i+1 == len(tokens) || tokens[i+1].kind != wordKind {
				ways = append(ways, t.insert(t.hi, " "+text, 0.15))
			}
		}
	}
	return append(ways, edit{hi: len(p.seed), text: word.text, score: 0.1},
		edit{text: word.text, score: 0.1}, edit{lo: len(p.seed), hi: len(p.seed), text: word.text, score: 0.1})
}

// placeCharacter puts a character inside tokens, above all where an escape or a rival is.
func (p *planner) placeCharacter(char string, tokens []token, c *clues) (ways []edit) {
	const mostPerToken = 48
	for _, t := range tokens {
		if t.kind == groupKind || t.quoted {
			continue
		}
		for at := t.lo; at < min(t.hi, t.lo+mostPerToken); at++ {
			fit, f := 0.1, alone
			if t.kind == stringKind && at > t.lo {
				if fit = 0.4; !strings.ContainsAny(char, "\"'\\\n\x00") {
					f = contents
				}
			}
			if at > 0 && (p.seed[at-1] == '%' || p.seed[at-1] == '\\') {
				fit = 1.2
			}
			fit *= t.focus * (1 + 2*c.rivals[strings.ToLower(string(p.seed[at:at+1]))])
			ways = append(ways, edit{lo: at, hi: at, text: char, score: fit * 0.8, family: f})
			if t.kind != stringKind || t.lo < at && at < t.hi-1 {
				ways = append(ways, edit{lo: at, hi: at + 1, text: char, score: fit, family: f})
			}
		}
	}
	return ways
}

// reshape plans the edits that need no clue: less of the seed, more of it, or its parts elsewhere.
func (p *planner) reshape(tokens []token) {
	var drops, doubles, swaps []edit
	for i, t := range tokens {
		if t.kind == groupKind {
			drops = append(drops, t.replace(t.text[:1]+t.text[len(t.text)-1:], 1).in(lists))
		} else if t.kind != delimiterKind || t.quoted {
			drops = append(drops, t.replace("", 0.5))
		}
		if t.value && !t.quoted {
			doubles = append(doubles, t.insert(t.hi, ", "+t.text, 1).in(lists))
			if before := strings.TrimRight(string(p.seed[max(0, t.lo-8):t.lo]), " "); strings.HasSuffix(before, ",") {
				drop := t.replace("", 1).in(lists)
				drop.lo = max(0, t.lo-8) + len(before) - 1
				drops = append(drops, drop)
			}
		}
		if t.text == ";" && !t.quoted {
			start := strings.LastIndexAny(string(p.seed[:t.lo]), ";\n") + 1
			drops = append(drops, edit{lo: start, hi: t.hi, score: 0.7})
			doubles = append(doubles, edit{lo: t.hi, hi: t.hi, text: string(p.seed[start:t.hi]), score: 1})
		}
		for _, other := range tokens[max(0, i-12):min(len(tokens), i+12)] {
			if other.kind != groupKind && (t.value && other.value && !other.quoted || t.kind == wordKind && other.kind == wordKind && t.value) {
				swaps = append(swaps, t.replace(other.text, 1))
			}
		}
	}
	p.idea(0.25, drops)
	p.idea(0.12, doubles)
	p.idea(0.1, swaps)
	p.idea(0.02, each(tokens, func(t token) edit { return edit{lo: t.lo, hi: len(p.seed), score: t.focus * (1 + t.rival)} }))
	p.idea(0.06, each(tokens, func(t token) edit {
		if t.kind != wordKind {
			return edit{}
		}
		return t.replace(t.text+"x", 1)
	}))
}

// grow makes tokens longer, lists longer and brackets deeper than a limit.
func (p *planner) grow(tokens []token, limits []int) {
	const longest, usualLimit = 128 << 10, 300
	for i, limit := range append(limits, usualLimit) {
		weight := 0.3
		if i == len(limits) {
			weight = 0.06
		}
		var ways []edit
		for _, t := range tokens {
			if n := limit + 1; n*(len(t.text)+2) <= longest && (t.kind == wordKind || t.value) {
				// Not all are built: a long seed would take much memory.
				if len(ways) > 60 && t.focus < 1.5 || len(ways) > 120 {
					continue
				}
				if t.kind == wordKind || t.kind == numberKind {
					fit := 0.4
					if t.quoted || t.value {
						fit = 1
					}
					ways = append(ways, t.insert(t.hi, strings.Repeat(t.text[len(t.text)-1:], n), fit))
				}
				if t.value && !t.quoted {
					ways = append(ways, t.insert(t.hi, strings.Repeat(","+t.text, n), 0.8),
						t.replace(strings.Repeat("(", n)+t.text+strings.Repeat(")", n), 0.2))
				}
			}
		}
		p.idea(weight, ways)
	}
}
