package scaffold

import (
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/builtin"
	"branchflip/internal/clip"
	"branchflip/internal/config"
	"branchflip/internal/ctext"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// The limits of the search for what a project has already.
const mostEntries, largestSample, mostSamplePaths = 20_000, 128 << 10, 20

// file is a plain file, by its path below a project's root.
type file struct {
	path string
	size int64
}

// projectFiles leaves out what is hidden, what builds leave out, and our CMake module.
func projectFiles(dir string) (files []file) {
	seen := 0
	_ = filepath.WalkDir(dir+"/", func(path string, d fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(dir, path)
		switch seen++; {
		case seen > mostEntries:
			return fs.SkipAll
		case err != nil || relative == ".":
		case d.IsDir() && (d.Name()[0] == '.' || d.Name() == "CMakeFiles" || strings.HasSuffix(path, moduleDir) || has(path, builder.IgnoreFile)):
			return fs.SkipDir
		case d.Type().IsRegular() && d.Name()[0] != '.':
			if info, err := d.Info(); err == nil {
				files = append(files, file{relative, info.Size()})
			}
		}
		return nil
	})
	return files
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func textOf(dir, name string) string {
	text, _ := store.ReadText(filepath.Join(dir, name), 16, "a source file")
	return text
}

func isHarness(dir string, f file) bool {
	return languages[strings.ToLower(filepath.Ext(f.path))] != "" && ctext.DefinesEntryPoint([]byte(textOf(dir, f.path)))
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// ownHarnesses returns a project's harnesses by the names that their targets get.
func ownHarnesses(dir string, files []file) map[string]string {
	harnesses := map[string]string{}
	for _, f := range files {
		if name := notInName.ReplaceAllString(stem(f.path), "_"); isHarness(dir, f) {
			if harnesses[name] != "" {
				name = notInName.ReplaceAllString(f.path, "_")
			}
			harnesses[name] = f.path
		}
	}
	return harnesses
}

var (
	notSample = regexp.MustCompile(`(?i)(\.([ch](c|h|pp|xx)?|in[cl]?|am|ac|m4|mk|cmake|build|sh|bat|py|pl|rb|md|rst|adoc|[ao]|l[ao]|so|dict|options|zip|expected|log|supp)|` +
		`(^|/)((gnu)?makefile|cmakelists|readme|licen[cs]e|copying|dockerfile)[^/]*)$|(^|/)docs?/|_(seed_corpus|inputs)/`)
	holdsSamples = regexp.MustCompile(`(?i)(^|[/_-])(corpus|corpora|seeds?|inputs?|samples?|(test)?data|testfiles|testcases|fixtures)/`)
	holdsTests   = regexp.MustCompile(`(?i)(^|/)tests?/`)
)

// samples returns the directories and files that look like a project's inputs: those in the format that
// it is named after or in a directory for inputs, or else any data among its tests.
func samples(dir string, files []file) (paths []string) {
	absolute, _ := filepath.Abs(dir)
	names, sizes := filepath.Base(absolute), map[string]int{}
	for _, f := range files {
		if filepath.Ext(f.path) == ".h" && !builder.Auxiliary.MatchString(f.path) {
			names += " " + stem(f.path)
		}
		for parent := filepath.Dir(f.path); parent != "."; parent = filepath.Dir(parent) {
			if sizes[parent]++; f.size > largestSample {
				sizes[parent] += mostEntries // so that it is not named as a whole
			}
		}
	}
	names = strings.ToLower(names)
	byDir := map[string][]string{}
	for _, likely := range []func(string) bool{
		func(path string) bool {
			format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
			return len(format) > 2 && strings.Contains(names, format) && filepath.Dir(path) != "." || holdsSamples.MatchString(path)
		},
		holdsTests.MatchString,
	} {
		for _, f := range files {
			if f.size > 0 && f.size <= largestSample && !notSample.MatchString(f.path) && likely(f.path) {
				byDir[filepath.Dir(f.path)] = append(byDir[filepath.Dir(f.path)], f.path)
			}
		}
		if len(byDir) > 0 {
			break
		}
	}
	var single []string
	for _, parent := range slices.Sorted(maps.Keys(byDir)) {
		switch {
		case slices.ContainsFunc(paths, func(named string) bool { return strings.HasPrefix(parent, named+"/") }):
		case 2*len(byDir[parent]) >= sizes[parent]:
			paths = append(paths, parent)
		default:
			single = append(single, byDir[parent]...)
		}
	}
	paths = append(paths, single...)
	return paths[:min(len(paths), mostSamplePaths)]
}

// addFound adds the harnesses, samples and dictionaries in a directory, which the config calls source.
func (p *plan) addFound(dir, source string, files []file) {
	spelled := func(path string) string { return filepath.Join(source, project.Literal(path)[0]) }
	var dictionaries []string
	for _, f := range files {
		if strings.EqualFold(filepath.Ext(f.path), ".dict") {
			if words, err := builtin.ReadDictionary(filepath.Join(dir, f.path)); err == nil && len(words) > 0 {
				dictionaries = append(dictionaries, f.path)
			}
		}
	}
	var defaults config.Target
	for _, path := range samples(dir, files) {
		defaults.Corpus = append(defaults.Corpus, spelled(path))
	}
	if defaults.Corpus != nil {
		p.Notes = append(p.Notes, "found sample inputs in "+clip.List(defaults.Corpus, 4))
		p.Defaults = &defaults
	}
	if len(dictionaries) == 1 {
		p.Notes = append(p.Notes, "found the dictionary "+dictionaries[0])
		defaults.Dict, p.Defaults = spelled(dictionaries[0]), &defaults
	}
	harnesses := ownHarnesses(dir, files)
	if p.Build.Kind() != config.Library || len(harnesses) == 0 {
		return
	}
	p.Targets, p.Next = map[string]config.Target{}, buildNext
	p.Notes = append(p.Notes, "found harnesses in "+clip.List(slices.Sorted(maps.Values(harnesses)), 4))
	for name, path := range harnesses {
		target := config.Target{Harness: spelled(path)}
		if at := slices.IndexFunc(dictionaries, func(dict string) bool { return strings.Contains(name, stem(dict)) }); at >= 0 && defaults.Dict == "" {
			target.Dict = spelled(dictionaries[at])
		}
		p.Targets[name] = target
	}
}
