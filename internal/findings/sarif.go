package findings

import (
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/store"
	"branchflip/internal/version"
)

type object = map[string]any

// WriteSARIF writes the findings that are not fixed as SARIF 2.1.0. Paths below root are relative to it.
func WriteSARIF(w io.Writer, list []*Finding, root string) error {
	tree := newSourceTree(root)
	var kinds []string
	rules, results := []object{}, []object{}
	for _, f := range list {
		if f.Status == Fixed {
			continue
		}
		if !slices.Contains(kinds, f.Kind) {
			kinds = append(kinds, f.Kind)
			rules = append(rules, object{
				"id": f.Kind, "shortDescription": sarifText(f.Kind), "fullDescription": sarifText("Fuzzing found an input that ends in " + f.Kind + "."),
				"help":       sarifText("Run `branchflip findings ID` for the input and the report, and `branchflip replay` to test a fix."),
				"properties": object{"tags": []string{"security", "fuzzing"}},
			})
		}
		results = append(results, tree.result(f, slices.Index(kinds, f.Kind)))
	}
	return store.EncodeJSON(w, object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
		"runs": []object{{
			"tool":               object{"driver": object{"name": "branchflip", "version": version.Number, "rules": rules}},
			"originalUriBaseIds": object{"%SRCROOT%": object{"uri": fileURI(strings.TrimSuffix(root, "/") + "/")}},
			"results":            results,
		}},
	})
}

// sarifText keeps a target's words from being read as links or placeholders.
func sarifText(text string) object {
	return object{"text": strings.NewReplacer("{", "{{", "}", "}}", "[", `\[`, "]", `\]`).Replace(text)}
}

func fileURI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// sourceTree is the directory that code scanning knows.
type sourceTree struct {
	root  string
	files func() []string
}

func newSourceTree(root string) sourceTree {
	return sourceTree{root, sync.OnceValue(func() (files []string) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // what cannot be read is not found
			if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			files = append(files, path)
			return nil
		})
		return files
	})}
}

// find returns a file's path below the root. Java and Rust give only the ends of paths.
func (t sourceTree) find(file string) (path string, inside bool) {
	if file != "" && !filepath.IsAbs(file) {
		i := slices.IndexFunc(t.files(), func(path string) bool { return strings.HasSuffix(path, "/"+file) })
		if i < 0 {
			return file, false
		}
		file = t.files()[i]
	}
	if below, err := filepath.Rel(t.root, file); err == nil && filepath.IsLocal(below) {
		return below, true
	}
	return file, false
}

func (t sourceTree) location(frame Frame) object {
	location := object{"logicalLocations": []object{{"fullyQualifiedName": frame.Function, "kind": "function"}}}
	if frame.File == "" {
		return location
	}
	path, _ := t.find(frame.File)
	physical := object{"artifactLocation": object{"uri": (&url.URL{Path: path}).String(), "uriBaseId": "%SRCROOT%"}}
	if filepath.IsAbs(path) {
		physical["artifactLocation"] = object{"uri": fileURI(path)}
	}
	if frame.Line > 0 {
		physical["region"] = object{"startLine": frame.Line, "startColumn": max(frame.Column, 1)}
	}
	location["physicalLocation"] = physical
	return location
}

func (t sourceTree) result(f *Finding, rule int) object {
	text, level := f.Title(), "error"
	if f.Message != "" && f.Message != f.Kind {
		text += ": " + f.Message
	}
	if f.Status == Flaky {
		level = "warning"
	}
	targets := "target " + f.Target
	if len(f.Also) > 0 {
		targets = "targets " + strings.Join(f.Targets(), ", ")
	}
	result := object{
		"ruleId": f.Kind, "ruleIndex": rule, "level": level,
		"message":             sarifText(fmt.Sprintf("%s. Finding %s of the fuzz %s.", text, f.ID, targets)),
		"partialFingerprints": object{"branchflipFinding/v1": f.ID},
		"properties":          object{"target": f.Target, "status": f.Status, "tool": f.Tool, "reproduce": f.Reproduction()},
	}
	// Code scanning can only mark a line of the project, and refuses a result with no file.
	blamed := f.blamed()
	at := slices.IndexFunc(blamed, func(frame Frame) bool { _, inside := t.find(frame.File); return inside })
	if at < 0 {
		at = slices.IndexFunc(blamed, func(frame Frame) bool { return frame.File != "" })
	}
	if at < 0 {
		at, blamed = 0, []Frame{{Function: f.Target, File: f.InputPath()}}
	}
	result["locations"] = []object{t.location(blamed[at])}
	var frames []object
	for _, frame := range f.Frames {
		frames = append(frames, object{"location": t.location(frame)})
	}
	if frames != nil {
		result["stacks"] = []object{{"frames": frames}}
	}
	return result
}
