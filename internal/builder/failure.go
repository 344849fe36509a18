package builder

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

// Error is a build that ran and failed, or ran into a limit. Any other error of
// Build is the fault of the recipe or of the machine, not of the code.
type Error struct {
	Variant Variant
	Reason  string // such as "exit status 1"
	First   string // the first real error, with its source excerpt
	// Errors has all distinct errors with their notes, in at most 8 KiB, or else
	// the end of the log. Paths in it begin with /src, /work and /out.
	Errors string
	Hint   string // a likely cure, if one is known
	Log    string // its path
	// NoFuzzer is true if the build ran to its end, and only left no fuzzer.
	NoFuzzer bool
}

func (e *Error) Error() string {
	text := "the " + string(e.Variant) + " build failed (" + e.Reason + ")"
	for _, part := range []string{e.First, e.Hint, "The whole log is in " + e.Log} {
		if part != "" {
			text += "\n" + part
		}
	}
	return text
}

// Cause returns the first line of the first error.
func (e *Error) Cause() string {
	line, _, _ := strings.Cut(e.First, "\n")
	return line
}

const maxErrors, maxErrorLines, maxLineLength = 8 << 10, 14, 500

var (
	traced     = regexp.MustCompile(`^\++ `) // a command, as bash -x or a job shows it
	onlyPrints = regexp.MustCompile(`^\++ (echo|printf|cat|tail) `)
	// realError starts a message that says what is wrong; consequence one that says only that something was.
	realError = regexp.MustCompile(`(^|: )(fatal )?error: |undefined reference to|multiple definition of|cannot find -l|^CMake Error|^\[ERROR\] (\S.*\.java:\[|Failed to)|^\* What went wrong:|` +
		`^error\[E\d+\]: |: command not found|: unbound variable|\*\*\* .*Stop\.$`)
	consequence = regexp.MustCompile(`^\++ |linker command failed|^error: could not compile|too many errors emitted|ld returned \d`)
	// partOfError is an excerpt, a note or the body of CMake's message.
	partOfError = regexp.MustCompile(`^\s|^\d+ +\||: note: |^>>> |^Call Stack|^$`)
	caret       = regexp.MustCompile(`^[\s~]*\^[\s~]*$`)
	inCode      = regexp.MustCompile(`:\d+:\d+: error: `) // a missing header is a fatal error
	diagnostic  = regexp.MustCompile(`: (warning|error|note): `)
)

// hints are the cures for what logs say, likeliest first. $1 is the first group.
var hints = []struct {
	pattern *regexp.Regexp
	text    string
}{
	{regexp.MustCompile(`cannot find -lstdc\+\+|'(cstdint|cstddef|iostream|string|vector)' file not found`), "Install the C++ library, the package g++."},
	{regexp.MustCompile(`invalid linker name in argument '-fuse-ld=lld`), "Install the package lld."},
	{regexp.MustCompile(`(?:autoreconf|aclocal|automake|libtoolize): (?:command )?not found`), "Install the packages autoconf, automake and libtool."},
	{regexp.MustCompile(`ninja: (?:command )?not found`), "Install the package ninja-build."},
	{regexp.MustCompile(`(?m)([\w.+-]+): (?:command )?not found$`), "Install the package that has $1."},
	{regexp.MustCompile(`\[-Werror,-W([\w+#-]+)`), "The project's flags (-Werror) make an error of clang's warning -W$1. Mend the code, or put this in the config's build section:\n" +
		"    env: {CFLAGS: -Wno-$1, CXXFLAGS: -Wno-$1}"},
	{regexp.MustCompile(`error: (?:unknown argument:?|unsupported option) '([^']+)'`), "Fuzzers are built with clang, which does not take $1: have the project pass that flag only to its own compiler."},
	{regexp.MustCompile(`invalid argument '([^']+)' not allowed with '(-f(?:sanitize|profile)[^']*)'`),
		"$1 and $2 do not go together, and one of them instruments this variant: turn the other off in the project's build."},
	{regexp.MustCompile(`undefined (?:reference to .|symbol: )_*(?:asan|ubsan|sanitizer|sancov|afl|cmplog|llvm_profile)_`),
		"That symbol is in the instrumentation's runtime. Link with $$CC or $$CXX and their flags, without -nostdlib or -nodefaultlibs; " +
			"where the build calls the linker itself, leave out --no-undefined and -z defs."},
	{regexp.MustCompile(`Unknown CMake command "add_fuzz_test"`), "Put include(cmake/branchflip/Branchflip.cmake) before it; `branchflip init` writes that module."},
	{regexp.MustCompile(`undefined reference to .main'`), "Link a harness with $$LIB_FUZZING_ENGINE, which supplies main."},
	{regexp.MustCompile(`multiple definition of .main'`), "A harness is linked without the program's main: leave that file out."},
	{regexp.MustCompile(`undefined reference to .` + entryPoint), "Define " + entryPoint + `; in C++ it must be extern "C".`},
	{regexp.MustCompile(`No rule to make target .fuzzers'`), "Add that rule; `branchflip create NAME` prints one. Or let `branchflip auto` write the harnesses."},
	{regexp.MustCompile(`not a git repository`), "The build's copy of the sources has no .git."},
}

// Failure describes a failed build by its log.
func Failure(variant Variant, reason, log string) *Error {
	text, _ := store.ReadPrefix(log, maxLog) // without it the failure is still one
	return describe(variant, reason, log, string(text))
}

func describe(variant Variant, reason, path, log string) *Error {
	lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(toolchain.PlainText(log), "?")), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(clip.Head(line, maxLineLength), "\r ")
	}
	// A script stops at the first command that fails, so earlier ones' errors did no harm.
	for i := len(lines) - 2; i > 0; i-- {
		if traced.MatchString(lines[i]) && !traced.MatchString(lines[i+1]) && !onlyPrints.MatchString(lines[i]) {
			lines = lines[i:]
			break
		}
	}
	e, messages := &Error{Variant: variant, Reason: reason, Log: path}, errorMessages(lines)
	if len(messages) == 0 {
		messages = []string{strings.Join(lines[max(0, len(lines)-maxErrorLines):], "\n")}
	}
	e.First, e.Errors = messages[0], strings.Join(messages, "\n")
	for _, hint := range hints {
		if match := hint.pattern.FindStringSubmatchIndex(e.First); match != nil {
			e.Hint = string(hint.pattern.ExpandString(nil, hint.text, e.First, match))
			break
		}
	}
	return e
}

// errorMessages returns the distinct errors in a log, as many as fit in maxErrors.
func errorMessages(lines []string) (messages []string) {
	size := 0
	for i := 0; i < len(lines); i++ {
		if !realError.MatchString(lines[i]) || consequence.MatchString(lines[i]) {
			continue
		}
		start := i
		for i+1 < len(lines) && i+1-start < maxErrorLines && !diagnosticStarts(lines[i+1]) &&
			(partOfError.MatchString(lines[i+1]) || i+2 < len(lines) && caret.MatchString(lines[i+2]) || caret.MatchString(lines[i+1])) {
			i++
		}
		if message := strings.TrimSpace(strings.Join(lines[start:i+1], "\n")); !slices.Contains(messages, message) {
			if size += len(message) + 1; size > maxErrors {
				break
			}
			messages = append(messages, message)
		}
	}
	return messages
}

func diagnosticStarts(line string) bool {
	kind := diagnostic.FindStringSubmatch(line)
	return kind != nil && kind[1] != "note"
}

// failure describes the job's failure: to the user by the original files, and to a model by OSS-Fuzz's paths.
func (j *job) failure(reason string) *Error {
	text, _ := store.ReadPrefix(j.output.Log, maxLog)
	e := describe(j.output.Variant, reason, j.output.Log, strings.ReplaceAll(string(text), j.alias+"/", j.dir+"/"))
	e.Errors = strings.ReplaceAll(e.Errors, j.dir+"/", "/")
	e.First = regexp.MustCompile(regexp.QuoteMeta(j.output.Src+"/")+`[^:\n]+`).ReplaceAllStringFunc(e.First, func(path string) string {
		relative, _ := store.Below(j.output.Src, path)
		return cmp.Or(j.tree.entries[relative].from, path)
	})
	if e.Hint == "" && !j.limits().NoSandbox && strings.Contains(e.First, "Permission denied") {
		e.Hint = "This build may write only to $SRC, $WORK, $OUT and $TMPDIR; --no-sandbox lifts that."
	}
	lines := []string{e.Hint}
	if !inCode.MatchString(e.First) {
		lines = append(lines, j.hint)
		for _, note := range j.output.Notes {
			lines = append(lines, "note: "+note)
		}
	}
	e.Hint = strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
	return e
}
