// Package lookup finds what the author of a harness has to know about a function
// in a tree of C, C++ or Java sources: its code, its header, its types and its callers.
//
// It reads syntax and compiles nothing, so names are matched as they are spelt.
// An answer may be incomplete, but all of it is text from the tree.
package lookup

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/builder"
	"branchflip/internal/ctext"
	"branchflip/internal/store"
)

const (
	maxFileMiB = 16
	// maxParsed bounds the files that one search parses, and maxCached the bytes of those that are kept.
	maxParsed = 40
	maxCached = 64 << 20
)

var (
	headerExtensions = []string{".h", ".hh", ".hpp", ".hxx", ".h++"}
	sourceExtensions = []string{".c", ".cc", ".cpp", ".cxx", ".c++", ".inc", ".inl", ".ipp"}
)

// A Tree is a directory of sources. It is safe for concurrent use.
type Tree struct {
	root        string
	paths       []string // with slashes, below root
	headers     []string
	java        []string          // which are not among paths
	public      map[string]string // how each public header is included
	decorations decorations

	mu     sync.Mutex
	parsed map[string]*file
	cached int
}

// Open lists the sources below a directory. Without public headers, any header counts as one.
func Open(ctx context.Context, root string, public ...builder.Header) (*Tree, error) {
	t := &Tree{root: root, public: map[string]string{}, parsed: map[string]*file{}}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "CMakeFiles"):
			return fs.SkipDir
		case !entry.Type().IsRegular():
		case path.Ext(name) == ".java":
			t.java = append(t.java, name)
		case isHeader(name):
			t.paths, t.headers = append(t.paths, name), append(t.headers, name)
		case slices.Contains(sourceExtensions, strings.ToLower(path.Ext(name))):
			t.paths = append(t.paths, name)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	for _, h := range public {
		t.publish(h)
	}
	var macros []macro
	for _, name := range t.headers {
		macros = append(macros, macrosIn(ctext.Mask(t.read(name)))...)
	}
	t.decorations = findDecorations(macros)
	return t, nil
}

func isHeader(name string) bool {
	return slices.Contains(headerExtensions, strings.ToLower(path.Ext(name)))
}

// read returns a file with Unix line ends, or nothing if it is unreadable or too large.
func (t *Tree) read(name string) []byte {
	text, _ := store.ReadText(filepath.Join(t.root, name), maxFileMiB, "a source file")
	return []byte(text)
}

// search parses those of some files that mention a word, the likeliest to declare it first.
func (t *Tree) search(ctx context.Context, paths []string, word string) (files []*file) {
	var likely, others []string
	for _, name := range paths {
		switch mentioned, unindented := mentions(t.read(name), word); {
		case ctx.Err() != nil:
			return nil
		case mentioned && t.public[name] != "":
			likely = slices.Insert(likely, 0, name)
		case unindented:
			likely = append(likely, name)
		case mentioned:
			others = append(others, name)
		}
	}
	for _, name := range first(append(likely, others...), maxParsed) {
		files = append(files, t.file(ctx, name))
	}
	return files
}

// mentions reports whether a text has a word, and whether on a line that is not indented.
func mentions(text []byte, word string) (mentioned, unindented bool) {
	for end := 0; word != ""; {
		at := bytes.Index(text[end:], []byte(word))
		if at < 0 {
			break
		}
		at, end = end+at, end+at+len(word)
		if at > 0 && ctext.IsWordByte(text[at-1]) || end < len(text) && ctext.IsWordByte(text[end]) {
			continue
		}
		if mentioned = true; !ctext.IsSpace(text[lineStart(text, at)]) {
			return true, true
		}
	}
	return mentioned, false
}

func (t *Tree) file(ctx context.Context, name string) *file {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.parsed[name]; f != nil {
		return f
	}
	f := parse(ctx, name, t.read(name), t.decorations)
	f.public = t.public[name] != ""
	if t.cached += len(f.text); t.cached > maxCached {
		t.parsed, t.cached = map[string]*file{}, len(f.text)
	}
	if ctx.Err() == nil {
		t.parsed[name] = f
	}
	return f
}

var includeLine = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">]`)

// Include returns the line with which a source file can include a header. It uses
// an include directory that the file shows to work, or else a relative path.
func (t *Tree) Include(from, header string) string {
	if spelt := t.public[header]; spelt != "" {
		return `#include "` + spelt + `"`
	}
	best := ""
	for _, m := range includeLine.FindAllSubmatch(t.read(from), -1) {
		spelt := string(m[2])
		if m[1][0] == '"' && slices.Contains(t.headers, path.Join(path.Dir(from), spelt)) {
			continue
		}
		for _, known := range t.headers {
			dir, found := strings.CutSuffix("/"+known, "/"+spelt)
			if below, ok := strings.CutPrefix("/"+header, dir+"/"); found && ok && (best == "" || len(below) < len(best)) {
				best = below
			}
		}
	}
	if best == "" {
		best, _ = filepath.Rel(path.Dir(from), header) // both are relative
	}
	return `#include "` + best + `"`
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }
