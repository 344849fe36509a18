package builder

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

const recordFile = "build.json"

var recordFormat = &store.Format{Name: "a build's record", Version: 1}

// record is what a variant's directory says of the last build in it.
type record struct {
	Version int `json:"version"`
	// Settings and Inputs are hashes: of the recipe with the tools, and of the tree.
	Settings string `json:"settings"`
	Inputs   string `json:"inputs,omitempty"`
	// System and Compiler let a harness be built again.
	System   config.System `json:"system,omitempty"`
	Compiler compiler      `json:"compiler,omitzero"`
	// Silenced has the recipe's -Wno- flags, by their variables.
	Silenced map[string]string `json:"silenced,omitempty"`
	// Atomic is true once a build here has been seen to start threads, which spares later ones a second pass.
	Atomic bool `json:"atomic,omitempty"`
	// Alias is the path by which the build knew its directory, if not by the real one.
	Alias  string  `json:"alias,omitempty"`
	Output *Output `json:"output,omitempty"` // nil unless it succeeded
}

// Last returns the last build of a variant in a directory, or nil if there is none or it failed.
func Last(dir string, variant Variant) *Output {
	dir, err := store.RealPath(filepath.Join(dir, string(variant)))
	if err != nil {
		return nil
	}
	if last, _ := readRecord(dir); last != nil && last.Output != nil && filepath.Dir(last.Output.Out) == dir {
		return last.Output
	}
	return nil
}

// readRecord returns nil if there is no record or it is damaged: a build can always be repeated.
func readRecord(dir string) (*record, error) {
	var r record
	if err := recordFormat.Read(filepath.Join(dir, recordFile), &r); errors.Is(err, store.ErrNewer) {
		return nil, fmt.Errorf("%w, or build with --clean", err)
	} else if err != nil {
		return nil, nil
	}
	return &r, nil
}

func (r record) write(dir string) error {
	r.Version = recordFormat.Version
	return store.WriteJSON(filepath.Join(dir, recordFile), r)
}

func (r *record) upToDate(j *job) bool {
	return r.Output != nil && r.Settings == j.settings() && r.Inputs == j.inputs(r.Output.Fuzzers) &&
		!slices.ContainsFunc(r.Output.Fuzzers, func(fuzzer Fuzzer) bool { return !store.Exists(fuzzer.Path) })
}

// inputs sums up the tree. A new seed needs no build, except for OSS-Fuzz, whose seeds are those that build.sh packs.
func (j *job) inputs(fuzzers []Fuzzer) string {
	if j.recipe.System == config.OSSFuzz {
		fuzzers = nil
	} else if j.recipe.System == config.Library && j.base == nil {
		return j.withoutHarnesses().hash(nil)
	}
	return j.tree.hash(fuzzers)
}

// settings sums up all that decides a build besides its tree.
func (j *job) settings() string {
	recipe := j.recipe
	recipe.Overlay = nil // in the tree
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{j.dir, recipe, j.options.Contained, j.compiler, j.extraInputs})
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		data, _ := files.ReadFile(path)
		hash.Write(data)
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil))
}
