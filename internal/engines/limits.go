package engines

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"branchflip/internal/findings"
)

const (
	// defaultTimeout is longer than a coverage binary's, for sanitizers are slow and libFuzzer goes by the clock.
	defaultTimeout = 10 * time.Second
	// defaultMemoryMB is libFuzzer's own.
	defaultMemoryMB = 2048
)

// decidingFlag matches the libFuzzer flags that decide whether an input fails. They
// mean the same wherever an input runs. Those with two dashes are for the target.
var decidingFlag = regexp.MustCompile(`^-(timeout|rss_limit_mb|malloc_limit_mb|max_len|detect_leaks|handle_\w+|\w+_exitcode)=(.*)|^--`)

// libFuzzerFlags returns the target's flags and then the user's, of which the last of a name counts.
func (o *Options) libFuzzerFlags() []string {
	if o.Name != LibFuzzer {
		return o.LibFuzzerArgs
	}
	own := slices.DeleteFunc(slices.Clone(o.Target.Args), func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	given := slices.DeleteFunc(slices.Clone(o.Args), func(arg string) bool { return !decidingFlag.MatchString(arg) })
	return slices.Concat(o.LibFuzzerArgs, own, given)
}

// flag returns the number that a libFuzzer flag has been given, if any.
func (o *Options) flag(name string, otherwise int) int {
	for _, arg := range o.libFuzzerFlags() {
		if value, found := strings.CutPrefix(arg, "-"+name+"="); found {
			otherwise, _ = strconv.Atoi(value) // libFuzzer too takes other text for 0
		}
	}
	return max(otherwise, 0)
}

// targetSeconds is the target's limit for one input, in libFuzzer's whole seconds.
func (o *Options) targetSeconds() int {
	return int((cmp.Or(o.Target.Timeout, defaultTimeout) + time.Second - 1) / time.Second)
}

// timeout is the limit for one input. A day stands for none.
func (o *Options) timeout() time.Duration {
	return cmp.Or(time.Duration(o.flag("timeout", o.targetSeconds()))*time.Second, 24*time.Hour)
}

// cosmetic matches the sanitizers' options that change only how a bug is reported.
var cosmetic = regexp.MustCompile(`symboliz|^(print_|log_|verbosity|color|strip_path_prefix|abort_on_error|dedup_token_length|malloc_context_size|fast_unwind_on_|stack_trace_format|report_error_type|help)`)

// Deciding returns those of the options that decide whether an input fails.
func (o Options) Deciding() *findings.Options {
	d := &findings.Options{
		TimeoutSeconds: float64(o.flag("timeout", o.targetSeconds())), MemoryMB: o.flag("rss_limit_mb", cmp.Or(o.Target.MemoryMB, defaultMemoryMB)),
		MaxLen: o.flag("max_len", 0), Sanitizers: o.Sanitizers, Others: map[string]string{},
	}
	d.MallocMB = cmp.Or(o.flag("malloc_limit_mb", 0), d.MemoryMB)
	digest := func(name string, value any, isSet bool) {
		if isSet {
			d.Others[name] = fmt.Sprintf("%s%.4x", findings.DigestMark, sha256.Sum256(fmt.Appendf(nil, "%q", value)))
		}
	}
	env := maps.Clone(o.Target.Env)
	for _, variable := range sanitizerVariables {
		for option := range strings.FieldsFuncSeq(o.sanitizerOptions(variable), func(r rune) bool { return strings.ContainsRune(":, \t\n", r) }) {
			if name, value, found := strings.Cut(option, "="); found && !cosmetic.MatchString(name) {
				d.Others[name] = value
			}
		}
		delete(env, variable)
	}
	d.IgnoreLeaks = o.flag("detect_leaks", 1) == 0 || slices.Contains([]string{"0", "false", "no"}, d.Others["detect_leaks"])
	delete(d.Others, "detect_leaks")
	suppressions, err := os.ReadFile(strings.Trim(d.Others["suppressions"], `"'`))
	digest("suppressions", suppressions, err == nil)
	args := slices.Clone(o.Target.Args)
	for _, arg := range o.libFuzzerFlags() {
		if m := decidingFlag.FindStringSubmatch(arg); m != nil && m[1] == "" && !slices.Contains(args, arg) {
			args = append(args, arg)
		} else if m != nil && (strings.HasPrefix(m[1], "handle_") || strings.HasSuffix(m[1], "_exitcode")) {
			d.Others[m[1]] = m[2]
		}
	}
	digest("args", args, len(args) > 0)
	digest("env", env, len(env) > 0)
	digest("ld_preload", o.Target.Preload, len(o.Target.Preload) > 0)
	if len(d.Others) == 0 { // as a stored finding has it
		d.Others = nil
	}
	return d
}
