package store

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a whole file, or an error if it has more than limit MiB. kind is what the file should be, such as "a config".
func Read(path string, limit int64, kind string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > limit<<20 {
		return nil, tooLarge(path, limit, kind)
	}
	return ReadAll(f, path, limit, kind)
}

// ReadBelow is Read for a directory that untrusted code has written to. It reads only a plain file, through no link that leads out.
func ReadBelow(dir, name string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Stat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > limit<<20 {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", name, limit)
	}
	return root.ReadFile(name)
}

// ReadAll is Read for a stream. name is for the error.
func ReadAll(r io.Reader, name string, limit int64, kind string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit<<20+1))
	if int64(len(data)) > limit<<20 {
		return nil, tooLarge(name, limit, kind)
	}
	return data, err
}

func tooLarge(name string, limit int64, kind string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB for %s", name, limit, kind)
}

// ReadPrefix returns the first size bytes of a file, or all if it has fewer.
func ReadPrefix(path string, size int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, size))
}

// ReadText returns the Text of what Read returns.
func ReadText(path string, limit int64, kind string) (string, error) {
	data, err := Read(path, limit, kind)
	return Text(data), err
}

// Text decodes a file as an editor saved it: the result has no byte order mark, and its lines end in LF.
func Text(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders do not fail
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// TextReader is Text for a stream, except that it leaves line ends as they are.
func TextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
