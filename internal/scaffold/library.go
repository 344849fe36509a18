package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/toolchain"
)

// LibraryNext is what to do with a library that has no harness.
const LibraryNext = "have harnesses written and fuzzed with `branchflip auto`, or " + createNext

// libraryPlan builds the sources in a directory as they build themselves.
func libraryPlan(dir string) plan {
	kind, commands := ownBuild(dir)
	root := dir
	if inner := innerRoot(dir); kind == "" && inner != "" {
		root = filepath.Join(dir, inner)
		kind, commands = ownBuild(root)
		commands = "cd " + toolchain.Quote(inner) + "\n" + commands
	} else if kind == "" {
		kind, commands = "plain", compileAll(dir)
	}
	recipe := &builder.Recipe{System: config.Library, Library: commands}
	// A warning that the project's usual compiler does not give is no reason to stop.
	if strings.Contains(cmakeLists(root)+builder.Makefile(root)+textOf(root, "configure.ac"), "-Werror") {
		recipe.Env = map[string]string{"CFLAGS": "-Wno-error", "CXXFLAGS": "-Wno-error"}
	}
	return plan{Result: Result{Kind: kind, Next: LibraryNext}, Build: recipe}
}

// ownBuild returns the kind of build that a directory has, if any, and the commands that make its libraries.
func ownBuild(dir string) (kind, commands string) {
	switch {
	case has(dir, "CMakeLists.txt"):
		return "CMake", `cmake -S . -B "$WORK" -DCMAKE_BUILD_TYPE=None ` + strings.Join(cmakeSwitches(cmakeLists(dir)), " ") +
			"\ncmake --build \"$WORK\"\ncmake --install \"$WORK\"\n"
	case has(dir, "meson.build"):
		return "Meson", "meson setup \"$WORK\" --buildtype=plain --default-library=static --wrap-mode=nodownload -Dwerror=false\nmeson install -C \"$WORK\"\n"
	case has(dir, "configure.ac"):
		if commands = "./configure --disable-shared\nmake\n"; !has(dir, "configure") {
			commands = "autoreconf -fi\n" + commands
		}
		if has(dir, "Makefile.am") { // only Automake's rule is sure to heed $DESTDIR
			commands += "make install\n"
		}
		return "Autotools", commands
	case has(dir, "configure"):
		return "configure", "./configure\nmake\n"
	case builder.Makefile(dir) != "":
		return "Makefile", strings.Join(append([]string{"make"}, makeLibraries(dir)...), " ") + "\n"
	}
	return "", ""
}

// innerRoot returns the name of the one subdirectory with a build, where a repository keeps its project one level down.
func innerRoot(dir string) string {
	entries, _ := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		kind, _ := ownBuild(filepath.Join(dir, entry.Name()))
		return kind == "" || builder.Auxiliary.MatchString(entry.Name()+"/")
	})
	if len(entries) != 1 {
		return ""
	}
	return entries[0].Name()
}

var (
	cmakeOption = regexp.MustCompile(`(?im)^\s*(?:\w*option\s*\(\s*(\w+)\s|\w*set\s*\(\s*(\w+)\s.*\bCACHE\s+BOOL\b).*`)
	offAlready  = regexp.MustCompile(`(?i)\sOFF\s*(\)|CACHE)`)
	notNeeded   = regexp.MustCompile(`(?i)(^|_)(tests?|testing|unittests?|examples?|samples|docs?|documentation|benchmarks?|shared(_libs?)?)$`)
	negated     = regexp.MustCompile(`(?i)(^|_)(no|disable|skip|without)_`)
)

// cmakeSwitches turns off the tests, examples, documents and shared libraries that a CMakeLists.txt has options for.
func cmakeSwitches(text string) []string {
	switches := []string{"-DBUILD_SHARED_LIBS=OFF", "-DBUILD_TESTING=OFF"}
	for _, match := range cmakeOption.FindAllStringSubmatch(text, -1) {
		name := match[1] + match[2]
		if off := "-D" + name + "=OFF"; notNeeded.MatchString(name) && !negated.MatchString(name) &&
			!offAlready.MatchString(match[0]) && !slices.Contains(switches, off) {
			switches = append(switches, off)
		}
	}
	return switches
}

var archiveRule = regexp.MustCompile(`(?m)^([\w./+-]+\.a)\s*:[^=]`)

// makeLibraries returns the static libraries that a Makefile has rules for, or of those the ones that it installs.
func makeLibraries(dir string) (all []string) {
	var installed []string
	words := builder.InstallWords(dir)
	for _, match := range archiveRule.FindAllStringSubmatch(builder.Makefile(dir), -1) {
		if name := match[1]; !slices.Contains(all, name) && !builder.Auxiliary.MatchString(name) {
			if all = append(all, name); slices.Contains(words, filepath.Base(name)) {
				installed = append(installed, name)
			}
		}
	}
	if installed != nil {
		return installed
	}
	return all
}

const noSources = "# Compile the library here, with $CC or $CXX.\n"

// compileAll returns the commands for sources that come with no build.
func compileAll(dir string) (commands string) {
	includes, objects := "-I.", map[string]bool{}
	if has(dir, "include") {
		includes += " -Iinclude"
	}
	for _, file := range projectFiles(dir) {
		language := languages[filepath.Ext(file.path)]
		if language == "" || builder.Auxiliary.MatchString(file.path) || isHarness(dir, file) {
			continue
		}
		commands += fmt.Sprintf("$%s %s -c %s", map[string]string{"c": "CC", "cpp": "CXX"}[language], includes, toolchain.Quote("./"+file.path))
		if objects[stem(file.path)] {
			commands += " -o " + toolchain.Quote("./"+file.path+".o")
		}
		commands, objects[stem(file.path)] = commands+"\n", true
	}
	if commands == "" {
		return noSources
	}
	return commands
}

var fuzzersRule = regexp.MustCompile(`(?m)^[^#\t:=]*\bfuzzers\b[^:=\n]*:`)

// buildsHarnesses reports whether the sources in a directory have the rules that a plan of init's counts on.
func buildsHarnesses(dir string, recipe builder.Recipe) bool {
	if recipe.Kind() == config.CMake {
		return mentionsModule(dir)
	}
	return recipe.Command != makeCommand || fuzzersRule.MatchString(builder.Makefile(dir))
}

// UseLibrary lets a project that has no harness yet be built. If a config's build section is as init
// wrote it, and waits for rules that the project lacks, a library's recipe takes its place.
func UseLibrary(path string, notify project.Notifier) error {
	p, err := project.Load(path)
	if err != nil || p.Build == nil {
		return err
	}
	written := builder.Recipe{System: p.Build.Kind(), Source: p.Build.Source}
	if written.System == config.Command {
		written.Command = makeCommand
	} else if written.System != config.CMake {
		return nil
	}
	if !reflect.DeepEqual(written, config.Or(*p.Build, builder.Recipe{System: written.System})) {
		return nil
	}
	recipe, _, err := p.Recipe("")
	if err != nil || buildsHarnesses(recipe.Source, written) || len(ownHarnesses(recipe.Source, projectFiles(recipe.Source))) > 0 {
		return err
	}
	library := libraryPlan(recipe.Source).Build
	library.Source = written.Source
	notify.Notef("note: the project has no harness yet, so %s now builds its library, and new harnesses are linked against that", project.ShortPath(path))
	return config.SetBuild(path, *library)
}
