// Package cctest builds real coverage binaries for tests.
package cctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/store"
)

// Tests start in their package's directory.
var start, _ = os.Getwd()

// Root returns the repository's directory.
func Root() string {
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
	}
}

// Tool returns the path of a program, also if `make test` put it in build/tools.
// If it is missing, the test fails in CI and is skipped elsewhere.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(), "build", "tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed; make test installs it", name)
	}
	t.Skipf("%s is not installed; make test installs it", name)
	return ""
}

// LLVM is one release's tools.
type LLVM struct{ Name, pattern string }

// Releases returns the releases to test: 14 and 19, or the one in the directory $LLVM_BIN.
func Releases() []LLVM {
	if dir := os.Getenv("LLVM_BIN"); dir != "" {
		return []LLVM{{"custom", filepath.Join(dir, "*")}}
	}
	return []LLVM{{"14", "*-14"}, {"19", "*-19"}}
}

// Newest returns the last of Releases.
func Newest() LLVM { return Releases()[len(Releases())-1] }

// Tool returns the path of one of the release's programs.
func (l LLVM) Tool(t testing.TB, name string) string {
	t.Helper()
	return Tool(t, strings.Replace(l.pattern, "*", name, 1))
}

// Compile builds a source file with coverage, and returns the binary's path in a
// temporary directory. A harness needs the flag -fsanitize=fuzzer.
func (l LLVM) Compile(t testing.TB, source string, flags ...string) string {
	t.Helper()
	source, _ = filepath.Abs(source)
	compiler, extension := "clang", filepath.Ext(source)
	if extension != ".c" {
		compiler = "clang++"
	}
	binary := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), extension))
	args := []string{"-fprofile-instr-generate", "-fcoverage-mapping", "-w", source, "-o", binary}
	for _, flag := range flags {
		// As in FuzzBench's coverage builds, libFuzzer is linked in but its instrumentation is left out.
		if args = append(args, flag); flag == "-fsanitize=fuzzer" {
			args = append(args, "-fno-sanitize-coverage=inline-8bit-counters,indirect-calls,trace-cmp,pc-table,stack-depth", "-lm")
		}
	}
	Run(t, exec.Command(l.Tool(t, compiler), args...))
	return binary
}

// Run runs a command that must succeed, and returns its standard output.
func Run(t testing.TB, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, output, &stderr)
	}
	return output
}

// WriteFile writes a file in a directory, and returns its path.
func WriteFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// Example builds duktape, sqlite, lua or libpng once for all tests, and returns the path
// of its config.
func Example(t testing.TB, name string) string {
	t.Helper()
	defer lock(t, filepath.Join(Root(), "examples", name))()
	cmd := exec.Command(filepath.Join(Root(), "scripts", "build-example.sh"), name)
	cmd.Env = append(os.Environ(), "CC=", "OUT=")
	Run(t, cmd)
	return filepath.Join(Root(), "configs", name+".yaml")
}

// OSSFuzzProject returns the project directory of cjson or tinyxml2 in examples/oss-fuzz,
// and Debian's sources for it, which it fetches once for all tests. Both are only to be read.
func OSSFuzzProject(t testing.TB, name string) (project, source string) {
	t.Helper()
	return filepath.Join(Root(), "examples", "oss-fuzz", name), DebianSource(t, name)
}

// DebianSource returns the directory of a source package, which it fetches once for all tests. It is only to be read.
func DebianSource(t testing.TB, name string) string {
	t.Helper()
	script, source := filepath.Join(Root(), "scripts", "debian-source.sh"), filepath.Join(Root(), "build", "sources", name)
	defer lock(t, script)()
	Run(t, exec.Command(script, name, source))
	return source
}

// lock waits its turn for a directory, since other packages' tests run at the same time.
func lock(t testing.TB, dir string) (unlock func()) {
	t.Helper()
	unlock, err := store.Lock(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return unlock
}
