package benchmark

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Benchmark is one job of a file: a function or a test that wants a harness.
type Benchmark struct {
	// ID is safe as a file name, and unique in the result of one call of Split.
	ID string
	// File is a copy of the file with only this function or test.
	File File
}

// Function returns the function, or nil if the benchmark is a test.
func (b Benchmark) Function() *Function {
	if len(b.File.Functions) == 0 {
		return nil
	}
	return &b.File.Functions[0]
}

// Subject returns the function's signature, or the test's path.
func (b Benchmark) Subject() string {
	if function := b.Function(); function != nil {
		return function.Signature
	}
	return path.Clean(b.File.TestFiles[0].Path)
}

// Split returns the benchmarks of some files, in order and without repeats.
func Split(files ...*File) []Benchmark {
	var all []Benchmark
	for _, f := range files {
		one := *f
		one.TestFiles = nil
		for _, function := range f.Functions {
			one.Functions = []Function{function}
			all = append(all, Benchmark{id(f.Project, function.Name), one})
		}
		one.Functions = nil
		for _, test := range f.TestFiles {
			one.TestFiles = []TestFile{test}
			all = append(all, Benchmark{id(f.Project, testPunctuation.Replace(test.Path)), one})
		}
	}
	return distinguish(all)
}

// distinguish drops repeats, and adds a checksum to an ID that is taken: overloads
// in old files, and names that differ in case or only after the cut, share one.
func distinguish(all []Benchmark) []Benchmark {
	seen, taken := map[string]bool{}, map[string]bool{}
	key := func(b Benchmark) string { return strings.Join([]string{b.ID, b.Subject(), b.File.TargetPath}, "\n") }
	all = slices.DeleteFunc(all, func(b Benchmark) bool {
		repeat := seen[key(b)]
		seen[key(b)] = true
		return repeat
	})
	for i, b := range all {
		if taken[b.ID] {
			sum := sha256.Sum256([]byte(key(b)))
			all[i].ID = fmt.Sprintf("%s-%x", b.ID, sum[:4])
		}
		taken[b.ID] = true
	}
	return all
}

var (
	testPunctuation = strings.NewReplacer("/", "_", ".", "_", "-", "_")
	unsafeInID      = regexp.MustCompile(`[^a-z0-9_.+-]+`)
)

// id agrees with OSS-Fuzz-Gen's for symbols and tests, so results can be compared.
func id(project, name string) string {
	const maxLength = 113
	text := unsafeInID.ReplaceAllString(strings.ToLower(project+"-"+name), "-")
	return text[:min(len(text), maxLength)]
}
