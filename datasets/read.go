package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"branchflip/internal/store"
	"branchflip/questions"
)

// SplitFile returns the path of a split, such as "test", of the dataset in a directory.
func SplitFile(dir, name string) (string, error) {
	manifest, err := ReadManifest(dir)
	if err != nil {
		return "", err
	}
	split := manifest.Splits[name]
	if split == nil {
		return "", fmt.Errorf("%s has no %s split: choose among %q with --split", dir, name, slices.Sorted(maps.Keys(manifest.Splits)))
	}
	return filepath.Join(dir, split.File), nil
}

// ReadQuestions yields the questions in a split of any format, or in a file of questions:
// the contents decide which it is. It reads the file anew each time that it is iterated.
// If a split lies in its dataset, that must pass [Manifest.Check].
func ReadQuestions(path string) iter.Seq2[*questions.Question, error] {
	check := sync.OnceValue(func() error {
		// A file may be read wherever it lies, even beside another program's manifest.json.
		if m, err := ReadManifest(filepath.Dir(path)); err == nil && m.Files[filepath.Base(path)] != "" {
			return m.Check(filepath.Dir(path))
		}
		return nil
	})
	return func(yield func(*questions.Question, error) bool) {
		if err := check(); err != nil {
			yield(nil, err)
			return
		}
		readFile(path, readQuestions)(yield)
	}
}

type questionSeq = iter.Seq2[*questions.Question, error]

func readFile(path string, read func(file *io.SectionReader, name string) questionSeq) questionSeq {
	return func(yield func(*questions.Question, error) bool) {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			yield(nil, cmp.Or(err, fmt.Errorf("%s is not a regular file, and questions are read more than once: name a file", path)))
			return
		}
		f, err := os.Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer func() { _ = f.Close() }()
		read(io.NewSectionReader(f, 0, info.Size()), path)(yield)
	}
}

func readQuestions(file *io.SectionReader, name string) questionSeq {
	if !holdsRows(file) {
		return questions.Read(file, name)
	}
	return func(yield func(*questions.Question, error) bool) {
		n := 0
		err := scanRows(file, name, 0, func(row *Row, _ store.Extent) error {
			n++
			truth, err := questions.ParseTruth(row.RewardModel.GroundTruth)
			if err != nil {
				yield(nil, fmt.Errorf("%s: row %d is not from `branchflip dataset export`: %w", name, n, err))
				return errStop
			}
			q := row.question()
			q.ID, q.Target, q.Want, q.Seed = truth.ID, truth.Target, truth.Want, truth.Seed
			if !yield(q, nil) {
				return errStop
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// holdsRows tells a split from a file of questions, which is JSON Lines too.
func holdsRows(file *io.SectionReader) (found bool) {
	if formatOf(file) != JSONL {
		return true
	}
	_ = scanRows(file, "", 0, func(row *Row, _ store.Extent) error { // the reader of questions reports a bad line
		found = row.RewardModel.GroundTruth != ""
		return errStop
	})
	return found
}

// An Index finds the questions in the file of a split by their numbers, and keeps
// few of them in memory. It is not safe for concurrent use.
type Index struct {
	size   int64
	places []store.Extent
	// block has the Parquet rows that were read last, from the number first on, since the next are likely to follow them.
	block []*Row
	first int
}

// NewIndex reads a split. It shows visit each question in turn, without its prompt and ground truth.
func NewIndex(f *os.File, visit func(*questions.Question)) (*Index, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	// Reading no other column spares unpacking the prompts.
	type head struct {
		ExtraInfo ExtraInfo `parquet:"extra_info" json:"extra_info"`
	}
	index := &Index{size: info.Size()}
	return index, scanRows(io.NewSectionReader(f, 0, index.size), f.Name(), 0, func(row *head, at store.Extent) error {
		index.places = append(index.places, at)
		visit((&Row{ExtraInfo: row.ExtraInfo}).question())
		return nil
	})
}

// Question returns a question, counted from 0, of the file that was indexed.
func (x *Index) Question(f *os.File, n int) (*questions.Question, error) {
	file := io.NewSectionReader(f, 0, x.size)
	if n < 0 || n >= len(x.places) {
		return nil, fmt.Errorf("%s has no row %d", f.Name(), n)
	}
	if formatOf(file) != Parquet {
		row, err := store.ReadAt[Row](file, x.places[n], nil)
		if err != nil {
			return nil, damaged(f.Name(), err)
		}
		return row.question(), nil
	}
	if n < x.first || n >= x.first+len(x.block) {
		x.block, x.first = nil, n
		err := scanRows(file, f.Name(), int64(n), func(row *Row, _ store.Extent) error {
			if x.block = append(x.block, row); len(x.block) == blockRows {
				return errStop
			}
			return nil
		})
		if err != nil || len(x.block) == 0 {
			return nil, cmp.Or(err, damaged(f.Name(), errors.New("it has lost rows")))
		}
	}
	return x.block[n-x.first].question(), nil
}
