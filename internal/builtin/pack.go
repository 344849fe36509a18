package builtin

import (
	"bytes"
	"slices"
	"strings"
)

// A family is a set of edits that seldom leave a syntax error, and can share an input.
type family int

const (
	alone     family = iota // in no family
	values                  // one literal for another
	contents                // inside a string
	lists                   // more or fewer items
	operators               // one operator for another
)

const (
	packSize     = 16
	mostPacks    = 12 // of each family
	longestPiece = 2 << 10
)

// pack returns edits that each try many ranked edits at once. A branch has to
// flip only once in a run, and most languages take one statement after another,
// so an input can hold several variants of a seed that ends a line or a statement.
func (p *planner) pack() (packs []edit) {
	if n := len(p.seed); n == 0 || n > longestPiece || p.seed[n-1] != '\n' && p.seed[n-1] != ';' {
		return nil
	}
	members := map[family][]edit{}
	for _, e := range p.edits {
		if len(members[e.family]) < mostPacks*packSize && len(e.text) <= longestPiece {
			members[e.family] = append(members[e.family], e)
		}
	}
	for _, f := range []family{values, contents, lists, operators} {
		for group := range slices.Chunk(members[f], packSize) {
			var text strings.Builder
			score, share := 0.0, 0.7
			if f == lists {
				share /= 2
			}
			for _, e := range group {
				text.Write(bytes.TrimSuffix(e.apply(p.seed), []byte("\n")))
				text.WriteByte('\n')
				// The first error may end a run, so later members count for less.
				score, share = score+share*e.score, share*0.85
			}
			packs = append(packs, edit{hi: len(p.seed), text: text.String(), score: score})
		}
	}
	return packs
}
