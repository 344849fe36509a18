package questions

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"branchflip/internal/ctext"
)

// wordAt returns the word that starts at an offset.
func wordAt(code []byte, at int) string {
	end := at
	for end < len(code) && ctext.IsWordByte(code[end]) {
		end++
	}
	return string(code[at:end])
}

// wordBefore returns the start of the word that ends at an offset, spaces aside.
func wordBefore(code []byte, at int) (start int, word string) {
	start = skipSpaceBack(code, at)
	for start > 0 && ctext.IsWordByte(code[start-1]) {
		start--
	}
	return start, wordAt(code[:at], start)
}

func skipSpace(code []byte, at int) int {
	for at < len(code) && (ctext.IsSpace(code[at]) || code[at] == '\\') {
		at++
	}
	return at
}

func skipSpaceBack(code []byte, at int) int {
	for at > 0 && ctext.IsSpace(code[at-1]) {
		at--
	}
	return at
}

// byteAt returns 0 outside the code.
func byteAt(code []byte, at int) byte {
	if at < 0 || at >= len(code) {
		return 0
	}
	return code[at]
}

// splitTop splits text at a separator that is outside all brackets and literals.
func splitTop(text, separator string) []string {
	var parts []string
	code, start := ctext.Mask([]byte(text)), 0
	for i := 0; i < len(code); {
		switch {
		case strings.IndexByte("([{", code[i]) >= 0:
			i = ctext.PastBrackets(code, i)
		case bytes.HasPrefix(code[i:], []byte(separator)):
			parts = append(parts, strings.TrimSpace(text[start:i]))
			i += len(separator)
			start = i
		default:
			i++
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// unwrap removes the parentheses around an expression.
func unwrap(text string) string {
	for text = strings.TrimSpace(text); strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") &&
		ctext.PastBrackets(ctext.Mask([]byte(text)), 0) == len(text); {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	return text
}

// oneLine joins source text into a line without comments. code is its mask.
func oneLine(text, code []byte) string {
	var line []byte
	for i, c := range code {
		if !ctext.IsSpace(c) && c != '\\' {
			line = append(line, text[i])
		} else if len(line) > 0 && !ctext.IsSpace(code[i-1]) && code[i-1] != '\\' {
			line = append(line, ' ')
		}
	}
	return asUTF8(strings.TrimSpace(string(line)))
}

// asUTF8 writes the bytes that are not UTF-8 as C does. Octal escapes end after
// three digits, so a literal keeps its value whatever follows.
func asUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, `\%o`, text[at])
		} else {
			out.WriteRune(r)
		}
		at += size
	}
	return out.String()
}

var keywords = set(strings.Fields(`auto bool break case catch char const constexpr continue default delete do double else enum
	extern false float for goto if inline int long new nullptr NULL register return short signed sizeof static struct
	switch this throw true try typedef union unsigned void volatile while`))

func set(items []string) map[string]bool {
	s := make(map[string]bool, len(items))
	for _, item := range items {
		s[item] = true
	}
	return s
}

var assignment = regexp.MustCompile(`^\s*(?:(?:[-+*/%&|^]|<<|>>)?=[^=]|\+\+|--)`)

// variables yields the words in masked code that can be variables, and whether
// the code may change each: by assignment, also to a part, or by its address.
func variables(code []byte) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for at, word := range ctext.Words(code) {
			end := skipSpace(code, at+len(word))
			if keywords[string(word)] || ctext.IsMember(code, at) || byteAt(code, end) == '(' {
				continue
			}
			before := code[:skipSpaceBack(code, at)]
			address := bytes.HasSuffix(before, []byte("&")) && strings.IndexByte("(,=", byteAt(code, skipSpaceBack(code, len(before)-1)-1)) >= 0
			stepped := bytes.HasSuffix(before, []byte("++")) || bytes.HasSuffix(before, []byte("--"))
			end = pastAccess(code, end)
			changed := address || stepped || strings.IndexByte("=+-*/%&|^<>", byteAt(code, end)) >= 0 && assignment.Match(code[end:min(end+5, len(code))])
			if !yield(string(word), changed) {
				return
			}
		}
	}
}

// pastAccess skips subscripts and member selections.
func pastAccess(code []byte, at int) int {
	for {
		switch at = skipSpace(code, at); {
		case byteAt(code, at) == '[':
			at = ctext.PastBrackets(code, at)
		case byteAt(code, at) == '.':
			at += 1 + len(wordAt(code, at+1))
		case byteAt(code, at) == '-' && byteAt(code, at+1) == '>':
			at += 2 + len(wordAt(code, at+2))
		default:
			return at
		}
	}
}
