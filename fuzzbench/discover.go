package fuzzbench

import (
	"archive/zip"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/store"
	"branchflip/llvmcov"
	"branchflip/questions"
)

// tree is an unpacked coverage build.
type tree struct {
	root  *os.Root
	names []string // of its files and links
}

func (t tree) path(name string) string { return filepath.Join(t.root.Name(), name) }

// binary is what matters here about an ELF file.
type binary struct {
	executable, instrumented bool
	needed, searchPath       []string
}

// inspect reports false for a file that is not x86-64 ELF.
func (t tree) inspect(name string) (b binary, ok bool) {
	defer func() { ok = recover() == nil && ok }() // debug/elf may panic on a damaged file
	file, err := elf.Open(t.path(name))
	if err != nil {
		return b, false
	}
	defer func() { _ = file.Close() }()
	b.executable = file.Type == elf.ET_EXEC || interpreter(file) != ""
	b.instrumented = file.Section("__llvm_covmap") != nil
	b.needed, _ = file.DynString(elf.DT_NEEDED)
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := file.DynString(tag)
		for _, list := range lists {
			for _, dir := range filepath.SplitList(list) {
				dir = strings.NewReplacer("${ORIGIN}", ".", "$ORIGIN", ".").Replace(dir)
				b.searchPath = append(b.searchPath, locate(path.Dir(name), dir))
			}
		}
	}
	return b, file.Machine == elf.EM_X86_64
}

func (t tree) findProgram(wanted, benchmark string) (string, error) {
	var programs []string
	for _, name := range t.names {
		if strings.Contains(name, "/") && name != path.Clean(wanted) {
			continue
		}
		if b, ok := t.inspect(name); ok && b.executable {
			programs = append(programs, name)
		}
	}
	slices.Sort(programs)
	chosen := path.Clean(wanted)
	if wanted == "" {
		// A harness may be plain, with all the instrumented code in a library.
		if mapped := slices.DeleteFunc(slices.Clone(programs), t.lacksMapping); len(mapped) > 0 {
			programs = mapped
		}
		chosen = mentioned(programs, benchmark)
	}
	switch {
	case slices.Contains(programs, chosen):
		return chosen, t.root.Chmod(chosen, 0o755)
	case len(programs) == 0:
		return "", errors.New("there is no x86-64 program at its top, where FuzzBench puts the contents of /out; " +
			"if it is elsewhere, give its path in the archive with --program")
	case wanted != "":
		return "", fmt.Errorf("it has no program %s; it has %s", wanted, clip.List(programs, 8))
	}
	return "", fmt.Errorf("it has several programs: choose among %s with --program", clip.List(programs, 8))
}

func (t tree) lacksMapping(name string) bool {
	b, _ := t.inspect(name)
	return !b.instrumented
}

// mentioned picks a program by the benchmark's name, which by custom is
// PROJECT_TARGET or PROJECT_TARGET_COMMIT.
func mentioned(programs []string, benchmark string) (best string) {
	if len(programs) == 1 {
		return programs[0]
	}
	for _, ending := range []func(s, part string) bool{strings.HasSuffix, strings.Contains} {
		for _, name := range programs {
			if ending("_"+benchmark+"_", "_"+name+"_") && len(name) > len(best) {
				best = name
			}
		}
		if best != "" {
			break
		}
	}
	return best
}

// findLibraries follows the program's dependencies through the archive.
func (t tree) findLibraries(b *Build) error {
	byName := map[string][]string{}
	for _, name := range t.names {
		byName[path.Base(name)] = append(byName[path.Base(name)], name)
	}
	home, seen := path.Dir(b.Program), map[string]bool{}
	for queue := []string{b.Program}; len(queue) > 0; queue = queue[1:] {
		user, _ := t.inspect(queue[0])
		for _, needed := range user.needed {
			if seen[needed] {
				continue
			}
			seen[needed] = true
			searched := []string{home, path.Join(home, "lib")} // by package runner
			name := t.chooseLibrary(byName[needed], slices.Concat(user.searchPath, searched))
			switch {
			case name == "":
				if !onThisMachine(needed) {
					b.warnf("%s needs %s, which is neither in the archive nor in this machine's usual places: install it", queue[0], needed)
				}
				continue
			case !t.lacksMapping(name):
				b.Objects = append(b.Objects, name)
			default:
				b.Libraries = append(b.Libraries, name)
				if !slices.Contains(searched, path.Dir(name)) {
					if err := t.linkInto(home, name); err != nil {
						return err
					}
				}
			}
			queue = append(queue, name)
		}
	}
	return nil
}

// chooseLibrary prefers the copy that the loader would have used. A stray plain
// copy, such as a toolchain's C library, does not displace this machine's.
func (t tree) chooseLibrary(copies, searchPath []string) string {
	rank := func(name string) int {
		if i := slices.Index(searchPath, path.Dir(name)); i >= 0 {
			return i
		} else if t.lacksMapping(name) {
			return len(searchPath) + 1
		}
		return len(searchPath)
	}
	copies = slices.DeleteFunc(slices.Clone(copies), func(name string) bool {
		_, ok := t.inspect(name)
		return !ok || rank(name) > len(searchPath) && onThisMachine(path.Base(name))
	})
	if len(copies) == 0 {
		return ""
	}
	return slices.MinFunc(copies, func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}

func onThisMachine(library string) bool {
	dirs := []string{"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/usr/lib", "/usr/local/lib"}
	return slices.ContainsFunc(dirs, func(dir string) bool { return store.Exists(filepath.Join(dir, library)) })
}

// linkInto makes a library visible in a directory, which must be a real one for
// the link to stay inside the tree.
func (t tree) linkInto(dir, library string) error {
	relative, err := filepath.Rel(dir, library)
	if err != nil {
		return err
	}
	link := path.Join(dir, path.Base(library))
	if _, ok := t.inspect(link); ok {
		return nil
	}
	if err := t.root.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return t.root.Symlink(relative, link)
}

// findSources selects the projects, such as src/quickjs/, that the mapping names.
// Files beside them are the benchmark's harness, and count only if that is all.
func (t tree) findSources(b *Build) error {
	modules := []string{t.path(b.Program)}
	for _, object := range b.Objects {
		modules = append(modules, t.path(object))
	}
	program, err := llvmcov.Open(modules...)
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), t.root.Name()+"/", ""))
	}
	mapped := map[string]bool{}
	for _, function := range program.Functions {
		for _, file := range function.Files {
			mapped[file] = true
		}
	}
	var projects, loose, missing []string
	for _, built := range slices.Sorted(maps.Keys(mapped)) {
		present, found := questions.Sources{Prefix: t.root.Name()}.Find(built)
		name, inside := strings.CutPrefix(present, t.root.Name()+"/")
		switch parts := strings.SplitN(name, "/", 3); {
		case !found || !inside:
			missing = append(missing, built)
		case len(parts) == 3:
			projects = append(projects, parts[0]+"/"+parts[1]+"/")
		default:
			loose = append(loose, name)
		}
	}
	b.MappedSources, b.FoundSources = len(mapped), len(mapped)-len(missing)
	if b.FoundSources == 0 {
		return fmt.Errorf("it has none of the sources of %s (%s): pack /src and /work too, as FuzzBench does", b.Program, clip.List(missing, 8))
	}
	if missing = slices.DeleteFunc(missing, func(name string) bool { return strings.HasPrefix(name, "/usr/") }); len(missing) > 0 {
		b.warnf("no questions are asked about sources that the archive lacks: %s", clip.List(missing, 8))
	}
	if len(projects) == 0 {
		projects = loose
	}
	slices.Sort(projects)
	b.Sources = slices.Compact(projects)
	return nil
}

// findCorpus finds the seeds where FuzzBench's runner does.
func (t tree) findCorpus(b *Build) error {
	zipped := strings.TrimSuffix(b.Program, path.Ext(b.Program)) + "_seed_corpus.zip"
	if archive, err := zip.OpenReader(t.path(zipped)); err == nil || errors.Is(err, zip.ErrInsecurePath) {
		if len(archive.File) > 0 {
			b.Corpus = append(b.Corpus, zipped)
		}
		_ = archive.Close() // opened for reading only
	} else if !errors.Is(err, fs.ErrNotExist) {
		b.warnf("%s is left out: %v", zipped, err)
	}
	if entries, _ := os.ReadDir(t.path("seeds")); len(entries) > 0 {
		b.Corpus = append(b.Corpus, "seeds/")
	}
	if len(b.Corpus) > 0 {
		return nil
	}
	b.Corpus = []string{"seeds/"}
	b.warnf("the build has no seeds, so seeds/ holds FuzzBench's default one; add a trial's corpus there, or pass --corpus")
	if err := t.root.MkdirAll("seeds", 0o777); err != nil {
		return err
	}
	return t.root.WriteFile("seeds/default_seed", []byte("hi"), 0o666)
}
