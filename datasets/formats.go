package datasets

import (
	"cmp"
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

// encodeRows writes the rows that produce hands to add, of which there is at least one.
func encodeRows[T any](w io.Writer, format Format, produce func(add func(T) error) error) error {
	if format == Parquet {
		// Small row groups keep memory flat, here and in readers.
		rows := parquet.NewGenericWriter[T](w, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(1024))
		return cmp.Or(produce(func(row T) error {
			_, err := rows.Write([]T{row})
			return err
		}), rows.Close())
	}
	var before, between, after string
	if format == JSON {
		before, between, after = "[", ",", "]\n"
	}
	err := produce(func(row T) error {
		_, err := io.WriteString(w, before)
		before = between
		return cmp.Or(err, store.EncodeLine(w, row))
	})
	_, endErr := io.WriteString(w, after)
	return cmp.Or(err, endErr)
}
