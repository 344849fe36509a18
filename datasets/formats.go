package datasets

import (
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"

	"branchflip/internal/store"
)

// Format is a file format for the splits.
type Format string

// The formats. The empty Format is Parquet.
const (
	Parquet Format = "parquet"
	JSONL   Format = "jsonl"
	JSON    Format = "json"
)

// ParseFormat returns the format of a name.
func ParseFormat(name string) (Format, error) {
	switch format := Format(strings.ToLower(name)); format {
	case "":
		return Parquet, nil
	case Parquet, JSONL, JSON:
		return format, nil
	}
	return "", fmt.Errorf("unknown format %q: use parquet, jsonl or json", name)
}

type rowWriter[T any] interface {
	write(row T) error
	close() error
}

func newRowWriter[T any](w io.Writer, format Format) rowWriter[T] {
	if format == Parquet {
		// Small row groups keep memory flat, here and in readers.
		return parquetWriter[T]{parquet.NewGenericWriter[T](w, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(1024))}
	}
	return &jsonWriter[T]{w: w, array: format == JSON}
}

type parquetWriter[T any] struct{ *parquet.GenericWriter[T] }

func (p parquetWriter[T]) write(row T) error {
	_, err := p.Write([]T{row})
	return err
}

func (p parquetWriter[T]) close() error { return p.Close() }

type jsonWriter[T any] struct {
	w       io.Writer
	array   bool
	started bool
}

func (j *jsonWriter[T]) write(row T) error {
	if err := j.punctuate("[", ","); err != nil {
		return err
	}
	j.started = true
	return store.EncodeLine(j.w, row)
}

func (j *jsonWriter[T]) close() error { return j.punctuate("[]\n", "]\n") }

func (j *jsonWriter[T]) punctuate(first, later string) (err error) {
	switch {
	case j.array && j.started:
		_, err = io.WriteString(j.w, later)
	case j.array:
		_, err = io.WriteString(j.w, first)
	}
	return err
}
