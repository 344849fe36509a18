// Package store keeps what branchflip has on disk: files and directories that
// appear whole or not at all, reads with a limit, versioned JSON, JSON Lines and locks.
package store

import (
	"bufio"
	"crypto/rand"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// TempPrefix starts the name of whatever is still being written. A kill can leave it behind.
const TempPrefix = ".branchflip-"

// Write replaces a file with what write produces, unless write fails. It creates
// the directories above the file. A device or a pipe is written in place.
func Write(path string, write func(io.Writer) error) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(Buffered(f, write), f.Close())
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(path), TempPrefix+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(temporary) }() // gone already on success
	if err := errors.Join(Buffered(f, write), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// WriteBytes replaces a file with data.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteJSON replaces a file with a value, as EncodeJSON writes it.
func WriteJSON(path string, value any) error {
	return Write(path, func(w io.Writer) error { return EncodeJSON(w, value) })
}

// EncodeJSON writes a value as indented JSON.
func EncodeJSON(w io.Writer, value any) error { return encode(w, value, "  ") }

// EncodeLine writes a value as one line of JSON, in one call of w.
func EncodeLine(w io.Writer, value any) error { return encode(w, value, "") }

func encode(w io.Writer, value any, indent string) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder.Encode(value)
}

// Buffered gives write a buffer in front of w, which it flushes unless write fails.
func Buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriter(w)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// InputName is libFuzzer's name for an input.
func InputName(input []byte) string { return fmt.Sprintf("%x", sha1.Sum(input)) }
