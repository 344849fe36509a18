package builder

import (
	"cmp"
	"context"
	"crypto/sha256"
	"debug/elf"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/store"
)

var (
	libraryName = regexp.MustCompile(`^(.+)\.(a|so(\.\d+)*)$`)
	headerName  = regexp.MustCompile(`(?i)\.(h|hh|hpp|hxx|h\+\+)$`)
	privateName = regexp.MustCompile(`(?i)priv|internal|impl\b|_p\.h`)
	mangledName = regexp.MustCompile(`\x00_Z[N\d]\w{5}`)
	// Auxiliary matches the paths, below a project's root, of what is no part of its library.
	Auxiliary = regexp.MustCompile(`(?i)(^|/)(lib)?(\w*[_-])?(((unit|g)?test(s|ing|suite)?|gmock|examples?|demos?|bench(marks?)?|fuzz(ing|ers?)?)[/_.-]|(samples?|docs?|contrib)/)|CMakeFiles/|meson-private/`)
)

// findLibrary looks at what a project's own build has left. It also returns the flags for the libraries that the project needs.
func (j *job) findLibrary(ctx context.Context) (lib *Library, dependencies []string, err error) {
	installed, calls := filepath.Join(j.output.Work, installDir), recordedCalls(j.dir, j.alias)
	slices.Reverse(calls)
	lib = &Library{Files: preferStatic(j.made(libraryName, installed))}
	if lib.Files == nil {
		lib.Files = preferStatic(j.made(libraryName, j.output.Work, j.output.Src, j.output.Out))
	}
	if lib.Files == nil {
		if lib.Files, err = j.archiveObjects(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, file := range lib.Files {
		start, _ := store.ReadPrefix(file, 1<<20) // which has the names of its symbols
		if lib.CXX = lib.CXX || mangledName.Match(start); filepath.Ext(file) != ".a" {
			dependencies = append(dependencies, "-Xlinker", "-rpath", "-Xlinker", filepath.Dir(file))
		}
	}
	var includes []string
	if lib.Headers, includes = j.installedHeaders(installed); lib.Headers == nil {
		lib.Headers = j.likelyHeaders()
	}
	for _, h := range lib.Headers {
		lib.CompileFlags = append(lib.CompileFlags, "-I"+filepath.Clean(strings.TrimSuffix(h.Path, h.Include)))
	}
	lib.CompileFlags = distinct(slices.Concat(lib.CompileFlags, j.compileFlags(calls), includes))
	return lib, append(dependencies, j.dependencies(calls)...), nil
}

// isAuxiliary is Auxiliary for a path in the job's directory.
func (j *job) isAuxiliary(path string) bool {
	relative, _ := store.Below(j.dir, path)
	return Auxiliary.MatchString(relative)
}

// made returns the plain files with some names that the build has made, other than for its tests.
func (j *job) made(name *regexp.Regexp, dirs ...string) (paths []string) {
	eachFile(dirs, true, func(_, path string, d fs.DirEntry) {
		if info, err := d.Info(); err == nil && info.Mode().IsRegular() && name.MatchString(d.Name()) && !info.ModTime().Equal(longAgo) {
			paths = append(paths, path)
		}
	})
	if own := slices.DeleteFunc(slices.Clone(paths), j.isAuxiliary); len(own) > 0 {
		return own
	}
	return paths
}

// preferStatic returns one file of each library.
func preferStatic(files []string) []string {
	byName := map[string]string{}
	for _, file := range files {
		name := libraryName.FindStringSubmatch(filepath.Base(file))
		if known := byName[name[1]]; known == "" || name[2] == "a" && filepath.Ext(known) != ".a" {
			byName[name[1]] = file
		}
	}
	return slices.Sorted(maps.Values(byName))
}

// archiveObjects makes a library for a project that builds only programs, or only objects.
func (j *job) archiveObjects(ctx context.Context) ([]string, error) {
	objects := slices.DeleteFunc(j.made(regexp.MustCompile(`\.o$`), j.output.Work, j.output.Src), func(path string) (hasMain bool) {
		inspect(path, func(f *elf.File) {
			symbols, _ := f.Symbols()
			hasMain = slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "main" || s.Name == entryPoint })
		})
		return hasMain
	})
	if len(objects) == 0 {
		const hint = "The commands under the build's key library must leave a static or shared library, or object files, in $SRC, $WORK or $DESTDIR."
		return nil, &Error{Variant: j.output.Variant, Reason: "it made no library", Errors: hint, Hint: hint, Log: j.output.Log}
	}
	archive := filepath.Join(j.output.Work, "objects.a")
	return []string{archive}, j.run(ctx, j.output.Work, nil, append([]string{"ar", "qcs", archive}, objects...)...)
}

// installedHeaders returns the originals of the installed headers, since coverage has to name a
// header by one path, and the flags for the installed ones.
func (j *job) installedHeaders(installed string) (headers []Header, flags []string) {
	originals := map[[sha256.Size]byte]string{}
	eachFile([]string{j.output.Work, j.output.Src}, true, func(dir, path string, d fs.DirEntry) {
		if _, isCopy := store.Below(installed, path); !isCopy && d.Type().IsRegular() && headerName.MatchString(path) {
			originals[sha256.Sum256(append(readInside(dir, path), d.Name()...))] = path
		}
	})
	eachFile([]string{installed}, true, func(dir, path string, d fs.DirEntry) {
		root, name, found := strings.Cut(strings.TrimPrefix(path, dir), "/include/")
		if !found || !d.Type().IsRegular() || !headerName.MatchString(name) {
			return
		}
		h := Header{cmp.Or(originals[sha256.Sum256(append(readInside(dir, path), d.Name()...))], path), name}
		for !strings.HasSuffix(h.Path, "/"+h.Include) {
			_, h.Include, _ = strings.Cut(h.Include, "/")
		}
		headers, flags = append(headers, h), append(flags, "-I"+dir+root+"/include")
	})
	return headers, flags
}

// likelyHeaders guesses the public headers of a project that installs none.
func (j *job) likelyHeaders() (headers []Header) {
	installs := installWords(j.output.Source)
	all := slices.DeleteFunc(j.tree.paths(), func(path string) bool {
		return !headerName.MatchString(path) || Auxiliary.MatchString(path) || !isInside(j.output.Src, filepath.Join(j.output.Src, path))
	})
	for _, isPublic := range []func(string) bool{
		func(path string) bool { return slices.Contains(installs, filepath.Base(path)) },
		func(path string) bool { return strings.Contains("/"+path, "/include/") },
		func(path string) bool { return !privateName.MatchString(path) },
	} {
		for _, path := range all {
			if _, name, found := strings.Cut("/"+path, "/include/"); isPublic(path) {
				headers = append(headers, Header{filepath.Join(j.output.Src, path), map[bool]string{true: name, false: filepath.Base(path)}[found]})
			}
		}
		if headers != nil {
			break
		}
	}
	return headers
}
