package questions

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"branchflip/internal/ctext"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
	"branchflip/llvmcov"
)

// maxSourceSize bounds one source file, in MiB.
const maxSourceSize = 256

// Sources says where a target's source files are, and which to ask about.
type Sources struct {
	// Prefix is the directory below which the build's paths lie now. The whole
	// of a path is tried there first, then ever shorter ends of it.
	Prefix string
	// Only lists the files, directories or glob patterns to ask about, by their
	// present paths. If it is empty, all are asked about but those of others' Rust crates.
	Only []string
}

// Find returns the present path of a file that the mapping names. If there is
// no such file, it returns where it was expected, and false.
func (s Sources) Find(built string) (string, bool) {
	var candidates []string
	for rest, more := built, s.Prefix != ""; more; _, rest, more = strings.Cut(rest, "/") {
		candidates = append(candidates, filepath.Join(s.Prefix, rest))
	}
	candidates = append(candidates, built)
	for _, path := range candidates {
		if store.IsFile(path) {
			return path, true
		}
	}
	return candidates[0], false
}

// Selects reports whether Only includes a present path.
func (s Sources) Selects(path string) bool {
	forms := func(path string) []string {
		abs, _ := filepath.Abs(path)
		if resolved, err := filepath.EvalSymlinks(abs); err == nil {
			return []string{abs, resolved}
		}
		return []string{abs}
	}
	for _, only := range s.Only {
		for _, pattern := range forms(only) {
			for _, form := range forms(path) {
				if match, _ := filepath.Match(pattern, form); match || strings.HasPrefix(form+"/", strings.TrimSuffix(pattern, "/")+"/") {
					return true
				}
			}
		}
	}
	return len(s.Only) == 0 && !othersCrate.MatchString(path)
}

// file is a source file. If it is missing, text is nil.
type file struct {
	*language
	path     string
	selected bool
	changed  bool // its checksum is not the one that the compiler recorded

	text, code []byte // code is the mask of text
	lines      []int  // the offset of each line
	lineMarks  [][2]int

	syntax    syntaxTree
	constants func() map[string]string
	macroAt   func(start int) *macro
}

// sourceTree loads the files of a program as they are needed.
type sourceTree struct {
	Sources
	program   *llvmcov.Program
	checksums map[string][16]byte

	file        func(built string) *file
	function    func(*llvmcov.Function) *function
	definitions func() *definitions
	byName      func() map[string][]*llvmcov.Function
	suppliers   func() map[string][]place
	inMacro     func(macroDepth) []access
}

func newSourceTree(s Sources, program *llvmcov.Program, checksums map[string][16]byte) *sourceTree {
	tree := &sourceTree{Sources: s, program: program, checksums: checksums}
	tree.file = memoize(tree.readFile)
	tree.function = memoize(tree.newFunction)
	tree.definitions = sync.OnceValue(tree.readDefinitions)
	tree.byName = sync.OnceValue(tree.indexNames)
	tree.suppliers = sync.OnceValue(tree.findSuppliers)
	tree.inMacro = memoize(tree.findMacroAccesses)
	return tree
}

// readFile returns a file by its path at build time.
func (tree *sourceTree) readFile(built string) *file {
	path, found := tree.Find(built)
	var text []byte
	if found && !toolchain.IsFuzzingGlue(built) {
		text, _ = store.Read(path, maxSourceSize, "a source file") // unreadable counts as missing
	}
	f := newFile(path, text)
	f.selected = tree.Selects(path)
	if sum, ok := tree.checksums[filepath.Clean(built)]; ok && text != nil {
		// Version control may have converted the line ends since, which moves nothing.
		unix := bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		f.changed = md5.Sum(text) != sum && md5.Sum(unix) != sum && md5.Sum(bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n"))) != sum
	}
	return f
}

var lineDirective = regexp.MustCompile(`^\s*#\s*(?:line\s+)?(\d+)\b`)

func newFile(path string, text []byte) *file {
	f := &file{language: languageOf(path), path: path, text: text}
	f.code, f.constants = f.mask(text), sync.OnceValue(f.findConstants)
	f.macroAt = memoize(f.parseMacro)
	at := 0
	for line := range bytes.Lines(f.code) {
		f.lines = append(f.lines, at)
		at += len(line)
		if !f.preprocessed || byteAt(line, skipSpace(line, 0)) != '#' {
			continue
		}
		if m := lineDirective.FindSubmatch(line); m != nil {
			number, _ := strconv.Atoi(string(m[1]))
			f.lineMarks = append(f.lineMarks, [2]int{len(f.lines) + 1, number})
		}
	}
	return f
}

// offset clamps a position to its line, and to the file.
func (f *file) offset(p llvmcov.Position) int {
	if p.Line < 1 || p.Line > len(f.lines) {
		return len(f.text)
	}
	return min(f.lines[p.Line-1]+max(p.Column, 1)-1, f.lineEnd(p.Line))
}

func (f *file) lineEnd(line int) int {
	if line < len(f.lines) {
		return f.lines[line] - 1
	}
	return len(f.text)
}

func (f *file) position(offset int) llvmcov.Position {
	line := sort.SearchInts(f.lines, offset+1)
	if line == 0 {
		return llvmcov.Position{}
	}
	return llvmcov.Position{Line: line, Column: offset - f.lines[line-1] + 1}
}

func (f *file) extent(s llvmcov.Span) (lo, hi int) {
	lo = f.offset(s.Start)
	return lo, max(lo, f.offset(s.End))
}

// directiveEnd returns the end of the line at an offset as the preprocessor sees
// it: a backslash or an open comment continues it.
func (f *file) directiveEnd(at int) int {
	for {
		end := ctext.LineEnd(f.text, at)
		open := at + bytes.LastIndex(f.text[at:end], []byte("/*"))
		if open < at || f.code[open] != ' ' || bytes.Contains(f.text[open+2:end], []byte("*/")) || bytes.Contains(f.text[at:open], []byte("//")) {
			return end
		}
		closing := bytes.Index(f.text[end:], []byte("*/"))
		if closing < 0 {
			return end
		}
		at = end + closing + 2
	}
}

func (f *file) oneLine(lo, hi int) string { return oneLine(f.text[lo:hi], f.code[lo:hi]) }

// fits reports whether a span of code can be one of this file: it must lie on
// its lines, and start and end at the edges of tokens.
func (f *file) fits(s llvmcov.Span) bool {
	for _, p := range []llvmcov.Position{s.Start, s.End} {
		if p.Line < 1 || p.Line > len(f.lines) || f.lines[p.Line-1]+p.Column-1 > f.lineEnd(p.Line) {
			return false
		}
		if at := f.offset(p); ctext.IsWordByte(byteAt(f.code, at-1)) && ctext.IsWordByte(byteAt(f.code, at)) {
			return false
		}
	}
	lo, hi := f.extent(s)
	return lo == hi || !ctext.IsSpace(f.code[lo])
}

// check reports a function whose file was edited after the build.
func (tree *sourceTree) check(f *llvmcov.Function) error {
	body := f.Regions[0].Span
	source := tree.file(f.Files[body.File])
	spans := []llvmcov.Span{body}
	for _, b := range f.Branches {
		if b.File == body.File {
			spans = append(spans, b.Span)
		}
	}
	if source.changed || slices.ContainsFunc(spans, func(s llvmcov.Span) bool { return !source.fits(s) }) {
		return fmt.Errorf("%s has changed since the program was built: restore it, point file_path_prefix at the sources "+
			"of that build, or build again", source.path)
	}
	return nil
}
