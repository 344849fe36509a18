package lookup

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
)

// A macro is one #define.
type macro struct {
	name, body string
	params     string // with their brackets, if it has any
	lo, hi     int
}

var (
	directiveName = regexp.MustCompile(`^\s*#\s*(\w*)\s*(0\s*$)?`)
	definition    = regexp.MustCompile(`^\s*#\s*define\s+(\w+)(\([^)]*\))?`)
)

// directives yields the start and the end of each preprocessor line in masked code.
func directives(code []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := 0; at < len(code); {
			end := ctext.LineEnd(code, at)
			if bytes.HasPrefix(bytes.TrimLeft(code[at:end], " \t"), []byte("#")) && !yield(at, end) {
				return
			}
			at = end + 1
		}
	}
}

func macrosIn(code []byte) (macros []macro) {
	for lo, hi := range directives(code) {
		if m := definition.FindSubmatch(code[lo:hi]); m != nil {
			macros = append(macros, macro{string(m[1]), string(code[lo+len(m[0]) : hi]), string(m[2]), lo, hi})
		}
	}
	return macros
}

// Decorations are the macros that stand for attributes or linkage. They keep
// declarations from parsing, as in `class LIB_API Name` and `PUBLIC(int) f(void)`.
type decorations map[string]decoration

type decoration int

const (
	bare    decoration = iota + 1 // API
	call                          // DEPRECATED("why")
	wrapper                       // PUBLIC(type), whose argument stays
)

// findDecorations takes a macro for one if any of its definitions holds nothing else.
func findDecorations(macros []macro) decorations {
	d := decorations{"__attribute__": call, "__declspec": call, "__cdecl": bare, "__stdcall": bare, "__BEGIN_DECLS": bare, "__END_DECLS": bare}
	linkage := strings.NewReplacer("extern", "", `"?"`, "", "__inline__", "", "__inline", "", "inline", "", "noexcept", "", `\`, "")
	const maxNesting, maxBody = 4, 200
	for range maxNesting {
		for _, m := range macros {
			if d[m.name] != 0 || len(m.body) > maxBody || m.name == strings.ToLower(m.name) && !strings.HasPrefix(m.name, "__") {
				continue
			}
			body := []byte(m.body)
			d.erase(body)
			switch rest := strings.TrimSpace(linkage.Replace(string(body))); {
			case rest == "" && m.params == "":
				d[m.name] = bare
			case rest == "":
				d[m.name] = call
			case rest == strings.Trim(m.params, "( )"):
				d[m.name] = wrapper
			}
		}
	}
	return d
}

// erase blanks the decorations in masked code.
func (d decorations) erase(code []byte) {
	const maxArguments = 4096
	for at, word := range ctext.Words(code) {
		kind, end := d[string(word)], at+len(word)
		if kind == bare {
			blank(word)
		}
		if kind != call && kind != wrapper {
			continue
		}
		open := len(code) - len(bytes.TrimLeft(code[end:], " \t"))
		switch closing := ctext.PastBrackets(first(code, open+maxArguments), open) - 1; {
		case closing <= open || code[open] != '(' || code[closing] != ')':
		case kind == call:
			blank(code[at : closing+1])
		default:
			blank(code[at : open+1])
			code[closing] = ' '
		}
	}
}

// eraseDirectives blanks preprocessor lines and `#if 0` blocks. Which branch of any
// other #if is live is not known, so all stay, unless their brackets then would not pair.
func eraseDirectives(code []byte) {
	type branch struct {
		start       int
		dead, taken bool
	}
	var open []branch
	const maxNesting = 64
	for lo, hi := range directives(code) {
		m := directiveName.FindSubmatch(code[lo:hi])
		name, never := string(m[1]), m[2] != nil
		blank(code[lo:hi])
		if strings.HasPrefix(name, "if") {
			open = append(open, branch{start: hi, dead: never})
		}
		if len(open) == 0 || !slices.Contains([]string{"else", "elif", "elifdef", "elifndef", "endif"}, name) {
			continue
		}
		b := &open[len(open)-1]
		if text := code[b.start:lo]; len(open) > maxNesting {
			b.taken = false
		} else if b.dead || b.taken {
			blank(text)
		} else {
			b.taken = bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("(")) != bytes.Count(text, []byte("}"))+bytes.Count(text, []byte(")"))
		}
		if b.start, b.dead = hi, never; name == "endif" {
			open = open[:len(open)-1]
		}
	}
}

func blank(code []byte) {
	for i, c := range code {
		if c != '\n' {
			code[i] = ' '
		}
	}
}
