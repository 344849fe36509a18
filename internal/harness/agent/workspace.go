package agent

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxChangedBytes bounds the files that an agent adds or edits, together.
const maxChangedBytes = 64 << 20

// A workspace is an agent's copy of a project. Nothing is built or kept from it
// directly, since the agent may be writing there: its changes are read out once,
// and laid over a fresh copy of the original.
type workspace struct {
	dir       string
	originals map[string]string // by ProjectDir and SourceDir
	skip      func(part, name string) bool
	before    map[string]fileState
	secrets   secrets
}

type fileState struct {
	mode fs.FileMode // the type, and the owner's execute bit
	sum  [sha256.Size]byte
}

// fill makes the working copy, without git's own files.
func (w *workspace) fill() error {
	for part, original := range w.originals {
		skip := func(name string) bool { return path.Base(name) == ".git" || w.skip(part, name) }
		if err := copyTree(filepath.Join(w.dir, part), original, skip); err != nil {
			return err
		}
	}
	w.before = map[string]fileState{}
	return w.walk(func(_ *os.Root, name string, state fileState) error {
		w.before[name] = state
		return nil
	})
}

// walk visits all but the directories of the working copy.
func (w *workspace) walk(visit func(root *os.Root, name string, state fileState) error) error {
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		part, below, _ := strings.Cut(name, "/")
		wanted := w.originals[part] != "" && entry.Name() != ".git" && (below == "" || !w.skip(part, below))
		if entry.IsDir() && !wanted {
			return fs.SkipDir
		} else if entry.IsDir() || !wanted {
			return nil
		}
		state, err := stateOf(root, name)
		if err != nil {
			return err
		}
		return visit(root, name, state)
	})
}

func stateOf(root *os.Root, name string) (state fileState, err error) {
	info, err := root.Lstat(name)
	if err != nil {
		return state, err
	}
	state.mode = info.Mode() & (fs.ModeType | 0o100)
	if !info.Mode().IsRegular() {
		link, _ := root.Readlink(name) // other kinds have no content
		state.sum = sha256.Sum256([]byte(link))
		return state, nil
	}
	file, err := root.Open(name)
	if err != nil {
		return state, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	hash.Sum(state.sum[:0])
	return state, err
}

// changes returns what the agent has done, by path. An error is for the agent to put right.
func (w *workspace) changes() (changes []Change, err error) {
	missing, room := maps.Clone(w.before), int64(maxChangedBytes)
	err = w.walk(func(root *os.Root, name string, state fileState) error {
		old, existed := w.before[name]
		if delete(missing, name); existed && old == state {
			return nil
		}
		if !state.mode.IsRegular() {
			return fmt.Errorf("%s is a link or a special file, and only plain files can be added: copy what it stands for", name)
		}
		data, err := readAtMost(root, name, room+1)
		if err != nil || !existed && isLeftover(name, data) {
			return err
		}
		if room -= int64(len(data)); room < 0 {
			return fmt.Errorf("with %s, the changed files exceed %d MiB: delete what the build does not need", name, maxChangedBytes>>20)
		}
		if w.secrets.in(name) || w.secrets.in(string(data)) {
			return fmt.Errorf("%s holds a key from the environment: take it out", name)
		}
		change := Change{Path: name, Kind: Added, content: data, mode: 0o666}
		if state.mode&0o100 != 0 {
			change.mode = 0o777
		}
		if existed {
			change.Kind = Edited
		}
		changes = append(changes, change)
		return nil
	})
	if err != nil {
		return nil, errors.New(w.secrets.hide(err.Error()))
	}
	for name := range missing {
		changes = append(changes, Change{Path: name, Kind: Deleted})
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}

func readAtMost(root *os.Root, name string, limit int64) ([]byte, error) {
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}

// isLeftover recognizes what an agent's own trial builds leave, which a build from clean must not find.
func isLeftover(name string, data []byte) bool {
	compiled := bytes.HasPrefix(data, []byte("\x7fELF")) || bytes.HasPrefix(data, []byte("!<arch>\n"))
	return compiled && !strings.Contains(path.Dir(name), "corpus")
}

// touches reports whether any change lies in ProjectDir or SourceDir, as part says.
func touches(changes []Change, part string) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return strings.HasPrefix(c.Path, part+"/") })
}

// export writes the changed project into a new directory: ProjectDir, and SourceDir if that has changed.
func (w *workspace) export(dir string, changes []Change) error {
	for part, original := range w.originals {
		if part == ProjectDir || touches(changes, part) {
			if err := copyTree(filepath.Join(dir, part), original, func(name string) bool { return w.skip(part, name) }); err != nil {
				return err
			}
		}
	}
	return apply(dir, changes)
}

// apply makes changes in a directory, and through none of its links to elsewhere.
func apply(dir string, changes []Change) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, change := range changes { // first, since a file may give way to a directory, and the reverse
		if err := root.RemoveAll(change.Path); err != nil && change.Kind != Added {
			return err
		}
	}
	for _, change := range changes {
		if change.Kind == Deleted {
			continue
		}
		if err := errors.Join(root.MkdirAll(path.Dir(change.Path), 0o777), root.WriteFile(change.Path, change.content, change.mode)); err != nil {
			return err
		}
	}
	return nil
}

// copyTree copies directories, links and plain files, and makes them writable.
// It keeps the files' times, by which make and Autotools decide what to run.
func copyTree(to, from string, skip func(name string) bool) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		switch {
		case err != nil:
			return fmt.Errorf("copying %s: %w", from, err)
		case name != "." && skip(name):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
			return os.MkdirAll(target, 0o777)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(source)
			if err != nil {
				return err
			}
			return os.Symlink(link, target)
		case entry.Type().IsRegular():
			return copyFile(target, source)
		}
		return nil
	})
}

func copyFile(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o200)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}
