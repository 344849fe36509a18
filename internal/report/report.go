// Package report shows results as web pages, served or written to a directory.
//
// A report is one page, index.html, whose script draws every view from the files
// data/PART/NAME-I.js. Those are scripts that each hand over a string of JSON,
// because a page opened from a file may load scripts but may not fetch. Results
// reach the page only as such data, and never as markup.
package report

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"

	"branchflip/datasets"
	"branchflip/internal/campaign"
	"branchflip/internal/evaluation"
	"branchflip/internal/harness/agent"
	"branchflip/internal/harness/gen"
)

// The limits of the search for results.
const (
	maxDepth       = 4
	maxDirectories = 10_000
)

// A Report shows the results in and below one directory.
type Report struct {
	name  string
	root  *os.Root
	parts []*part
}

// A part is one dataset, evaluation, campaign or experiment.
type part struct {
	Kind string `json:"kind"`
	Path string `json:"path"`
	// Trial marks a campaign of a FuzzBench experiment, which is read on demand.
	Trial bool `json:"trial,omitempty"`

	mu sync.Mutex
	reader
}

// A reader turns the files of a part into data for pages.
type reader interface {
	// resources catches up with the files, and lists what can be shown of them.
	resources() ([]resource, error)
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

// Open finds and indexes the results in a directory. The caller must Close the report.
func Open(ctx context.Context, dir string) (_ *Report, err error) {
	const cure = "name the directory of a dataset, an evaluation, a campaign, a FuzzBench experiment or a harness experiment"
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
	if r.discover(); len(r.parts) == 0 {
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

func (r *Report) index() error {
	for _, p := range r.parts {
		if !p.Trial {
			if _, err := p.resources(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close releases the directory.
func (r *Report) Close() { _ = r.root.Close() }

// Contents returns a line for each result that was found, such as "campaign in out/results".
func (r *Report) Contents() (lines []string) {
	for _, p := range r.parts {
		if !p.Trial {
			lines = append(lines, p.Kind+" in "+filepath.Join(r.root.Name(), p.Path))
		}
	}
	return lines
}

// discover searches breadth first. It follows no links, and does not look inside results.
func (r *Report) discover() {
	level, budget := []string{"."}, maxDirectories
	for range maxDepth + 1 {
		var next []string
		for _, name := range level {
			if r.recognise(directory{r.root, name}) {
				continue
			}
			entries, _ := fs.ReadDir(r.root.FS(), name) // what cannot be read cannot be shown
			for _, entry := range entries {
				if entry.IsDir() && entry.Name() != ".git" && budget > 0 {
					next, budget = append(next, path.Join(name, entry.Name())), budget-1
				}
			}
		}
		level = next
	}
}

func (r *Report) recognise(d directory) bool {
	add := func(kind string, reader reader) {
		r.parts = append(r.parts, &part{Kind: kind, Path: d.name, reader: reader})
	}
	switch {
	case d.has(campaign.JournalName):
		add("campaign", &campaignReader{dir: d})
	case d.has(evaluation.SettingsName) && d.has(evaluation.SamplesName):
		add("evaluation", &evaluationReader{dir: d})
	case d.has(datasets.ManifestName) && len(d.glob("train.*"))+len(d.glob("test.*")) > 0:
		add("dataset", &datasetReader{dir: d})
	case d.has(gen.SettingsFile):
		add("harness experiment", &harnessReader{dir: d})
	case d.has(agent.RecordFile):
		add("agent run", &agentReader{d})
	case d.has(experimentFolders) || d.name == "." && len(d.glob(trialResults)) > 0:
		add("FuzzBench experiment", &fuzzbenchReader{d})
		for _, results := range append(d.glob(experimentFolders+"/"+trialResults), d.glob(trialResults)...) {
			if trial := d.sub(results); trial.has(campaign.JournalName) {
				r.parts = append(r.parts, &part{Kind: "campaign", Path: trial.name, Trial: true, reader: &campaignReader{dir: trial}})
			}
		}
	default:
		return false
	}
	return true
}

// list returns a part's resources, with one more that has the stamps of them all.
func (p *part) list() ([]resource, error) {
	all, err := p.resources()
	stamps := map[string]string{}
	for _, res := range all {
		stamps[res.name] = res.stamp
	}
	return append(all, single("stamps", "", stamps)), err
}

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
