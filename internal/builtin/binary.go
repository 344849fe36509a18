package builtin

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// Offsets beyond this are edited only where the code's constants are found.
const headerBytes = 256

// fourCCFocus is the promise of one four-character code as the place for another.
const fourCCFocus = 12

// encodings returns the ways in which a file may hold a clue, the likeliest first.
func encodings(word clue) (forms []string) {
	if !word.numeric {
		if word.anyCase {
			return []string{strings.ToUpper(word.text), word.text}
		}
		return []string{word.text}
	}
	little := binary.LittleEndian.AppendUint64(nil, uint64(word.value))
	for _, width := range []int{1, 2, 4, 8} {
		if rest := word.value >> (8 * width); width == 8 || rest == 0 || rest == -1 {
			big := slices.Clone(little[:width])
			slices.Reverse(big)
			forms = append(forms, string(little[:width]), string(big))
		}
	}
	return slices.Compact(forms)
}

// editBytes plans the edits of a seed as a binary file.
func (p *planner) editBytes(c *clues, weight float64) {
	words := c.words
	if weight < 1 {
		words = words[:min(len(words), 4)]
	}
	offsets, focus := p.offsets(words, c.indexes)
	overwrite := func(form string) []edit {
		ways := make([]edit, len(offsets))
		for i, at := range offsets {
			ways[i] = edit{lo: at, hi: min(at+len(form), len(p.seed)), text: form, score: focus[at]}
			if isFourCC([]byte(form)) && slices.Contains(p.codes, at) {
				ways[i].score = fourCCFocus
			} else if at%min(len(form), 4) != 0 {
				ways[i].score *= 0.6
			}
		}
		return ways
	}
	for _, word := range words {
		for i, form := range encodings(word) {
			if word.anyCase {
				i += 8 // few constants of a binary format spell their names
			}
			p.idea(weight*word.weight/float64(1+i/2), overwrite(form))
		}
		if !word.numeric {
			ways := overwrite(word.text)
			for i := range ways {
				ways[i].hi = ways[i].lo
			}
			p.idea(weight*word.weight/5, ways)
		}
	}
	if weight < 1 {
		return
	}
	for _, form := range []string{"\x00", "\xff", "\x01", "\x80", "\x7f", "\xff\xff\xff\xff", "\x00\x00\x00\x00"} {
		p.idea(0.05, overwrite(form))
	}
	var cuts, steps []edit
	for _, at := range offsets {
		if at < len(p.seed) {
			cuts = append(cuts, edit{lo: at, hi: len(p.seed), score: focus[at]})
			for _, b := range []byte{p.seed[at] + 1, p.seed[at] - 1} {
				steps = append(steps, edit{lo: at, hi: at + 1, text: string([]byte{b}), score: focus[at]})
			}
		}
	}
	p.idea(0.05, cuts)
	p.idea(0.05, steps)
	for _, limit := range c.limits {
		p.idea(0.3, []edit{
			{lo: len(p.seed), hi: len(p.seed), text: string(make([]byte, max(0, limit+1-len(p.seed)))), score: 2},
			{lo: min(limit-1, len(p.seed)), hi: len(p.seed), score: 2},
		})
	}
}

// offsets returns the places to edit, and how promising each is. The best hold
// one of the code's constants, come just after one, or are its subscripts.
func (p *planner) offsets(words []clue, indexes map[int]float64) (offsets []int, focus map[int]float64) {
	focus = map[int]float64{len(p.seed): 0.5}
	for at := range min(len(p.seed), headerBytes) {
		focus[at] = 1 / (1 + float64(at)/32)
	}
	for _, word := range words {
		for _, form := range encodings(word) {
			at := bytes.Index(p.seed, []byte(form))
			if at < 0 || strings.Trim(form, "\x00") == "" {
				continue
			}
			focus[at] = max(focus[at], 1.5)
			if len(form) > 1 {
				focus[at+len(form)] = 2
			}
		}
	}
	p.focusOnChunks(focus)
	for at, weight := range indexes {
		if at <= len(p.seed) {
			focus[at] += 3 * weight
		}
	}
	return slices.Sorted(maps.Keys(focus)), focus
}

// focusOnChunks adds the places of four-character codes. If there are checksums, it
// favours what they cover beyond such a code, since a format's fields lie there.
func (p *planner) focusOnChunks(focus map[int]float64) {
	for _, at := range p.codes {
		focus[at] = max(focus[at], 0.1)
	}
	for at := range focus {
		isField := func(s checksum) bool {
			return s.lo <= at && at < s.hi && (at >= s.lo+4 || !slices.Contains(p.codes, s.lo))
		}
		if len(p.checksums) > 0 && !slices.ContainsFunc(p.checksums, isField) {
			focus[at] /= 8
		}
	}
}
