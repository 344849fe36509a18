package covreport

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"branchflip/internal/store"
	"branchflip/llvmcov"
)

const (
	// MaxSource is the size of the largest source file that a listing includes.
	MaxSource = 64 << 20
	ruledOut  = -1
	// maxListing bounds a stored listing once it is unpacked.
	maxListing = 1 << 30
)

var listingFormat = store.Format{Name: "a listing", Version: 1}

// A Listing is coverage together with the source, so that it can be shown
// without the program or its files.
type Listing struct {
	Version int          `json:"version"`
	Total   Summary      `json:"total"`
	Files   []ListedFile `json:"files"`
}

// A ListedFile is one source file and its counts.
type ListedFile struct {
	Summary Summary `json:"summary"`
	// Built is the path at build time.
	Built string `json:"built"`
	// Text is empty if the file is missing or larger than MaxSource.
	Text []byte `json:"text_b64"`
	// Lines has the count of each line that holds code, by number.
	Lines     map[int]int64    `json:"lines"`
	Branches  []ListedBranch   `json:"branches"`
	Functions []ListedFunction `json:"functions"`
}

// A ListedBranch is a condition where a reader sees it, which for one in a macro is the use.
// EndColumn is 0 if it ends on a later line.
type ListedBranch struct {
	Line      int `json:"line"`
	Column    int `json:"column"`
	EndColumn int `json:"end_column"`
	// Counts are those of true and of false, or -1 for one that the compiler has ruled out.
	Counts [2]int64 `json:"counts"`
}

// A ListedFunction is a function with all its copies.
type ListedFunction struct {
	Name  string `json:"name"`
	Line  int    `json:"line"`
	Count int64  `json:"count"`
	// Harness is not stored.
	Harness bool `json:"-"`
}

// Listing reads the source files and puts the counts beside them.
func (r Report) Listing() *Listing {
	l := &Listing{Version: listingFormat.Version, Total: Summary{File: totalName}}
	for _, file := range r.files() {
		listed := ListedFile{Summary: file.summary, Built: file.built, Lines: file.lines, Branches: file.branches, Functions: file.listFunctions()}
		l.Total.add(file)
		if store.IsFile(file.path) {
			listed.Text, _ = store.Read(file.path, MaxSource>>20, "a source file") // its counts are of use without it
		}
		l.Files = append(l.Files, listed)
	}
	return l
}

func (file *sourceFile) listFunctions() (list []ListedFunction) {
	for i, f := range file.functions {
		if i == 0 || file.functions[i-1].start != f.start {
			list = append(list, ListedFunction{Name: (&llvmcov.Function{Name: f.name}).DisplayName(), Line: f.start.Line, Harness: f.harness})
		}
		list[len(list)-1].Count += f.count
	}
	return list
}

// Write stores a listing as compressed JSON.
func (l *Listing) Write(w io.Writer) error {
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	if err := json.NewEncoder(packed).Encode(l); err != nil {
		return err
	}
	return packed.Close()
}

// ReadListing reads what Write stored.
func ReadListing(r io.Reader) (*Listing, error) {
	l := new(Listing)
	unpacked, err := gzip.NewReader(r)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, maxListing)).Decode(l)
	}
	if newer := listingFormat.Check(l.Version); errors.Is(newer, store.ErrNewer) {
		return nil, newer
	} else if err != nil {
		return nil, fmt.Errorf("it is damaged, or above %d MiB unpacked: %w", maxListing>>20, err)
	}
	return l, nil
}
