package datasets

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"branchflip/internal/store"
)

// blockRows is how many Parquet rows are read at once. It weighs the cost of a seek against that of one row.
const blockRows = 256

// errStop ends a scan without an error.
var errStop = errors.New("stop")

func formatOf(file io.ReaderAt) Format {
	head := make([]byte, 4096)
	n, _ := file.ReadAt(head, 0) // a failure shows again when the rows are read
	switch head = bytes.TrimSpace([]byte(store.Text(head[:n]))); {
	case bytes.HasPrefix(head, []byte("PAR1")):
		return Parquet
	case bytes.HasPrefix(head, []byte("[")):
		return JSON
	}
	return JSONL
}

// scanRows visits the rows of a split, each with its place if it is JSON. A Parquet
// file is read from the row with the number from.
func scanRows[T any](file *io.SectionReader, name string, from int64, visit func(*T, store.Extent) error) (err error) {
	switch file = io.NewSectionReader(file, 0, file.Size()); formatOf(file) {
	case Parquet:
		err = scanParquet(file, from, visit)
	case JSON:
		err = scanArray(file, visit)
	default:
		err = store.Scan(file, &store.Cursor{Name: name}, visit)
	}
	if err == nil || errors.Is(err, errStop) {
		return nil
	}
	return damaged(name, err)
}

func scanArray[T any](file io.Reader, visit func(*T, store.Extent) error) error {
	rows := json.NewDecoder(store.TextReader(file))
	_, err := rows.Token()
	for err == nil && rows.More() {
		var text json.RawMessage
		row := new(T)
		if err = rows.Decode(&text); err == nil {
			err = json.Unmarshal(text, row)
		}
		if err == nil {
			err = visit(row, store.Extent{Offset: rows.InputOffset() - int64(len(text)), Size: int64(len(text))})
		}
	}
	if err == nil {
		_, err = rows.Token()
	}
	return err
}

func scanParquet[T any](file *io.SectionReader, from int64, visit func(*T, store.Extent) error) error {
	var reader *parquet.GenericReader[T]
	err := recovering(func() error {
		opened, err := parquet.OpenFile(file, file.Size())
		if err != nil {
			return err
		}
		reader = parquet.NewGenericReader[T](opened)
		return reader.SeekToRow(from)
	})
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	for err == nil {
		rows, n := make([]T, blockRows), 0
		err = recovering(func() (err error) {
			n, err = reader.Read(rows)
			return err
		})
		for i := range n {
			if err := visit(&rows[i], store.Extent{}); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// recovering is needed because parquet-go panics at a schema that it cannot convert.
func recovering(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	return f()
}

func damaged(name string, err error) error {
	return fmt.Errorf("%s is damaged (%w): export the dataset again", name, err)
}
