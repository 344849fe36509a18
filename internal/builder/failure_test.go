package builder

import (
	"strings"
	"testing"
	"unicode/utf8"
)

const compilerLog = `+ clang -Wno-error=int-conversion -c a.c -DM=": error: no"
a.c:1:5: warning: unused variable 'v' [-Wunused-variable]
a.c:2:9: error: too few arguments to function call
int x = f();
        ~ ^
./a.h:1:5: note: 'f' declared here
int f(int);
    ^
a.c:3:1: error: unknown type name 'q'
    3 | q y;
      | ^
2 errors generated.
make: *** [Makefile:2: a.o] Error 1`

func TestFirstError(t *testing.T) {
	for _, c := range []struct{ log, first, hint string }{
		{compilerLog, "a.c:2:9: error: too few arguments to function call\nint x = f();\n        ~ ^\n./a.h:1:5: note: 'f' declared here\nint f(int);\n    ^", ""},
		{"\x1b[1ma.c:1:1: \x1b[31merror: \x1b[0mno\r\n", "a.c:1:1: error: no", ""},
		{"/usr/bin/ld: Scrt1.o: in function `_start':\n(.text+0x17): undefined reference to `main'\nclang: error: linker command failed with exit code 1",
			"(.text+0x17): undefined reference to `main'", "Link a harness with $LIB_FUZZING_ENGINE, which supplies main."},
		{"-- Looking for x\nCMake Error at CMakeLists.txt:3 (foo):\n  Unknown CMake command \"foo\".\n\n-- Configuring incomplete",
			"CMake Error at CMakeLists.txt:3 (foo):\n  Unknown CMake command \"foo\".", ""},
		{"+ nasm a.s\nbuild.sh: line 3: nasm: command not found", "build.sh: line 3: nasm: command not found", "Install the package that has nasm."},
		{"make: *** No rule to make target 'fuzzers'.  Stop.", "make: *** No rule to make target 'fuzzers'.  Stop.", "Add that rule; `branchflip create NAME` prints one. Or let `branchflip auto` write the harnesses."},
		// The error of a probe that the script went on from is not the cause.
		{"+ clang probe.c\nprobe.c:1:1: error: no\n+ cp a b\ncp: cannot stat 'a'", "+ cp a b\ncp: cannot stat 'a'", ""},
		{"+ make\na.c:1:1: error: no\n+ echo failed\nfailed\n+ exit 1", "a.c:1:1: error: no", ""},
		{"it\nended", "it\nended", ""},
	} {
		if got := describe(Coverage, "", "", c.log); got.First != c.first || got.Hint != c.hint {
			t.Errorf("%q: got %q with the hint %q", c.log, got.First, got.Hint)
		}
	}
	if got := describe(Coverage, "", "", compilerLog+"\n"+strings.SplitN(compilerLog, "\n", 2)[1]).Errors; strings.Count(got, ": error: ") != 2 {
		t.Errorf("the distinct errors are:\n%s", got)
	}
}

func FuzzLog(f *testing.F) {
	f.Add(compilerLog)
	f.Fuzz(func(t *testing.T, log string) {
		if e := describe(Coverage, "", "", log); len(e.Errors) > maxErrors || !strings.HasPrefix(e.Errors, e.First) || !utf8.ValidString(e.Errors) {
			t.Errorf("got %+v", e)
		}
	})
}
