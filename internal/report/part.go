package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"branchflip/internal/store"
)

// A part is one dataset, evaluation, campaign or the like.
type part struct {
	Kind string `json:"kind"`
	Path string `json:"path"`
	// Parent is the path of the part that it belongs to, as a trial does to its experiment. Such a part is read on demand.
	Parent string `json:"parent,omitempty"`

	mu sync.Mutex
	reader
	warnings warnings
}

// A reader turns the files of a part into data for pages.
type reader interface {
	// resources catches up with the files, and lists what can be shown of them. It notes all that is left out.
	resources(*warnings) ([]resource, error)
}

// A resource is a numbered series of values, each of which becomes a data file.
type resource struct {
	name string
	// stamp changes when the values may have, so that a page knows when to reload them.
	stamp string
	count int
	get   func(i int) (any, error)
}

func single(name, stamp string, value any) resource {
	return resource{name, stamp, 1, func(int) (any, error) { return value, nil }}
}

// warnings name the damaged lines and files of a part.
type warnings []string

// note takes an error in decoding a file that the pages can do without. It returns that for a newer format, which is no damage.
func (w *warnings) note(err error) error {
	if err != nil && !errors.Is(err, store.ErrNewer) {
		*w, err = append(*w, err.Error()), nil
	}
	return err
}

// An index is what a page loads first of a part.
type index struct {
	Stamps   map[string]string `json:"stamps"`
	Counts   map[string]int    `json:"counts"`
	Warnings warnings          `json:"warnings"`
}

const indexResource = "stamps"

func indexOf(all []resource, w warnings) resource {
	x := index{map[string]string{}, map[string]int{}, w}
	for _, res := range all {
		x.Stamps[res.name], x.Counts[res.name] = res.stamp, res.count
	}
	return single(indexResource, "", x)
}

// list returns a part's resources and their index. The caller holds its lock.
func (p *part) list() ([]resource, error) {
	p.warnings = nil
	all, err := p.resources(&p.warnings)
	if err != nil {
		p.warnings = warnings{fmt.Sprintf("the %s cannot be shown: %v", p.Kind, err)}
		return nil, err
	}
	return append(all, indexOf(all, p.warnings)), nil
}

// failure stands in for a value that cannot be read.
func failure(err error) any { return map[string]string{"failure": err.Error()} }

// dataFile returns the script that hands a value to the page.
func dataFile(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	literal, err := json.Marshal(string(text))
	return fmt.Appendf(nil, "document.currentScript.json = %s;\n", literal), err
}

func (res resource) file(i int) ([]byte, error) {
	value, err := res.get(i)
	if err != nil {
		return nil, err
	}
	return dataFile(value)
}
