package builder

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"branchflip/internal/store"
)

// Limits on what is copied, which catch a source directory that is far too wide.
const maxFiles, maxBytes = 500_000, 16 << 30

// neverCopied are the names of state that is no part of the sources.
var neverCopied = []string{
	".git", ".hg", ".svn", ".branchflip", ".branchflip-*", "branchflip.yaml", ".cifuzz-*", "CMakeCache.txt", "CMakeFiles",
}

// IgnoreFile keeps the directory that holds it out of every copy.
const IgnoreFile = ".branchflip-ignore"

// LeaveOut creates a directory for results that builds neither copy nor watch.
// One that has files already is left as it is, since they may be sources.
func LeaveOut(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, IgnoreFile), nil, 0o666)
}

// longAgo is the time given to the objects and programs that lie among the sources. make then
// builds them anew, with instrumentation, and those that it cannot build are still there.
var longAgo = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)

// entry is a file, a directory or a symbolic link that a copy will have.
type entry struct {
	from     string // its origin, unless it has only data
	data     []byte
	link     string
	mode     fs.FileMode
	modified time.Time
	sum      [sha256.Size]byte
}

// tree is the plan of a copy. Later additions replace earlier ones.
type tree struct {
	entries map[string]entry // by relative path
	size    int64
	ignore  []string
	skip    string // the builder's own directory
	// closed leaves out the symbolic links that lead out of what is added.
	closed bool
}

// CopyTree copies sources as a contained build does: without version control, build
// directories, what the patterns ignore, and symbolic links that lead out of them.
func CopyTree(to, from string, ignore []string) error {
	to, err := realDir(to)
	if err != nil {
		return err
	}
	t := tree{entries: map[string]entry{}, ignore: ignore, skip: to, closed: true}
	if err := t.add(from, "."); err != nil {
		return err
	}
	return t.write(to, false)
}

// realDir creates a directory, and returns the path to it that compilers will record.
func realDir(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	return store.RealPath(dir)
}

// add adds a file, or all in a directory, at a path in the copy.
func (t *tree) add(from, to string) error {
	if !filepath.IsLocal(to) {
		return fmt.Errorf("%s cannot be put at %s: give a relative path that stays below $SRC", from, to)
	}
	root, err := store.RealPath(from)
	if err != nil {
		return fmt.Errorf("the build needs %s: %w", from, err)
	}
	if err := t.walk([]string{root}, to, "."); err != nil {
		return fmt.Errorf("copying %s: %w; list what the build does not need under its key ignore", from, err)
	}
	return nil
}

// addAll is add for some files or directories, by their paths in the copy. One that lies inside another comes after it.
func (t *tree) addAll(origins map[string]string) error {
	for _, to := range slices.Sorted(maps.Keys(origins)) {
		if err := t.add(origins[to], to); err != nil {
			return err
		}
	}
	return nil
}

// walk adds the last of some roots at a path below the copy of the first. Each has a link to the next.
func (t *tree) walk(roots []string, to, at string) error {
	root := roots[len(roots)-1]
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(root, path)
		if relative = filepath.Join(at, relative); path != root && t.leavesOut(path, relative, d) {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if err == nil {
			err = t.addOne(root, path, filepath.Join(to, relative))
		}
		// Through a link, the build would write to the user's files, and their changes would go unseen.
		// One to a directory that holds a root must stay, or the copy would have no end.
		if target := t.entries[filepath.Join(to, relative)].link; err == nil && d.Type() == fs.ModeSymlink && filepath.IsAbs(target) &&
			!slices.ContainsFunc(roots, func(root string) bool { _, held := store.Below(target, root); return held }) {
			err = t.walk(append(slices.Clip(roots), target), to, relative)
		}
		if err == nil && (len(t.entries) > maxFiles || t.size > maxBytes) {
			err = errors.New("there are more than 500,000 files or 16 GiB")
		}
		return err
	})
}

func (t *tree) leavesOut(path, relative string, d fs.DirEntry) bool {
	holds := func(name string) bool { return d.IsDir() && store.Exists(filepath.Join(path, name)) }
	return path == t.skip || holds(IgnoreFile) || holds("CMakeCache.txt") && !holds("CMakeLists.txt") ||
		slices.ContainsFunc(slices.Concat(neverCopied, t.ignore), func(pattern string) bool {
			byName, _ := filepath.Match(filepath.Clean(pattern), d.Name())
			byPath, _ := filepath.Match(filepath.Clean(strings.TrimPrefix(pattern, "/")), relative)
			return byName || byPath
		})
}

func (t *tree) addOne(root, path, to string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := filepath.EvalSymlinks(path)
		if err != nil { // perhaps to something that the build will make
			if target, _ = os.Readlink(path); !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(path), target)
			}
		}
		info, err = os.Stat(target)
		switch _, inside := store.Below(root, target); {
		case inside:
			link, _ := filepath.Rel(filepath.Dir(path), target)
			t.entries[to] = entry{link: link}
			return nil
		case t.closed || err != nil:
			return nil
		case info.IsDir():
			t.entries[to] = entry{link: target}
			return nil
		}
	}
	e := entry{from: path, mode: info.Mode() | 0o600, modified: info.ModTime()}
	if info.Mode().IsRegular() {
		if t.size += info.Size(); t.size > maxBytes {
			return nil // the caller reports it
		}
		var compiled bool
		if e.sum, compiled, err = digest(path); compiled || slices.Contains([]string{".o", ".lo", ".la"}, filepath.Ext(path)) {
			e.modified = longAgo
		}
	} else if !info.IsDir() {
		return nil
	}
	t.entries[to] = e
	return err
}

func digest(path string) (sum [sha256.Size]byte, compiled bool, err error) {
	f, err := os.Open(path)
	if err != nil {
		return sum, false, err
	}
	defer func() { _ = f.Close() }()
	return Digest(f)
}

// Digest returns a file's checksum, and whether it is a program, an object or an archive of those.
func Digest(f io.Reader) (sum [sha256.Size]byte, compiled bool, err error) {
	r, hash := bufio.NewReader(f), sha256.New()
	start, _ := r.Peek(8)
	compiled = bytes.HasPrefix(start, []byte(elf.ELFMAG)) || string(start) == "!<arch>\n"
	_, err = r.WriteTo(hash)
	return [sha256.Size]byte(hash.Sum(nil)), compiled, err
}

func (t *tree) addData(to string, data []byte) error {
	if !filepath.IsLocal(to) || t.entries[filepath.Clean(to)].mode.IsDir() {
		return fmt.Errorf("a file cannot be put at %q: give a file's relative path below $SRC", to)
	}
	to = filepath.Clean(to)
	t.entries[to] = entry{data: data, mode: t.entries[to].mode | 0o644, modified: time.Now(), sum: sha256.Sum256(data)}
	return nil
}

func (t *tree) paths() []string { return slices.Sorted(maps.Keys(t.entries)) }

// hash sums up the tree, less the seed directories of some fuzzers.
func (t *tree) hash(fuzzers []Fuzzer) string {
	isSeeds := map[string]bool{}
	for _, fuzzer := range fuzzers {
		for _, suffix := range seedDirectories {
			isSeeds[fuzzer.Name+suffix] = true
		}
	}
	hash := sha256.New()
	for _, path := range t.paths() {
		if !slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return isSeeds[name] }) {
			e := t.entries[path]
			_, _ = fmt.Fprintf(hash, "%q %q %t %x\n", path, e.link, e.mode&0o100 != 0, e.sum)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// write makes the copy. To update an earlier one, it removes what no longer belongs
// there, and writes only the files that differ, with the present as their time.
func (t *tree) write(dir string, update bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	current := map[string]bool{}
	if update {
		if current, err = t.prune(dir); err != nil {
			return err
		}
	}
	for _, path := range t.paths() {
		if e := t.entries[path]; !current[path] {
			if update && !e.modified.Equal(longAgo) {
				e.modified = time.Now()
			}
			if err := e.write(root, path); err != nil {
				return fmt.Errorf("copying the sources to %s: %w", dir, err)
			}
		}
	}
	return nil
}

// prune removes from a copy what differs from the tree, and returns the files that are left.
func (t *tree) prune(dir string) (current map[string]bool, err error) {
	current = map[string]bool{}
	return current, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(dir, path)
		e, wanted := t.entries[relative]
		switch {
		case err != nil || d.IsDir() && e.mode.IsDir():
			return err
		case d.IsDir():
			return cmp.Or(store.RemoveAll(path), fs.SkipDir)
		case wanted && d.Type().IsRegular():
			if sum, _, err := digest(path); err == nil && sum == e.sum {
				current[relative] = true
				return os.Chmod(path, e.mode.Perm())
			}
		}
		return os.Remove(path)
	})
}

func (e entry) write(root *os.Root, path string) error {
	if e.mode.IsDir() {
		return root.MkdirAll(path, 0o777)
	}
	if err := root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if e.link != "" {
		return root.Symlink(e.link, path)
	}
	var content io.Reader = bytes.NewReader(e.data)
	if e.from != "" {
		from, err := os.Open(e.from)
		if err != nil {
			return err
		}
		defer func() { _ = from.Close() }()
		content = from
	}
	to, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, e.mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, content)
	return errors.Join(err, to.Close(), root.Chtimes(path, e.modified, e.modified))
}
