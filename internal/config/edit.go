package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"

	"branchflip/internal/store"
)

// Edit is Load for a config to add to, which need not exist yet.
func Edit(path string) (*File, error) {
	data, err := read(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	f, err := Parse(data, path)
	if err == nil {
		f.data = data
	}
	return f, err
}

// Add adds a value below a top-level key of an edited config, and leaves every other line as it is.
func (f *File) Add(key string, value any) error {
	entry, err := yaml.MarshalWithOptions(value, yaml.IndentSequence(true), yaml.UseLiteralStyleIfMultiline(true))
	if err != nil {
		return err
	}
	// The result must mean what the file and the entry do, each by itself.
	data := inserted(f.data, key, string(entry))
	got, err := Parse(data, f.path)
	want, _ := Parse(f.data, f.path) // as Edit has
	if err != nil || Decode(inserted(nil, key, string(entry)), f.path, want) != nil || !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s is laid out in a way that cannot be added to safely; put this under its key %s yourself:\n%s", f.path, key, entry)
	}
	return store.WriteBytes(f.path, data)
}

var buildSection = regexp.MustCompile(`(?im)^(\x{feff}?build[ \t]*:)[^\r\n]*(\s*\n[ \t]+\S[^\r\n]*)*`)

// SetBuild replaces the build section of a config, and leaves every line outside it as it is.
func SetBuild(path string, recipe Recipe) error {
	f, err := Edit(path)
	if err != nil {
		return err
	}
	f.data = buildSection.ReplaceAll(f.data, []byte("$1"))
	if emptied, err := Parse(f.data, path); err != nil || emptied.Build != nil {
		return fmt.Errorf("the build section of %s is laid out in a way that cannot be replaced safely: remove it, and try again", path)
	}
	return f.Add("build", recipe)
}

// Restore puts the file back as Edit found it.
func (f *File) Restore() error {
	if f.data == nil {
		return os.Remove(f.path)
	}
	return store.WriteBytes(f.path, f.data)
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
	indent := cmp.Or(text[at[4]:at[5]], "  ")
	if at[2] >= 0 {
		text = text[:at[2]] + text[at[3]:]
	}
	end := at[0] + strings.IndexByte(text[at[0]:], '\n') + 1
	entry = indent + strings.ReplaceAll(strings.TrimSuffix(entry, "\n"), "\n", newline+indent) + newline
	return []byte(text[:end] + entry + text[end:])
}
