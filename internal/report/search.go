package report

import (
	"io/fs"
	"path"
	"slices"
	"time"

	"branchflip/datasets"
	"branchflip/internal/auto"
	"branchflip/internal/campaign"
	"branchflip/internal/evaluation"
	"branchflip/internal/harness/agent"
	"branchflip/internal/harness/gen"
)

// The limits of the search for results. It takes at most one part in searchRatio of a server's time.
const (
	maxDepth       = 4
	maxDirectories = 10_000
	searchRatio    = 50
)

const findingsKind = "findings"

// search adds the results that have appeared, unless it has just looked, and returns all.
func (r *Report) search() []*part {
	r.mu.Lock()
	defer r.mu.Unlock()
	if start := time.Now(); start.After(r.nextSearch) {
		known := map[string]bool{}
		for _, p := range r.parts {
			known[p.Path] = true
		}
		r.parts = append(r.parts, slices.DeleteFunc(discover(directory{r.root, "."}), func(p *part) bool { return known[p.Path] })...)
		r.nextSearch = time.Now().Add(time.Since(start) * searchRatio)
	}
	return r.parts
}

// discover searches breadth first. It follows no links, and does not look inside results.
// Findings come last, so that an address from before they had pages leads to the same part.
func discover(top directory) (parts []*part) {
	var last []*part
	level, budget := []directory{top}, maxDirectories
	for range maxDepth + 1 {
		var next []directory
		for _, d := range level {
			switch p := recognise(d); {
			case p == nil:
				entries, _ := fs.ReadDir(d.root.FS(), d.name) // what cannot be read cannot be shown
				for _, entry := range entries {
					if entry.IsDir() && entry.Name() != ".git" && budget > 0 {
						next, budget = append(next, d.sub(entry.Name())), budget-1
					}
				}
			case p.Kind == findingsKind:
				last = append(last, p)
			default:
				parts = append(append(parts, p), p.children(d)...)
			}
		}
		level = next
	}
	return append(parts, last...)
}

// recognise returns the part that a directory is, or nil.
func recognise(d directory) *part {
	as := func(kind string, reader reader) *part { return &part{Kind: kind, Path: d.name, reader: reader} }
	switch {
	case d.has(campaign.JournalName):
		return as("campaign", &campaignReader{dir: d})
	case d.has(evaluation.SettingsName) && d.has(evaluation.SamplesName):
		return as("evaluation", &evaluationReader{dir: d})
	case d.has(datasets.ManifestName) && len(d.glob("train.*"))+len(d.glob("test.*")) > 0:
		return as("dataset", &datasetReader{dir: d})
	case d.has(gen.SettingsFile):
		return as("harness experiment", &harnessReader{d})
	case d.has(agent.RecordFile):
		return as("agent run", &agentReader{d})
	case d.has(auto.RecordFile):
		return as("auto run", &autoReader{d})
	case d.has(experimentFolders) || d.name == "." && len(d.glob(trialResults)) > 0:
		return as("FuzzBench experiment", &fuzzbenchReader{d})
	case (d.name == "." || path.Base(d.name) == campaign.FindingsName) && len(d.glob("*/finding.json")) > 0:
		return as(findingsKind, &findingsReader{d})
	}
	return nil
}

// A parent is a reader whose directory holds other results, in the directories that match its patterns.
type parent interface{ patterns() []string }

func (p *part) children(d directory) (children []*part) {
	holder, ok := p.reader.(parent)
	if !ok {
		return nil
	}
	for _, pattern := range holder.patterns() {
		for _, name := range d.glob(pattern) {
			if child := recognise(d.sub(name)); child != nil && child.Kind != findingsKind {
				child.Parent, children = p.Path, append(children, child)
			}
		}
	}
	return children
}
