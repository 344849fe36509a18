// Package builder builds a project's fuzzers: with CMake, with any command, from an OSS-Fuzz
// project directory, or against the library that its own build makes. It works on a private copy of the sources.
package builder

import (
	"context"
	"path/filepath"
	"time"

	"branchflip/internal/config"
	"branchflip/internal/store"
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
	// Library is set for a library's own build, whose one fuzzer is Blank.
	Library *Library `json:"library,omitempty"`
	Cached  bool     `json:"cached"` // nothing had to be done
	// Contained is true if the build was, which makes all its files untrusted.
	Contained bool `json:"contained,omitempty"`
}

// Fuzzer is one built harness.
type Fuzzer struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Runtime, Class and Classpath are a target's keys of those names, for a fuzzer that is no native program.
	Runtime   string   `json:"runtime,omitempty"`
	Class     string   `json:"class,omitempty"`
	Classpath []string `json:"classpath,omitempty"`
	// Harness is the file below Output.Src that defines its entry point, if that is known, or the user's own that was linked against a library.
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

// Names returns the names of some fuzzers.
func Names(fuzzers []Fuzzer) (names []string) {
	for _, fuzzer := range fuzzers {
		names = append(names, fuzzer.Name)
	}
	return names
}

// method is what differs between the ways to build.
type method interface {
	// gather adds the build's inputs to the job's tree, and says where in it the sources are.
	gather(j *job) error
	// build runs in the finished copy, and returns the fuzzers' paths.
	build(ctx context.Context, j *job) ([]string, error)
}

// Build builds one variant of all the recipe's fuzzers.
func Build(ctx context.Context, recipe Recipe, variant Variant, options Options) (*Output, error) {
	recipe, err := checked(recipe)
	if err != nil {
		return nil, err
	}
	how := methodOf(recipe)
	if recipe.Link != nil {
		libraryOptions := options
		libraryOptions.Dir = recipe.Link.LibraryDir
		base, err := Build(ctx, libraryOf(recipe), variant, libraryOptions)
		if err != nil {
			return nil, err
		}
		how = linked{recipe.Link, base}
	}
	j, err := newJob(recipe, variant, options)
	if err != nil {
		return nil, err
	}
	unlock, err := store.Lock(ctx, j.options.Dir)
	if err != nil {
		return nil, err
	}
	defer unlock()

	last, err := readRecord(j.dir)
	if options.Clean {
		last = nil
	} else if err != nil {
		return nil, err
	}
	if err := j.plan(ctx, how, last); err != nil {
		return nil, err
	}
	if last != nil && last.upToDate(j) {
		return j.reuse(last)
	}

	// CMake knows what depends on what. A script or a Makefile may not, so it starts afresh.
	incremental := (recipe.System == config.CMake || j.ecosystem != nil && j.ecosystem.incremental) &&
		last != nil && last.Settings == j.settings() && !j.options.Contained
	notes := j.output.Notes
	paths, err := j.build(ctx, how, incremental)
	if err == nil && !j.atomic && store.Exists(filepath.Join(j.dir, callsDir, threadsFile)) {
		j.output.Notes = notes
		j.countAtomically()
		paths, err = j.build(ctx, how, false)
	}
	if err != nil {
		return nil, err
	}
	if j.atomic {
		j.notef("this code starts threads, so its coverage variant counts atomically, which is slower")
	}
	return j.finish(paths)
}

func (j *job) build(ctx context.Context, how method, incremental bool) ([]string, error) {
	if err := j.prepare(incremental); err != nil {
		return nil, err
	}
	defer j.close()
	return how.build(ctx, j)
}

// Outdated reports whether a variant has been built in a directory, and Build would now build it again.
func Outdated(ctx context.Context, recipe Recipe, variant Variant, dir string) bool {
	last, _ := readRecord(filepath.Join(dir, string(variant)))
	recipe, err := checked(recipe)
	if last == nil || err != nil {
		return false
	}
	how := methodOf(recipe)
	if link := recipe.Link; link != nil {
		base := Last(link.LibraryDir, variant)
		if how = (linked{link, base}); base == nil || Outdated(ctx, libraryOf(recipe), variant, link.LibraryDir) {
			return true
		}
	}
	j, err := newJob(recipe, variant, Options{Dir: dir})
	return err == nil && j.plan(ctx, how, last) == nil && !last.upToDate(j)
}

// plan finds the job's inputs and its compiler. last may be nil.
func (j *job) plan(ctx context.Context, how method, last *record) (err error) {
	if err := how.gather(j); err != nil {
		return err
	}
	if err = j.addOverlays(); err == nil && j.ecosystem != nil {
		j.compiler, err = j.ecosystem.find(ctx, j.recipe, j.output.Variant)
	} else if err == nil && j.jazzer {
		j.compiler, err = findJavac(j.output.Variant)
	} else if err == nil && j.recipe.Helper == "" {
		j.compiler, err = findCompiler(ctx, j.recipe, j.output.Variant)
		if last != nil && last.Atomic {
			j.countAtomically()
		}
	}
	return err
}

func methodOf(r Recipe) method {
	switch {
	case ecosystems[r.System] != nil:
		return foreign{ecosystems[r.System]}
	case r.Helper != "":
		return &docker{}
	case r.System == config.OSSFuzz:
		return &ossFuzz{}
	case r.System == config.Command:
		return command{}
	case r.System == config.Library:
		return libraryBuild{}
	}
	return cmake{}
}

// command builds with a line of shell.
type command struct{}

func (command) gather(j *job) error { return j.tree.add(j.recipe.Source, ".") }

func (command) build(ctx context.Context, j *job) ([]string, error) {
	if err := j.run(ctx, j.output.Source, nil, "bash", "-ec", j.recipe.Command); err != nil {
		return nil, err
	}
	return findFuzzers(true, j.output.Out, j.output.Work, j.output.Src), nil
}
