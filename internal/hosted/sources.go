package hosted

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"branchflip/internal/store"
	"branchflip/llvmcov"
)

// sourceIndex has the paths of source files by their base names.
type sourceIndex map[string][]string

// indexSources lists the files at or below some paths, which may be patterns. It passes over hidden directories.
func indexSources(roots []string) sourceIndex {
	index := sourceIndex{}
	for _, pattern := range roots {
		matches, _ := filepath.Glob(pattern) // it may be a plain path with brackets in it
		for _, root := range slices.Compact(append([]string{pattern}, matches...)) {
			if root, _ = filepath.Abs(root); store.IsDir(root) {
				root += "/" // which follows a link
			}
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil: // what cannot be read counts as missing
				case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
					return fs.SkipDir
				case dialects[filepath.Ext(path)] != nil:
					index[entry.Name()] = append(index[entry.Name()], path)
				}
				return nil
			})
		}
	}
	return index
}

// find returns the source of a function, or nil. changed reports that it lies where it was built, but has another checksum.
func (index sourceIndex) find(f *Function) (file *sourceFile, changed bool) {
	built := strings.ReplaceAll(f.File, `\`, "/")
	candidates := slices.Clone(index[path.Base(built)])
	if filepath.IsAbs(built) {
		candidates = slices.Insert(candidates, 0, built)
	}
	for _, candidate := range candidates {
		text, err := store.Read(candidate, 64, "a source file")
		switch {
		case err != nil:
		case f.MD5+f.SHA1+f.SHA256 == "":
			if strings.HasSuffix("/"+candidate, "/"+built) && !strings.Contains(built, "/") == !packageLine.Match(text) || candidate == built || inPackage(text, path.Dir(built)) {
				return newSourceFile(candidate, text), false
			}
		case f.hasChecksumOf(text):
			return newSourceFile(candidate, text), false
		case candidate == built:
			file = &sourceFile{path: candidate}
		}
	}
	return file, file != nil
}

var packageLine = regexp.MustCompile(`(?m)^\W*?package\s+([\pL\w.]+)\s*;`)

func inPackage(text []byte, dir string) bool {
	m := packageLine.FindSubmatch(text)
	return m != nil && strings.ReplaceAll(string(m[1]), ".", "/") == dir
}

// hasChecksumOf allows for line ends that version control has converted since the build, which moves nothing.
func (f *Function) hasChecksumOf(text []byte) bool {
	unix := bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return slices.ContainsFunc([][]byte{text, unix, bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n"))}, func(text []byte) bool {
		return strings.EqualFold(f.SHA256, fmt.Sprintf("%x", sha256.Sum256(text))) ||
			strings.EqualFold(f.SHA1, fmt.Sprintf("%x", sha1.Sum(text))) || strings.EqualFold(f.MD5, fmt.Sprintf("%x", md5.Sum(text)))
	})
}

// sourceFile converts between offsets and the positions of maps and of package llvmcov.
type sourceFile struct {
	path  string
	text  []byte
	lines []int // the offset of each
}

// extent is a range of offsets.
type extent struct{ lo, hi int }

func (e extent) holds(offset int) bool  { return e.lo <= offset && offset < e.hi }
func (e extent) meets(o extent) bool    { return e.lo < o.hi && o.lo < e.hi }
func (e extent) encloses(o extent) bool { return e.lo <= o.lo && o.hi <= e.hi }

func newSourceFile(path string, text []byte) *sourceFile {
	f, at := &sourceFile{path: path, text: text}, 0
	for line := range bytes.Lines(text) {
		f.lines, at = append(f.lines, at), at+len(line)
	}
	return f
}

// offset returns the end of the file for a line that it does not have.
func (f *sourceFile) offset(line, column int) int {
	if line < 1 || line > len(f.lines) {
		return len(f.text)
	}
	at := f.lines[line-1]
	if at == 0 && bytes.HasPrefix(f.text, []byte("\ufeff")) {
		at = len("\ufeff")
	}
	for column > 1 && at < len(f.text) && f.text[at] != '\n' {
		r, size := utf8.DecodeRune(f.text[at:])
		at, column = at+size, column-utf16.RuneLen(r)
	}
	return at
}

// extentOf returns the code at a position of a map. Of a line, it leaves out what only ends an earlier statement.
func (f *sourceFile) extentOf(at At) extent {
	if len(at) > 1 {
		return extent{f.offset(at[0], at[1]), f.offset(at[2], at[3])}
	}
	e := extent{f.offset(at[0], 1), f.offset(at[0], mostLines)}
	e.lo += len(lineOpening.Find(f.text[e.lo:e.hi]))
	return e
}

var lineOpening = regexp.MustCompile(`^\s*(?:(?:\}\s*)?else\s+)?`)

// wholeLines widens an extent to the lines that it lies on.
func (f *sourceFile) wholeLines(e extent) extent {
	return extent{f.offset(f.position(e.lo).Line, 1), f.offset(f.position(e.hi).Line, mostLines)}
}

func (f *sourceFile) position(offset int) llvmcov.Position {
	line := sort.SearchInts(f.lines, offset+1)
	return llvmcov.Position{Line: line, Column: offset - f.lines[line-1] + 1}
}

func (f *sourceFile) span(e extent) llvmcov.Span {
	return llvmcov.Span{Start: f.position(e.lo), End: f.position(e.hi)}
}

var constantFlag = regexp.MustCompile(`\bconst\s+(?:bool|(?:System\.)?Boolean)\s[^;]*`)

// addConstantFlags adds the names of the file's boolean constants, and some others, to a set.
func (f *sourceFile) addConstantFlags(names map[string]bool) {
	for _, declaration := range constantFlag.FindAll(f.text, -1) {
		for _, name := range word.FindAll(declaration, -1) {
			names[string(name)] = true
		}
	}
}

var word = regexp.MustCompile(`[\pL\w]+`)
