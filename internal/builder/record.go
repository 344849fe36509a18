package builder

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

const recordFile, recordVersion = "build.json", 1

// record is what a variant's directory says of the last build in it.
type record struct {
	Version int `json:"version"`
	// Settings and Inputs are hashes: of the recipe with the tools, and of the tree.
	Settings string `json:"settings"`
	Inputs   string `json:"inputs,omitempty"`
	// System and Compiler let a harness be built again.
	System   config.System `json:"system,omitempty"`
	Compiler compiler      `json:"compiler,omitzero"`
	// Alias is the path by which the build knew its directory, if not by the real one.
	Alias  string  `json:"alias,omitempty"`
	Output *Output `json:"output,omitempty"` // nil unless it succeeded
}

// Last returns the last build of a variant in a directory, or nil if there is none or it failed.
func Last(dir string, variant Variant) *Output {
	dir, _ = filepath.Abs(filepath.Join(dir, string(variant)))
	dir, err := filepath.EvalSymlinks(dir)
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
	data, _ := os.ReadFile(filepath.Join(dir, recordFile))
	err := json.Unmarshal(data, &r)
	if r.Version > recordVersion {
		return nil, fmt.Errorf("%s has format version %d, and this branchflip reads up to %d: upgrade it, or build with --clean",
			filepath.Join(dir, recordFile), r.Version, recordVersion)
	}
	if err != nil {
		return nil, nil
	}
	return &r, nil
}

func (r record) write(dir string) error {
	r.Version = recordVersion
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return store.WriteBytes(filepath.Join(dir, recordFile), append(data, '\n'))
}

func (r *record) upToDate(j *job) bool {
	return r.Output != nil && r.Settings == j.settings() && r.Inputs == j.inputs(r.Output.Fuzzers) &&
		!slices.ContainsFunc(r.Output.Fuzzers, func(fuzzer Fuzzer) bool { return !exists(fuzzer.Path) })
}

// inputs sums up the tree. A new seed needs no build, except for OSS-Fuzz, whose seeds are those that build.sh packs.
func (j *job) inputs(fuzzers []Fuzzer) string {
	if j.recipe.System == config.OSSFuzz {
		fuzzers = nil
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

// lock waits until no other build uses a directory.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = f.Close() }
	for errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			unlock()
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return unlock, nil
}
