package fuzzbench

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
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

	"branchflip/internal/config"
)

const (
	maxPathBytes = 4096
	maxPathDepth = 100
	// maxPadding bounds what may follow the last entry; tar pads to 10 KiB.
	maxPadding = 16 << 20
)

// unpacker writes an untrusted archive below a directory.
//
// Symbolic links are made last, when every directory exists, so nothing is ever
// written through one. Each is rewritten to climb through real directories, at
// most to the top, and then to descend. No chain of such links leads outside.
type unpacker struct {
	root     *os.Root
	maxBytes int64
	maxFiles int

	bytes   int64
	count   int
	dirs    map[string]bool
	links   map[string]string // what each leads to, as a path from the top
	names   []string          // of the files and links that were made
	skipped int
}

// cancellable lets a large file be interrupted.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

// unpack reads a tar archive, compressed with gzip or not at all.
func (u *unpacker) unpack(ctx context.Context, source io.Reader) (err error) {
	u.dirs, u.links = map[string]bool{".": true}, map[string]string{}
	buffered := bufio.NewReaderSize(cancellable{ctx, source}, 1<<16)
	source = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if source, err = gzip.NewReader(buffered); err != nil {
			return damaged(err)
		}
	}
	for archive := tar.NewReader(source); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return damaged(err)
		}
		if err := u.add(header, archive); err != nil {
			return fmt.Errorf("entry %.200q: %w", header.Name, err)
		}
	}
	// gzip's checksum comes last.
	if _, err := io.Copy(io.Discard, io.LimitReader(source, maxPadding)); err != nil {
		return damaged(err)
	}
	return u.makeLinks()
}

func damaged(err error) error {
	return fmt.Errorf("not a whole tar or tar.gz archive (%w): copy it again", err)
}

func (u *unpacker) add(header *tar.Header, contents io.Reader) error {
	name := path.Clean(header.Name)
	switch {
	case !filepath.IsLocal(name):
		return errors.New("its path leads outside the archive, as none in a FuzzBench build does")
	case len(name) > maxPathBytes || len(header.Linkname) > maxPathBytes || strings.Count(name, "/") >= maxPathDepth:
		return fmt.Errorf("its path exceeds the limit of %d bytes or %d levels", maxPathBytes, maxPathDepth)
	case header.Size < 0 || header.Size > u.maxBytes-u.bytes:
		return fmt.Errorf("the archive unpacks to more than %d MiB; if that is right, raise --max-mb", u.maxBytes>>20)
	}
	u.bytes += header.Size
	if err := u.countEntry(); err != nil {
		return err
	}
	// Commands use the nearest config, which may name programs to run.
	if slices.Contains(strings.Split(name, "/"), config.FileName) {
		u.skipped++
		return nil
	}
	if err := u.makeParents(name); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return u.makeDir(name)
	case tar.TypeReg, tar.TypeGNUSparse:
		return u.writeFile(name, header.Mode&0o111 != 0, contents)
	case tar.TypeLink:
		return u.hardLink(name, path.Clean(header.Linkname))
	case tar.TypeSymlink:
		u.links[name] = locate(path.Dir(name), header.Linkname)
	default:
		u.skipped++
	}
	return nil
}

func (u *unpacker) countEntry() error {
	if u.count++; u.count > u.maxFiles {
		return fmt.Errorf("the archive has more than %d entries; if that is right, raise --max-files", u.maxFiles)
	}
	return nil
}

// makeParents makes the directories that have no entry of their own.
func (u *unpacker) makeParents(name string) error {
	parent := path.Dir(name)
	if u.dirs[parent] {
		return nil
	}
	if err := cmp.Or(u.countEntry(), u.makeParents(parent)); err != nil {
		return err
	}
	return u.makeDir(parent)
}

func (u *unpacker) makeDir(name string) error {
	if u.dirs[name] {
		return nil
	}
	u.dirs[name] = true
	return u.root.Mkdir(name, 0o777)
}

// removeEarlier lets a later entry replace an earlier one, as tar does.
func (u *unpacker) removeEarlier(name string) error {
	if u.dirs[name] {
		return errors.New("an earlier entry is a directory of that name")
	}
	delete(u.links, name)
	if err := u.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	u.names = append(u.names, name)
	return nil
}

func (u *unpacker) writeFile(name string, executable bool, contents io.Reader) error {
	if err := u.removeEarlier(name); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if executable {
		mode = 0o777
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, contents); err != nil && !errors.As(err, new(*fs.PathError)) {
		err = damaged(err)
	}
	return errors.Join(err, file.Close())
}

func (u *unpacker) hardLink(name, target string) error {
	if !filepath.IsLocal(target) {
		return errors.New("it is a hard link to a file outside the archive")
	}
	if end, ok := u.links[target]; ok {
		u.links[name] = end
		return nil
	}
	if info, err := u.root.Lstat(target); err != nil || !info.Mode().IsRegular() || name == target {
		u.skipped++
		return nil
	}
	if err := u.removeEarlier(name); err != nil {
		return err
	}
	return u.root.Link(target, name)
}

// locate returns where a path of the build, relative to dir, lies in the archive,
// whose top is both / and /out. The result starts with .. if it is outside.
func locate(dir, built string) string {
	if !path.IsAbs(built) {
		return path.Join(dir, built)
	}
	return path.Clean("./" + strings.TrimPrefix(path.Clean(built)+"/", "/out/"))
}

func (u *unpacker) makeLinks() error {
	for _, name := range slices.Sorted(maps.Keys(u.links)) {
		target := u.links[name]
		if _, err := u.root.Lstat(name); err == nil || !filepath.IsLocal(target) {
			u.skipped++
			continue
		}
		relative, err := filepath.Rel(path.Dir(name), target)
		if err == nil {
			err = u.root.Symlink(relative, name)
		}
		if err != nil {
			return fmt.Errorf("entry %.200q: %w", name, err)
		}
		u.names = append(u.names, name)
	}
	return nil
}
