package builder

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/store"
)

func TestExampleProject(t *testing.T) {
	project, source := cctest.OSSFuzzProject(t, "cjson")
	output := mustBuild(t, Recipe{Project: project, Source: source}, Coverage, Options{Dir: t.TempDir(), Contained: true})
	in := func(name string) string { return filepath.Join(output.Out, name) }
	want := Fuzzer{
		Name: "parse_fuzzer", Path: in("parse_fuzzer"), Harness: filepath.Join(output.Src, "parse_fuzzer.c"),
		Seeds: []string{in("parse_fuzzer_seed_corpus.zip")}, Dict: in("parse_fuzzer.dict"), Args: []string{"-max_len=4096"},
	}
	if !reflect.DeepEqual(output.Fuzzers, []Fuzzer{want}) || output.Source != filepath.Join(output.Src, "cjson") {
		t.Errorf("got %+v", output)
	}
	want.Harness = ""
	if got, err := Scan(output.Out, ""); err != nil || !reflect.DeepEqual(got, []Fuzzer{want}) {
		t.Errorf("Scan gave %+v, %v", got, err)
	}
}

const projectDockerfile = `FROM gcr.io/oss-fuzz-base/base-builder
RUN apt-get update && \
    # a comment in between
    apt-get install -y make libfoo-dev
ARG NAME=lib
RUN git clone --depth 1 -b dev https://example.invalid/Other.git && cd /src && git clone https://example.invalid/main.git $NAME
RUN curl -O https://example.invalid/seeds.zip; cp /etc/hostname $SRC
RUN mkdir $SRC/kept && cp lib/*.h $SRC/kept/
ENV DATA=$SRC/data
workdir ${NAME}
COPY ["build.sh", "*.c", "$SRC/"]
COPY --chown=1 more $DATA
COPY fuzz.options renamed.options
`

func TestDockerfile(t *testing.T) {
	want := dockerfile{
		workdir: "/src/lib", env: map[string]string{"NAME": "lib", "DATA": "/src/data"}, packages: []string{"make", "libfoo-dev"},
		clones: []clone{{"https://example.invalid/Other.git", "/src/Other"}, {"https://example.invalid/main.git", "/src/lib"}},
		copies: []copyStep{
			{[]string{"build.sh", "*.c"}, "/src", true}, {[]string{"more"}, "/src/data", false}, {[]string{"fuzz.options"}, "/src/lib/renamed.options", false},
		},
		steps:   []fileStep{{"/src", []string{"mkdir", "/src/kept"}}, {"/src", []string{"cp", "lib/*.h", "/src/kept/"}}},
		skipped: []string{"RUN curl -O https://example.invalid/seeds.zip", "RUN cp /etc/hostname $SRC"},
	}
	if got := parseDockerfile(projectDockerfile); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDockerfileShellSyntax(t *testing.T) {
	want := dockerfile{
		workdir: "/src", env: map[string]string{"PARTS": "a;b", "ROOT": "/opt/x y:${PATH}", "SAID": `"it's"`}, packages: []string{"make"},
		clones:  []clone{{"https://example.invalid/a", "/src/sub/a"}, {"https://example.invalid/b", "/src/b"}},
		steps:   []fileStep{{"/src", []string{"touch", "a;b"}}},
		skipped: []string{"RUN touch c >d", "RUN mkdir $(nproc)", "RUN cp 'open"},
	}
	got := parseDockerfile(`ENV PARTS=a;b ROOT=${HOME_DIR:-/opt}/"x y":$PATH SAID="\"it's\""
RUN (cd sub && git clone https://example.invalid/a); git clone https://example.invalid/b # a remark
RUN apt-get install make >/dev/null && touch "a;b" && touch c >d && mkdir $(nproc)
RUN cp 'open`)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestProjectLayout(t *testing.T) {
	recipe := makeProject(t)
	recipe.Command, recipe.Project = "", writeTree(t, t.TempDir(), map[string]string{
		"Dockerfile":   "\ufeff" + strings.ReplaceAll(projectDockerfile, "\n", "\r\n"),
		"project.yaml": "language: c\nmain_repo: https://example.invalid/main\nsanitizers:\n- undefined\n- memory: {experimental: true}",
		"harness.c":    harness, "more/words.dict": "", "not_copied.txt": "",
		"fuzz.options": "[libfuzzer]\r\ndict = words.dict\r\n; a comment\r\nMax_Len=9\r\n[asan]\r\na=1\r\nb: 2",
		"build.sh": `apt-get install -y libfoo-dev
[[ $SANITIZER/$FUZZING_ENGINE/$FUZZING_LANGUAGE == undefined/libfuzzer/c && ! -e $SRC/not_copied.txt && -e $SRC/kept/parse.h ]]
sed -i 's/!/?/' parse.c
cp $SRC/harness.c copy.c
$CC $CFLAGS -c parse.c copy.c
$CXX $CXXFLAGS -stdlib=libc++ parse.o copy.o -lFuzzingEngine -o $OUT/fuzz
cp renamed.options $OUT/fuzz.options
cp $DATA/words.dict $OUT`,
	})
	options := Options{Dir: filepath.Join(t.TempDir(), "a b")}
	output := mustBuild(t, recipe, LibFuzzer, options)
	want := Fuzzer{
		Name: "fuzz", Path: filepath.Join(output.Out, "fuzz"), Harness: filepath.Join(output.Src, "harness.c"),
		Dict: filepath.Join(output.Out, "words.dict"), Args: []string{"-max_len=9"}, Env: map[string]string{"ASAN_OPTIONS": "a=1:b=2"},
	}
	if !reflect.DeepEqual(output.Fuzzers, []Fuzzer{want}) || !crashes(t, want, "?") || len(output.Notes) != 3 || !strings.Contains(output.Notes[0], "--source Other=DIR") {
		t.Errorf("got %+v", output)
	}
	if kept, _ := os.ReadFile(filepath.Join(recipe.Source, "parse.c")); string(kept) != library {
		t.Errorf("the user's file is now %s", kept)
	}

	options.Overlay = map[string][]byte{"build.sh": []byte("echo '#include <foo.h>' >a.c; $CC -c a.c")}
	if failure := buildError(t, recipe, options); !strings.Contains(failure.Hint, "make libfoo-dev") {
		t.Errorf("got %v", failure)
	}
	if err := os.Remove(filepath.Join(recipe.Project, "fuzz.options")); err != nil {
		t.Fatal(err)
	}
	if _, err := Build(t.Context(), recipe, Coverage, options); err == nil || !strings.Contains(err.Error(), "copies fuzz.options, which is not in") {
		t.Errorf("got %v", err)
	}
}

func TestANewSeedIsPacked(t *testing.T) {
	recipe, options := makeProject(t), Options{Dir: t.TempDir()}
	recipe.Command, recipe.Project = "", writeTree(t, t.TempDir(), map[string]string{
		"Dockerfile": "WORKDIR lib\nCOPY build.sh $SRC/",
		"build.sh":   "$CC $CFLAGS fuzz.c parse.c $LIB_FUZZING_ENGINE -o $OUT/fuzz\ncp -r fuzz_seed_corpus $OUT",
	})
	for _, name := range []string{"fuzz_seed_corpus/first", "fuzz_seed_corpus/second"} {
		cctest.WriteFile(t, recipe.Source, name, "")
		if output := mustBuild(t, recipe, Coverage, options); !store.Exists(filepath.Join(output.Out, name)) {
			t.Errorf("the build lacks %s", name)
		}
	}
}

func FuzzDockerfile(f *testing.F) {
	f.Add(projectDockerfile)
	f.Fuzz(func(t *testing.T, text string) {
		d := parseDockerfile(text)
		for _, step := range d.copies {
			if _, inside := store.Below(containerSrc, step.to); !inside || len(step.patterns) == 0 {
				t.Errorf("a copy is %+v", step)
			}
		}
		if !filepath.IsAbs(d.workdir) {
			t.Errorf("the working directory is %q", d.workdir)
		}
	})
}

func FuzzOptions(f *testing.F) {
	f.Add([]byte("[libfuzzer]\nmax_len = 9\n[ubsan]\na: b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, arg := range parseOptions(data).Args {
			if !strings.HasPrefix(arg, "-") || !strings.Contains(arg, "=") || strings.ContainsAny(arg, "\n\x00") {
				t.Errorf("%q is no flag", arg)
			}
		}
	})
}
