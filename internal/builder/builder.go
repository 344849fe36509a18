// Package builder builds a project's fuzzers: with CMake, with any command, or from
// an OSS-Fuzz project directory. It works on a private copy of the sources.
package builder

import (
	"context"
	"errors"
	"time"
)

// Variant is one way to instrument the fuzzers.
type Variant string

// The variants.
const (
	LibFuzzer Variant = "libfuzzer" // with the sanitizers
	Coverage  Variant = "coverage"  // source-based coverage, for package runner
	AFL       Variant = "afl"       // AFL++ with AddressSanitizer
	CmpLog    Variant = "cmplog"    // for afl-fuzz -c
	Replayer  Variant = "replayer"  // not instrumented; runs the files and directories that it is given
)

// Variants lists them all.
var Variants = []Variant{LibFuzzer, Coverage, AFL, CmpLog, Replayer}

// Options say where and how a build runs.
type Options struct {
	// Dir belongs to the builder, which keeps each variant in Dir/VARIANT. A build whose
	// inputs are those of the last one there does nothing. Builds in one Dir take turns.
	Dir string
	// Overlay has files to add to the copy or to replace in it, by their paths below Output.Src.
	Overlay map[string][]byte
	// Contained is for code and scripts that a model wrote. The build then reads only Dir and
	// the system's tools, has no network and none of our environment, and its memory is limited.
	Contained bool
	// NoSandbox lets a Contained or an OSS-Fuzz build read and write whatever the user can.
	NoSandbox bool
	Timeout   time.Duration // default: none, or 20 minutes if Contained
	Jobs      int           // default: one per core
	Clean     bool          // discards the last build first
	// Started, if set, is called with the log's path unless the build is up to date.
	Started func(log string)
}

// Output is a finished build. Its paths are absolute.
type Output struct {
	Variant Variant `json:"variant"`
	// Src is $SRC. It holds the copy of the sources, as the build left it; coverage mappings name files in it.
	Src string `json:"src"`
	// Source is the copy of Recipe.Source: Src, or for OSS-Fuzz a directory in it.
	Source string `json:"source"`
	Work   string `json:"work"` // $WORK
	Out    string `json:"out"`  // $OUT
	Log    string `json:"log"`
	// Prefix is where the absolute paths in a build from Docker lie now, and otherwise empty.
	Prefix  string   `json:"prefix,omitempty"`
	Fuzzers []Fuzzer `json:"fuzzers"` // by name; at least one
	Notes   []string `json:"notes,omitempty"`
	Cached  bool     `json:"cached"` // nothing had to be done
}

// Fuzzer is one built harness.
type Fuzzer struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Harness is the file below Output.Src that defines its entry point, if that is known.
	Harness string `json:"harness,omitempty"`
	// Objects are the shared libraries from this build that it loads.
	Objects []string `json:"objects,omitempty"`
	// Seeds are its NAME_seed_corpus.zip, NAME_seed_corpus/ and NAME_inputs/, those that exist.
	Seeds []string `json:"seeds,omitempty"`
	Dict  string   `json:"dict,omitempty"`
	// Args are the libFuzzer flags in NAME.options, except for the dictionary.
	Args []string `json:"args,omitempty"`
	// Env has ASAN_OPTIONS and UBSAN_OPTIONS, if NAME.options sets any.
	Env map[string]string `json:"env,omitempty"`
}

// Fuzzer returns the fuzzer with a name.
func (o *Output) Fuzzer(name string) (Fuzzer, bool) {
	for _, fuzzer := range o.Fuzzers {
		if fuzzer.Name == name {
			return fuzzer, true
		}
	}
	return Fuzzer{}, false
}

// Error is a build that ran and failed, or ran into a limit. Any other error of
// Build is the fault of the recipe or of the machine, not of the code.
type Error struct {
	Variant Variant
	Reason  string // such as "exit status 1"
	First   string // the first real error, with its source excerpt
	// Errors has all distinct errors with their notes, in at most 8 KiB, or else
	// the end of the log. Paths in it begin with /src, /work and /out.
	Errors string
	Hint   string // a likely cure, if one is known
	Log    string // its path
}

func (e *Error) Error() string {
	text := "the " + string(e.Variant) + " build failed (" + e.Reason + ")"
	for _, part := range []string{e.First, e.Hint, "The whole log is in " + e.Log} {
		if part != "" {
			text += "\n" + part
		}
	}
	return text
}

// ErrNeedsFullBuild means that a build's compiler calls do not show how to rebuild a harness alone.
var ErrNeedsFullBuild = errors.New("the harness cannot be rebuilt apart from the library")

// Build builds one variant of all the recipe's fuzzers.
func Build(ctx context.Context, recipe Recipe, variant Variant, options Options) (*Output, error) {
	_, err := recipe.checked()
	return nil, errors.Join(err, errors.ErrUnsupported)
}

// Last returns the last build of a variant in a directory, or nil if there is none or it failed.
func Last(dir string, variant Variant) *Output { return nil }

// Rebuild builds a fuzzer of an earlier build again with other code in place of its harness, by
// repeating the recorded calls that compiled and linked it. It only reads the earlier build, so
// many can run at once. The result has that one fuzzer, the earlier Src and Source, and a new
// Work, Out and Log in options.Dir; the fuzzer's Harness is in Work. It is not cached.
func Rebuild(ctx context.Context, base *Output, name string, code []byte, options Options) (*Output, error) {
	return nil, ErrNeedsFullBuild
}
