package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
)

// A Log is a JSON Lines file that only grows. Goroutines may share one; keeping
// other processes out is up to the caller.
type Log struct {
	mu   sync.Mutex
	file *os.File
	size int64
}

// OpenLog creates a log or resumes one: it visits the records, and drops a last line that a kill cut short.
func OpenLog[T any](path string, format *Format, visit func(*T, Extent) error) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	cursor := Cursor{Name: path, Format: format, Growing: true}
	if err = Scan(file, &cursor, visit); err == nil {
		err = file.Truncate(cursor.Offset)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Log{file: file, size: cursor.Offset}, nil
}

// Append writes a record in one call, so that a kill can cut only the last line.
func (l *Log) Append(record any) (Extent, error) {
	var line bytes.Buffer
	if err := EncodeLine(&line, record); err != nil {
		return Extent{}, err
	} else if line.Len() >= MaxLine {
		return Extent{}, fmt.Errorf("%s: %w", l.file.Name(), errLongLine)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	at := Extent{l.size, int64(line.Len())}
	if _, err := l.file.WriteAt(line.Bytes(), at.Offset); err != nil {
		return Extent{}, err
	}
	l.size += at.Size
	return at, nil
}

// ReadAt lets the function ReadAt read a log.
func (l *Log) ReadAt(p []byte, offset int64) (int, error) { return l.file.ReadAt(p, offset) }

// Close writes the log to disk and closes it.
func (l *Log) Close() error { return errors.Join(l.file.Sync(), l.file.Close()) }
