package lookup

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"

	"branchflip/internal/ctext"
)

// An Excerpt is a piece of a file, in which omissions are marked.
type Excerpt struct {
	File string // below the tree's root
	Line int
	Text string
}

// String returns the text below a comment that says where it is from.
func (e Excerpt) String() string { return fmt.Sprintf("// %s:%d\n%s", e.File, e.Line, e.Text) }

// The most lines of each kind of excerpt.
const (
	functionLines = 120
	typeLines     = 60
	classLines    = 120
	commentLines  = 24
	callerLines   = 40
)

// Clip shortens a text to some lines of bounded length, and says so in a comment.
func Clip(text string, most int) string {
	const maxLineLength = 400
	all := strings.Split(strings.TrimRight(text, " \t\r\n"), "\n")
	lines := first(all, most)
	for i, line := range lines {
		if lines[i] = strings.TrimRight(line, " \t\r"); len(line) > maxLineLength {
			lines[i] = line[:maxLineLength] + " /* ... */"
		}
	}
	if len(all) > most {
		lines = append(lines, fmt.Sprintf("/* ... %d more lines */", len(all)-most))
	}
	return strings.ToValidUTF8(strings.Join(lines, "\n"), "?")
}

func (f *file) content(n *sitter.Node) string {
	if n == nil {
		return ""
	}
	return f.plain(int(n.StartByte()), int(n.EndByte()))
}

var tighten = strings.NewReplacer("( ", "(", " )", ")")

// plain returns some code on one line, without comments and decorations.
func (f *file) plain(lo, hi int) string {
	code := bytes.Clone(f.code[lo:hi])
	for i, c := range code {
		if c == '?' {
			code[i] = f.text[lo+i]
		}
	}
	return tighten.Replace(strings.Join(strings.Fields(string(code)), " "))
}

var initializers = regexp.MustCompile(`\)((?: noexcept)?) ?:[^:].*`)

// prototype returns a function's declaration on one line.
func (s *symbol) prototype() string {
	if s.body == 0 {
		return s.file.plain(s.lo, s.hi)
	}
	return initializers.ReplaceAllString(s.file.plain(s.lo, s.body), ")$1") + ";"
}

func (s *symbol) at(offset int, text string) Excerpt {
	return Excerpt{s.file.path, 1 + bytes.Count(s.file.text[:offset], []byte("\n")), text}
}

// source returns a symbol as it is written, below its comment.
func (s *symbol) source(lines int) Excerpt {
	f := s.file
	lo, hi := lineStart(f.text, s.lo), s.hi
	if len(bytes.TrimSpace(f.code[lo:s.lo])) > 0 { // other code shares the line
		return s.at(s.lo, Clip(string(f.text[s.lo:hi]), lines))
	}
	if rest, _, _ := bytes.Cut(f.code[hi:], []byte("\n")); len(bytes.Trim(rest, " \t;")) == 0 {
		hi += len(rest)
	}
	comment := f.commentAbove(lo)
	if gap := lineStart(f.text, max(lo-1, 0)); comment == "" && len(bytes.TrimSpace(f.text[gap:lo])) == 0 {
		if above := f.commentAbove(gap); strings.HasPrefix(strings.TrimSpace(above), "/**\n") { // Doxygen allows an empty line
			comment = above
		}
	}
	if comment == "" && s.kind == function && s.body == 0 {
		comment = f.groupComment(lo)
	}
	return s.at(s.lo, comment+Clip(string(f.text[lo:hi]), lines))
}

// groupComment returns the comment above the run of one-line declarations that leads to an offset.
func (f *file) groupComment(end int) string {
	for range commentLines {
		lo := lineStart(f.text, max(end-1, 0))
		if !bytes.HasSuffix(bytes.TrimSpace(f.code[lo:end]), []byte(";")) {
			break
		}
		if comment := f.commentAbove(lo); comment != "" {
			return comment + "/* ... */\n"
		}
		end = lo
	}
	return ""
}

var statementEnd = regexp.MustCompile(`;|\)\n`)

// statementWith stands in for a declaration that only a macro makes: it is the first statement to mention a name.
func (f *file) statementWith(name string) *symbol {
	code := ctext.Mask(f.text) // the macro may have passed for a decoration
	eraseDirectives(code)
	for at, word := range ctext.Words(code) {
		if string(word) == name {
			lo := max(bytes.LastIndexAny(code[:at], ";{}")+1, bytes.LastIndex(code[:at], []byte(")\n"))+1)
			lo = at - len(bytes.TrimLeft(code[lo:at], " \t\n"))
			hi := at + len(name)
			if end := statementEnd.FindIndex(code[hi:]); end != nil {
				hi += end[0] + 1
			}
			return &symbol{file: f, name: name, lo: lo, hi: hi}
		}
	}
	return nil
}

// commentAbove returns the lines of comment that end at an offset.
func (f *file) commentAbove(end int) string {
	start := end
	for start > 0 {
		lo := lineStart(f.text, start-1)
		line := bytes.TrimSpace(f.text[lo:start])
		if bytes.HasSuffix(line, []byte("*/")) {
			lo = lineStart(f.text, max(0, bytes.LastIndex(f.text[:start], []byte("/*"))))
			line = bytes.TrimSpace(f.text[lo:start])
		}
		if !bytes.HasPrefix(line, []byte("//")) && !bytes.HasPrefix(line, []byte("/*")) || len(bytes.TrimSpace(f.code[lo:start])) > 0 {
			break
		}
		start = lo
	}
	if start == end || licence.Match(f.text[start:end]) {
		return ""
	}
	return Clip(string(f.text[start:end]), commentLines) + "\n"
}

// outline returns a type. Of a class it returns only the public declarations.
func (s *symbol) outline() Excerpt {
	if !s.isClass {
		return s.source(typeLines)
	}
	members := Clip("  "+strings.Join(s.public, "\n  "), classLines)
	head := s.file.plain(s.lo, s.body) + " {"
	if s.scope != "" {
		head += " // in " + s.scope
	}
	return s.at(s.lo, head+"\n public:\n"+members+"\n};")
}
