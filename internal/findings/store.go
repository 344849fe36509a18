package findings

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"branchflip/internal/store"
)

// Version is the format version of findings.
const Version = 1

var format = &store.Format{Name: "a finding", Version: Version}

// maxFindings is how many findings a store holds.
const maxFindings = 1000

// maxOthers is how many inputs a finding keeps besides the smallest.
const maxOthers = 8

// ErrFull reports a new bug that was not stored.
var ErrFull = errors.New("the findings directory is full")

// The files in a finding's directory.
const (
	recordFile = "finding.json"
	logFile    = "report.txt"
	inputFile  = "input"  // the smallest input that shows the bug
	othersDir  = "others" // more inputs that showed it, such as the first

	excerptFile = "source.json"
)

// Status says whether a finding's input still shows it.
type Status string

// The statuses.
const (
	Open  Status = "open"
	Fixed Status = "fixed" // its inputs passed when they were last replayed
	Flaky Status = "flaky" // the fuzzer reported it, but its input alone has never shown it
)

// Finding is a bug.
type Finding struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Target  string    `json:"target"`
	Status  Status    `json:"status"`
	Found   time.Time `json:"found"`
	// FoundBy is who came upon it, such as "the fuzzer".
	FoundBy string `json:"found_by"`
	Report
	// Command is a shell command that shows the bug, with "@@" for the input's path.
	Command string `json:"command,omitempty"`
	// Options are those under which it last failed, if they are known.
	Options *Options `json:"options,omitempty"`
	// Size is that of the input, and FirstSize what it was before it was minimised.
	Size      int `json:"size"`
	FirstSize int `json:"first_size"`
	// Also is set by Bugs, and is not stored.
	Also []Duplicate `json:"also,omitempty"`

	Dir string `json:"-"`
}

// InputPath returns the file with the smallest input that shows the bug.
func (f *Finding) InputPath() string { return filepath.Join(f.Dir, inputFile) }

// LogPath returns the file with the report as it was printed.
func (f *Finding) LogPath() string { return filepath.Join(f.Dir, logFile) }

// Reproduction returns a shell command that shows the bug.
func (f *Finding) Reproduction() string {
	return strings.ReplaceAll(f.Command, "@@", Quote(f.InputPath()))
}

// Inputs returns the paths of all the finding's inputs, the smallest first.
func (f *Finding) Inputs() []string {
	paths := []string{f.InputPath()}
	others, _ := os.ReadDir(filepath.Join(f.Dir, othersDir)) // most have none
	for _, other := range others {
		if !strings.HasPrefix(other.Name(), ".") {
			paths = append(paths, filepath.Join(f.Dir, othersDir, other.Name()))
		}
	}
	return paths
}

// Store is a directory with a directory for each finding. Several goroutines and
// processes may use it at once.
type Store struct {
	// Damaged, if set, is told of each record that List cannot read, and List goes on without it.
	Damaged func(error)

	dir   string
	limit int
}

// NewStore returns the store in a directory, which is made when the first finding is added.
func NewStore(dir string) *Store {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &Store{dir: dir, limit: maxFindings}
}

// Dir returns the store's directory.
func (s *Store) Dir() string { return s.dir }

// Create makes the store's directory, and reports one that cannot be written to.
func (s *Store) Create() error {
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return fmt.Errorf("%w; name a writable directory for findings", err)
	}
	if err := unix.Access(s.dir, unix.W_OK); err != nil {
		return fmt.Errorf("%s: %w; name a writable directory for findings", s.dir, err)
	}
	return nil
}

// List returns the findings of a target, or of all if that is "", oldest first and without their logs.
func (s *Store) List(target string) (list []*Finding, err error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		f, err := load(filepath.Join(s.dir, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil && s.Damaged != nil:
			s.Damaged(err)
		case err != nil:
			return nil, err
		case target == "" || f.Target == target:
			list = append(list, f)
		}
	}
	slices.SortFunc(list, func(a, b *Finding) int { return cmp.Or(a.Found.Compare(b.Found), strings.Compare(a.ID, b.ID)) })
	return list, nil
}

func load(dir string) (*Finding, error) {
	f := &Finding{}
	if err := format.Read(filepath.Join(dir, recordFile), f); err != nil {
		return nil, err
	}
	f.ID, f.Dir = filepath.Base(dir), dir
	return f, nil
}

// match returns the finding, if any, of the bug in a report. One that is fixed does not count.
func match(list []*Finding, target string, r *Report) *Finding {
	for _, f := range list {
		if f.Target == target && f.Status != Fixed && f.SameBug(r) {
			return f
		}
	}
	return nil
}

// Add stores a finding with its input, unless the bug is known, and returns the
// stored one. Of f it reads Target, FoundBy, Report, Command, Options and Status,
// which is Open by default. The error is ErrFull if the store has maxFindings others.
func (s *Store) Add(f Finding, input []byte) (stored *Finding, isNew bool, err error) {
	unlock, err := s.lock()
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	all, err := s.List("")
	if err != nil {
		return nil, false, err
	} else if known := match(all, f.Target, &f.Report); known != nil {
		return known, false, nil
	} else if len(all) >= s.limit {
		return nil, false, fmt.Errorf("%w: %s holds %d; move some away", ErrFull, s.dir, s.limit)
	}
	f.Version, f.ID, f.Status, f.Found = Version, s.freeID(&f), cmp.Or(f.Status, Open), time.Now().UTC().Truncate(time.Millisecond)
	f.Size, f.FirstSize = len(input), len(input)
	err = store.CreateDir(filepath.Join(s.dir, f.ID), func(dir string) error {
		f.Dir = dir
		return errors.Join(store.WriteBytes(f.InputPath(), input), f.save())
	})
	if err != nil {
		return nil, false, err
	}
	f.Dir = filepath.Join(s.dir, f.ID)
	return &f, true, nil
}

// update changes a stored finding, and then f to match.
func (s *Store) update(f *Finding, change func(*Finding) error) error {
	unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := load(f.Dir)
	if err == nil {
		err = change(stored)
	}
	if err != nil {
		return err
	}
	*f = *stored
	return f.save()
}

// keepOther stores one more input that shows the bug, if there is room.
func (f *Finding) keepOther(input []byte) error {
	if main, _ := os.ReadFile(f.InputPath()); bytes.Equal(main, input) || len(f.Inputs()) > maxOthers {
		return nil
	}
	return store.WriteBytes(f.otherPath(input), input)
}

func (f *Finding) otherPath(input []byte) string {
	sum := sha256.Sum256(input)
	return filepath.Join(f.Dir, othersDir, fmt.Sprintf("%x", sum[:8]))
}

// replaceInput makes the present input one of the others.
func (f *Finding) replaceInput(input []byte) error {
	old, err := os.ReadFile(f.InputPath())
	if err == nil && !bytes.Equal(old, input) {
		err = store.WriteBytes(f.otherPath(old), old)
	}
	if err != nil {
		return err
	}
	f.Size = len(input)
	return store.WriteBytes(f.InputPath(), input)
}

// freeID names a bug alike on every machine, unless a fixed finding has that name.
func (s *Store) freeID(f *Finding) string {
	at, _ := f.Location()
	for n := 0; ; n++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", f.Target, f.family(), at.name(), at.Line, n))
		if _, err := os.Lstat(filepath.Join(s.dir, fmt.Sprintf("%x", sum[:4]))); err != nil {
			return fmt.Sprintf("%x", sum[:4])
		}
	}
}

// lock keeps out other processes and goroutines, none of which holds it for long.
func (s *Store) lock() (unlock func(), err error) {
	if err := s.Create(); err != nil {
		return nil, err
	}
	return store.Lock(context.Background(), s.dir)
}

// save writes the record, and the log and the excerpts if they are at hand.
func (f *Finding) save() error {
	if err := f.saveExcerpts(); err != nil {
		return err
	}
	if f.Log != "" {
		if err := store.WriteBytes(f.LogPath(), []byte(f.Log)); err != nil {
			return err
		}
	}
	return store.WriteJSON(filepath.Join(f.Dir, recordFile), f)
}
