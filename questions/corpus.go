package questions

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Corpus lists seeds. Their contents stay on disk until they are needed.
type Corpus struct {
	// Seeds are ordered by size, then by name.
	Seeds    []Seed
	archives []io.Closer
}

// Seed is one input of a corpus.
type Seed struct {
	Name string
	Size int64
	Open func() (io.ReadCloser, error)
}

// NewSeed returns a seed that is held in memory.
func NewSeed(name string, data []byte) Seed {
	return Seed{name, int64(len(data)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
}

// Read returns the seed's contents, unless it is larger than a limit.
func (s Seed) Read(limit int) ([]byte, error) {
	if s.Size > int64(limit) {
		return nil, fmt.Errorf("its %d bytes exceed max_input (%d)", s.Size, limit)
	}
	r, err := s.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return io.ReadAll(io.LimitReader(r, int64(limit)))
}

// ErrEmptyCorpus reports paths that hold no seed.
var ErrEmptyCorpus = errors.New("is empty")

// OpenCorpus lists the seeds in files, zip archives and directories. Below a
// directory, names that start with a dot are skipped and archives are ordinary
// seeds. The caller must Close the corpus.
func OpenCorpus(paths ...string) (*Corpus, error) {
	c := &Corpus{}
	for _, path := range paths {
		if err := c.add(path); err != nil {
			c.Close()
			return nil, fmt.Errorf("corpus %s: %w", path, err)
		}
	}
	if len(c.Seeds) == 0 {
		c.Close()
		if len(paths) == 0 {
			return nil, errors.New("no corpus: name a directory of sample inputs with --corpus, or with corpus in the config")
		}
		return nil, fmt.Errorf("the corpus %s %w: put at least one sample input there", strings.Join(paths, ", "), ErrEmptyCorpus)
	}
	slices.SortFunc(c.Seeds, func(a, b Seed) int { return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name)) })
	c.Seeds = slices.CompactFunc(c.Seeds, func(a, b Seed) bool { return a.Name == b.Name && a.Size == b.Size })
	return c, nil
}

func (c *Corpus) add(root string) error {
	info, err := os.Stat(root)
	switch {
	case err != nil:
		return fmt.Errorf("%w; correct the path", errors.Unwrap(err))
	case !info.IsDir() && strings.EqualFold(filepath.Ext(root), ".zip"):
		return c.addArchive(root)
	case info.Mode().IsRegular():
		c.addFile(root, info)
		return nil
	case !info.IsDir():
		return errors.New("not a file, a directory or a zip archive")
	}
	root += string(filepath.Separator) // follows a link to a directory
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		if hidden := strings.HasPrefix(entry.Name(), "."); hidden && entry.IsDir() {
			return filepath.SkipDir
		} else if info, err := os.Stat(path); !hidden && err == nil && info.Mode().IsRegular() {
			c.addFile(path, info)
		}
		return nil
	})
}

func (c *Corpus) addFile(path string, info fs.FileInfo) {
	c.Seeds = append(c.Seeds, Seed{path, info.Size(), func() (io.ReadCloser, error) { return os.Open(path) }})
}

func (c *Corpus) addArchive(path string) error {
	archive, err := zip.OpenReader(path)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is unpacked
		return fmt.Errorf("%w; if it is a seed itself, put it in a directory", err)
	}
	c.archives = append(c.archives, archive)
	for _, f := range archive.File {
		if f.Mode().IsRegular() && !strings.HasPrefix(filepath.Base(f.Name), ".") {
			c.Seeds = append(c.Seeds, Seed{path + ":" + f.Name, int64(min(f.UncompressedSize64, 1<<62)), f.Open})
		}
	}
	return nil
}

// Close releases the corpus's archives.
func (c *Corpus) Close() {
	for _, archive := range c.archives {
		_ = archive.Close() // opened for reading only
	}
}

// sample returns n seeds from all over the range of sizes, or all if n <= 0.
func sample(seeds []Seed, n int) []Seed {
	if n <= 0 || n >= len(seeds) {
		return seeds
	}
	chosen := make([]Seed, n)
	for i := range chosen {
		chosen[i] = seeds[i*len(seeds)/n]
	}
	return chosen
}

// NullInputs returns the fixed inputs that stand for no effort at all. What they
// flip is not asked about, and what they pass earns no partial reward.
func NullInputs() [][]byte {
	return [][]byte{
		{}, []byte("a"), []byte("0"), []byte("@"),
		[]byte("qzv kwp xjd"),
		[]byte("k;Qz~7 ]r{-(Tw\"e=,9/Xm<*."),
		[]byte("\x9c\x05\xe1\x7f\x00\xb2\x48\xfa\x13\xd6\x6e\x81\x2b\xc9\xff\x30\x57\xa4\x0e\xdb\x92\x1c\xe8\x65\x3f\xbd\x07\xf1\x8a\x44\xc3\x19"),
	}
}
