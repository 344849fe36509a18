package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"branchflip/internal/config"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// The limits of a contained build, and of any build's log.
const (
	containedTimeout  = 20 * time.Minute
	containedMemoryMB = 8 << 10
	containedFileMB   = 2 << 10
	maxLog            = 64 << 20
)

// The directories of a job that a build writes to besides its output's, and the one with our tools.
const tmpDir, callsDir, toolsDir = "tmp", "calls", "tools"

// job is one build of one variant.
type job struct {
	recipe    Recipe
	options   Options
	dir       string
	tree      tree
	ecosystem *ecosystem // nil for C and C++
	jazzer    bool       // an OSS-Fuzz project for the JVM
	compiler  compiler
	atomic    bool // see countAtomically
	// extraInputs is what decides the build, yet is neither in the recipe nor in the tree.
	extraInputs string
	hint        string  // for a failure that may come from the machine
	base        *Output // the library that a harness is linked against
	output      Output

	alias string   // dir as the build knows it
	read  []string // what a contained build may read besides dir
	log   *cappedLog
}

func newJob(recipe Recipe, variant Variant, options Options) (j *job, err error) {
	if !slices.Contains(Variants, variant) {
		return nil, fmt.Errorf("there is no variant %q: choose among %s", variant, Variants)
	}
	if options.Dir == "" {
		return nil, errors.New("a build needs a directory")
	}
	if options.Dir, err = realDir(options.Dir); err != nil {
		return nil, err
	}
	options.Contained, options.Jobs = options.Contained || recipe.Contained, cmp.Or(options.Jobs, runtime.NumCPU())
	e := ecosystems[recipe.System]
	if e != nil && e.oneBuild && variant == Coverage {
		variant = LibFuzzer
	}
	dir := filepath.Join(options.Dir, string(variant))
	return &job{
		recipe: recipe, options: options, dir: dir, alias: dir, ecosystem: e,
		tree: tree{entries: map[string]entry{}, ignore: recipe.Ignore, skip: options.Dir, closed: options.Contained},
		output: Output{
			Variant: variant, Src: filepath.Join(dir, "src"), Source: filepath.Join(dir, "src"), Work: filepath.Join(dir, "work"),
			Out: filepath.Join(dir, "out"), Log: filepath.Join(dir, "build.log"), Contained: options.Contained,
		},
	}, nil
}

func (j *job) notef(format string, args ...any) {
	j.output.Notes = append(j.output.Notes, fmt.Sprintf(format, args...))
}

func (j *job) addOverlays() error {
	if j.base != nil {
		return nil // they are in the library's copy
	}
	if err := j.tree.addAll(j.recipe.Overlay); err != nil {
		return err
	}
	for to, data := range j.options.Overlay {
		if err := j.tree.addData(to, data); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) writable() []string {
	return []string{j.output.Work, j.output.Out, filepath.Join(j.dir, tmpDir), filepath.Join(j.dir, callsDir)}
}

// prepare makes the directories, the copy, the tools and the log. If it succeeds, close must follow.
func (j *job) prepare(incremental bool) (err error) {
	if !incremental {
		if err := store.RemoveAll(j.dir); err != nil {
			return err
		}
	}
	for _, dir := range append(j.writable(), j.output.Src) {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	if err := (record{Settings: j.settings(), Atomic: j.atomic}).write(j.dir); err != nil {
		return err
	}
	if j.options.Started != nil {
		j.options.Started(j.output.Log)
	}
	log, err := os.Create(j.output.Log)
	if err != nil {
		return err
	}
	j.log = &cappedLog{file: log}
	if err = errors.Join(j.tree.write(j.output.Src, incremental), j.makeAlias(), j.writeTools()); err != nil {
		j.close()
	}
	return err
}

var plainPath = regexp.MustCompile(`^[\pL\pN_./+-]+$`)

// makeAlias gives the directory another name if its own has spaces or the like,
// since scripts and Makefiles seldom quote $SRC and $OUT.
func (j *job) makeAlias() error {
	if plainPath.MatchString(j.dir) || j.recipe.System == config.CMake || j.ecosystem != nil || j.base != nil {
		return nil
	}
	parent, err := os.MkdirTemp("/tmp", "branchflip-build-")
	if err != nil {
		return err
	}
	j.alias = filepath.Join(parent, filepath.Base(j.dir))
	return os.Symlink(j.dir, j.alias)
}

// aliased returns a path in the job's directory as the build knows it.
func (j *job) aliased(path string) string { return strings.Replace(path, j.dir, j.alias, 1) }

func (j *job) close() {
	_ = j.log.file.Close()
	if j.alias != j.dir {
		_ = os.RemoveAll(filepath.Dir(j.alias))
	}
}

// cappedLog drops what would make a log too long.
type cappedLog struct {
	file *os.File
	size int
}

func (l *cappedLog) Write(data []byte) (int, error) {
	if l.size > maxLog {
		return len(data), nil
	}
	l.size += len(data)
	return l.file.Write(data)
}

// run runs one step of the build. If it fails, the error is an *Error.
func (j *job) run(ctx context.Context, dir string, env []string, argv ...string) error {
	_, _ = fmt.Fprintf(j.log, "+ %s\n", strings.Join(argv, " "))
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, j.log, j.log
	cmd.Env = slices.Concat(j.environment(), []string{"PWD=" + j.aliased(dir)}, env)
	err := sandbox.Run(ctx, cmd, j.limits())
	exit := new(exec.ExitError)
	if ctx.Err() != nil || !errors.As(err, &exit) &&
		!errors.Is(err, sandbox.ErrTimeLimit) && !errors.Is(err, sandbox.ErrMemoryLimit) && !errors.Is(err, sandbox.ErrProcessLimit) {
		return cmp.Or(ctx.Err(), err)
	}
	return j.failure(err.Error())
}

func (j *job) limits() sandbox.Limits {
	limits := sandbox.Limits{Write: append(j.writable(), j.output.Src), NoSandbox: j.options.NoSandbox, Timeout: j.options.Timeout}
	limits.FixAddresses = true // a build runs what it has compiled, with the sanitizers
	switch {
	case j.options.Contained:
		limits.Read = append(append(j.read, j.dir), j.compiler.installation()...)
		limits.Timeout, limits.MemoryMB, limits.FileMB = cmp.Or(limits.Timeout, containedTimeout), containedMemoryMB, containedFileMB
	case j.recipe.System == config.OSSFuzz && j.recipe.Helper == "":
		// Such a script takes the machine for a container, and installs into /usr.
		limits.Read, limits.Write, limits.Network = []string{"/"}, append(limits.Write, "/tmp", "/dev/shm"), true
	default:
		limits.NoSandbox = true
	}
	return limits
}

var (
	proxy       = regexp.MustCompile(`(?i)^(https?|no)_proxy=`)
	makeSetting = regexp.MustCompile(`^(MAKE\w*|MFLAGS|AFL_\w+)=`)
)

func (j *job) searchPath() string {
	if j.options.Contained {
		return "/usr/local/bin:/usr/bin:/bin"
	}
	return os.Getenv("PATH")
}

// environment returns the build's variables. Of two values for a name, the later one counts.
func (j *job) environment() []string {
	tmp, tools := j.aliased(filepath.Join(j.dir, tmpDir)), j.aliased(filepath.Join(j.dir, toolsDir))
	env := slices.DeleteFunc(sandbox.KeylessEnviron(), makeSetting.MatchString)
	if j.recipe.Helper != "" {
		return env
	}
	if j.options.Contained || j.recipe.System == config.OSSFuzz {
		env = slices.DeleteFunc(env, func(entry string) bool { return j.options.Contained || !proxy.MatchString(entry) })
		env = append(env, "HOME="+tmp, "TMPDIR="+tmp, "LANG=C.UTF-8")
	}
	if j.ecosystem != nil {
		for name, value := range j.recipe.Env {
			env = append(env, name+"="+value)
		}
		return append(env, "GIT_CEILING_DIRECTORIES="+j.dir)
	}
	flags := strings.Join(j.compiler.Flags, " ")
	own := map[string]string{
		"SRC": j.aliased(j.output.Src), "WORK": j.aliased(j.output.Work), "OUT": j.aliased(j.output.Out),
		"CC": "clang", "CXX": "clang++", "CCC": "clang++", "CFLAGS": flags, "CXXFLAGS": flags, "LDFLAGS": "",
		"LIB_FUZZING_ENGINE": engineFlag, "LIB_FUZZING_ENGINE_DEPRECATED": engineFlag,
		"SANITIZER": j.compiler.Sanitizer, "FUZZING_ENGINE": j.compiler.Engine, "ARCHITECTURE": "x86_64",
		"PATH": filepath.Join(tools, "bin") + ":" + cmp.Or(j.recipe.Env["PATH"], j.searchPath()),
		// The copy may lie inside the user's repository, which git must not take for the copy's.
		"GIT_CEILING_DIRECTORIES": j.dir,
		// For the instrumented programs that a build runs.
		"ASAN_OPTIONS": "detect_leaks=0", "LLVM_PROFILE_FILE": os.DevNull,
	}
	if j.recipe.System == config.OSSFuzz {
		maps.Copy(own, map[string]string{
			"SANITIZER_FLAGS": strings.Join(j.compiler.sanitizerFlags, " "), "COVERAGE_FLAGS": strings.Join(j.compiler.coverageFlags, " "),
			"CXXFLAGS_EXTRA": "", // OSS-Fuzz's chooses its own C++ library
		})
	} else {
		include := ""
		if plainPath.MatchString(tools) {
			include = "-I" + tools
		}
		maps.Copy(own, map[string]string{
			"FUZZ_TEST_CFLAGS": include, "FUZZ_TEST_CXXFLAGS": include, "FUZZ_TEST_LDFLAGS": engineFlag, // cifuzz's names
			"MAKEFLAGS": fmt.Sprint("-j", j.options.Jobs),
		})
	}
	for name, value := range j.recipe.Env {
		switch name {
		case "CFLAGS", "CXXFLAGS":
			own[name] += " " + value
		case "CC", "CXX", "PATH": // see findCompiler and above
		default:
			own[name] = value
		}
	}
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	return env
}

// finish describes the fuzzers and records the build.
func (j *job) finish(paths []string) (*Output, error) {
	if j.jazzer {
		j.output.Fuzzers = j.jazzerFuzzers(j.output.Out, j.output.Src)
	}
	if len(paths)+len(j.output.Fuzzers) == 0 {
		return nil, j.noFuzzer()
	}
	if j.base != nil {
		j.output.Src, j.output.Source, j.output.Work = j.base.Src, j.base.Source, j.base.Work
	}
	libraries := sharedLibraries(j.output.Out, j.output.Work, j.output.Src)
	for _, path := range paths {
		if other, taken := j.output.Fuzzer(filepath.Base(path)); taken {
			if filepath.Dir(other.Path) != j.output.Out {
				j.notef("there are two fuzzers named %s; using %s, not %s", other.Name, other.Path, path)
			}
			continue
		}
		fuzzer := Fuzzer{Name: filepath.Base(path), Path: path, Harness: j.harnessOf(path), Objects: loadedLibraries(path, libraries)}
		j.output.Fuzzers = append(j.output.Fuzzers, j.withCompanions(fuzzer))
	}
	slices.SortFunc(j.output.Fuzzers, func(a, b Fuzzer) int { return strings.Compare(a.Name, b.Name) })
	done := record{
		Settings: j.settings(), Inputs: j.inputs(j.output.Fuzzers), Output: &j.output,
		System: j.recipe.System, Compiler: j.compiler, Silenced: noWarningFlags(j.recipe), Atomic: j.atomic,
	}
	if j.alias != j.dir {
		done.Alias = j.alias
	}
	return &j.output, done.write(j.dir)
}

func (j *job) noFuzzer() *Error {
	hint := map[config.System]string{
		config.CMake:   "Declare one with add_fuzz_test(NAME SOURCE...) in CMakeLists.txt; `branchflip create NAME` shows how.",
		config.Command: "The command must link a harness with $LIB_FUZZING_ENGINE; `branchflip create NAME` shows how.",
		config.OSSFuzz: "build.sh must leave an executable that defines " + entryPoint + " in $OUT.",
	}[j.recipe.System]
	if j.ecosystem != nil {
		hint = j.ecosystem.noFuzzer
	} else if j.jazzer {
		hint = "build.sh must leave a script in $OUT that starts jazzer_driver with --cp and --target_class."
	}
	return &Error{
		Variant: j.output.Variant, Reason: "it made no fuzzer", NoFuzzer: true,
		Errors: "The build made no fuzzer. " + hint, Hint: hint, Log: j.output.Log,
	}
}

// reuse returns an earlier build with the seed directories that there are now.
func (j *job) reuse(last *record) (*Output, error) {
	before := slices.Clone(last.Output.Fuzzers)
	for i, fuzzer := range before {
		last.Output.Fuzzers[i] = j.withCompanions(fuzzer)
	}
	if !reflect.DeepEqual(before, last.Output.Fuzzers) {
		if err := last.write(j.dir); err != nil {
			return nil, err
		}
	}
	last.Output.Cached = true
	return last.Output, nil
}
