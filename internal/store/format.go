package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// maxJSON is the size, in MiB, of the largest file that Format.Read takes.
const maxJSON = 256

// ErrNewer is in the error for a record that a later release wrote.
var ErrNewer = errors.New("upgrade it")

// A Format is a kind of JSON record that has the key "version". It opens every
// version up to its own. A nil Format is that of records without a version.
type Format struct {
	// Name says what a record is, such as "a finding".
	Name string
	// Version is the one that this release writes.
	Version int
	// Optional lets a record leave its version out, which then is 1.
	Optional bool
	// Migrations is where a change of format is registered: Migrations[n] turns
	// version n into n+1. A version that only gained fields needs no entry.
	Migrations map[int]Migration
}

// A Migration changes the fields of a record in place.
type Migration func(fields map[string]json.RawMessage) error

// Check returns an error if this release cannot open a version. Decode calls it;
// it is for records that are not JSON.
func (f *Format) Check(version int) error {
	switch {
	case version > f.Version:
		return fmt.Errorf("it has format version %d, and this branchflip reads up to %d: %w", version, f.Version, ErrNewer)
	case version < 0 || version == 0 && !f.Optional:
		return fmt.Errorf("it has no format version, so it is not %s that branchflip wrote", f.Name)
	}
	return nil
}

// Decode fills a value from a record, which it migrates first. Its errors do not name the file.
func (f *Format) Decode(data []byte, into any) (err error) {
	// Our own records start with their version, which saves parsing them twice.
	if f != nil && !bytes.HasPrefix(data, fmt.Appendf(nil, `{"version":%d,`, f.Version)) {
		if data, err = f.migrate(data); err != nil {
			return err
		}
	}
	return json.Unmarshal(data, into)
}

func (f *Format) migrate(data []byte) ([]byte, error) {
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, err
	} else if err := f.Check(head.Version); err != nil {
		return nil, err
	}
	for version := max(head.Version, 1); version < f.Version; version++ {
		migration := f.Migrations[version]
		if migration == nil {
			continue
		}
		fields := map[string]json.RawMessage{}
		err := json.Unmarshal(data, &fields)
		if err == nil && fields != nil {
			if err = migration(fields); err == nil {
				fields["version"] = json.RawMessage(strconv.Itoa(version + 1))
				data, err = json.Marshal(fields)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("migrating it from format version %d: %w", version, err)
		}
	}
	return data, nil
}

// Read is Decode for a file. Its errors name the file, and that for a missing one is fs.ErrNotExist.
func (f *Format) Read(path string, into any) error {
	text, err := ReadText(path, maxJSON, f.Name)
	if err != nil {
		return err
	}
	if err = f.Decode([]byte(text), into); errors.Is(err, ErrNewer) {
		return fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return fmt.Errorf("%s is damaged (%w): repair it, or move it away", path, err)
	}
	return nil
}

// Differences words how the settings of a resumed job, a struct, differ from the stored ones. Their versions may differ.
func Differences[T any](stored, now T) (changes []string) {
	before, after := reflect.ValueOf(stored), reflect.ValueOf(now)
	for i := range before.NumField() {
		was, _ := json.Marshal(before.Field(i).Interface())
		is, _ := json.Marshal(after.Field(i).Interface())
		switch key, _, _ := strings.Cut(before.Type().Field(i).Tag.Get("json"), ","); {
		case bytes.Equal(was, is) || key == "version":
		case strings.HasSuffix(key, "_sha256"):
			changes = append(changes, "other "+strings.TrimSuffix(key, "_sha256"))
		default:
			changes = append(changes, fmt.Sprintf("%s %s, not %s", key, was, is))
		}
	}
	return changes
}
