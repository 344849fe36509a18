package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

// Blank is the one fuzzer of a library's build. It runs nothing, but shows that harnesses
// link, and lets Rebuild put another in its place.
const Blank = "blank"

const (
	blankFile = Blank + "_harness"
	blankText = "#include <stddef.h>\n#include <stdint.h>\n\n%sint " + entryPoint + "(const uint8_t *data, size_t size) { return 0; }\n"
	// installDir is $DESTDIR, below $WORK.
	installDir = "installed"
)

// Library is what a project's own build has made for harnesses to use.
type Library struct {
	// Files are static libraries, and shared ones where there is no static one.
	Files   []string `json:"files"`
	Headers []Header `json:"headers"` // the public ones
	CXX     bool     `json:"cxx,omitempty"`
	// CompileFlags go before a harness's file, and LinkFlags after it.
	CompileFlags []string `json:"compile_flags"`
	LinkFlags    []string `json:"link_flags"`
}

// Header is a file below Output.Src or Output.Work, with the name by which a harness includes it.
type Header struct {
	Path    string `json:"path"`
	Include string `json:"include"`
}

// Names returns the libraries and the headers, for people to read.
func (l *Library) Names() (libraries, headers []string) {
	for _, file := range l.Files {
		libraries = append(libraries, filepath.Base(file))
	}
	for _, h := range l.Headers {
		headers = append(headers, h.Include)
	}
	return libraries, headers
}

// libraryBuild builds a project as it builds itself.
type libraryBuild struct{}

func (libraryBuild) gather(j *job) error {
	return errors.Join(j.tree.add(j.recipe.Source, "."),
		j.tree.addData(blankFile+".c", fmt.Appendf(nil, blankText, "")), j.tree.addData(blankFile+".cc", fmt.Appendf(nil, blankText, `extern "C" `)))
}

func (libraryBuild) build(ctx context.Context, j *job) ([]string, error) {
	env := []string{
		"DESTDIR=" + j.aliased(filepath.Join(j.output.Work, installDir)),
		"CMAKE_POLICY_VERSION_MINIMUM=3.5", // without which CMake 4 refuses old projects
	}
	// The blank harnesses wait elsewhere, or a wildcard would make them a part of the library.
	if err := moveBlanks(j.output.Src, j.dir); err != nil {
		return nil, err
	}
	if err := j.run(ctx, j.output.Source, env, "bash", "-exc", j.recipe.Library); err != nil {
		return nil, err
	}
	if err := moveBlanks(j.dir, j.output.Src); err != nil {
		return nil, err
	}
	lib, dependencies, err := j.findLibrary(ctx)
	if err != nil {
		return nil, err
	}
	source, fuzzer := filepath.Join(j.output.Src, blankFile+".c"), filepath.Join(j.output.Out, Blank)
	if j.output.Library = lib; lib.CXX {
		source += "c"
	}
	// With the whole library in it, a fuzzer's coverage shows what it does not reach.
	lib.LinkFlags = slices.Concat([]string{"-Wl,--whole-archive"}, lib.Files, []string{"-Wl,--no-whole-archive"}, dependencies)
	err = j.link(ctx, lib, source, fuzzer, j.recipe.HarnessFlags)
	if failure := new(Error); errors.As(err, &failure) {
		asNeeded := slices.Concat([]string{"-Wl,--start-group"}, lib.Files, []string{"-Wl,--end-group"}, dependencies)
		if len(lib.Files) > 1 { // one may hold another, as a C++ library does the C one
			lib.LinkFlags = slices.Concat([]string{"-Wl,--whole-archive", slices.MaxFunc(lib.Files, bySize), "-Wl,--no-whole-archive"}, asNeeded)
			err = j.link(ctx, lib, source, fuzzer, j.recipe.HarnessFlags)
		}
		if errors.As(err, new(*Error)) {
			lib.LinkFlags = asNeeded
			err = j.link(ctx, lib, source, fuzzer, j.recipe.HarnessFlags)
		}
		if err == nil {
			j.notef("harnesses get only the parts of the library that they call, since the whole does not link (%s); "+
				"if it needs another library, name that under the build's key harness_flags", failure.Cause())
		}
	}
	return []string{fuzzer}, err
}

func moveBlanks(from, to string) (err error) {
	for _, name := range []string{blankFile + ".c", blankFile + ".cc"} {
		err = errors.Join(err, os.Rename(filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

// link makes a fuzzer of a harness and a library. Rebuild can repeat the call.
func (j *job) link(ctx context.Context, lib *Library, source, fuzzer string, flags []string) error {
	compiler := []string{filepath.Join(j.dir, toolsDir, "bin", "clang")}
	if !strings.EqualFold(filepath.Ext(source), ".c") {
		compiler = []string{compiler[0] + "++", "-std=gnu++17"}
	}
	own := slices.DeleteFunc(slices.Clone(lib.CompileFlags), func(flag string) bool { return len(compiler) == 1 && strings.HasPrefix(flag, "-std=") })
	return j.run(ctx, j.output.Work, nil, slices.Concat(compiler, own, []string{source}, lib.LinkFlags, flags, []string{engineFlag, "-o", fuzzer})...)
}

// linked builds one harness against a library's build, which it only reads.
type linked struct {
	*config.Harness
	base *Output
}

// libraryOf returns the recipe of the library that a recipe links a harness against.
func libraryOf(r Recipe) Recipe {
	r.Link = nil
	return r
}

func (l linked) gather(j *job) error {
	home := filepath.Dir(l.base.Out)
	last, err := readRecord(home)
	if last == nil {
		return errors.Join(err, fmt.Errorf("the library's build in %s is gone: build again", home))
	}
	j.extraInputs, j.read, j.base = last.Settings+last.Inputs, []string{home}, l.base
	j.options.Contained = j.options.Contained || l.Contained
	j.output.Contained = j.options.Contained
	j.options.Started = nil // it takes a moment
	return j.tree.add(l.File, filepath.Base(l.File))
}

func (l linked) build(ctx context.Context, j *job) ([]string, error) {
	// It finds what lies beside it in the library's copy, so that no header is there twice.
	flags := slices.Concat(j.recipe.HarnessFlags, l.Flags)
	if relative, ok := store.Below(j.recipe.Source, filepath.Dir(l.File)); ok {
		flags = append(flags, "-iquote", filepath.Join(l.base.Source, relative))
	} else {
		flags = append(flags, "-iquote", filepath.Dir(l.File))
	}
	fuzzer := filepath.Join(j.output.Out, l.Name)
	return []string{fuzzer}, j.link(ctx, l.base.Library, filepath.Join(j.output.Src, filepath.Base(l.File)), fuzzer, flags)
}

// withoutHarnesses returns the tree less what only a library's harnesses depend on, so that work on those never builds the library again.
func (j *job) withoutHarnesses() *tree {
	own := map[string]bool{}
	for _, h := range j.recipe.Harnesses {
		file, _ := filepath.Rel(j.recipe.Source, h.File)
		own[file] = true
		for _, suffix := range append([]string{".dict", ".options"}, seedDirectories...) {
			own[filepath.Join(filepath.Dir(file), h.Name+suffix)] = true
		}
	}
	rest := &tree{entries: map[string]entry{}}
	for path, e := range j.tree.entries {
		if !e.mode.IsDir() && !own[path] && !own[filepath.Dir(path)] {
			rest.entries[path] = e
		}
	}
	return rest
}

// bySize compares two files. One that is gone will fail to link.
func bySize(a, b string) int {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	if firstErr != nil || secondErr != nil {
		return 0
	}
	return int(first.Size() - second.Size())
}
