// Package ctext scans C and C++ source without parsing it.
package ctext

import (
	"bytes"
	"iter"
)

// Mask returns a copy of C or C++ source, of the same length, in which
// comments are blank and the insides of literals are question marks. Brackets
// and words in the copy are therefore all real.
func Mask(text []byte) []byte {
	code := bytes.Clone(text)
	fill := func(from, to int, with byte) {
		for i := from; i < min(to, len(code)); i++ {
			if code[i] != '\n' {
				code[i] = with
			}
		}
	}
	past := func(from int, closing string) int {
		if at := bytes.Index(text[from:], []byte(closing)); at >= 0 {
			return from + at + len(closing)
		}
		return len(text)
	}
	for i := 0; i < len(text); {
		end := i + 1
		switch c, rest := text[i], text[i:]; {
		case c == '/' && bytes.HasPrefix(rest, []byte("/*")):
			end = past(i+2, "*/")
			fill(i, end, ' ')
		case c == '/' && bytes.HasPrefix(rest, []byte("//")):
			end = LineEnd(text, i)
			fill(i, end, ' ')
		case c == '"' && i > 0 && text[i-1] == 'R' && bytes.IndexByte(rest[:min(len(rest), 18)], '(') > 0:
			end = past(i+1, ")"+string(rest[1:bytes.IndexByte(rest, '(')])+`"`)
			fill(i+1, end-1, '?')
		case c == '"' || c == '\'' && !inNumber(text, i):
			for ; end < len(text) && text[end] != c && text[end] != '\n'; end++ {
				if text[end] == '\\' {
					end++
				}
			}
			fill(i+1, end, '?')
			end++
		}
		i = end
	}
	return code
}

// inNumber reports a quote that separates digits, as in 1'000.
func inNumber(text []byte, at int) bool {
	start := at
	for start > 0 && at-start < 64 && (IsWordByte(text[start-1]) || text[start-1] == '\'' && start > 1 && IsWordByte(text[start-2])) {
		start--
	}
	return start < at && IsDigit(text[start])
}

// LineEnd returns the end of a line, counting continued lines as one.
func LineEnd(text []byte, from int) int {
	for {
		at := bytes.IndexByte(text[from:], '\n')
		if at < 0 {
			return len(text)
		}
		if !bytes.HasSuffix(bytes.TrimSuffix(text[:from+at], []byte("\r")), []byte(`\`)) {
			return from + at
		}
		from += at + 1
	}
}

// IsDigit reports a decimal digit.
func IsDigit(c byte) bool { return '0' <= c && c <= '9' }

// IsSpace reports white space.
func IsSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// IsWordByte reports a byte that an identifier can hold.
func IsWordByte(c byte) bool {
	return c == '_' || IsDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c >= 0x80
}

// Words yields the identifiers and keywords in masked code, with their offsets.
func Words(code []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := 0; i < len(code); i++ {
			start := i
			for i < len(code) && IsWordByte(code[i]) {
				i++
			}
			if i > start && !IsDigit(code[start]) && !yield(start, code[start:i]) {
				return
			}
		}
	}
}

// PastBrackets returns the offset after the bracket that closes the one at an offset.
func PastBrackets(code []byte, open int) int {
	depth := 0
	for i := open; i < len(code); i++ {
		switch code[i] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			if depth--; depth <= 0 {
				return i + 1
			}
		}
	}
	return len(code)
}

// IsMember reports that the word at an offset of masked code follows a dot or an arrow.
func IsMember(code []byte, at int) bool {
	before := bytes.TrimRight(code[:at], " \t\n\v\f\r")
	return bytes.HasSuffix(before, []byte(".")) || bytes.HasSuffix(before, []byte("->"))
}
