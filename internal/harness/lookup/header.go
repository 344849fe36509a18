package lookup

import (
	"bytes"
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/ctext"
)

// publish notes a public header. An installed copy stands for its original, and one that the build made joins the tree.
func (t *Tree) publish(h builder.Header) {
	name, err := filepath.Rel(t.root, h.Path)
	if _, missing := os.Stat(h.Path); err != nil || missing != nil {
		return
	}
	if !slices.Contains(t.headers, name) {
		text := t.read(name)
		if at := slices.IndexFunc(t.headers, func(own string) bool { return path.Base(own) == path.Base(name) && bytes.Equal(t.read(own), text) }); at >= 0 {
			name = t.headers[at]
		} else {
			t.paths, t.headers = append(t.paths, name), append(t.headers, name)
		}
	}
	t.public[name] = h.Include
}

// offers reports whether a harness is meant to include a header. Any may be, if the public ones are not known.
func (t *Tree) offers(header string) bool { return len(t.public) == 0 || t.public[header] != "" }

// A form is a way to show headers, up to a size in bytes.
type form struct {
	limit int
	text  func(*file) string
}

// forms are ever shorter.
var forms = []form{
	{16 << 10, func(f *file) string { return f.rewritten(func(comment string) string { return comment }) }},
	{22 << 10, func(f *file) string {
		return brokenLine.ReplaceAllString(indentation.ReplaceAllString(f.rewritten(onOwnership), ""), "$1 ")
	}},
	{22 << 10, (*file).outline},
}

// of returns some files in the form, or nil if they are too large together.
func (form form) of(files []*file) (all []Excerpt) {
	const mostShrinking = 8
	room := form.limit
	for _, f := range files {
		if len(f.text) > mostShrinking*room {
			return nil
		}
		text := form.text(f)
		if room -= len(text); room < 0 {
			return nil
		}
		all = append(all, Excerpt{f.path, 1, strings.ToValidUTF8(text, "?")})
	}
	return all
}

// Whole returns a header and those of the project that it includes, if they are small. They lose their
// licences; if need be their other comments, but for what those say of ownership; and at last all but their declarations.
func (t *Tree) Whole(ctx context.Context, header string) []Excerpt {
	if !slices.Contains(t.headers, header) || !t.offers(header) {
		return nil
	}
	files := []*file{t.file(ctx, header)}
	for i := 0; i < len(files) && len(files) < maxParsed; i++ {
		for _, name := range t.headers {
			known := slices.ContainsFunc(files, func(f *file) bool { return path.Base(f.path) == path.Base(name) })
			if !known && t.offers(name) && !sideline.MatchString(name) && files[i].includes(name) {
				files = append(files, t.file(ctx, name))
			}
		}
	}
	for _, shown := range [][]*file{files, files[:1]} {
		for _, form := range forms {
			if whole := form.of(shown); whole != nil {
				return whole
			}
		}
	}
	return nil
}

var (
	licence     = regexp.MustCompile(`(?i)copyright|SPDX-|\blicen[cs]ed?\b|permission is hereby|without (?:any )?warrant`)
	nextComment = regexp.MustCompile(`\A(?:(?s:/\*.*?\*/)|//.*(?:\n[ \t]*//.*)*)`)
	ornament    = regexp.MustCompile(`[*/=-]{8,}`)
	padding     = regexp.MustCompile(`(\S)[ \t]{2,}`)
	emptyLines  = regexp.MustCompile(`\s*\n`)
	indentation = regexp.MustCompile(`(?m)^[ \t]+`)
	brokenLine  = regexp.MustCompile(`([,(])\n`)
	docMarkup   = regexp.MustCompile(`(?m)^[ \t]*(?:/[*/]+[<!]?|\*+/?)|\*+/|[@\\][acp] `)
	ownership   = regexp.MustCompile(`(?i)\b(?:freed|freeing|to free|responsib\w+|owner\w*|destroyed|must)\b`)
)

// rewritten returns a file without its licence and its empty lines, and with its other comments changed.
func (f *file) rewritten(change func(comment string) string) string {
	var out strings.Builder
	for code, at := ctext.Mask(f.text), 0; at < len(code); {
		var comment []byte
		if f.text[at] == '/' && code[at] == ' ' {
			comment = nextComment.Find(f.text[at:])
		}
		if comment == nil {
			out.WriteByte(f.text[at])
		} else if !licence.Match(comment) {
			out.WriteString(ornament.ReplaceAllStringFunc(change(string(comment)), func(run string) string { return run[:2] + run[len(run)-2:] }))
		}
		at += max(len(comment), 1)
	}
	return strings.TrimSpace(emptyLines.ReplaceAllString(padding.ReplaceAllString(out.String(), "$1 "), "\n"))
}

// outline returns a file's macros, and its types and functions without comments, bodies and hidden members.
func (f *file) outline() string {
	var lines []string
	end, ordered := 0, slices.Clone(f.symbols)
	sortBy(ordered, func(s *symbol) int { return -s.lo })
	for _, s := range ordered {
		switch {
		case s.kind == macroName:
			lines = append(lines, padding.ReplaceAllString(strings.TrimSpace(string(f.text[s.lo:s.hi])), "$1 "))
			continue
		case s.hi <= end:
			continue
		case s.kind == function:
			lines = append(lines, s.prototype())
		case s.isClass:
			lines = append(lines, s.outline().Text)
		default:
			lines = append(lines, strings.TrimSuffix(f.plain(s.lo, s.hi), ";")+";")
		}
		end = s.hi
	}
	return indentation.ReplaceAllString(strings.Join(lines, "\n"), "")
}

// onOwnership returns the sentences of a comment that say who frees what, or what a caller must do.
func onOwnership(comment string) string {
	var kept []string
	for paragraph := range strings.SplitSeq(docMarkup.ReplaceAllString(comment, ""), "\n\n") {
		for sentence := range strings.SplitSeq(strings.Join(strings.Fields(paragraph), " "), ". ") {
			if ownership.MatchString(sentence) {
				kept = append(kept, strings.TrimSuffix(sentence, ".")+".")
			}
		}
	}
	if kept == nil {
		return ""
	}
	return "/* " + strings.Join(kept, " ") + " */"
}
