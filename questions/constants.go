package questions

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"branchflip/internal/ctext"
)

var (
	macroCall    = regexp.MustCompile(`^\w+\s*\(`)
	leadingCast  = regexp.MustCompile(`^\(\s*[A-Za-z_][\w\s]*\)\s*([(\w'].*)$`)
	fourLetters  = regexp.MustCompile(`^[\w ]{4}$`)
	oneCharacter = regexp.MustCompile(`^'[ -\[\]-~]'$`)
)

// workedOut returns the definition of a constant that another macro puts
// together, such as a four-character code, with its value for a body.
func (f *function) workedOut(m *macro) (string, bool) {
	if m.params != nil || !macroCall.MatchString(unwrap(m.body)) {
		return "", false
	}
	steps := 200 // definitions may be circular
	n, ok := f.valueOf(m.body, &steps)
	text := fmt.Sprintf("#define %s %#x", m.name, n)
	if letters := binary.BigEndian.AppendUint32(nil, uint32(n)); fourLetters.Match(letters) {
		text += fmt.Sprintf(" /* %q, highest byte first */", letters)
	}
	return text, ok
}

// valueOf evaluates |, << and + on literals. It fails where C's types could make a difference.
func (f *function) valueOf(text string, steps *int) (n uint64, ok bool) {
	if *steps--; *steps < 0 {
		return 0, false
	}
	text = unwrap(text)
	for _, operator := range []string{"|", "<<", "+"} { // as C ranks them
		parts := splitTop(text, operator)
		if len(parts) == 1 {
			continue
		}
		n, ok = f.valueOf(strings.Join(parts[:len(parts)-1], operator), steps)
		last, known := f.valueOf(parts[len(parts)-1], steps)
		n = map[string]uint64{"|": n | last, "<<": n << last, "+": n + last}[operator]
		return n, ok && known && n <= math.MaxInt32 && (operator != "<<" || last < 32)
	}
	name := wordAt([]byte(text), 0)
	switch m, cast := f.lookupMacro(name), leadingCast.FindStringSubmatch(text); {
	case cast != nil:
		n, ok = f.valueOf(cast[1], steps)
		return n, ok && n <= math.MaxInt8 // which every type holds
	case oneCharacter.MatchString(text):
		return uint64(text[1]), true
	case m != nil && m.nthUse(text, 0) == text:
		return f.valueOf(substitute(m.body, m.bind(text)), steps)
	case name == text && text != "" && ctext.IsDigit(text[0]):
		n, err := strconv.ParseUint(strings.TrimRight(text, "uUlL"), 0, 31)
		return n, err == nil
	}
	return 0, false
}
