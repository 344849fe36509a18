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
	headerName  = regexp.MustCompile(`(?i)\.(h|hh|hpp|hxx)$`)
	sourceName  = regexp.MustCompile(`(?i)^[^-].*\.(c|cc|cpp|cxx)$`)
	privateName = regexp.MustCompile(`(?i)priv|internal|impl\b|_p\.h`)
	mangledName = regexp.MustCompile(`\x00_Z[N\d]\w{5}`)
	// Auxiliary matches the paths, below a project's root, of what is no part of its library.
	Auxiliary = regexp.MustCompile(`(?i)(^|/)(lib)?(\w*[_-])?((unit|g)?test(s|ing|suite)?|gmock|examples?|samples?|demos?|bench(marks?)?|fuzz(ing|ers?)?|docs?|contrib)[/_.-]|CMakeFiles/|meson-private/`)
)

// findLibrary looks at what a project's own build has left. It also returns the flags for the libraries that the project needs.
func (j *job) findLibrary(ctx context.Context) (lib *Library, dependencies []string, err error) {
	installed, calls := filepath.Join(j.output.Work, installDir), (&record{Alias: j.alias}).calls(j.dir)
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

func distinct(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words, func(word string) bool {
		defer func() { seen[word] = true }()
		return seen[word]
	})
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
	installs := InstallWords(j.output.Source)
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

var (
	installLine = regexp.MustCompile(`(?im)^\t.*install.*`)
	fileWord    = regexp.MustCompile(`[\w.+-]+`)
)

// Makefile returns the text of the Makefile in a directory, or "".
func Makefile(dir string) string {
	dir = resolved(".", dir)
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if text, err := store.ReadBelow(dir, name, 16); err == nil {
			return store.Text(text)
		}
	}
	return ""
}

// InstallWords returns the words with which the Makefile in a directory installs. Its rule
// is read and not run, because a hand-written one need not heed $DESTDIR.
func InstallWords(dir string) []string {
	return fileWord.FindAllString(strings.Join(installLine.FindAllString(Makefile(dir), -1), "\n"), -1)
}

// values returns the arguments of a flag such as -I, which may be attached to it.
func (c call) values(flag string) (values []string) {
	for i, arg := range c.args {
		if value, found := strings.CutPrefix(arg, flag); found && value != "" {
			values = append(values, value)
		} else if found && i+1 < len(c.args) {
			values = append(values, c.args[i+1])
		}
	}
	return values
}

var newStandard = regexp.MustCompile(`^(c|gnu)\+\+2`)

// compileFlags lets a harness see the headers as the library did: it gets every directory
// that was searched, and the macros that all files had.
func (j *job) compileFlags(calls []call) (flags []string) {
	macros, files := []string(nil), 0
	for _, c := range calls {
		at := slices.IndexFunc(c.args, sourceName.MatchString)
		if at < 0 || !c.compiles() {
			continue
		} else if source := resolved(c.dir, c.args[at]); !isInside(j.dir, source) || j.isAuxiliary(source) {
			continue
		}
		for _, dir := range slices.Concat(c.values("-I"), c.values("-isystem")) {
			if dir = resolved(c.dir, dir); store.IsDir(dir) {
				flags = append(flags, "-I"+dir)
			}
		}
		for _, standard := range c.values("-std=") {
			if newStandard.MatchString(standard) {
				flags = append(flags, "-std="+standard)
			}
		}
		if files++; files == 1 {
			macros = c.values("-D")
		}
		macros = slices.DeleteFunc(macros, func(macro string) bool { return !slices.Contains(c.values("-D"), macro) })
	}
	for _, macro := range macros {
		flags = append(flags, "-D"+macro)
	}
	return flags
}

var (
	foundByCMake = regexp.MustCompile(`(?m)^\w+:FILEPATH=(/.*\.(?:a|so))$`)
	packageLibs  = regexp.MustCompile(`(?m)^Libs(?:\.private)?:(.*)`)
)

// dependencies returns the system's libraries that the project linked, looked up, or lists for pkg-config.
func (j *job) dependencies(calls []call) []string {
	calls = slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.compiles() || !store.Exists(c.output()) })
	for _, match := range foundByCMake.FindAllSubmatch(readInside(j.dir, filepath.Join(j.output.Work, "CMakeCache.txt")), -1) {
		calls = append(calls, call{args: []string{string(match[1])}})
	}
	for _, path := range j.made(regexp.MustCompile(`\.pc$`), filepath.Join(j.output.Work, installDir)) {
		for _, match := range packageLibs.FindAllSubmatch(readInside(j.dir, path), -1) {
			calls = append(calls, call{args: strings.Fields(string(match[1]))})
		}
	}
	isOwn := map[string]bool{}
	eachFile([]string{j.output.Work, j.output.Src}, true, func(_, _ string, d fs.DirEntry) {
		if name := libraryName.FindStringSubmatch(d.Name()); name != nil {
			isOwn["-l"+strings.TrimPrefix(name[1], "lib")] = true
		}
	})
	var flags []string
	for _, c := range calls {
		for _, arg := range c.args {
			path := strings.TrimPrefix(arg, "-L")
			_, inside := store.Below(j.dir, path)
			if strings.HasPrefix(arg, "-l") && !isOwn[arg] && !strings.Contains(arg, "$") ||
				filepath.IsAbs(path) && !inside && store.Exists(path) && (path != arg || libraryName.MatchString(path)) {
				flags = append(flags, arg)
			}
		}
	}
	return slices.Concat([]string{"-Wl,--as-needed"}, distinct(flags), []string{"-Wl,--no-as-needed"})
}
