package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
)

// A Spool is a file that holds pieces of data in place of memory. Goroutines may share one.
type Spool struct {
	mu   sync.Mutex
	file *os.File
	size int64
}

// NewSpool makes one without a name, in a directory or else in that for temporary files.
func NewSpool(dir string) (*Spool, error) {
	file, err := os.CreateTemp(dir, TempPrefix)
	if err != nil {
		return nil, err
	}
	return &Spool{file: file}, os.Remove(file.Name())
}

// Add writes a piece at the end, in one call.
func (s *Spool) Add(data []byte) (Extent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := Extent{s.size, int64(len(data))}
	if _, err := s.file.WriteAt(data, at.Offset); err != nil {
		return Extent{}, err
	}
	s.size += at.Size
	return at, nil
}

// ReadAt reads what has been added.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) { return s.file.ReadAt(p, offset) }

// Close closes the file.
func (s *Spool) Close() error { return s.file.Close() }

// A Log is a JSON Lines file that only grows. Goroutines may share one; keeping
// other processes out is up to the caller.
type Log struct{ lines Spool }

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
	return &Log{Spool{file: file, size: cursor.Offset}}, nil
}

// Append writes a record in one call, so that a kill can cut only the last line.
func (l *Log) Append(record any) (Extent, error) {
	var line bytes.Buffer
	if err := EncodeLine(&line, record); err != nil {
		return Extent{}, err
	} else if line.Len() >= MaxLine {
		return Extent{}, fmt.Errorf("%s: %w", l.lines.file.Name(), errLongLine)
	}
	return l.lines.Add(line.Bytes())
}

// ReadAt lets the function ReadAt read a log.
func (l *Log) ReadAt(p []byte, offset int64) (int, error) { return l.lines.ReadAt(p, offset) }

// Close writes the log to disk and closes it.
func (l *Log) Close() error { return errors.Join(l.lines.file.Sync(), l.lines.Close()) }
