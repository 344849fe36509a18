// Package harness decides, by building and running it, whether a new harness is worth
// having. It also finds the functions that want one, and makes targets of the winners.
package harness

import (
	"context"
	"errors"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/harness/benchmark"
)

// DefaultRunTime is how long each harness is fuzzed.
const DefaultRunTime = 30 * time.Second

// Project is a library with at least one harness.
type Project struct {
	Name   string
	Recipe builder.Recipe // with absolute paths
	// Seeds has more inputs for the existing harnesses, by their binaries' names.
	Seeds map[string][]string
	// StateDir is the project's .branchflip. The gate keeps its builds and baselines
	// in the subdirectory harness, and candidate bugs in findings.
	StateDir string
}

// Options say how harnesses are tried. The existing ones get the same.
type Options struct {
	RunTime   time.Duration // default: DefaultRunTime
	Runs      int           // if not 0, fuzzing also ends after this many inputs
	NoSandbox bool
	// Build, if set, stands in for builder.Build, for builds that are made elsewhere. Its
	// error is a *builder.Error for a build that failed, and wraps errors.ErrUnsupported for
	// a variant that it cannot make. Only builder.LibFuzzer is a must, and of its output only
	// Out and Fuzzers. The checks that need more are then listed in Verdict.Unchecked.
	Build func(context.Context, builder.Recipe, builder.Variant, builder.Options) (*builder.Output, error)
	// Notify, if set, is told of slow steps. It may be called from any goroutine.
	Notify func(message string)
}

// Gate judges new harnesses for one project. It is safe for concurrent use, and
// several processes may have one for the same project.
type Gate struct{ base *builder.Output }

// Open builds the project as it is, and measures its harnesses unless that has been done with these options.
func Open(ctx context.Context, project Project, options Options) (*Gate, error) {
	return nil, errors.ErrUnsupported
}

// Base returns the build of the unchanged project. Its sources may be read, not changed.
func (g *Gate) Base() *builder.Output { return g.base }

// Candidate is the source of one harness, which is built in place of an existing one.
type Candidate struct {
	Code []byte
	// Replaces is the name of one of Base's fuzzers. See Gate.Fuzzer.
	Replaces string
	// Function is what it has to run. With nil, any code of the library will do.
	Function *benchmark.Function
	// Dir gets the verdict, the logs and the corpus. Other files in it are left alone.
	Dir string
}

// Fuzzer returns the existing fuzzer that a benchmark file names, with its Harness set.
func (g *Gate) Fuzzer(file *benchmark.File) (builder.Fuzzer, error) {
	return builder.Fuzzer{}, errors.ErrUnsupported
}

// Check judges a candidate. An error is never the candidate's fault.
func (g *Gate) Check(ctx context.Context, c Candidate) (*Verdict, error) {
	return nil, errors.ErrUnsupported
}

// Tree is a changed copy of the project, with new harnesses beside the old. Of the
// original files, only those of the build system may have been edited.
type Tree struct {
	// Project and Source stand for the recipe's. One that is empty is unchanged.
	Project, Source string
	// Dir gets a subdirectory for each verdict.
	Dir string
}

// BuildTree only builds a tree, and returns the names of its new fuzzers or else a rejection.
func (g *Gate) BuildTree(ctx context.Context, t Tree) (names []string, rejection *Verdict, err error) {
	return nil, nil, errors.ErrUnsupported
}

// CheckTree returns a verdict for each new fuzzer of a tree, or one for a tree that fails as a whole.
func (g *Gate) CheckTree(ctx context.Context, t Tree) ([]*Verdict, error) {
	return nil, errors.ErrUnsupported
}

// Missed is a public function that no existing harness runs.
type Missed struct {
	Function benchmark.Function `json:"-"`
	// Signature is as in the source, and File is relative to $SRC.
	Signature string `json:"signature"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	// Reach counts the uncovered lines in it and in all that it calls, and
	// Gain those of them that no function before it in the ranking reaches.
	Reach int `json:"reach"`
	Gain  int `json:"gain"`
}

// Rank returns the functions that want a harness, best first. The error wraps
// errors.ErrUnsupported if there is no coverage build.
func (g *Gate) Rank(ctx context.Context) ([]Missed, error) { return nil, errors.ErrUnsupported }
