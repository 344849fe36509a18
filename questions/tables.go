package questions

import (
	"bytes"
	"cmp"
	"regexp"

	"branchflip/internal/clip"
	"branchflip/internal/ctext"
)

// table is an array or a struct at file scope with an initialiser. Tables tie keywords
// to tokens and names to functions, so a row often says how an input selects something.
type table struct {
	name             string
	source           *file
	start, open, end int
}

// row is the place of a name in a table.
type row struct {
	table *table
	at    int
}

var tableName = regexp.MustCompile(`(\w+)\s*(?:\[[^\]]*\]\s*)*=\s*$`)

// scanTable adds the rows of the declaration from start whose braces open at an offset, if it is a table.
func (d *definitions) scanTable(f *file, code []byte, start, open int) {
	if byteAt(code, skipSpaceBack(code, open)-1) != '=' {
		return
	}
	m := tableName.FindSubmatch(code[start:open])
	if m == nil {
		return
	}
	t := &table{string(m[1]), f, start, open, ctext.PastBrackets(code, open)}
	d.tables[t.name] = cmp.Or(d.tables[t.name], t)
	for at, word := range ctext.Words(code[open:t.end]) {
		d.rows[string(word)] = append(d.rows[string(word)], row{t, open + at})
	}
}

// String returns the whole table if it is short, or else its start.
func (t *table) String() string {
	return clip.Short(t.source.oneLine(t.start, min(t.end, t.start+8*maxDefinition))+";", maxDefinition)
}

// String returns the table with only the row's line, unless all of it is short.
func (r row) String() string {
	t := r.table
	if t.end-t.start <= maxDefinition {
		return t.String()
	}
	lo := max(bytes.LastIndexByte(t.source.code[:r.at], '\n')+1, t.open+1)
	hi := min(ctext.LineEnd(t.source.code, r.at), t.end-1)
	return t.source.oneLine(t.start, t.open+1) + " ... " + clip.Short(t.source.oneLine(lo, hi), maxDefinition/2) + " ... };"
}
