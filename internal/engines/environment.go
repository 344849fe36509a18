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

// sanitized returns a process whose sanitizers report each failure with its stack.
func (o *Options) sanitized(argv []string) process {
	p := process{argv: argv, env: []string{"LD_PRELOAD=" + strings.Join(o.Target.Preload, ":")}}
	p.sanitizers = "handle_abort=1:handle_sigill=1:handle_sigtrap=1:allow_addr2line=1"
	if path := symbolizer(); path != "" {
		p.sanitizers += fmt.Sprintf(`:external_symbolizer_path="%s"`, path)
	}
	return p
}

// environment passes on only the user's settings for fuzzers, sanitizers and a launcher's runtime.
func (l *launcher) environment(scratch string, p process) (list []string) {
	env := map[string]string{
		"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": scratch, "TMPDIR": scratch, "TZ": "UTC", "LLVM_PROFILE_FILE": os.DevNull,
		"JAZZER_REPRODUCER_PATH": scratch, // or it leaves a Java file in the project for each crash
	}
	for i, entry := range slices.Concat(p.env, os.Environ()) {
		name, value, _ := strings.Cut(entry, "=")
		if i < len(p.env) || fuzzerSetting.MatchString(name) || len(l.Launcher) > 0 && runtimeSetting.MatchString(name) {
			env[name] = value
		}
	}
	maps.Copy(env, l.Target.Env)
	// The sanitizers share options, and the last one that is read has its way.
	for name, own := range map[string]string{"ASAN_OPTIONS": "", "MSAN_OPTIONS": "", "UBSAN_OPTIONS": undefinedIsFatal} {
		if p.sanitizers != "" {
			env[name] = joinOptions(p.sanitizers, own, env[name], p.insist)
		} else if env[name] != "" {
			env[name] = joinOptions(env[name], p.insist)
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
