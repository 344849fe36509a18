package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"unicode/utf8"
)

// MaxLine is the longest line, in bytes, of a JSON Lines file.
const MaxLine = 64 << 20

var errLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", MaxLine>>20)

// An Extent is the place of a record in a file.
type Extent struct{ Offset, Size int64 }

// A Cursor says how to read a JSON Lines file, and how far it has been read.
type Cursor struct {
	// Name is the file's, for errors.
	Name   string
	Format *Format
	// Growing leaves a last line that has no end unread: it is being written, or a kill cut it.
	Growing bool
	// Damaged, if set, is given the error that a line would stop Scan with, and Scan goes on.
	// A line of a newer format is not damaged.
	Damaged func(error)
	// Offset and Lines count what has been read.
	Offset int64
	Lines  int
}

// Scan visits the records in r, which starts at the cursor's offset. It accepts byte order
// marks, CRLF and blank lines. It stops before the first line that does not decode or that
// visit refuses, and the error names that line.
func Scan[T any](r io.Reader, c *Cursor, visit func(*T, Extent) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), MaxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
			return end, data[:end], nil
		} else if atEOF && !c.Growing && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		// Files that were joined have a mark on more lines than the first.
		line, end := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")), c.Offset+int64(len(lines.Bytes()))
		if len(bytes.TrimSpace(line)) > 0 {
			record := new(T)
			err := decodeLine(line, c.Format, record)
			if err == nil {
				err = visit(record, Extent{end - int64(len(line)), int64(len(line))})
			}
			if err != nil {
				if err = fmt.Errorf("%s:%d: %w", c.Name, c.Lines+1, err); c.Damaged == nil || errors.Is(err, ErrNewer) {
					return err
				}
				c.Damaged(err)
			}
		}
		c.Offset, c.Lines = end, c.Lines+1
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: %w", c.Name, c.Lines+1, errLongLine)
	} else if err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	return nil
}

func decodeLine(line []byte, format *Format, into any) error {
	switch {
	case !utf8.Valid(line): // encoding/json would replace the bytes without a word
		return errors.New("the line is not valid UTF-8: save the file as UTF-8, not as UTF-16 or Latin-1")
	case hasLoneSurrogate(line): // these too
		return errors.New(`the line has an escape from \ud800 to \udfff that stands for no character: write such bytes in hex or base64`)
	case bytes.TrimSpace(line)[0] == '[':
		return errors.New("this is a JSON array, not JSON Lines: put each object on a line of its own, as jq -c '.[]' does")
	}
	err := format.Decode(line, into)
	if err != nil && !errors.Is(err, ErrNewer) {
		err = fmt.Errorf("%w; each line must be one whole JSON object, so mend or delete this one", err)
	}
	return err
}

// escapes matches a pair of surrogates, a lone one, or else any other escape.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\.`)

// hasLoneSurrogate finds what Python writes for bytes that it read with errors="surrogateescape".
func hasLoneSurrogate(line []byte) bool {
	if !bytes.Contains(line, []byte(`\ud`)) && !bytes.Contains(line, []byte(`\uD`)) {
		return false
	}
	return slices.ContainsFunc(escapes.FindAllSubmatch(line, -1), func(match [][]byte) bool { return match[1] != nil })
}

// Records yields the records of a JSON Lines file that pass a check, and stops at the first that does not.
func Records[T any](r io.Reader, name string, format *Format, check func(*T) error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		stopped := errors.New("stopped")
		err := Scan(r, &Cursor{Name: name, Format: format}, func(record *T, _ Extent) error {
			err := check(record)
			if err == nil && !yield(record, nil) {
				return stopped
			}
			return err
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(nil, err)
		}
	}
}

// Filter yields the records that keep accepts, and every error.
func Filter[T any](records iter.Seq2[T, error], keep func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for record, err := range records {
			if (err != nil || keep(record)) && !yield(record, err) {
				return
			}
		}
	}
}

// ReadAt returns a record that Scan has visited or Log.Append has written.
func ReadAt[T any](r io.ReaderAt, at Extent, format *Format) (*T, error) {
	line, record := make([]byte, at.Size), new(T)
	if _, err := r.ReadAt(line, at.Offset); err != nil {
		return nil, err
	}
	return record, format.Decode(line, record)
}
