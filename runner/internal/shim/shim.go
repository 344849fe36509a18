// Package shim provides the library that turns a coverage binary into a fork
// server, and the layout of the memory that it shares with the runner.
package shim

//go:generate go run ./prebuild

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

//go:embed src prebuilt
var files embed.FS

var flags = []string{
	"-O2", "-Wall", "-shared", "-fPIC", "-nostdlib", "-fvisibility=hidden", "-fno-stack-protector",
	"-fasynchronous-unwind-tables", "-U_FORTIFY_SOURCE", "-s", "-Wl,-z,now", "-Wl,-z,noseparate-code", "-Wl,-Bsymbolic",
	// Before glibc 2.34, dlsym and threads had libraries of their own.
	"-Wl,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0",
}

// FileName names a build of the present sources, so that no stale one is used.
func FileName() string {
	sum := sha256.New()
	_, _ = fmt.Fprint(sum, flags)
	names, _ := fs.Glob(files, "src/*")
	for _, name := range names {
		source, _ := files.ReadFile(name)
		sum.Write(source)
	}
	return fmt.Sprintf("shim-%x.so", sum.Sum(nil)[:8])
}

var built struct {
	sync.Mutex
	library []byte
}

// Library returns the contents of the shared library: the embedded build if
// there is one, or else one that it compiles now.
func Library(ctx context.Context) (library []byte, err error) {
	built.Lock()
	defer built.Unlock()
	if built.library == nil {
		if built.library, err = files.ReadFile("prebuilt/" + FileName()); err != nil {
			built.library, err = Compile(ctx)
		}
	}
	return built.library, err
}

// Compile builds the library with the system's C compiler.
func Compile(ctx context.Context) ([]byte, error) {
	compiler := ""
	for _, name := range []string{"cc", "gcc", "clang"} {
		if path, err := exec.LookPath(name); err == nil && compiler == "" {
			compiler = path
		}
	}
	if compiler == "" {
		return nil, errors.New("this build of branchflip has no fork server in it and there is no C compiler to make one; " +
			"install gcc, or build branchflip with make")
	}
	dir, err := os.MkdirTemp("", "branchflip-shim-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.CopyFS(dir, files); err != nil {
		return nil, err
	}
	sources, _ := fs.Glob(files, "src/*.c")
	cmd := exec.CommandContext(ctx, compiler, append(append(sources, "-o", "shim.so"), flags...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir}
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s could not compile the fork server: %w\n%s", compiler, err, output)
	}
	return os.ReadFile(filepath.Join(dir, "shim.so"))
}
