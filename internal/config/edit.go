package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"

	"branchflip/internal/store"
)

// InsertTarget adds a target to a config, which it creates if there is none, and leaves every other line as it is.
func InsertTarget(path, name string, t Target) error {
	return edit(path, "targets", map[string]Target{name: t}, func(before, after *File) error {
		if _, taken := before.Targets[name]; taken {
			return fmt.Errorf("%s already has a target %s: remove it, or choose another name", path, name)
		}
		if _, added := after.Targets[name]; !added {
			return errLayout
		}
		if delete(after.Targets, name); before.Targets == nil {
			after.Targets = nil
		}
		return nil
	})
}

// InsertBuild adds a build section to a config that has none, as InsertTarget adds a target.
func InsertBuild(path string, recipe Recipe) error {
	return edit(path, "build", recipe, func(before, after *File) error {
		if before.Build != nil {
			return fmt.Errorf("%s already has a build section: edit that", path)
		}
		after.Build = nil
		return nil
	})
}

var errLayout = errors.New("unusual layout")

// edit adds a value below a top-level key. undo takes the addition out of the
// result again, which must then mean what the file did before.
func edit(path, key string, value any, undo func(before, after *File) error) error {
	data, err := Read(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	before, err := Parse(data, path)
	if err != nil {
		return err
	}
	entry, err := yaml.MarshalWithOptions(value, yaml.IndentSequence(true))
	if err != nil {
		return err
	}
	data = inserted(data, key, string(entry))
	after, parseErr := Parse(data, path)
	if err = undo(before, after); err != nil && !errors.Is(err, errLayout) {
		return err
	}
	if len(before.Targets) == 0 && len(after.Targets) == 0 {
		before.Targets, after.Targets = nil, nil
	}
	if err != nil || parseErr != nil || !reflect.DeepEqual(before, after) {
		return fmt.Errorf("%s is laid out in a way that cannot be added to safely; put this under its key %s yourself:\n%s", path, key, entry)
	}
	return store.WriteBytes(path, data)
}

// inserted puts an entry first below a top-level key, which it appends if it is missing.
func inserted(data []byte, key, entry string) []byte {
	newline := "\n"
	if bytes.Contains(data, []byte("\r\n")) {
		newline = "\r\n"
	}
	text := string(data)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	heading := regexp.MustCompile(`(?im)^\x{feff}?` + key + `[ \t]*:([ \t]*\{[ \t]*\})?[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*( *)`)
	if !heading.MatchString(text) {
		text += key + ":" + newline
	}
	at := heading.FindStringSubmatchIndex(text)
	indent := text[at[4]:at[5]]
	if indent == "" {
		indent = "  "
	}
	if at[2] >= 0 {
		text = text[:at[2]] + text[at[3]:]
	}
	end := at[0] + strings.IndexByte(text[at[0]:], '\n') + 1
	entry = indent + strings.ReplaceAll(strings.TrimSuffix(entry, "\n"), "\n", newline+indent) + newline
	return []byte(text[:end] + entry + text[end:])
}
