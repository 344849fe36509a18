package builder

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/dwarf"
	"debug/elf"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

const entryPoint = "LLVMFuzzerTestOneInput"

// seedDirectories are what follows a fuzzer's name in those of its seed directories.
var seedDirectories = []string{"_seed_corpus", "_inputs"}

// Scan returns the fuzzers in an $OUT of OSS-Fuzz's layout. It follows no link out of it.
// They have a Harness only if prefix is a directory that has the container's /src in it.
func Scan(out, prefix string) ([]Fuzzer, error) {
	out, err := store.RealPath(out)
	if err != nil {
		return nil, err
	}
	src := ""
	if prefix != "" {
		src = filepath.Join(resolved(".", prefix), "src")
	}
	var fuzzers []Fuzzer
	j, libraries := job{dir: out}, sharedLibraries(out)
	for _, path := range findFuzzers(false, out) {
		fuzzer := Fuzzer{Name: filepath.Base(path), Path: path, Objects: loadedLibraries(path, libraries)}
		if compiled := compiledHarness(path); src != "" && isInside(src, filepath.Join(prefix, compiled)) {
			fuzzer.Harness = filepath.Join(prefix, compiled)
		}
		fuzzers = append(fuzzers, j.withCompanions(fuzzer))
	}
	return append(fuzzers, j.jazzerFuzzers(out, src)...), nil
}

// isInside reports whether a path leads to a file or a directory inside a directory.
func isInside(dir, path string) bool {
	path, err := filepath.EvalSymlinks(path)
	if _, inside := store.Below(dir, path); err != nil || !inside {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && (info.IsDir() || info.Mode().IsRegular())
}

// leadsOut reports whether anything below a path is a link out of a directory, by which a build could have any file read.
func leadsOut(dir, path string) bool {
	return filepath.WalkDir(resolved("", path), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type()&fs.ModeSymlink != 0 && !isInside(dir, path) {
			return fs.ErrPermission
		}
		return err
	}) != nil
}

// readInside returns up to 16 MiB of a file that a build left in a directory.
func readInside(dir, path string) []byte {
	if !isInside(dir, path) {
		return nil
	}
	data, _ := store.ReadPrefix(path, 16<<20)
	return data
}

// eachFile visits what is not a directory, and follows no link.
func eachFile(dirs []string, deep bool, visit func(dir, path string, d fs.DirEntry)) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				visit(dir, path, d)
			} else if path != dir && (!deep || d.Name() == "CMakeFiles") {
				return fs.SkipDir
			}
			return nil
		})
	}
}

// findFuzzers returns the fuzzers in directories. A deep search passes over those that came with the sources.
func findFuzzers(deep bool, dirs ...string) (paths []string) {
	eachFile(dirs, deep, func(_, path string, d fs.DirEntry) {
		if info, err := d.Info(); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 && (!deep || !info.ModTime().Equal(longAgo)) && isFuzzer(path) {
			paths = append(paths, path)
		}
	})
	return paths
}

// inspect gives a function the ELF file at a path, if it is one. Package elf may panic on a damaged file.
func inspect(path string, use func(*elf.File)) {
	defer func() { _ = recover() }()
	if f, err := elf.Open(path); err == nil {
		defer func() { _ = f.Close() }()
		use(f)
	}
}

func isFuzzer(path string) (is bool) {
	inspect(path, func(f *elf.File) {
		if f.Type != elf.ET_EXEC && f.Section(".interp") == nil {
			return
		}
		_, is = entryAddress(f)
		if text := f.Section(".rodata"); !is && f.Section(".symtab") == nil && text != nil { // stripped
			data, _ := text.Data()
			is = bytes.Contains(data, []byte("libFuzzer")) || bytes.Contains(data, []byte(entryPoint))
		}
	})
	return is && !strings.HasPrefix(filepath.Base(path), "afl-") && !strings.HasPrefix(filepath.Base(path), "jazzer_")
}

func entryAddress(f *elf.File) (uint64, bool) {
	symbols, _ := f.Symbols()
	for _, symbol := range symbols {
		if symbol.Name == entryPoint && symbol.Section != elf.SHN_UNDEF {
			return symbol.Value, true
		}
	}
	return 0, false
}

// compiledHarness returns the source file whose compilation gave a fuzzer its entry point, or "".
func compiledHarness(fuzzer string) (path string) {
	inspect(fuzzer, func(f *elf.File) {
		address, _ := entryAddress(f)
		data, err := f.DWARF()
		if err != nil {
			return
		}
		if unit, err := data.Reader().SeekPC(address); err == nil {
			dir, _ := unit.Val(dwarf.AttrCompDir).(string)
			name, _ := unit.Val(dwarf.AttrName).(string)
			path = resolved(dir, name)
		}
	})
	return path
}

// resolved returns a path, which may be relative to a directory, without symbolic links if it exists.
func resolved(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return filepath.Clean(path)
}

// harnessOf returns a fuzzer's harness among the build's inputs, also if the build compiled a copy of it.
func (j *job) harnessOf(fuzzer string) string {
	if j.base != nil {
		return j.recipe.Link.File
	}
	compiled := compiledHarness(fuzzer)
	if j.recipe.Helper != "" {
		compiled = filepath.Join(j.dir, compiled) // from /src
	}
	if relative, _ := store.Below(j.output.Src, compiled); j.tree.entries[relative].mode != 0 && isInside(j.output.Src, compiled) {
		return compiled
	}
	if data := readInside(j.dir, compiled); data != nil {
		sum := sha256.Sum256(data)
		for _, path := range j.tree.paths() {
			if original := filepath.Join(j.output.Src, path); j.tree.entries[path].sum == sum && isInside(j.output.Src, original) {
				return original
			}
		}
	}
	return ""
}

// sharedLibraries returns a build's shared libraries by name; the first of a name counts.
func sharedLibraries(dirs ...string) map[string]string {
	libraries := map[string]string{}
	eachFile(dirs, true, func(dir, path string, d fs.DirEntry) {
		if libraries[d.Name()] == "" && strings.Contains(d.Name(), ".so") && isInside(dir, path) {
			libraries[d.Name()] = path
		}
	})
	return libraries
}

func loadedLibraries(program string, libraries map[string]string) []string {
	loaded := []string{program}
	for i := 0; i < len(loaded); i++ {
		inspect(loaded[i], func(f *elf.File) {
			names, _ := f.ImportedLibraries()
			for _, name := range names {
				if path := libraries[filepath.Base(name)]; path != "" && !slices.Contains(loaded, path) {
					loaded = append(loaded, path)
				}
			}
		})
	}
	return append([]string(nil), loaded[1:]...)
}

// companions returns the files or directories of a name that lie beside a fuzzer, and for a project's
// own build also the originals anywhere in its sources, where seeds can be added without a build.
func (j *job) companions(fuzzer Fuzzer, name string) (paths []string) {
	if j.base != nil {
		if path := filepath.Join(filepath.Dir(j.recipe.Link.File), name); store.Exists(path) {
			paths = append(paths, path)
		}
	} else if j.recipe.System != config.OSSFuzz {
		for path, e := range j.tree.entries {
			if filepath.Base(path) == name {
				paths = append(paths, cmp.Or(e.from, filepath.Join(j.output.Src, path)))
			}
		}
		slices.Sort(paths)
	}
	beside := filepath.Join(filepath.Dir(fuzzer.Path), name)
	relative, _ := store.Below(j.output.Src, beside)
	if _, copied := j.tree.entries[relative]; !copied && isInside(j.dir, beside) && (!j.options.Contained || !leadsOut(j.dir, beside)) {
		paths = append(paths, beside)
	}
	return paths
}

// withCompanions returns a fuzzer with its seeds, its dictionary and its options.
func (j *job) withCompanions(f Fuzzer) Fuzzer {
	f.Seeds, f.Dict, f.Args, f.Env = j.companions(f, f.Name+"_seed_corpus.zip"), "", nil, nil
	for _, suffix := range seedDirectories {
		f.Seeds = append(f.Seeds, j.companions(f, f.Name+suffix)...)
	}
	f.Seeds = append(f.Seeds, j.ownSeeds(f)...)
	dict := f.Name + ".dict"
	if paths := j.companions(f, f.Name+".options"); len(paths) > 0 {
		path := resolved("", paths[0])
		options := parseOptions(readInside(filepath.Dir(path), path))
		f.Args, f.Env, dict = options.Args, options.Env, cmp.Or(options.Dict, dict)
	}
	if paths := j.companions(f, dict); len(paths) > 0 {
		f.Dict = paths[0]
	} else if dict != f.Name+".dict" {
		j.notef("%s.options names the dictionary %s, which the build lacks: put it beside the fuzzer, or correct the name", f.Name, dict)
	}
	return f
}

var optionLine = regexp.MustCompile(`^(\w+)\s*[=:]\s*([^\x00]*)$`)

// parseOptions returns the Args, the Env and the name of the Dict in an OSS-Fuzz NAME.options file.
func parseOptions(data []byte) (options Fuzzer) {
	section := ""
	for line := range strings.Lines(store.Text(data)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			section = strings.ToLower(strings.Trim(line, "[] "))
		}
		match := optionLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		switch key, value := strings.ToLower(match[1]), match[2]; {
		case section == "libfuzzer" && key == "dict":
			options.Dict = value
		case section == "libfuzzer":
			options.Args = append(options.Args, "-"+key+"="+value)
		case section == "asan" || section == "ubsan":
			name := strings.ToUpper(section) + "_OPTIONS"
			if options.Env == nil {
				options.Env = map[string]string{}
			}
			options.Env[name] = strings.TrimPrefix(options.Env[name]+":"+key+"="+value, ":")
		}
	}
	return options
}
