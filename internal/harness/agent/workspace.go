package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/harness"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// maxChangedBytes bounds the files that an agent adds or edits, together.
const maxChangedBytes = 64 << 20

// A workspace is an agent's copy of a project. Nothing is built or kept from it
// directly, since the agent may be writing there: its changes are read out once,
// and laid over a fresh copy of the original.
type workspace struct {
	dir       string
	originals map[string]string // by ProjectDir and SourceDir
	ignore    []string          // as in a recipe
	before    map[string]fileState
	secrets   sandbox.Secrets
}

type fileState struct {
	mode     fs.FileMode // the type, and the owner's execute bit
	sum      [sha256.Size]byte
	size     int64
	compiled bool
}

// fill makes the working copy.
func (w *workspace) fill() error {
	for part, original := range w.originals {
		if err := builder.CopyTree(filepath.Join(w.dir, part), original, w.ignored(part)); err != nil {
			return err
		}
	}
	w.before = map[string]fileState{}
	return w.walk(func(name string, state fileState) error {
		w.before[name] = state
		return nil
	})
}

func (w *workspace) ignored(part string) []string {
	if part == SourceDir {
		return w.ignore
	}
	return nil
}

// walk visits all but the directories of the working copy.
func (w *workspace) walk(visit func(name string, state fileState) error) error {
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		part, _, _ := strings.Cut(name, "/")
		wanted := w.originals[part] != "" && entry.Name() != ".git" && (!entry.IsDir() || !isCMakeBuild(root, name))
		if entry.IsDir() && !wanted {
			return fs.SkipDir
		} else if entry.IsDir() || !wanted {
			return nil
		}
		state, err := stateOf(root, name)
		if err != nil {
			return err
		}
		return visit(name, state)
	})
}

func isCMakeBuild(root *os.Root, dir string) bool {
	_, noCache := root.Stat(path.Join(dir, "CMakeCache.txt"))
	_, noLists := root.Stat(path.Join(dir, "CMakeLists.txt"))
	return noCache == nil && noLists != nil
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
	state.size = info.Size()
	state.sum, state.compiled, err = builder.Digest(file)
	return state, err
}

// changes returns what the agent has done, by path. An error is for the agent to put right, unless it is the machine's.
func (w *workspace) changes() (changes []Change, err error) {
	missing, room := maps.Clone(w.before), int64(maxChangedBytes)
	err = w.walk(func(name string, state fileState) error {
		old, existed := w.before[name]
		if delete(missing, name); existed && old == state {
			return nil
		}
		if !state.mode.IsRegular() {
			return fmt.Errorf("%s is a link or a special file, and only plain files can be added: copy what it stands for", name)
		}
		// The agent's own trial builds leave these, and a build from clean must not find them.
		if !existed && state.compiled && !strings.Contains(path.Dir(name), "corpus") {
			return nil
		}
		if room -= state.size; room < 0 {
			return fmt.Errorf("with %s, the changed files exceed %d MiB: delete what the build does not need", name, maxChangedBytes>>20)
		}
		data, err := store.ReadBelow(w.dir, name, maxChangedBytes>>20)
		if err != nil {
			return err
		}
		if w.secrets.In(name) || w.secrets.In(string(data)) {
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
	if harness.IsMachineFault(err) {
		return nil, fmt.Errorf("reading the agent's copy of the project: %w", errors.Unwrap(err))
	} else if err != nil {
		return nil, errors.New(w.secrets.Hide(err.Error()))
	}
	for name := range missing {
		changes = append(changes, Change{Path: name, Kind: Deleted})
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}

// touches reports whether any change lies in ProjectDir or SourceDir, as part says.
func touches(changes []Change, part string) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return strings.HasPrefix(c.Path, part+"/") })
}

// export writes the changed project into a new directory: ProjectDir, and SourceDir if that has changed.
func (w *workspace) export(dir string, changes []Change, verbatim bool) (err error) {
	for part, original := range w.originals {
		switch to := filepath.Join(dir, part); {
		case part == SourceDir && !touches(changes, part):
		case verbatim:
			err = os.CopyFS(to, os.DirFS(original))
		default:
			err = builder.CopyTree(to, original, w.ignored(part))
		}
		if err != nil {
			return err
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
