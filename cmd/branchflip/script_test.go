package main

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"branchflip/internal/cctest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"branchflip": main})
}

var scriptDir = flag.String("scripts", "script", "the directory in testdata whose scripts are run")

// TestScripts runs each file in testdata/script. Besides testscript's own, they
// have $ROOT, the repository; $PYTHON, with the test packages; $CACHE, the user's; and these commands:
//
//	cc SOURCE BINARY FLAG...  builds with coverage
//	example NAME              builds a real target and sets $CONFIG
//	project NAME              sets $PROJECT and $SOURCE to an OSS-Fuzz project of ours and Debian's sources
//	status N COMMAND...       runs a command that must exit with N
func TestScripts(t *testing.T) {
	clang, python := cctest.Newest().Tool(t, "clang"), cctest.Tool(t, "python3")
	cache, _ := os.UserCacheDir() // a script that needs it says so
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", *scriptDir),
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", cctest.Root())
			env.Setenv("PYTHON", python)
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("RUSTUP_HOME", cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup")))
			env.Setenv("CARGO_HOME", cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(os.Getenv("HOME"), ".cargo")))
			env.Setenv("LIBFUZZER", os.Getenv("LIBFUZZER"))
			env.Setenv("CACHE", cache)
			env.Setenv("CI", os.Getenv("CI"))
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"cc": func(ts *testscript.TestScript, _ bool, args []string) {
				flags := append([]string{"-g", "-fprofile-instr-generate", "-fcoverage-mapping", args[0], "-o", args[1]}, args[2:]...)
				ts.Check(ts.Exec(clang, flags...))
			},
			"example": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv("CONFIG", cctest.Example(ts.Value("t").(testing.TB), args[0]))
			},
			"project": func(ts *testscript.TestScript, _ bool, args []string) {
				project, source := cctest.OSSFuzzProject(ts.Value("t").(testing.TB), args[0])
				ts.Setenv("PROJECT", project)
				ts.Setenv("SOURCE", source)
			},
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got := 0
				if exit, ok := ts.Exec(args[1], args[2:]...).(interface{ ExitCode() int }); ok {
					got = exit.ExitCode()
				}
				if strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
		},
	})
}
