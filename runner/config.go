package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"branchflip/runner/internal/shim"
)

// The defaults of Config.
const (
	// Deprecated: leave Config.Timeout zero, and read it from Target.Config.
	DefaultTimeout = 2 * time.Second
	// Deprecated: leave Config.MemoryMB zero, and read it from Target.Config.
	DefaultMemoryMB = 1024
	DefaultMaxInput = 1 << 20
)

// Fixed limits of a run.
const (
	maxFileSize    = 32 << 20 // also of its standard error
	maxScratchSize = 64 << 20
	maxScratchDirs = 1024 // files and directories
	stderrKept     = 16 << 10
)

// Config describes a target. Only Program is required, or else Classpath.
type Config struct {
	// Name labels the target in records. The default is the program's file name.
	Name string
	// Program was built with -fprofile-instr-generate -fcoverage-mapping.
	Program string
	// Args are its arguments, in which "@@" stands for the input file. Without
	// "@@", a libFuzzer harness is called and any other program reads stdin.
	Args []string
	// Objects are instrumented shared libraries that it loads at start-up.
	Objects []string
	// Preload lists libraries for LD_PRELOAD.
	Preload []string
	// Env is its environment, besides a few fixed variables. Ours is not passed on.
	Env map[string]string
	// ReadPaths are files and directories that it may read in the sandbox, besides those that lie beside it.
	ReadPaths []string

	// Runtime is "jvm" or "dotnet" for a target that is not native code. Class is then the harness, among
	// the classes of the Classpath (JVM) or of the assembly that is the Program (.NET).
	Runtime, Class string
	Classpath      []string
	// Sources are files and directories in which the sources of such a target are looked for.
	// Scoring does without them, but a branch whose source is not found cannot be asked about.
	Sources []string

	// Timeout bounds the time that a run spends computing or sleeping. Time
	// spent waiting for a busy CPU does not count.
	Timeout  time.Duration
	MemoryMB int
	MaxInput int // in bytes
	// TotalMemoryMB bounds the runs of all targets that have the same value here, together,
	// beyond 64 MiB for each run. One that would exceed it waits. The default is half the machine's memory.
	TotalMemoryMB int
	// Workers is how many inputs run at once. The default is one per core.
	Workers int

	// Deterministic gives every run the same clock, pid and random bytes.
	Deterministic bool
	// NoSandbox lets runs do whatever the user may.
	NoSandbox bool
	// Untrusted also contains what the program does before it gets an input, as in its
	// constructors and LLVMFuzzerInitialize: it then has a run's files, and no sockets.
	Untrusted bool
	// NoForkServer starts a new process for every input.
	NoForkServer bool
	// Executor says how inputs to native code are run. The default is the fastest way that suits the target.
	Executor Executor
}

// complete fills in the defaults, makes paths absolute and checks them.
func (c Config) complete() (Config, error) {
	if c.Timeout < 0 || c.MemoryMB < 0 || c.TotalMemoryMB < 0 || c.MaxInput < 0 || c.Workers < 0 {
		return c, errors.New("the timeout, the memory and input limits and the number of jobs cannot be negative")
	}
	if c.MaxInput > 1<<30 || max(c.MemoryMB, c.TotalMemoryMB) > 1<<24 || len(c.Objects) >= shim.MaxModules || len(c.Preload) > 32 {
		return c, fmt.Errorf("the limits are 1 GiB of input, 16 TiB of memory, %d objects and 32 preloads", shim.MaxModules-1)
	}
	if err := cmp.Or(c.checkRuntime(), c.Executor.check()); err != nil {
		return c, err
	}
	c.Name = cmp.Or(c.Name, c.Class, filepath.Base(c.Program))
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	c.MemoryMB = cmp.Or(c.MemoryMB, DefaultMemoryMB)
	c.MaxInput = cmp.Or(c.MaxInput, DefaultMaxInput)
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	c.Objects, c.Preload, c.ReadPaths = slices.Clone(c.Objects), slices.Clone(c.Preload), slices.Clone(c.ReadPaths)
	program := []string{c.Program}
	if c.Classpath = slices.Clone(c.Classpath); c.Program == "" && len(c.Classpath) > 0 {
		program = nil
	}
	for _, list := range []struct {
		role  string
		paths []string
	}{{"program", program}, {"classpath entry", c.Classpath}, {"library", c.Objects}, {"preloaded library", c.Preload}, {"readable path", c.ReadPaths}} {
		for i, path := range list.paths {
			if _, err := os.Stat(path); err != nil {
				return c, fmt.Errorf("%s %s: %w; build it, or correct the path", list.role, path, errors.Unwrap(err))
			}
			list.paths[i], _ = filepath.Abs(path)
		}
	}
	c.Program = cmp.Or(program...)
	return c, nil
}

func (c *Config) checkExecutable() error {
	if _, err := exec.LookPath(c.Program); err != nil {
		return fmt.Errorf("%s is not executable: run chmod +x on it, or move it off a noexec mount", c.Program)
	}
	return nil
}

// readsFile reports that the arguments name the input file.
func (c *Config) readsFile() bool {
	return slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, "@@") })
}
