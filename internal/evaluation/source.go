package evaluation

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquet-go/parquet-go"

	"branchflip/datasets"
	"branchflip/questions"
)

// A Source yields the same questions each time that it is iterated.
type Source = iter.Seq2[*questions.Question, error]

// SplitFile returns the file of a split of the dataset in a directory.
func SplitFile(dir, name string) (string, error) {
	manifest, err := datasets.ReadManifest(dir)
	if err != nil {
		return "", err
	}
	split := manifest.Splits[name]
	if split == nil {
		return "", fmt.Errorf("%s has no %s split: choose among %q with --split", dir, name, slices.Sorted(maps.Keys(manifest.Splits)))
	}
	return filepath.Join(dir, split.File), nil
}

// ReadFile yields the questions in a file of questions, or in a dataset's split
// as Parquet, JSON Lines or JSON. The contents decide which it is.
func ReadFile(path string) Source {
	return func(yield func(*questions.Question, error) bool) {
		info, err := os.Stat(path)
		if err == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is not a plain file, and questions are read more than once: name a file", path)
		}
		var f *os.File
		if err == nil {
			f, err = os.Open(path)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer func() { _ = f.Close() }()
		read(io.NewSectionReader(f, 0, info.Size()), path)(yield)
	}
}

func read(file *io.SectionReader, name string) Source {
	in := bufio.NewReader(file)
	if bom, _ := in.Peek(3); string(bom) == "\ufeff" {
		_, _ = in.Discard(3)
	}
	head, _ := in.Peek(in.Size())
	var rows iter.Seq2[*datasets.Row, error]
	switch head = bytes.TrimSpace(head); {
	case bytes.HasPrefix(head, []byte("PAR1")):
		rows = parquetRows(file, name)
	case bytes.HasPrefix(head, []byte("[")):
		rows = arrayRows(in, name)
	case startsWithRow(file, name):
		rows = questions.ReadLines(in, name, func(*datasets.Row) error { return nil })
	default:
		return questions.Read(in, name)
	}
	return func(yield func(*questions.Question, error) bool) {
		n := 0
		for row, err := range rows {
			var q *questions.Question
			if n++; err == nil {
				if q, err = question(row); err != nil {
					err = fmt.Errorf("%s: row %d is not from `branchflip dataset export`: %w", name, n, err)
				}
			}
			if !yield(q, err) || err != nil {
				return
			}
		}
	}
}

func startsWithRow(file *io.SectionReader, name string) bool {
	for row, err := range questions.ReadLines(io.NewSectionReader(file, 0, file.Size()), name, func(*datasets.Row) error { return nil }) {
		return err == nil && row.RewardModel.GroundTruth != ""
	}
	return false
}

// question leaves out the witness, which no solver may see.
func question(row *datasets.Row) (*questions.Question, error) {
	truth, err := questions.ParseTruth(row.RewardModel.GroundTruth)
	if err != nil {
		return nil, err
	}
	info := row.ExtraInfo
	q := &questions.Question{
		Version: questions.Version, ID: truth.ID, Target: truth.Target, Want: truth.Want, Seed: truth.Seed,
		File: info.File, Function: info.Function, Line: int(info.Line), Column: int(info.Column), Condition: info.Condition,
		Definitions: info.Definitions, PromptTokens: int(info.PromptTokens), GroundTruth: row.RewardModel.GroundTruth,
	}
	for _, m := range row.Prompt {
		q.Prompt = append(q.Prompt, questions.Message(m))
	}
	return q, nil
}

func arrayRows(in io.Reader, name string) iter.Seq2[*datasets.Row, error] {
	return func(yield func(*datasets.Row, error) bool) {
		decoder := json.NewDecoder(in)
		_, err := decoder.Token()
		for err == nil && decoder.More() {
			row := new(datasets.Row)
			if err = decoder.Decode(row); err == nil && !yield(row, nil) {
				return
			}
		}
		if err == nil {
			_, err = decoder.Token()
		}
		if err != nil {
			yield(nil, damaged(name, err))
		}
	}
}

func parquetRows(file *io.SectionReader, name string) iter.Seq2[*datasets.Row, error] {
	return func(yield func(*datasets.Row, error) bool) {
		var reader *parquet.GenericReader[datasets.Row]
		err := recovering(func() error {
			opened, err := parquet.OpenFile(file, file.Size())
			if err == nil {
				reader = parquet.NewGenericReader[datasets.Row](opened)
			}
			return err
		})
		if reader != nil {
			defer func() { _ = reader.Close() }()
		}
		for err == nil {
			rows, n := make([]datasets.Row, 64), 0
			err = recovering(func() (err error) {
				n, err = reader.Read(rows)
				return err
			})
			for i := range n {
				if !yield(&rows[i], nil) {
					return
				}
			}
		}
		if reader == nil || !errors.Is(err, io.EOF) {
			yield(nil, damaged(name, err))
		}
	}
}

// recovering is needed because parquet-go panics at a schema that it cannot convert.
func recovering(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	return f()
}

func damaged(name string, err error) error {
	return fmt.Errorf("%s cannot be read as a dataset's split (%w): export it again", name, err)
}

// Select keeps each target's first limit questions, and of those a sample of
// pick that is the same on every run. A count of 0 keeps all.
func Select(source Source, limit, pick int) (Source, error) {
	if limit <= 0 && pick <= 0 {
		return source, nil
	}
	type entry struct {
		position int
		lot      string
	}
	byTarget, position := map[string][]entry{}, 0
	for q, err := range source {
		if err != nil {
			return nil, err
		}
		if lot := sha256.Sum256([]byte("pick" + q.ID)); limit <= 0 || len(byTarget[q.Target]) < limit {
			byTarget[q.Target] = append(byTarget[q.Target], entry{position, string(lot[:8])})
		}
		position++
	}
	kept := map[int]bool{}
	for _, entries := range byTarget {
		slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.lot, b.lot) })
		for i, e := range entries {
			kept[e.position] = pick <= 0 || i < pick
		}
	}
	return func(yield func(*questions.Question, error) bool) {
		position := 0
		for q, err := range source {
			if (err != nil || kept[position]) && !yield(q, err) {
				return
			}
			position++
		}
	}, nil
}
