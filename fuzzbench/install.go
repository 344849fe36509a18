// Package fuzzbench connects branchflip to FuzzBench: it installs a fuzzer and
// benchmarks into a checkout, turns a coverage build into a target, and reads
// an experiment's question statistics.
package fuzzbench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/examples"
	"branchflip/internal/clip"
	"branchflip/internal/store"
)

// Fuzzer is the name of the fuzzer that Install adds.
const Fuzzer = "aflplusplus_branchflip"

const (
	// branchFuzzer is Fuzzer with --asks branch. It has a name of its own so that one experiment can compare them.
	branchFuzzer = Fuzzer + "_branch"

	fuzzerDir    = "fuzzers/" + Fuzzer
	manifestPath = fuzzerDir + "/installed.json"
)

var manifestFormat = &store.Format{Name: "a list of installed files", Version: 1, Optional: true}

//go:embed files/fuzzer/fuzzer.py files/fuzzer/driver.c files/fuzzer/description.md files/benchmarks
//go:embed files/branch_fuzzer/fuzzer.py files/branch_fuzzer/description.md
var embedded embed.FS

// InstallOptions adjust Install.
type InstallOptions struct {
	// Binary is the branchflip that the trials will run.
	Binary string
	// Force overwrites files that were changed since they were installed.
	Force bool
}

// Installation says what Install did.
type Installation struct {
	Fuzzer string `json:"fuzzer"`
	// Fuzzers has Fuzzer and its variants.
	Fuzzers    []string `json:"fuzzers"`
	Benchmarks []string `json:"benchmarks"`
	Written    int      `json:"written"`
	Unchanged  int      `json:"unchanged"`
	Removed    int      `json:"removed"`
	Warnings   []string `json:"warnings,omitempty"`
}

// manifest records what was installed, to tell a user's edit from an older release.
type manifest struct {
	Version int               `json:"version"`
	SHA256  map[string]string `json:"sha256"`
}

// fileSet holds contents by their paths in the checkout.
type fileSet map[string][]byte

// Install writes the fuzzer and the benchmarks into a FuzzBench checkout. It
// updates the files of an earlier installation, but if any was changed since
// then it writes nothing. If it is interrupted, calling it again completes it.
//
// Deprecated: It serves the command `branchflip fuzzbench install`. Run that.
func Install(ctx context.Context, checkout string, options InstallOptions) (*Installation, error) {
	root, err := os.OpenRoot(checkout)
	if err != nil {
		return nil, fmt.Errorf("checkout %s: %w; clone https://github.com/google/fuzzbench there", checkout, errors.Unwrap(err))
	}
	defer func() { _ = root.Close() }()
	result, files := &Installation{Fuzzer: Fuzzer, Fuzzers: []string{Fuzzer, branchFuzzer}}, fileSet{}
	// With the baseline's own Dockerfiles, all fuzzers get the same AFL++.
	for _, name := range []string{"builder.Dockerfile", "runner.Dockerfile"} {
		if files[fuzzerDir+"/"+name], err = root.ReadFile("fuzzers/aflplusplus/" + name); err != nil {
			return nil, fmt.Errorf("%s is not a FuzzBench checkout (%w): name the directory that holds fuzzers/ and benchmarks/", checkout, err)
		}
		files["fuzzers/"+branchFuzzer+"/"+name] = files[fuzzerDir+"/"+name]
	}
	if result.Benchmarks, err = files.addEmbedded(); err != nil {
		return nil, err
	}
	if err := files.addRuntime(ctx, options.Binary); err != nil {
		return nil, err
	}
	if !forkServerName.Match(files[runtimeDir+"/branchflip"]) {
		result.Warnings = append(result.Warnings, "this branchflip has no fork server in it and the runner has no compiler, "+
			"so trials would check answers slowly: build branchflip with make, and install again")
	}
	if err := files.apply(ctx, root, options.Force, result); err != nil {
		return nil, fmt.Errorf("%s: %w", checkout, err)
	}
	return result, nil
}

func (s fileSet) addEmbedded() (benchmarks []string, err error) {
	err = errors.Join(s.addTree(fuzzerDir, embedded, "files/fuzzer"), s.addTree("fuzzers/"+branchFuzzer, embedded, "files/branch_fuzzer"))
	for _, name := range []string{"duktape", "lua", "sqlite"} {
		benchmarks = append(benchmarks, "branchflip_"+name)
		dir := "benchmarks/branchflip_" + name
		err = errors.Join(err, s.addTree(dir, embedded, "files/benchmarks/"+name),
			s.addTree(dir+"/harness.c", examples.Targets, name+"/harness.c"),
			s.addTree(dir+"/seeds", examples.Targets, name+"/corpus"))
	}
	return benchmarks, err
}

func (s fileSet) addTree(to string, source fs.FS, from string) error {
	return fs.WalkDir(source, from, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			s[to+strings.TrimPrefix(name, from)], err = fs.ReadFile(source, name)
		}
		return err
	})
}

// apply brings the checkout up to date, after checking that nothing would be lost.
func (s fileSet) apply(ctx context.Context, root *os.Root, force bool, result *Installation) error {
	var before manifest
	if err := manifestFormat.Read(filepath.Join(root.Name(), manifestPath), &before); err != nil && !errors.Is(err, fs.ErrNotExist) && !force {
		return err
	}
	after := manifest{manifestFormat.Version, map[string]string{}}
	var outdated, changed []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		after.SHA256[name] = digest(s[name])
		present, err := root.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		sum := digest(present)
		if err == nil && sum == after.SHA256[name] {
			result.Unchanged++
			continue
		}
		if err == nil && sum != before.SHA256[name] {
			changed = append(changed, name)
		}
		outdated = append(outdated, name)
	}
	if len(changed) > 0 && !force {
		return fmt.Errorf("nothing was written, because these files have changes that would be lost: %s; move them away, or pass --force", clip.List(changed, 8))
	}
	for _, name := range outdated {
		if err := cmp.Or(ctx.Err(), replaceFile(root, name, s[name])); err != nil {
			return err
		}
		result.Written++
	}
	for name, sum := range before.SHA256 {
		if _, wanted := s[name]; wanted {
			continue
		}
		if present, err := root.ReadFile(name); err == nil && digest(present) == sum && root.Remove(name) == nil {
			result.Removed++
		}
	}
	var text bytes.Buffer
	if err := store.EncodeJSON(&text, after); err != nil {
		return err
	}
	return replaceFile(root, manifestPath, text.Bytes())
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// replaceFile is store.WriteBytes for a file that may be a program, and that no link may lead out of the checkout.
func replaceFile(root *os.Root, name string, data []byte) error {
	mode := fs.FileMode(0o666)
	if path.Dir(name) == runtimeDir || path.Ext(name) == ".sh" {
		mode = 0o777
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	temporary := path.Join(path.Dir(name), store.TempPrefix+rand.Text())
	defer func() { _ = root.Remove(temporary) }() // gone already on success
	if err := root.WriteFile(temporary, data, mode); err != nil {
		return err
	}
	return root.Rename(temporary, name)
}
