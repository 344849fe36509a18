package engines

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	fuzzerSetting  = regexp.MustCompile(`^(AFL_\w+|[A-Z]+SAN_OPTIONS|ASAN_SYMBOLIZER_PATH)$`)
	runtimeSetting = regexp.MustCompile(`^(PATH|HOME|LANG|LC_ALL|LD_LIBRARY_PATH|CLASSPATH|JAVA_HOME|JAVA_OPTS|JAVA_TOOL_OPTIONS|JAZZER_\w+|DOTNET_\w+|VIRTUAL_ENV|PYTHONPATH)$`)
)

// undefinedIsFatal makes UBSan, which otherwise prints a line and goes on, stop with a stack.
const undefinedIsFatal = "halt_on_error=1:print_stacktrace=1"

// sanitizerVariables are in the order in which a program reads them. The sanitizers
// share options, and the last one that is read has its way.
var sanitizerVariables = []string{"ASAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS"}

// sanitizerOptions returns the target's value of such a variable, or else the user's.
func (o *Options) sanitizerOptions(variable string) string {
	if value, isSet := o.Target.Env[variable]; isSet {
		return value
	}
	return os.Getenv(variable)
}

// ignoreLeaks returns the option that -detect_leaks=0 needs beside it, or "". The flag
// stops libFuzzer's check after each input, but not LeakSanitizer's own at exit.
func (o *Options) ignoreLeaks() string {
	if o.flag("detect_leaks", 1) == 0 {
		return "detect_leaks=0"
	}
	return ""
}

// sanitized returns a process whose sanitizers report each failure with its stack.
func (o *Options) sanitized(argv []string) process {
	p := process{argv: argv, env: []string{"LD_PRELOAD=" + strings.Join(o.Target.Preload, ":")}}
	p.sanitizers = "handle_abort=1:handle_sigill=1:handle_sigtrap=1:allow_addr2line=1"
	if path := symbolizer(); path != "" {
		p.sanitizers += fmt.Sprintf(`:external_symbolizer_path="%s"`, path)
	}
	return p
}

// aflSanitizers returns the process with the sanitizers' options that AFL++ needs. Once the user has any of
// the variables, it stops at one that lacks these, and newer versions leave out their defaults for the others.
func (o *Options) aflSanitizers(p process) process {
	if slices.ContainsFunc(sanitizerVariables, func(variable string) bool { return o.sanitizerOptions(variable) != "" }) {
		p.sanitizers, p.forcedSanitizers = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:handle_abort=0:handle_sigill=0", "abort_on_error=1:symbolize=0"
		p.ownSanitizers = map[string]string{
			"ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:detect_odr_violation=0:malloc_context_size=0",
			"MSAN_OPTIONS": "exit_code=86:allocator_may_return_null=1",
		}
	}
	return p
}

// environment passes on only the user's settings for fuzzers, sanitizers and a launcher's runtime.
func (l *launcher) environment(scratch string, p process) (list []string) {
	env := map[string]string{
		"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": scratch, "TMPDIR": scratch, "TZ": "UTC", "LLVM_PROFILE_FILE": os.DevNull,
		"RUST_BACKTRACE":         "1",
		"JAZZER_REPRODUCER_PATH": scratch, // or it leaves a Java file in the project for each crash
	}
	for i, entry := range slices.Concat(p.env, os.Environ()) {
		name, value, _ := strings.Cut(entry, "=")
		if i < len(p.env) || fuzzerSetting.MatchString(name) || len(l.Launcher) > 0 && runtimeSetting.MatchString(name) {
			env[name] = value
		}
	}
	maps.Copy(env, l.Target.Env)
	for _, name := range sanitizerVariables {
		own, given := p.ownSanitizers[name], env[name]
		if name == "UBSAN_OPTIONS" {
			own = undefinedIsFatal
		}
		if delete(env, name); p.sanitizers != "" { // AFL++ refuses an empty one too
			env[name] = joinOptions(p.sanitizers, own, given, l.ignoreLeaks(), p.forcedSanitizers, "log_path=stderr")
		}
	}
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

func joinOptions(options ...string) string {
	return strings.Join(slices.DeleteFunc(options, func(option string) bool { return option == "" }), ":")
}

// symbolizer returns the user's llvm-symbolizer, else the newest on the PATH, else "".
var symbolizer = sync.OnceValue(func() string {
	names := []string{os.Getenv("ASAN_SYMBOLIZER_PATH")}
	for version := 30; version >= 14; version-- {
		names = append(names, fmt.Sprintf("llvm-symbolizer-%d", version))
	}
	for _, name := range append(names, "llvm-symbolizer") {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
})

// symbolizerFiles lists the symbolizer and its libraries.
func symbolizerFiles() []string {
	path, err := filepath.EvalSymlinks(symbolizer())
	if err != nil || symbolizer() == "" {
		return nil
	}
	return []string{path, filepath.Join(path, "../../lib")}
}
