// Package scaffold writes a project's first files: its config, the CMake module and harnesses.
package scaffold

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"text/template"

	"github.com/goccy/go-yaml"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// moduleDir is where a CMake project keeps our module.
const moduleDir = "cmake/branchflip"

// Result is what was written, and what the user does next.
type Result struct {
	Files []string `json:"files"`
	Kind  string   `json:"kind"` // of project, or of harness
	Notes []string `json:"notes,omitempty"`
	Next  string   `json:"next"`
}

// plan is what a new config will say.
type plan struct {
	Result
	Build    *builder.Recipe
	Defaults *config.Target
	Targets  map[string]config.Target
}

const (
	createNext = "write a harness with `branchflip create NAME`"
	buildNext  = "build the fuzzers with `branchflip build`"
)

//go:embed branchflip.yaml.tmpl
var configText string

var configTemplate = template.Must(template.New("").Funcs(template.FuncMap{"section": section}).Parse(configText))

// Init writes a commented config in a directory that has none. What the given recipe leaves open is detected,
// and its System can only ask for config.Library.
func Init(dir string, given builder.Recipe) (Result, error) {
	path := filepath.Join(dir, config.FileName)
	if _, err := os.Lstat(path); err == nil {
		return Result{}, fmt.Errorf("%s exists already, and is left as it is: edit it, or remove it to start anew", path)
	}
	p, err := choose(dir, given)
	if err != nil {
		return Result{}, err
	}
	var text bytes.Buffer
	if err := configTemplate.Execute(&text, p); err != nil {
		return Result{}, err
	}
	if source := cmp.Or(given.Source, dir); p.Build != nil && p.Build.System == config.CMake && p.Kind == "CMake" && !mentionsModule(source) {
		if p.Files, err = writeModule(project.ShortPath(filepath.Join(source, moduleDir))); err != nil {
			return Result{}, err
		}
	}
	p.Files = append([]string{path}, p.Files...)
	return p.Result, store.WriteBytes(path, text.Bytes())
}

func choose(dir string, given builder.Recipe) (p plan, err error) {
	source := cmp.Or(given.Source, dir)
	wantsLibrary := given.System == config.Library
	given = project.Written(dir, given)
	given.System = ""
	switch {
	case given.Project != "" || given.Command == "" && has(dir, "Dockerfile") && has(dir, "build.sh") && has(dir, "project.yaml"):
		p = plan{Result: Result{Kind: "OSS-Fuzz", Next: buildNext}, Build: &builder.Recipe{Project: "."}}
		if given.Source == "" {
			p.Next = "name the project's sources with the key source in " + config.FileName + ", and " + buildNext
		}
	case given.Command != "":
		p = commandPlan("custom", given.Command)
	case has(dir, cifuzzFile):
		p, err = fromCifuzz(dir)
	default:
		if p = detect(source, given.Source); p.Build != nil && slices.Contains([]config.System{config.CMake, config.Command, config.Library}, p.Build.Kind()) {
			files := projectFiles(source)
			if wantsLibrary || !buildsHarnesses(source, *p.Build) && len(ownHarnesses(source, files)) > 0 {
				p = libraryPlan(source)
			}
			if wantsLibrary && p.Build.Library == noSources {
				return p, fmt.Errorf("%s has no build files and no C or C++ sources: go to the project's own directory", source)
			}
			p.addFound(source, given.Source, files)
		}
	}
	if p.Build != nil {
		*p.Build = p.Build.With(given)
		p.Build.System = p.Build.Kind()
	}
	return p, err
}

func has(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return store.Exists(filepath.Join(dir, name)) })
}

func commandPlan(kind, command string) plan {
	return plan{Result: Result{Kind: kind, Next: createNext}, Build: &builder.Recipe{Command: command}}
}

// detect looks at the sources in a directory, which the config calls source.
func detect(dir, source string) plan {
	foreign, isForeign := detectEcosystem(dir)
	switch {
	case has(dir, ".clusterfuzzlite/Dockerfile"):
		return plan{Result: Result{Kind: "ClusterFuzzLite", Next: buildNext},
			Build: &builder.Recipe{Project: filepath.Join(source, ".clusterfuzzlite"), Source: cmp.Or(source, ".")}}
	case has(dir, "CMakeLists.txt"):
		return plan{Result: Result{Kind: "CMake", Next: createNext}, Build: &builder.Recipe{}}
	case has(dir, "meson.build", "configure.ac", "configure"):
		return libraryPlan(dir)
	case isForeign:
		return foreign
	case has(dir, "GNUmakefile", "makefile", "Makefile"):
		return commandPlan("Makefile", makeCommand)
	}
	return libraryPlan(dir)
}

const makeCommand = "make fuzzers"

// section returns a top-level key with its value.
func section(key string, value any) (string, error) {
	text, err := yaml.MarshalWithOptions(map[string]any{key: value}, yaml.IndentSequence(true), yaml.UseLiteralStyleIfMultiline(true))
	return string(text), err
}

func writeModule(dir string) (written []string, err error) {
	module := builder.CMakeModule()
	entries, _ := fs.ReadDir(module, ".")
	for _, entry := range entries {
		if !has(dir, entry.Name()) {
			data, _ := fs.ReadFile(module, entry.Name())
			written = append(written, filepath.Join(dir, entry.Name()))
			err = errors.Join(err, store.WriteBytes(filepath.Join(dir, entry.Name()), data))
		}
	}
	return written, err
}
