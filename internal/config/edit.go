package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"

	"branchflip/internal/builder"
	"branchflip/internal/store"
)

// AddTarget adds a target to a config, which it creates if there is none, and leaves every
// other line as it is. The target's paths are absolute or relative to the working directory;
// those below the config's directory are written relative to it.
func AddTarget(path, name string, t Target) error {
	w := writer{filepath.Dir(path)}
	t.Program, t.FilePathPrefix, t.Dict = w.path(t.Program), w.path(t.FilePathPrefix), w.path(t.Dict)
	for _, list := range []*[]string{&t.Objects, &t.Preload, &t.ReadPaths, &t.SrcFiles, &t.Corpus} {
		*list = mapped(*list, w.path)
	}
	for _, list := range []*[]string{&t.Args, &t.Launcher, &t.FuzzArgs} {
		*list = mapped(*list, escaped)
	}
	if t.Env = mappedValues(t.Env, escaped); t.Build != nil {
		t.Build = Written(w.dir, *t.Build)
	}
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

// addBuild adds a build section to a config that has none, as AddTarget adds a target.
func addBuild(path string, recipe builder.Recipe) error {
	return edit(path, "build", Written(filepath.Dir(path), recipe), func(before, after *File) error {
		if before.Build != nil {
			return fmt.Errorf("%s already has a build section: edit that", path)
		}
		after.Build = nil
		return nil
	})
}

// SaveProject is addBuild for an OSS-Fuzz project that the config may already build.
// undo puts the file back as it was.
func SaveProject(path string, recipe builder.Recipe) (undo func(), err error) {
	before, readErr := os.ReadFile(path)
	f, err := parse(before, path)
	if err != nil {
		return nil, err
	}
	if f.Build != nil {
		if project, _ := f.ResolvePath(f.Build.Project); project != recipe.Project {
			return nil, fmt.Errorf("%s already builds another project: build this one in a directory of its own, or edit the build section", path)
		}
		return func() {}, nil
	}
	return func() {
		if readErr != nil {
			_ = os.Remove(path)
		} else {
			_ = store.WriteBytes(path, before)
		}
	}, addBuild(path, recipe)
}

var errLayout = errors.New("unusual layout")

// edit adds a value below a top-level key. undo takes the addition out of the
// result again, which must then mean what the file did before.
func edit(path, key string, value any, undo func(before, after *File) error) error {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	before, err := parse(data, path)
	if err != nil {
		return err
	}
	entry, err := yaml.MarshalWithOptions(value, yaml.IndentSequence(true))
	if err != nil {
		return err
	}
	data = inserted(data, key, string(entry))
	after, parseErr := parse(data, path)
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

// writer is the reverse of a resolver.
type writer struct{ dir string }

func escaped(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func (w writer) path(path string) string {
	if path == "" {
		return ""
	}
	dir, _ := filepath.Abs(w.dir)
	path, _ = filepath.Abs(path)
	if below, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(below) && !strings.HasPrefix(below, "~") {
		path = below
	}
	return escaped(path)
}

// Written returns a recipe as a config in a directory spells it.
func Written(dir string, r builder.Recipe) *builder.Recipe {
	w := writer{dir}
	r.Source, r.Project, r.Helper = w.path(r.Source), w.path(r.Project), w.path(r.Helper)
	r.Sources, r.Env, r.CMakeArgs = mappedValues(r.Sources, w.path), mappedValues(r.Env, escaped), mapped(r.CMakeArgs, escaped)
	r.Overlay = mappedValues(r.Overlay, w.path)
	return &r
}
