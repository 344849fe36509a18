package benchmark

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// LoadDir reads the benchmark files in and below a directory, in the order of their
// paths. Those about other languages are left out, and their errors returned as refused.
func LoadDir(dir string) (files []*File, refused []error, _ error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, nil, err
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case err != nil || name == ".":
			return err
		case entry.Name()[0] == '.' && entry.IsDir():
			return fs.SkipDir
		case entry.Name()[0] == '.' || entry.IsDir() || extension != ".yaml" && extension != ".yml":
			return nil
		}
		switch file, err := Load(filepath.Join(dir, name)); {
		case errors.Is(err, ErrLanguage):
			refused = append(refused, err)
		case err != nil:
			return err
		default:
			files = append(files, file)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no .yaml file about C, C++ or Java; `branchflip harness bench` writes one", dir)
	}
	return files, refused, err
}

// A Shard is one of several equal parts of a set. As a flag's value, it is "I/N", counted from 1.
// The zero value is the whole.
type Shard struct{ index, count int }

// Set reads a shard.
func (s *Shard) Set(text string) error {
	const most = 1 << 20
	i, n, _ := strings.Cut(text, "/")
	index, _ := strconv.Atoi(i)
	count, _ := strconv.Atoi(n)
	if index < 1 || index > count || count > most {
		return errors.New("give I/N with I from 1 to N, as in 2/8")
	}
	*s = Shard{index, count}
	return nil
}

func (s *Shard) String() string {
	if s.count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

// Type names the value in a command's help.
func (s *Shard) Type() string { return "I/N" }

// Of returns the shard's benchmarks. They are neighbours, so that each shard has few projects to build.
func (s *Shard) Of(all []Benchmark) []Benchmark {
	if s.count == 0 {
		return all
	}
	return all[len(all)*(s.index-1)/s.count : len(all)*s.index/s.count]
}
