package questions

import (
	"bytes"
	"regexp"
	"sort"
	"strings"

	"branchflip/internal/ctext"
)

// macro is a preprocessor definition.
type macro struct {
	name   string
	params []string // nil if it takes none
	body   string   // on one line
	code   []byte   // the mask of body

	jumps, suspends bool
}

var defineHead = regexp.MustCompile(`^\s*#\s*define\s+(\w+)(\([^)]*\))?`)

// parseMacro returns the definition that starts on the line at an offset, or nil.
func (f *file) parseMacro(start int) *macro {
	end := f.directiveEnd(start)
	head := defineHead.FindSubmatch(f.code[start:end])
	if head == nil {
		return nil
	}
	m := &macro{name: string(head[1]), body: f.oneLine(start+len(head[0]), end)}
	if head[2] != nil {
		m.params = splitTop(strings.Trim(oneLine(head[2], head[2]), "()"), ",")
	}
	m.code = ctext.Mask([]byte(m.body))
	m.jumps, m.suspends = len(unseenJumps([]byte(m.body), m.code)) > 0, suspension.Match(m.code)
	return m
}

// macro returns the macro that a file id is an expansion of, or nil.
func (f *function) macro(id int) *macro {
	first := sort.Search(len(f.Regions), func(i int) bool { return f.Regions[i].File >= id })
	if first == len(f.Regions) || f.Regions[first].File != id {
		return nil
	}
	source, line := f.tree.file(f.Files[id]), f.Regions[first].Start.Line
	if line < 1 || line > len(source.lines) {
		return nil
	}
	for line > 1 && bytes.HasSuffix(bytes.TrimRight(source.text[:source.lines[line-1]], "\r\n"), []byte(`\`)) {
		line--
	}
	return source.macroAt(source.lines[line-1])
}

func (m *macro) String() string {
	head := m.name
	if m.params != nil {
		head += "(" + strings.Join(m.params, ", ") + ")"
	}
	return "#define " + head + " " + m.body
}

var emptyBody = regexp.MustCompile(`^(?:do\{(?:\(void\)\(?\w+\)?;)?\}while\(0\)|\(?\(void\)\(?\w+\)?\)?|)$`)

// doesNothing reports a macro that is compiled out, such as a debug print.
func (m *macro) doesNothing() bool {
	return len(m.body) < 48 && emptyBody.MatchString(strings.ReplaceAll(m.body, " ", ""))
}

// bind pairs the macro's parameters with the arguments of a use.
func (m *macro) bind(use string) map[string]string {
	open := strings.IndexByte(use, '(')
	if m.params == nil || open < 0 || !strings.HasSuffix(use, ")") {
		return nil
	}
	args, bound := splitTop(use[open+1:len(use)-1], ","), map[string]string{}
	for i, param := range m.params[:min(len(m.params), len(args))] {
		if bound[param] = args[i]; param == "..." {
			bound["__VA_ARGS__"] = strings.Join(args[i:], ", ")
		}
	}
	return bound
}

// substitute replaces parameters in text.
func substitute(text string, bound map[string]string) string {
	var out strings.Builder
	done := 0
	for at, word := range ctext.Words(ctext.Mask([]byte(text))) {
		if arg, ok := bound[string(word)]; ok {
			out.WriteString(text[done:at] + arg)
			done = at + len(word)
		}
	}
	return out.String() + text[done:]
}

// nthUse returns the nth use of a macro in text, with its arguments, or "".
func (m *macro) nthUse(text string, n int) string {
	code := ctext.Mask([]byte(text))
	for at, word := range ctext.Words(code) {
		if string(word) != m.name {
			continue
		}
		if n--; n < 0 {
			end := at + len(word)
			if open := skipSpace(code, end); m.params != nil && byteAt(code, open) == '(' {
				end = ctext.PastBrackets(code, open)
			}
			return text[at:end]
		}
	}
	return ""
}
