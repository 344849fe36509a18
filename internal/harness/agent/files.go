package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/sashabaranov/go-openai/jsonschema"

	"branchflip/internal/clip"
	"branchflip/internal/model"
	"branchflip/internal/store"
)

const (
	maxFileMiB   = 32 // room for an amalgamation
	maxMatches   = 100
	maxLineShown = 300
)

// files are the built-in agent's file tools. The root keeps them inside the
// working copy, whatever a path or a symbolic link says.
type files struct{ root *os.Root }

func (f files) tools() []Tool {
	return []Tool{
		newTool("list_files", "Lists a directory.", f.list),
		newTool("read_file", "Shows a text file with line numbers, a few hundred lines at a time.", f.read),
		newTool("search", "Finds the lines that match a regular expression in a file, or in all files below a directory.", f.search),
		newTool("write_file", "Creates or replaces a file.", f.write),
		newTool("edit_file", "Replaces a piece of text that occurs exactly once in a file.", f.edit),
		newTool("delete_file", "Deletes a file.", f.delete),
	}
}

// newTool describes a function by the struct that it takes.
func newTool[A any](name, description string, run func(context.Context, A) (string, error)) Tool {
	definition, err := jsonschema.GenerateSchemaForType(*new(A))
	if err != nil {
		panic(err) // A is one of our structs
	}
	// Some servers want "properties" even if it is empty, which the library omits.
	schema, _ := json.Marshal(map[string]any{
		"type": "object", "properties": definition.Properties, "required": append([]string{}, definition.Required...),
	})
	return Tool{model.Tool{Name: name, Description: description, Parameters: schema}, func(ctx context.Context, text string) (string, error) {
		var given map[string]json.RawMessage
		var arguments A
		if err := cmp.Or(json.Unmarshal([]byte(text), &given), json.Unmarshal([]byte(text), &arguments)); err != nil {
			return "", fmt.Errorf("the arguments do not fit the tool's schema: %w", err)
		}
		for _, required := range definition.Required {
			if given[required] == nil {
				return "", fmt.Errorf("the argument %q is missing", required)
			}
		}
		return run(ctx, arguments)
	}}
}

type pathArguments struct {
	Path string `json:"path" description:"relative to the working directory"`
}

func (f files) list(_ context.Context, a pathArguments) (string, error) {
	name, err := local(a.Path)
	if err != nil {
		return "", err
	}
	entries, err := fs.ReadDir(f.root.FS(), name)
	var b strings.Builder
	for _, entry := range entries {
		b.WriteString(entry.Name())
		if entry.IsDir() {
			b.WriteByte('/')
		}
		b.WriteByte('\n')
	}
	return b.String(), err
}

type readArguments struct {
	Path string `json:"path"`
	From int    `json:"from_line,omitempty" description:"default 1"`
}

func (f files) read(_ context.Context, a readArguments) (string, error) {
	text, err := f.text(a.Path)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	n := 0
	for line := range strings.Lines(text) {
		if n++; n < a.From {
			continue
		}
		if b.Len() > maxResultBytes-4*maxLineShown {
			fmt.Fprintf(&b, "[more from line %d]\n", n)
			break
		}
		fmt.Fprintf(&b, "%d\t%s\n", n, shown(line))
	}
	return cmp.Or(b.String(), fmt.Sprintf("The file has %d lines.", n)), nil
}

type searchArguments struct {
	Pattern string `json:"pattern" description:"in RE2 syntax"`
	Path    string `json:"path,omitempty" description:"default: everything"`
}

func (f files) search(ctx context.Context, a searchArguments) (string, error) {
	pattern, err := regexp.Compile(a.Pattern)
	if err != nil {
		return "", err
	}
	top, err := local(a.Path)
	if err != nil {
		return "", err
	}
	var matches []string
	err = fs.WalkDir(f.root.FS(), top, func(name string, _ fs.DirEntry, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		text, _ := f.text(name) // what is not text has no lines
		n := 0
		for line := range strings.Lines(text) {
			if n++; !pattern.MatchString(strings.TrimRight(line, "\r\n")) {
				continue
			}
			if len(matches) == maxMatches {
				matches = append(matches, "[more matches; narrow the search]")
				return fs.SkipAll
			}
			matches = append(matches, fmt.Sprintf("%s:%d: %s", name, n, shown(line)))
		}
		return nil
	})
	return cmp.Or(strings.Join(matches, "\n"), "No line matches."), err
}

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (f files) write(_ context.Context, a writeArguments) (string, error) {
	name, err := local(a.Path)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(name, ProjectDir+"/") && !strings.HasPrefix(name, SourceDir+"/") {
		return "", fmt.Errorf("only files below %s/ and %s/ are built", ProjectDir, SourceDir)
	}
	if err := f.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return "", err
	}
	return "Written.", f.root.WriteFile(name, []byte(a.Content), 0o666)
}

type editArguments struct {
	Path string `json:"path"`
	Old  string `json:"old_text"`
	New  string `json:"new_text"`
}

func (f files) edit(ctx context.Context, a editArguments) (string, error) {
	text, err := f.text(a.Path)
	if err != nil {
		return "", err
	}
	if strings.Contains(text, "\r\n") && !strings.Contains(a.Old+a.New, "\r") {
		// The model has seen the lines without their ends.
		a.Old, a.New = strings.ReplaceAll(a.Old, "\n", "\r\n"), strings.ReplaceAll(a.New, "\n", "\r\n")
	}
	if n := strings.Count(text, a.Old); n != 1 {
		return "", fmt.Errorf("old_text occurs %d times, and must occur once", n)
	}
	return f.write(ctx, writeArguments{a.Path, strings.Replace(text, a.Old, a.New, 1)})
}

func (f files) delete(_ context.Context, a pathArguments) (string, error) {
	name, err := local(a.Path)
	if err != nil {
		return "", err
	}
	return "Deleted.", f.root.Remove(name)
}

// text returns the content of a text file.
func (f files) text(name string) (string, error) {
	name, err := local(name)
	if err != nil {
		return "", err
	}
	data, err := store.ReadBelow(f.root.Name(), name, maxFileMiB)
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New(name + " is not text")
	}
	return string(data), err
}

func local(name string) (string, error) {
	if clean := path.Clean(name); fs.ValidPath(clean) {
		return clean, nil
	}
	return "", fmt.Errorf("%s is outside the working directory: give a path such as %s/build.sh", name, ProjectDir)
}

func shown(line string) string { return clip.Counted(strings.TrimRight(line, "\r\n"), maxLineShown) }
