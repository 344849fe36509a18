// Package harness decides, by building and running it, whether a new harness is worth
// having. It also finds the functions that want one, and makes targets of the winners.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/project"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// DefaultRunTime is how long each harness is fuzzed.
const DefaultRunTime = 30 * time.Second

// Options say how harnesses are tried. The existing ones get the same.
type Options struct {
	RunTime   time.Duration // default: DefaultRunTime
	Runs      int           // if not 0, fuzzing also ends after this many inputs
	Jobs      int           // how many harnesses are fuzzed, and files compiled, at once; default: one per core
	NoSandbox bool
	// BuildOnly is for those who only read the project: no harness is fuzzed, so the gate can neither judge nor rank.
	BuildOnly bool
	// Seeds are files and directories of inputs that every new harness starts from.
	Seeds []string
	// Build, if set, stands in for builder.Build, for builds that are made elsewhere. Its
	// error is a *builder.Error for a build that failed, and wraps errors.ErrUnsupported for
	// a variant that it cannot make. Only builder.LibFuzzer is a must, and of its output only
	// Out and Fuzzers. The checks that need more are then listed in Verdict.Unchecked.
	Build func(context.Context, builder.Recipe, builder.Variant, builder.Options) (*builder.Output, error)
	// Notify, if set, is told of slow steps. It may be called from any goroutine.
	Notify project.Notifier

	timeout time.Duration // for one input; tests shorten it
}

// Gate judges new harnesses for one project. It is safe for concurrent use, and
// several processes may have one for the same project.
type Gate struct {
	project Project
	options Options
	dir     string
	// The builds of the unchanged project. Without coverage, noCoverage says why.
	fuzzing, coverage *builder.Output
	noCoverage        error
	baseline          baseline
	existing          []existing
	// rebuilt has the variants and names of the fuzzers for which rebuildsAlone has held.
	rebuilt sync.Map
	graph   callGraph
}

// Open builds the project as it is, and measures its harnesses unless that has been done with these options.
func Open(ctx context.Context, p Project, options Options) (_ *Gate, err error) {
	for _, dir := range []string{p.Recipe.Project, p.Recipe.Source} {
		if dir != "" && !store.IsDir(dir) {
			return nil, fmt.Errorf("%s is not a directory: correct the path of the project or of its sources", dir)
		}
	}
	if !options.NoSandbox { // the builds and the baseline may be there already
		if _, err := sandbox.Check(); err != nil {
			return nil, err
		}
	}
	options.RunTime, options.timeout = cmp.Or(options.RunTime, DefaultRunTime), cmp.Or(options.timeout, inputTimeout)
	options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
	// Undefined behaviour, which most libraries have some of, would end the short runs early.
	p.Recipe.Sanitizers = []string{"address"}
	g := &Gate{project: p, options: options, dir: filepath.Join(p.StateDir, "harness", plainName(p.Name))}
	if err := errors.Join(project.MakeStateDir(p.StateDir), os.MkdirAll(g.dir, 0o777)); err != nil {
		return nil, err
	}
	g.sweep()
	original := func(variant builder.Variant) (*builder.Output, error) {
		return g.build(ctx, p.Recipe, variant, builder.Options{Dir: filepath.Join(g.dir, "original"), Started: func(log string) {
			g.options.Notify.Notef("Building %s as it is, for %s (log: %s)", p.Name, variant, project.ShortPath(log))
		}})
	}
	if g.fuzzing, err = original(builder.LibFuzzer); err != nil {
		return nil, err
	}
	if g.coverage, err = original(builder.Coverage); errors.Is(err, errors.ErrUnsupported) {
		g.coverage, g.noCoverage = nil, err
		return g, nil
	} else if err != nil {
		return nil, err
	} else if options.BuildOnly {
		return g, nil
	}
	if err := g.loadBaseline(ctx); err != nil {
		return nil, err
	}
	return g, g.addAdopted(ctx)
}

func (g *Gate) build(ctx context.Context, recipe builder.Recipe, variant builder.Variant, options builder.Options) (*builder.Output, error) {
	if options.NoSandbox, options.Jobs = g.options.NoSandbox, g.options.Jobs; g.options.Build != nil {
		return g.options.Build(ctx, recipe, variant, options)
	}
	return builder.Build(ctx, recipe, variant, options)
}

// scratch returns a new directory for builds and corpora, and the function that removes it.
func (g *Gate) scratch() (string, func(), error) {
	dir, err := os.MkdirTemp(g.dir, "try-")
	if err != nil {
		return "", nil, err
	}
	return dir, func() { _ = os.RemoveAll(dir) }, nil
}

// sweep removes the scratch directories that killed commands left. A recent one may be in use.
func (g *Gate) sweep() {
	entries, _ := os.ReadDir(g.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "try-") && time.Since(info.ModTime()) > 48*time.Hour {
			_ = os.RemoveAll(filepath.Join(g.dir, entry.Name()))
		}
	}
}

// Base returns the build of the unchanged project. Its sources may be read, not changed.
func (g *Gate) Base() *builder.Output { return cmp.Or(g.coverage, g.fuzzing) }

// Recipe returns how the project is built.
func (g *Gate) Recipe() builder.Recipe { return g.project.Recipe }

// Lines returns how many of the library's lines the existing harnesses cover, and how many they link.
func (g *Gate) Lines() (covered, total int) { return len(g.baseline.covered), len(g.baseline.all) }

// Fuzzer returns the existing fuzzer that a benchmark file names, with its Harness set.
func (g *Gate) Fuzzer(file *benchmark.File) (builder.Fuzzer, error) {
	base := g.Base()
	path := filepath.Join(base.Src, strings.TrimPrefix(filepath.Clean("/"+file.TargetPath), "/src"))
	fuzzer, found := base.Fuzzer(file.TargetName)
	if at := slices.IndexFunc(base.Fuzzers, func(f builder.Fuzzer) bool { return f.Harness == path }); !found && at >= 0 {
		fuzzer, found = base.Fuzzers[at], true
	}
	if !found {
		return fuzzer, fmt.Errorf("the build of %s makes no fuzzer %s, only %s: correct target_name and target_path",
			g.project.Name, file.TargetName, strings.Join(builder.Names(base.Fuzzers), ", "))
	}
	if fuzzer.Harness == "" {
		return fuzzer, errNoHarness(fuzzer.Name)
	}
	return fuzzer, nil
}

func errNoHarness(name string) error {
	return fmt.Errorf("the source of the fuzzer %s is not among the project's files: build it with debug information from a file that the build does not generate", name)
}

// below is store.Below, with "" for a path that is outside. A build may leave either argument empty, for one that it does not know.
func below(dir, path string) string {
	if relative, inside := store.Below(dir, path); inside && dir != "" && path != "" {
		return relative
	}
	return ""
}

// contentOf reads a source file or a log in a directory that untrusted code has written to.
// It is nil for whatever is not a plain file there, and its error is the machine's.
func contentOf(dir, name string) ([]byte, error) {
	data, err := store.ReadBelow(dir, name, 256)
	if !IsMachineFault(err) {
		err = nil
	}
	return data, err
}

// contentsOf returns the contentOf a file in the original and in a changed copy.
func contentsOf(original, changed, name string) (want, got []byte, err error) {
	if want, err = contentOf(original, name); err == nil {
		got, err = contentOf(changed, name)
	}
	return want, got, err
}
