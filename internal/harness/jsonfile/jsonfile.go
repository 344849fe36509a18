// Package jsonfile reads and writes the JSON files of the harness commands, each of which has a version.
package jsonfile

import (
	"encoding/json"
	"fmt"
	"os"

	"branchflip/internal/store"
)

// Write replaces a file with a value.
func Write(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return store.WriteBytes(path, append(data, '\n'))
}

// Read fills a value from a file, whose key "version" must be the given one.
func Read(path string, version int, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct{ Version int }
	if err = json.Unmarshal(data, &head); err == nil && head.Version != version {
		return fmt.Errorf("%s has format version %d, and this branchflip reads version %d: use the release that wrote it", path, head.Version, version)
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w): delete it, and run the command that wrote it again", path, err)
	}
	return nil
}
