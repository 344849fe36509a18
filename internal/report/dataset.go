package report

import (
	"maps"
	"slices"

	"branchflip/datasets"
	"branchflip/internal/store"
	"branchflip/questions"
)

// datasetReader indexes the rows of a dataset. An entry's first facet is its
// split, and its offset is the number of its row.
type datasetReader struct {
	dir      directory
	stamp    string
	manifest *datasets.Manifest
	splits   map[string]*datasets.Index
	catalog
}

func (s *datasetReader) resources(*warnings) ([]resource, error) {
	if stamp := s.dir.stamp(datasets.ManifestName); stamp != s.stamp {
		*s = datasetReader{dir: s.dir, splits: map[string]*datasets.Index{}}
		if err := s.index(); err != nil {
			return nil, err
		}
		s.stamp = stamp
	}
	overview := resource{"overview", s.stamp, 1, func(int) (any, error) {
		return map[string]any{"manifest": s.manifest, "lengths": s.promptLengths()}, nil
	}}
	return append(s.catalog.resources(s.stamp, [2]string{"Split", "Solution"}, readers{question: s.question}), overview), nil
}

func (s *datasetReader) index() (err error) {
	if err := s.dir.check(datasets.ManifestName); err != nil {
		return err
	}
	if s.manifest, err = datasets.ReadManifest(s.dir.path(".")); err != nil {
		return err
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.manifest.Splits))) { // train comes first
		if err := s.indexSplit(name); err != nil {
			return err
		}
	}
	return s.manifest.Check(s.dir.path(".")) // whose splits have been seen to lie inside
}

func (s *datasetReader) indexSplit(name string) error {
	f, _, err := s.dir.open(s.manifest.Splits[name].File)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	var row store.Extent
	s.splits[name], err = datasets.NewIndex(f, func(q *questions.Question) {
		e := s.add(q, row)
		if e.facets = [2]string{name, "none known"}; q.Witness != nil {
			e.facets[1] = "known"
		}
		row.Offset++
	})
	return err
}

func (s *datasetReader) question(e *entry) (*questions.Question, error) {
	f, _, err := s.dir.open(s.manifest.Splits[e.facets[0]].File)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return s.splits[e.facets[0]].Question(f, int(e.at.Offset))
}

// promptLengths returns how many prompts have each length, by split.
func (s *datasetReader) promptLengths() map[string]map[int]int {
	lengths := map[string]map[int]int{}
	for name := range s.manifest.Splits {
		lengths[name] = map[int]int{}
	}
	for _, e := range s.entries {
		lengths[e.facets[0]][e.tokens]++
	}
	return lengths
}
