package findings

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/clip"
)

// A sanitizer's frame is one of these, of which names and paths may hold spaces:
//
//	#1 0x55d0 in ns::f(char const*) const /src/a b.cc:12:7
//	#2 0x55d0 in malloc (/out/fuzzer+0x10f) (BuildId: 8a)
//	#3 0x7f10  (/lib/libc.so.6+0x271)
var (
	frameLine    = regexp.MustCompile(`^\s*#(\d+) 0x[0-9a-f]+ +(.*?)(?: \(BuildId: \w+\))?\s*$`)
	moduleFrame  = regexp.MustCompile(`^(?:in (.*?) )?\(((?:/.*|[^()]*)\+0x[0-9a-f]+|<unknown module>)\)$`)
	sourceFrame  = regexp.MustCompile(`^in (.+?) (/.*?|\S+?)(?::(\d+))?(?::(\d+))?$`)
	nameSuffixes = regexp.MustCompile(`::h[0-9a-f]{16}$|\[abi:\w+\]|\.(?:cold|part|isra|constprop|llvm)\b.*`)
)

// firstStack returns the target's frames of the first stack in a report.
func firstStack(report string) (frames []Frame) {
	for line := range strings.Lines(report) {
		m := frameLine.FindStringSubmatch(line)
		if frames != nil && (m == nil || m[1] == "0") {
			break
		} else if m != nil {
			frames = append(frames, parseFrame(m[2]))
		}
	}
	return ownFrames(frames)
}

func parseFrame(text string) Frame {
	if m := moduleFrame.FindStringSubmatch(text); m != nil {
		if systemModule.MatchString(m[2]) {
			return Frame{}
		} else if m[1] == "" {
			return Frame{Function: filepath.Base(m[2])}
		}
		return Frame{Function: plainName(m[1])}
	}
	m := sourceFrame.FindStringSubmatch(text)
	if m == nil {
		return Frame{Function: plainName(strings.TrimPrefix(text, "in "))}
	} else if strings.HasSuffix(m[2], ".o") {
		return Frame{Function: plainName(m[1])}
	}
	return Frame{plainName(m[1]), filepath.Clean(m[2]), number(m[3]), number(m[4])}
}

func number(digits string) int {
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0
	}
	return int(n)
}

var operatorName = regexp.MustCompile(`\boperator(?:\(\)|[^\w(]+| [\w:]+(?:\[\])?)`)

// plainName drops a demangled name's return type, template arguments and parameters.
func plainName(name string) string {
	name = strings.ReplaceAll(nameSuffixes.ReplaceAllString(name, ""), "(anonymous namespace)::", "")
	if strings.HasPrefix(name, "<") { // Rust's <Type as Trait>::method
		return name
	}
	name = strings.ReplaceAll(name, "::<", "<") // and its generic arguments
	operator := ""
	if at := operatorName.FindStringIndex(name); at != nil {
		name, operator = name[:at[0]], strings.TrimSpace(name[at[0]:at[1]])
	}
	var plain strings.Builder
	depth := 0
	for _, r := range name {
		switch {
		case r == '<' || r == '(':
			depth++
		case r == '>' || r == ')':
			depth = max(depth-1, 0)
		case depth == 0:
			plain.WriteRune(r)
		}
	}
	words := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(plain.String(), " const::", "::")+operator), func(word string) bool {
		return word == "const" || word == "volatile" || word == "&" || word == "&&"
	})
	if len(words) == 0 || strings.Contains(operator, " ") {
		return strings.Join(words, " ")
	}
	return words[len(words)-1]
}

var (
	systemModule = regexp.MustCompile(`(?:^|/)(?:libc|libm|libpthread|libstdc\+\+|libc\+\+(?:abi)?|libgcc_s|lib[a-z]+san|libclang_rt[\w.-]*|ld-linux[\w-]*|linux-vdso)(?:-[\d.]+)?\.so|<unknown module>`)
	runtimeName  = regexp.MustCompile(`^(?:_*(?:[amtl]san|ubsan|sanitizer|interceptor)(?:_|::)|__(?:GI_|libc_|cxa_|cxxabiv1|gnu_cxx|pthread_|assert_|rust|clang_call|afl_)|<?(?:fuzzer|std|libfuzzer_sys)::|operator (?:new|delete)|rust_fuzzer_test_input|_start$)`)
	// The C library's debug information has paths relative to its source tree, whose directory LLVM 14 doubles.
	runtimeFile = regexp.MustCompile(`/compiler-rt/|/libsanitizer/|/include/(?:[\w-]+/)?(?:c\+\+|bits)/|^/rustc/|/rustlib/src/|/glibc-[^/]*/|/libfuzzer-sys-|aflpp_driver|` +
		`^(?:\.\./)*(?:sysdeps|nptl|csu|libio|stdio-common)/|^(?:(?:stdlib/)+(?:abort|exit)|(?:assert/)+assert|(?:malloc/)+malloc|(?:signal/)+raise)\.c$`)
	// Interceptors are linked into the target under the names that they stand in for.
	interceptedName = regexp.MustCompile(`^(?:(?:mem|str|wcs)[a-z]{2,8}|bcmp|bcopy|bzero|[cm]alloc|realloc(?:array)?|free|posix_memalign|aligned_alloc|` +
		`v?(?:f|s|sn|as)?printf|printf_common|(?:__isoc\d+_)?v?[fs]?scanf|f?(?:read|write|puts|gets)|ato(?:i|l|ll)|qsort(?:_r)?|bsearch|` +
		`abort|raise|gsignal|exit|MemcmpInterceptorCommon|StrtolFixAndCheck)$`)
	managedRuntime = regexp.MustCompile(`^(?:javax?|jdk|sun|com\.sun|kotlin|scala|com\.code_intelligence\.jazzer|jaz|System|SharpFuzz|Branchflip)\.`)
)

func (f Frame) isRuntime() bool {
	return f.Function == "" || runtimeName.MatchString(f.Function) || runtimeFile.MatchString(f.File) ||
		f.Line == 0 && interceptedName.MatchString(f.Function) || managedRuntime.MatchString(f.Function)
}

// ownFrames keeps the frames of the target, down to its entry point.
func ownFrames(all []Frame) (own []Frame) {
	for _, f := range all {
		if f.isRuntime() {
			continue
		}
		f.Function, f.File = clip.Head(f.Function, maxText), clip.Head(f.File, maxText)
		if own = append(own, f); f.Function == "LLVMFuzzerTestOneInput" || f.Function == "LLVMFuzzerInitialize" || len(own) == maxFrames {
			break
		}
	}
	return own
}
