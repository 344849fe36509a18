package scaffold

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/project"
)

func TestInitDetects(t *testing.T) {
	for files, want := range map[string]struct {
		kind    string
		system  config.System
		command string
	}{
		"CMakeLists.txt Makefile":           {"CMake", config.CMake, ""},
		"makefile":                          {"Makefile", config.Command, "make fuzzers"},
		"configure.ac Makefile":             {"Autotools", config.Library, "autoreconf -fi\n./configure --disable-shared\nmake\n"},
		"configure.ac configure doc/a.texi": {"Autotools", config.Library, "./configure --disable-shared MAKEINFO=true\n"},
		"meson.build":                       {"Meson", config.Library, "meson setup \"$WORK\""},
		"a.c":                               {"plain", config.Library, "$CC -I. -c ./a.c"},
		"Dockerfile build.sh project.yaml":  {"OSS-Fuzz", config.OSSFuzz, ""},
		"CMakeLists.txt .clusterfuzzlite/Dockerfile": {"ClusterFuzzLite", config.OSSFuzz, ""},
		"pom.xml":             {"Maven", builder.Maven, ""},
		"settings.gradle.kts": {"Gradle", builder.Gradle, ""},
		"a/a.csproj":          {".NET", builder.DotNet, ""},
		"Cargo.toml":          {"Rust", builder.Cargo, ""},
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(files) {
			cctest.WriteFile(t, dir, name, "")
		}
		result, err := Init(dir, builder.Recipe{})
		if err != nil {
			t.Fatal(err)
		}
		file, err := config.Load(result.Files[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := cmp.Or(file.Build, &builder.Recipe{}); result.Kind != want.kind || got.System != want.system || !strings.HasPrefix(got.Command+got.Library, want.command) {
			t.Errorf("%s: got %s with %+v", files, result.Kind, got)
		}

		// Each setting that is commented out works once it is not.
		text, _ := os.ReadFile(result.Files[0])
		uncommented := regexp.MustCompile(`(?m)^( *)# ( *(- |[a-z_]+:))`).ReplaceAllString(string(text), "$1$2")
		if file, err = config.Load(cctest.WriteFile(t, dir, "all.yaml", uncommented)); err != nil || len(file.Targets) != 1 || len(file.Models) != 1 {
			t.Errorf("%s: %v in\n%s", files, err, uncommented)
		}
	}
}

func TestHarnessCheck(t *testing.T) {
	for given, want := range map[Harness]Harness{
		{Name: "fuzz/a.CC"}:                       {"a", "fuzz/a.CC", "cpp"},
		{Name: "a", Language: "C++"}:              {"a", "", "cpp"},
		{Name: "a b"}:                             {},
		{Name: "../a"}:                            {},
		{Name: "a", Language: "cobol"}:            {},
		{Name: "a", Path: "a.txt"}:                {},
		{Name: "a", Path: "a.c", Language: "cpp"}: {},
	} {
		got := given
		if err := got.Check(); (err != nil) != (want == Harness{}) || err == nil && got != want {
			t.Errorf("%+v: got %+v, %v", given, got, err)
		}
	}
}

// The lines that Create prints build its harness, in the systems that no script covers.
func TestCreatedHarnessBuilds(t *testing.T) {
	cctest.Tool(t, "clang")
	for _, system := range []config.System{config.Command, config.OSSFuzz} {
		dir := t.TempDir()
		recipe := builder.Recipe{System: system, Source: dir, Project: dir}
		result, err := Create(Harness{Name: "new"}, &project.Project{File: &config.File{Build: &recipe}})
		if err != nil {
			t.Fatal(err)
		}
		lines := regexp.MustCompile(`(?m)^    .*`).FindAllString(strings.ReplaceAll(result.Notes[0], "LIBRARY", ""), -1)
		if recipe.Command = lines[0]; system == config.OSSFuzz {
			cctest.WriteFile(t, dir, "Dockerfile", "COPY build.sh $SRC/\n"+lines[0])
			cctest.WriteFile(t, dir, "build.sh", strings.Join(lines[1:], "\n"))
		}
		if output, err := builder.Build(t.Context(), recipe, builder.Coverage, builder.Options{Dir: t.TempDir()}); err != nil || output.Fuzzers[0].Name != "new" {
			t.Errorf("%s: got %+v, %v", system, output, err)
		}
	}
}

func TestUseLibraryReplacesOnlyWhatCannotBuild(t *testing.T) {
	for _, c := range []struct {
		file, text, added string
		want              config.System
	}{
		{"Makefile", "liba.a:\n", "", config.Library},
		{"CMakeLists.txt", "", "", config.Library},
		{"Makefile", "all fuzzers: a\n", "", config.Command},
		{"CMakeLists.txt", "include(Branchflip)\n", "", config.CMake},
		{"CMakeLists.txt", "", "  cmake_args: [-DFUZZ=ON]\n", config.CMake},
	} {
		dir := t.TempDir()
		cctest.WriteFile(t, dir, c.file, c.text)
		result, err := Init(dir, builder.Recipe{})
		if err != nil {
			t.Fatal(err)
		}
		path := cctest.WriteFile(t, dir, config.FileName, strings.Replace(textOf(dir, config.FileName), "\nbuild:\n", "\nbuild:\n"+c.added, 1))
		if err := UseLibrary(path, nil); err != nil {
			t.Fatal(err)
		}
		if file, err := config.Load(result.Files[0]); err != nil || file.Build.Kind() != c.want {
			t.Errorf("%+v: got %+v, %v", c, file.Build, err)
		}
	}
}

// Nothing in a project's build files becomes shell syntax in its recipe.
func FuzzBuildFiles(f *testing.F) {
	f.Add("option(A_TESTS \"$(id)\" ON)\nset(B_DOCS ON CACHE BOOL \";\")\nliba.a: a.o\ninstall:\n\tinstall liba.a `id`.a\n")
	plain := regexp.MustCompile(`^(-D\w+=OFF|[\w./+-]+\.a)$`)
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		cctest.WriteFile(t, dir, "Makefile", text)
		for _, word := range append(cmakeSwitches(text), builder.MakeLibraries(dir)...) {
			if !plain.MatchString(word) {
				t.Errorf("got %q", word)
			}
		}
	})
}
