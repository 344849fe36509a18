package report

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"

	"branchflip/datasets"
	"branchflip/questions"
)

// datasetReader indexes the rows of a dataset. An entry's first facet is its
// split, and in a Parquet file its offset is the number of its row.
type datasetReader struct {
	dir      directory
	stamp    string
	manifest *datasets.Manifest
	catalog
	block block
}

// A block holds the Parquet rows that were read last, since the next are likely to follow them.
type block struct {
	split string
	first int64
	rows  []datasets.Row
}

// blockRows weighs the cost of a seek against that of one question's page.
const blockRows = 256

// rowHead is the part of a row that the list shows. Reading no more spares unpacking the prompts.
type rowHead struct {
	ExtraInfo datasets.ExtraInfo `parquet:"extra_info" json:"extra_info"`
}

func (s *datasetReader) resources() ([]resource, error) {
	if stamp := s.dir.stamp(datasets.ManifestName); stamp != s.stamp {
		*s = datasetReader{dir: s.dir}
		if err := s.index(); err != nil {
			return nil, err
		}
		s.stamp = stamp
	}
	overview := resource{"overview", s.stamp, 1, func(int) (any, error) {
		return map[string]any{"manifest": s.manifest, "lengths": s.promptLengths()}, nil
	}}
	return append(s.catalog.resources(s.stamp, [2]string{"Split", "Solution"}, s.details), overview), nil
}

func (s *datasetReader) index() (err error) {
	if err := s.dir.vet(datasets.ManifestName); err != nil {
		return err
	}
	if s.manifest, err = datasets.ReadManifest(s.dir.path(".")); err != nil {
		return err
	}
	maps.DeleteFunc(s.manifest.Splits, func(_ string, split *datasets.Split) bool { return split == nil })
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.manifest.Splits))) { // train comes first
		err := s.withSplit(name, func(f *os.File, size int64) error {
			return s.scan(f, size, func(row *rowHead, at extent) {
				e := s.add(questionOf(&datasets.Row{ExtraInfo: row.ExtraInfo}), at)
				if e.facets = [2]string{name, "none known"}; row.ExtraInfo.HasWitness {
					e.facets[1] = "known"
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *datasetReader) withSplit(name string, use func(f *os.File, size int64) error) (err error) {
	file := s.manifest.Splits[name].File
	f, info, err := s.dir.open(file)
	if err != nil {
		return err
	}
	defer func() {
		if problem := recover(); problem != nil { // as parquet does when a file has other columns
			err = fmt.Errorf("%v", problem)
		}
		if _ = f.Close(); err != nil {
			err = fmt.Errorf("%s is damaged (%w): export the dataset again", s.dir.path(file), err)
		}
	}()
	return use(f, info.Size())
}

func (s *datasetReader) scan(f *os.File, size int64, visit func(*rowHead, extent)) error {
	if s.manifest.Options.Format == datasets.Parquet {
		return scanParquet(f, size, 0, func(row *rowHead, n int64) bool {
			visit(row, extent{offset: n})
			return true
		})
	}
	rows := json.NewDecoder(f)
	if s.manifest.Options.Format == datasets.JSON {
		if _, err := rows.Token(); err != nil {
			return err
		}
	}
	for rows.More() {
		var text json.RawMessage
		var row rowHead
		if err := rows.Decode(&text); err != nil {
			return err
		}
		if err := json.Unmarshal(text, &row); err != nil {
			return err
		}
		visit(&row, extent{rows.InputOffset() - int64(len(text)), int64(len(text))})
	}
	return nil
}

// scanParquet visits the rows from some number on, until visit returns false.
func scanParquet[T any](f *os.File, size, from int64, visit func(row *T, number int64) bool) error {
	file, err := parquet.OpenFile(f, size)
	if err != nil {
		return err
	}
	reader := parquet.NewGenericReader[T](file)
	defer func() { _ = reader.Close() }()
	if err := reader.SeekToRow(from); err != nil {
		return err
	}
	for {
		rows := make([]T, blockRows)
		n, err := reader.Read(rows)
		for i := range n {
			if !visit(&rows[i], from+int64(i)) {
				return nil
			}
		}
		if from += int64(n); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func questionOf(row *datasets.Row) *questions.Question {
	info := row.ExtraInfo
	q := &questions.Question{
		ID: info.ID, Target: info.Target, File: info.File, Function: info.Function, Line: int(info.Line), Condition: info.Condition,
		Want: info.Want, PromptTokens: int(info.PromptTokens), GroundTruth: row.RewardModel.GroundTruth,
	}
	if witness, err := base64.StdEncoding.DecodeString(info.Witness); err == nil && info.HasWitness {
		q.Witness = witness
	}
	for _, m := range row.Prompt {
		q.Prompt = append(q.Prompt, questions.Message(m))
	}
	return q
}

func (s *datasetReader) details(entries []*entry) (details []*detail, _ error) {
	for _, e := range entries {
		err := s.withSplit(e.facets[0], func(f *os.File, size int64) error {
			row, err := s.row(f, size, e)
			if err != nil {
				return err
			}
			d, err := detailOf(questionOf(row), e)
			details = append(details, d)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return details, nil
}

func (s *datasetReader) row(f *os.File, size int64, e *entry) (*datasets.Row, error) {
	if s.manifest.Options.Format != datasets.Parquet {
		return readAt[datasets.Row](f, e.at)
	}
	b, n := &s.block, e.at.offset
	if b.split != e.facets[0] || n < b.first || n >= b.first+int64(len(b.rows)) {
		*b = block{split: e.facets[0], first: n}
		err := scanParquet(f, size, n, func(row *datasets.Row, _ int64) bool {
			b.rows = append(b.rows, *row)
			return len(b.rows) < blockRows
		})
		if err != nil || len(b.rows) == 0 {
			return nil, cmp.Or(err, io.ErrUnexpectedEOF)
		}
	}
	return &b.rows[n-b.first], nil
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
