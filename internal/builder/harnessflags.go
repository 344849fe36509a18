package builder

// A harness's flags come from the calls of the compiler that the library's build has made.

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/store"
)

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

var (
	sourceName  = regexp.MustCompile(`(?i)^[^-].*\.(c|cc|cpp|cxx)$`)
	newStandard = regexp.MustCompile(`^(c|gnu)\+\+2`)
)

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

func distinct(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words, func(word string) bool {
		defer func() { seen[word] = true }()
		return seen[word]
	})
}
