// Package report shows results as web pages, served or written to a directory.
//
// A report is one page, index.html, whose script draws every view from the files
// data/PART/NAME-I.js. Those are scripts that each hand over a string of JSON,
// because a page opened from a file may load scripts but may not fetch. Results
// reach the page only as such data, and never as markup.
package report

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A Report shows the results in and below one directory.
type Report struct {
	name string
	root *os.Root

	mu sync.Mutex
	// parts are only added to, so a number stands for the same one as long as the Report is open.
	parts      []*part
	nextSearch time.Time
}

// Open finds and indexes the results in a directory. It fails only if none of them
// can be shown; see Warnings. The caller must Close the report.
func Open(ctx context.Context, dir string) (_ *Report, err error) {
	const cure = "name the directory of a dataset, an evaluation, a campaign, an auto run, findings or an experiment"
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, cure)
	}
	absolute, _ := filepath.Abs(dir) // only for the title
	r := &Report{name: filepath.Base(absolute), root: root}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if len(r.search()) == 0 {
		return nil, fmt.Errorf("%s holds no results: %s", dir, cure)
	}
	indexed := make(chan error, 1)
	go func() { indexed <- r.index() }() // gigabytes take a while, and Ctrl-C must not
	select {
	case err = <-indexed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Report) index() (failure error) {
	usable := false
	for _, p := range r.known() {
		if p.Parent == "" {
			p.mu.Lock()
			_, err := p.list()
			p.mu.Unlock()
			usable, failure = usable || err == nil, cmp.Or(failure, err)
		}
	}
	if usable {
		return nil
	}
	return failure
}

// known returns the parts that have been found so far.
func (r *Report) known() []*part {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.parts
}

// Close releases the directory.
func (r *Report) Close() { _ = r.root.Close() }

// Contents returns a line for each result that was found, such as "campaign in out/results".
func (r *Report) Contents() (lines []string) {
	for _, p := range r.known() {
		if p.Parent == "" {
			lines = append(lines, p.Kind+" in "+filepath.Join(r.root.Name(), p.Path))
		}
	}
	return lines
}

// Warnings names the lines and the files that the pages leave out, of those that have been read.
func (r *Report) Warnings() (all []string) {
	for _, p := range r.known() {
		p.mu.Lock()
		all = append(all, p.warnings...)
		p.mu.Unlock()
	}
	return all
}
