package findings

import (
	"errors"
	"io/fs"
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

var sourceName = regexp.MustCompile(`\.(?:[ch](?:c|h|pp|xx|\+\+)?|inc|inl|ipp|tcc|rs|java|kt|cs)$`)

// excerptsOf returns the source of a report's innermost frames, under their paths in its relocated form. It
// prefers the build's copy of a file, since the user's may have been edited since.
func (c *Collector) excerptsOf(built, relocated *Report) []Excerpt {
	shown := func(r *Report) []Frame {
		return slices.Concat(r.Frames[:min(len(r.Frames), shownFrames)], []Frame{r.Origin})
	}
	all, files, originals := []Excerpt{}, map[string][]string{}, shown(built)
	for i, frame := range shown(relocated) {
		lines, read := files[frame.File]
		if !read {
			lines = c.sourceLines(originals[i].File, frame.File)
			files[frame.File] = lines
		}
		if frame.Line < 1 || frame.Line > len(lines) {
			continue
		}
		excerpt := Excerpt{File: frame.File, Line: frame.Line, First: max(1, frame.Line-excerptMargin)}
		for _, line := range lines[excerpt.First-1 : min(len(lines), frame.Line+excerptMargin)] {
			excerpt.Lines = append(excerpt.Lines, clip.Short(line, maxText))
		}
		all = append(all, excerpt)
	}
	return all
}

// sourceLines reads the first of some paths that is a source file in the SourceDirs, or returns nil.
// The target prints the paths of its frames, so it could name any file.
func (c *Collector) sourceLines(paths ...string) []string {
	for _, path := range paths {
		for _, dir := range c.SourceDirs {
			name := path
			if filepath.IsAbs(path) {
				name, _ = filepath.Rel(dir, path) // ReadBelow refuses what is not below
			}
			if !sourceName.MatchString(name) {
				continue
			}
			if data, err := store.ReadBelow(dir, name, 64); err == nil {
				return strings.Split(strings.TrimSuffix(store.Text(data), "\n"), "\n")
			}
		}
	}
	return nil
}

// saveExcerpts replaces the stored excerpts if a new report is at hand.
func (f *Finding) saveExcerpts() error {
	path := filepath.Join(f.Dir, excerptFile)
	if f.excerpts == nil || len(f.excerpts) == 0 && !store.Exists(path) {
		return nil
	}
	return store.WriteJSON(path, excerpts{Version, f.excerpts})
}

// Excerpts returns the source that was stored with a finding.
func (f *Finding) Excerpts() ([]Excerpt, error) {
	var stored excerpts
	if err := format.Read(filepath.Join(f.Dir, excerptFile), &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return stored.Excerpts, nil
}
