package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
)

const cutsHarness = `#include <setjmp.h>
extern jmp_buf on_error;
void by_jump(int, char), by_throw(int, char), by_exit(int, char);
extern "C" int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
  if (!setjmp(on_error)) by_jump(size, 'j');
  by_throw(size, 't');
  by_exit(size, 0);
  return 0;
}
`

func TestLinesAfterAnExitAJumpOrAThrowHaveNotRun(t *testing.T) {
	t.Parallel()
	cctest.Tool(t, "clang")
	project := Project{Name: "cuts", StateDir: t.TempDir(), Recipe: builder.Recipe{
		Source: must(filepath.Abs("testdata/cuts")), Command: "$CXX $CXXFLAGS cuts.cc old_fuzzer.cc $LIB_FUZZING_ENGINE -o $OUT/old_fuzzer",
	}}
	g := must(Open(t.Context(), project, quick))
	v := must(g.Check(t.Context(), Candidate{Code: []byte(cutsHarness), Replaces: "old_fuzzer", Dir: t.TempDir()}))
	if len(v.NewLines) != 1 {
		t.Fatalf("%+v", v)
	}
	for i, text := range strings.Split(string(must(os.ReadFile("testdata/cuts/cuts.cc"))), "\n") {
		l, got := line{v.NewLines[0].File, i + 1}, "never"
		if g.baseline.covered[l] {
			got = "old"
		} else if linesIn(v.NewLines)[l] {
			got = "new"
		}
		if _, want, marked := strings.Cut(text, " // "); marked && got != want {
			t.Errorf("line %d, %q, is counted as %s", l.number, text, got)
		}
	}
}
