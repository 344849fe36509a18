package findings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/store"
)

// An Excerpt is the source around a frame, as it was when the bug last showed.
type Excerpt struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// First is the number of the first of the Lines.
	First int      `json:"first"`
	Lines []string `json:"lines"`
}

type excerpts struct {
	Version  int       `json:"version"`
	Excerpts []Excerpt `json:"excerpts"`
}

// excerptMargin is how many lines an Excerpt has on either side of its own.
const excerptMargin = 8

// sourceName keeps other files out of a finding. The target prints the paths of its frames, so it could name any.
var sourceName = regexp.MustCompile(`\.(?:[ch](?:c|h|pp|xx|\+\+)?|inc|inl|ipp|tcc|rs|java|kt|cs)$`)

// saveExcerpts stores the source of the innermost frames, as far as it can be read. A fix has changed that source.
func (s *Store) saveExcerpts(f *Finding) error {
	if f.Status == Fixed {
		return nil
	}
	stored, files := excerpts{Version, []Excerpt{}}, map[string][]string{}
	for _, frame := range slices.Concat(f.Frames[:min(len(f.Frames), shownFrames)], []Frame{f.Origin}) {
		lines, read := files[frame.File]
		if !read {
			lines = s.sourceLines(frame.File)
			files[frame.File] = lines
		}
		if frame.Line < 1 || frame.Line > len(lines) {
			continue
		}
		excerpt := Excerpt{File: frame.File, Line: frame.Line, First: max(1, frame.Line-excerptMargin)}
		for _, line := range lines[excerpt.First-1 : min(len(lines), frame.Line+excerptMargin)] {
			excerpt.Lines = append(excerpt.Lines, clip.Short(line, maxText))
		}
		stored.Excerpts = append(stored.Excerpts, excerpt)
	}
	if path := filepath.Join(f.Dir, excerptFile); len(stored.Excerpts) > 0 {
		return store.WriteJSON(path, stored)
	} else if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// sourceLines returns nil for a file that is no source or cannot be read, since a finding is of use without it.
func (s *Store) sourceLines(file string) []string {
	dirs := s.SourceDirs
	if filepath.IsAbs(file) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if path, _ := filepath.EvalSymlinks(filepath.Join(dir, file)); sourceName.MatchString(path) && store.IsFile(path) {
			if text, err := store.ReadText(path, 64, "a source file"); err == nil {
				return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
			}
		}
	}
	return nil
}

// Excerpts returns the source that was stored with a finding.
func (f *Finding) Excerpts() ([]Excerpt, error) {
	var stored excerpts
	if err := format.Read(filepath.Join(f.Dir, excerptFile), &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return stored.Excerpts, nil
}
