package report

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf16"

	"branchflip/internal/covreport"
)

// sourceReader keeps the latest source coverage of a campaign.
type sourceReader struct {
	stamp     string
	resources []resource
}

// read returns no resources while there is no listing.
func (s *sourceReader) read(d directory, name string, w *warnings) ([]resource, error) {
	stamp := d.stamp(name)
	if stamp == s.stamp {
		return s.resources, nil
	}
	f, _, err := d.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	listing, err := covreport.ReadListing(f)
	if err != nil {
		return nil, w.note(fmt.Errorf("%s: %w", d.path(name), err))
	}
	s.stamp, s.resources = stamp, sourceResources(listing, stamp)
	return s.resources, nil
}

func sourceResources(listing *covreport.Listing, stamp string) []resource {
	type listed struct {
		covreport.Summary
		Built string `json:"built"`
	}
	files := []listed{}
	for _, file := range listing.Files {
		files = append(files, listed{file.Summary, file.Built})
	}
	return []resource{
		single("sources", stamp, map[string]any{"total": listing.Total, "files": files}),
		{"source", stamp, len(files), func(i int) (any, error) { return sourceOf(&listing.Files[i]), nil }},
	}
}

// A source is a file as its page needs it.
type source struct {
	Text []string `json:"text"`
	// Counts has one for each line of the text, or -1 if that holds no code.
	Counts []int64 `json:"counts"`
	// Branches are the line, the start and the end in JavaScript's units, and the counts of true and false.
	Branches  [][5]int64                 `json:"branches"`
	Functions []covreport.ListedFunction `json:"functions"`
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n") // clang counts all three

func sourceOf(file *covreport.ListedFile) *source {
	s := &source{Text: []string{}, Counts: []int64{}, Branches: [][5]int64{}, Functions: append([]covreport.ListedFunction{}, file.Functions...)}
	for line := range strings.Lines(lineEnds.Replace(string(file.Text))) {
		count, isCode := file.Lines[len(s.Text)+1]
		if !isCode {
			count = -1
		}
		s.Text, s.Counts = append(s.Text, strings.TrimSuffix(line, "\n")), append(s.Counts, count)
	}
	for _, b := range file.Branches {
		if b.Line < 1 || b.Line > len(s.Text) {
			continue // the file is missing, or has changed since the build
		}
		line := s.Text[b.Line-1]
		start, end := unitsBefore(line, b.Column), unitsBefore(line, len(line)+1)
		if b.EndColumn > 0 {
			end = max(start, unitsBefore(line, b.EndColumn))
		}
		s.Branches = append(s.Branches, [5]int64{int64(b.Line), start, end, b.Counts[0], b.Counts[1]})
	}
	return s
}

// unitsBefore turns a column, which counts bytes from 1, into an index of a JavaScript string.
func unitsBefore(line string, column int) (units int64) {
	for _, r := range line[:min(max(column, 1)-1, len(line))] {
		units += int64(utf16.RuneLen(r))
	}
	return units
}
