package scaffold

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/toolchain"
)

// LibraryNext is what to do with a library that has no harness.
const LibraryNext = "have harnesses written and fuzzed with `branchflip auto`, or " + createNext

// libraryPlan builds the sources in a directory as they build themselves.
func libraryPlan(dir string) plan {
	root, builds := ownBuilds(dir)
	recipe := &builder.Recipe{System: config.Library, Library: builds[0].Commands}
	// A warning that the project's usual compiler does not give is no reason to stop.
	if strings.Contains(cmakeLists(root)+builder.Makefile(root)+textOf(root, "configure.ac"), "-Werror") {
		recipe.Env = map[string]string{"CFLAGS": "-Wno-error", "CXXFLAGS": "-Wno-error"}
	}
	return plan{Result: Result{Kind: builds[0].Kind, Next: LibraryNext}, Build: recipe}
}

// An OwnBuild is one of the ways in which a project makes its libraries.
type OwnBuild struct{ Kind, Commands string }

// OtherBuilds returns what else to try if the commands that Init wrote for a directory fail. Others have no substitute.
func OtherBuilds(dir, commands string) []OwnBuild {
	if _, builds := ownBuilds(dir); builds[0].Commands == commands {
		return builds[1:]
	}
	return nil
}

// ownBuilds returns at least one build, the likeliest to work first, and the directory of their files.
func ownBuilds(dir string) (root string, builds []OwnBuild) {
	if builds = buildsIn(dir); builds != nil {
		return dir, builds
	}
	inner := innerRoot(dir)
	if inner == "" {
		return dir, []OwnBuild{{"plain", compileAll(dir)}}
	}
	root = filepath.Join(dir, inner)
	for _, build := range buildsIn(root) {
		builds = append(builds, OwnBuild{build.Kind, "cd " + toolchain.Quote(inner) + "\n" + build.Commands})
	}
	return root, builds
}

func buildsIn(dir string) (builds []OwnBuild) {
	if has(dir, "CMakeLists.txt") {
		builds = append(builds, OwnBuild{"CMake", `cmake -S . -B "$WORK" -DCMAKE_BUILD_TYPE=None ` + strings.Join(cmakeSwitches(cmakeLists(dir)), " ") +
			"\ncmake --build \"$WORK\"\ncmake --install \"$WORK\"\n"})
	}
	if has(dir, "meson.build") {
		builds = append(builds, OwnBuild{"Meson", "meson setup \"$WORK\" --buildtype=plain --default-library=static --wrap-mode=nodownload -Dwerror=false\nmeson install -C \"$WORK\"\n"})
	}
	switch {
	case has(dir, "configure.ac"):
		commands := "./configure --disable-shared\nmake\n"
		if manuals, _ := fs.Glob(os.DirFS(dir), "doc*/*.texi*"); manuals != nil {
			commands = "./configure --disable-shared MAKEINFO=true\nmake\n"
		}
		if !has(dir, "configure") {
			commands = "autoreconf -fi\n" + commands
		}
		if has(dir, "Makefile.am") { // only Automake's rule is sure to heed $DESTDIR
			commands += "make install\n"
		}
		return append(builds, OwnBuild{"Autotools", commands})
	case has(dir, "configure"):
		return append(builds, OwnBuild{"configure", "./configure\nmake\n"})
	case builder.Makefile(dir) != "":
		return append(builds, OwnBuild{"Makefile", strings.Join(append([]string{"make"}, builder.MakeLibraries(dir)...), " ") + "\n"})
	}
	return builds
}

// innerRoot returns the name of the one subdirectory with a build, where a repository keeps its project one level down.
func innerRoot(dir string) string {
	entries, _ := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		return buildsIn(filepath.Join(dir, entry.Name())) == nil || builder.Auxiliary.MatchString(entry.Name()+"/")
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
