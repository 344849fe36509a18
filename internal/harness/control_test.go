package harness

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
)

func expectNoVerdict(t *testing.T, dir string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %q", err, words)
	}
	if v, err := LoadVerdict(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("stored %+v, %v", v, err)
	}
}

// killedOnce ends the first run on a corpus as the kernel does when memory runs out.
const killedOnce = `#include <signal.h>
#include <string.h>
#include <sys/stat.h>
int LLVMFuzzerInitialize(int *argc, char ***argv) {
  for (int i = 1; i < *argc; i++) {
    char mark[4096];
    snprintf(mark, sizeof mark, "%s/.killed", (*argv)[i]);
    if (strstr(mark, "/corpus-") && mkdir(mark, 0777) == 0) raise(SIGKILL);
  }
  return 0;
}`

// testFaultsOfTheMachine takes a project whose builds and baseline are there.
func testFaultsOfTheMachine(t *testing.T, project Project) {
	check := func(t *testing.T, g *Gate, code, script string) (string, *Verdict, error) {
		c := Candidate{Code: []byte(code), Replaces: "count_fuzzer", Dir: t.TempDir()}
		if script != "" {
			c.Script = []byte(script)
		}
		v, err := g.Check(t.Context(), c)
		return c.Dir, v, err
	}
	t.Run("a full disk", func(t *testing.T) {
		const script = "echo 'ld: final link failed: No space left on device' >&2; exit 1"
		dir, _, err := check(t, must(Open(t.Context(), project, quick)), scoreHarness, script)
		expectNoVerdict(t, dir, err, "No space left on device")
	})
	t.Run("a fuzzer that is killed", func(t *testing.T) {
		_, v, err := check(t, must(Open(t.Context(), project, quick)), harnessWith(killedOnce, "words_copy(data, size);"), "")
		expect(t, must(v, err), HarnessLeaks, "")
	})
	t.Run("no fuzzer starts", func(t *testing.T) {
		g := must(Open(t.Context(), project, quick))
		g.fuzzing.Fuzzers[0].Env = map[string]string{"ASAN_OPTIONS": "include=absent"}
		dir, _, err := check(t, g, scoreHarness, "")
		expectNoVerdict(t, dir, err, "count_fuzzer does not start")
		if _, err := g.fuzzExisting(t.Context(), g.existing[0]); err == nil {
			t.Error("it gave a baseline")
		}
	})
	t.Run("seeds that cannot be read", func(t *testing.T) {
		project := project
		project.Seeds = map[string][]string{"count_fuzzer": {cctest.WriteFile(t, t.TempDir(), "seeds.zip", "cut off")}}
		if _, err := Open(t.Context(), project, quick); err == nil || !strings.Contains(err.Error(), "seeds.zip") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAProjectThatDoesNotBuildContainedGivesNoVerdict(t *testing.T) {
	t.Parallel()
	cctest.Tool(t, "clang")
	outside := cctest.WriteFile(t, t.TempDir(), "outside.h", "")
	project := Project{Name: "cuts", StateDir: t.TempDir(), Recipe: builder.Recipe{
		Source:  must(filepath.Abs("testdata/cuts")),
		Command: "$CXX $CXXFLAGS -include " + outside + " cuts.cc old_fuzzer.cc $LIB_FUZZING_ENGINE -o $OUT/old_fuzzer",
	}}
	g, dir := must(Open(t.Context(), project, quick)), t.TempDir()
	_, err := g.Check(t.Context(), Candidate{Code: []byte(cutsHarness), Replaces: "old_fuzzer", Dir: dir})
	expectNoVerdict(t, dir, err, "even the unchanged project")
	_, err = g.CheckTree(t.Context(), Tree{Source: project.Recipe.Source, Dir: dir})
	expectNoVerdict(t, filepath.Join(dir, wholeTree), err, "even the unchanged project")
}
