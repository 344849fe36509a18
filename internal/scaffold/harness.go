package scaffold

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// Harness describes a new harness.
type Harness struct {
	Name string
	// Path is its file, by default NAME.c or NAME.cpp in the working directory.
	Path string
	// Language is c, cpp or an ecosystem's, by default that of Path, or else that of most of the project's files.
	Language string
}

var (
	harnessName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,99}$`)
	className   = regexp.MustCompile(`^[A-Za-z_]\w*$`) // in Java and C#
	languages   = map[string]string{".c": "c", ".cc": "cpp", ".cpp": "cpp", ".cxx": "cpp"}
)

// harnessText takes the name and the linkage. It passes as C89 with all warnings on.
const harnessText = `/* A fuzz test. Run it with: branchflip run %[1]s
 * Sample inputs in %[1]s_seed_corpus/, beside this file, give the fuzzer a start. */
#include <stddef.h>
#include <stdint.h>

%[2]sint LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* This is called over and over with new data, which does not end in a zero byte.
 * Free what you allocate, and keep nothing from one call to the next. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  /* Call the code to test here, as in parse(data, size). An assert makes a wrong result a finding too. */
  (void)data;
  (void)size;
  return 0;
}
`

// Check says what is wrong with the description, and fills in what its names imply.
func (h *Harness) Check() error {
	if languageOf(filepath.Ext(h.Name)) != "" && h.Path == "" {
		h.Path, h.Name = h.Name, strings.TrimSuffix(filepath.Base(h.Name), filepath.Ext(h.Name))
	}
	implied := languageOf(filepath.Ext(h.Path))
	names, extensions := languageNames()
	switch h.Language = cmp.Or(strings.Replace(strings.ToLower(h.Language), "c++", "cpp", 1), implied); {
	case !harnessName.MatchString(h.Name):
		return fmt.Errorf("%q cannot name a fuzzer: use up to 100 letters, digits, _ and -", h.Name)
	case h.Language != "" && !slices.Contains(names, h.Language):
		return fmt.Errorf("there is no harness for the language %q: choose among %s", h.Language, strings.Join(names, ", "))
	case h.Path != "" && implied != h.Language || h.Path != "" && implied == "":
		return fmt.Errorf("%s must end as the files of its language do, in one of %s", h.Path, strings.Join(extensions, ", "))
	}
	return nil
}

// Create writes a checked harness for a project. It overwrites nothing.
func Create(h Harness, p *project.Project) (Result, error) {
	recipe, _, err := p.Recipe(h.Name)
	if err != nil {
		return Result{}, err
	} else if recipe == nil {
		return Result{}, fmt.Errorf("%s has no build for %s, so a harness would not be built: add a build section", p.Path(), h.Name)
	}
	e, foreign := findEcosystem(func(e ecosystem) bool { return slices.Contains(e.systems, recipe.Kind()) })
	if foreign && cmp.Or(h.Language, e.language) == e.language {
		return e.create(h, *recipe)
	} else if foreign || !slices.Contains([]string{"", "c", "cpp"}, h.Language) {
		return Result{}, fmt.Errorf("a %s build takes no harness in %s: leave the language out, or correct the build's key system", recipe.Kind(), h.Language)
	}
	home := recipe.Source
	if recipe.Kind() == config.OSSFuzz {
		home = recipe.Project
	}
	h.Language = cmp.Or(h.Language, mainLanguage(cmp.Or(recipe.Source, home)))
	if h.Path == "" {
		h.Path = h.Name + "." + h.Language
		if _, inside := store.Below(home, "."); !inside {
			h.Path = filepath.Join(home, h.Path)
		}
	}
	file, err := h.checkPlace(home)
	if err != nil {
		return Result{}, err
	}
	result, linkage := Result{Files: []string{h.Path}, Kind: "C", Next: h.nextStep(file)}, ""
	if h.Language == "cpp" {
		result.Kind, linkage = "C++", `extern "C" `
	}
	text := fmt.Appendf(nil, harnessText, h.Name, linkage)
	if recipe.Kind() == config.Library {
		result.Notes = []string{"Added its target to " + project.ShortPath(p.Path()) + "."}
		if err := project.AddTarget(p.Path(), h.Name, config.Target{Harness: h.Path}); err != nil {
			return Result{}, err
		}
		return result, store.WriteBytes(h.Path, text)
	}
	result.Notes = []string{h.buildLines(*recipe, file)}
	if recipe.Kind() == config.CMake && !mentionsModule(home) {
		module, err := writeModule(filepath.Join(home, moduleDir))
		if result.Files = append(result.Files, module...); err != nil {
			return result, err
		}
	}
	return result, store.WriteBytes(h.Path, text)
}

func (h Harness) nextStep(file string) string {
	return fmt.Sprintf("call your code in %s, and fuzz it with `branchflip run %s`", file, h.Name)
}

func mainLanguage(dir string) string {
	counts := map[string]int{}
	for _, f := range projectFiles(dir) {
		counts[languages[filepath.Ext(f.path)]]++
	}
	if counts["cpp"] >= counts["c"] && counts["cpp"] > 0 {
		return "cpp"
	}
	return "c"
}

var (
	includesModule  = regexp.MustCompile(`(?im)^\s*(include\s*\(.*branchflip|find_package\s*\(\s*cifuzz)`)
	addsLibrary     = regexp.MustCompile(`(?im)^\s*add_library\s*\(\s*"?([\w.+${}-]+)`)
	objectsVariable = regexp.MustCompile(`(?m)^(LIB_?)?OBJ(S|ECTS)?\b`)
	enablesCXX      = regexp.MustCompile(`\bCXX\b`)
	enablesC        = regexp.MustCompile(`\sC[\s)]`)
)

func cmakeLists(dir string) string { return textOf(dir, "CMakeLists.txt") }

func mentionsModule(dir string) bool { return includesModule.MatchString(cmakeLists(dir)) }

// buildLines says what to add to the build for a file below its sources. The lines to add are indented.
func (h Harness) buildLines(recipe builder.Recipe, file string) string {
	if strings.ContainsAny(file, " \t#;()'") {
		file = strconv.Quote(file)
	}
	compiler, flags := "CC", "CFLAGS"
	if h.Language == "cpp" {
		compiler, flags = "CXX", "CXXFLAGS"
	}
	switch {
	case recipe.Kind() == config.CMake:
		return "Add to the end of CMakeLists.txt:\n" + h.cmakeLines(recipe.Source, file)
	case recipe.Kind() == config.OSSFuzz:
		if filepath.Base(recipe.Project) == ".clusterfuzzlite" {
			file = ".clusterfuzzlite/" + file
		}
		return fmt.Sprintf("Add to the Dockerfile:\n    COPY %[1]s $SRC/\nand to the end of build.sh, with your library for LIBRARY:\n"+
			"    $%[2]s $%[3]s -I. -c $SRC/%[4]s -o $WORK/%[5]s.o\n    $CXX $CXXFLAGS $WORK/%[5]s.o LIBRARY $LIB_FUZZING_ENGINE -o $OUT/%[5]s",
			file, compiler, flags, filepath.Base(file), h.Name)
	case strings.TrimSpace(recipe.Command) == makeCommand:
		// With the recipe on the rule's line, neither the indentation nor a lost tab matters. LDLIBS may name files that have not been made.
		tested, advice := strings.Join(builder.MakeLibraries(recipe.Source), " "), ""
		if tested == "" {
			tested = "$(" + cmp.Or(objectsVariable.FindString(builder.Makefile(recipe.Source)), "OBJECTS") + ")"
			advice = ", with the objects or the library to test for " + tested
		}
		return fmt.Sprintf("Add to the end of the Makefile%[5]s:\n    fuzzers: %[1]s\n"+
			"    %[1]s: %[2]s %[6]s ; $(%[3]s) $(CPPFLAGS) $(%[4]s) -I. $^ $(LIB_FUZZING_ENGINE) $(filter -%% /%%,$(LDLIBS)) -o $@",
			h.Name, file, compiler, flags, advice, tested)
	}
	return fmt.Sprintf("Add to the build's command in %s, with the sources or the library to test for LIBRARY:\n"+
		"    $%s $%s -I. %s LIBRARY $LIB_FUZZING_ENGINE -o $OUT/%s", config.FileName, compiler, flags, file, h.Name)
}

func (h Harness) cmakeLines(dir, file string) string {
	text, lines := cmakeLists(dir), []string(nil)
	if c, cxx := enablesC.MatchString(text), enablesCXX.MatchString(text); h.Language == "cpp" && c && !cxx {
		lines = append(lines, "enable_language(CXX)")
	} else if h.Language == "c" && cxx && !c {
		lines = append(lines, "enable_language(C)")
	}
	if !mentionsModule(dir) {
		lines = append(lines, "include("+moduleDir+"/Branchflip.cmake)")
	}
	library := "YOUR_LIBRARY"
	if match := addsLibrary.FindStringSubmatch(text); match != nil {
		library = match[1]
	}
	lines = append(lines, fmt.Sprintf("add_fuzz_test(%s %s)", h.Name, file), fmt.Sprintf("target_link_libraries(%s PRIVATE %s)", h.Name, library))
	return "    " + strings.Join(lines, "\n    ")
}
