package harness

// What differs for a harness on the JVM.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/findings"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/jvm"
	"branchflip/internal/store"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// IsJava reports whether a build's fuzzers run on the JVM.
func IsJava(built *builder.Output) bool {
	return slices.ContainsFunc(built.Fuzzers, func(f builder.Fuzzer) bool { return f.Runtime == jvm.Name })
}

var errJavaRanking = fmt.Errorf("only the functions of C and C++ are ranked; for Java, write the benchmark file by hand or take OSS-Fuzz-Gen's: %w", errors.ErrUnsupported)

// javaMeddling matches the ways to the probes, to their counters and to what is reported. An escape could spell any of them.
var javaMeddling = regexp.MustCompile(`\bbranchflip\s*\.|/proc/|\bsun\s*\.\s*misc\b|\bsetStackTrace\b|\bjazzer\s*\.\s*(?:runtime|driver)\b|\\u+00(?:2[eEfF]|[4-7][0-9a-fA-F])`)

func (t *trial) inspectJava() error {
	if found := javaMeddling.Find(t.code); found != nil {
		return reject(Tampers, "The harness uses %q. It must leave the fuzzer, the coverage counters and the stack traces alone.", found)
	}
	return nil
}

// unintended matches what a library does not throw on purpose.
var unintended = regexp.MustCompile(`^java\.lang\.(NullPointer|\w*IndexOutOfBounds|ClassCast|Arithmetic|NegativeArraySize|ArrayStore)Exception$|` +
	`^java\.lang\.AssertionError$|\.FuzzerSecurityIssue\w+$|^` + findings.StackOverflow + `$`)

// blameException rejects a harness that lets a library's refusal of its input pass for a crash.
func (t *trial) blameException() error {
	report := t.result.Report
	if t.fuzzer.Runtime != jvm.Name || unintended.MatchString(report.Kind) {
		return nil
	}
	return reject(CrashInHarness, "The harness does not catch what the library throws on purpose: %s. "+
		"Catch the exceptions by which it refuses an input, each by its own class.", report.Title())
}

// methods returns the library's functions that a method may stand for. An abstract one has any of its name and parameters.
func (lib library) methods(m benchmark.Method) library {
	exact := m.Symbols()
	_, rest, _ := strings.Cut(exact.String(), `\.`)
	for _, pattern := range []*regexp.Regexp{exact, regexp.MustCompile(`\.` + rest)} {
		found := maps.Clone(lib)
		maps.DeleteFunc(found, func(f *llvmcov.Function, _ string) bool { return !pattern.MatchString(f.Name) })
		if len(found) > 0 || m.Name == "<init>" {
			return found
		}
	}
	return nil
}

// checkJavaSteering is checkSteering without knowing beneath which call a count was made. If only other
// functions than the intended ones vary, they may be its callees or not.
func (t *trial) checkJavaSteering(ctx context.Context, intended library, inputs [][]byte) error {
	var own, whole behaviours
	err := runEach(ctx, t.target, inputs, func(_ []byte, run *runner.Result) {
		if !own.varied() {
			own, whole = own.with(intended, intended, run), whole.with(t.library, intended, run)
		}
	})
	switch {
	case err != nil || own.varied():
		return err
	case whole.varied():
		t.verdict.unchecked(CheckSteered, "the input changes what the library does, but on the JVM it is not known whether that is during the call of "+t.subject())
		return nil
	}
	return reject(InputIgnored, "The library runs in the same way whatever the input is. Make the arguments of %s from the input, not from constants.", t.subject())
}

// with adds what some functions did in a run, per call of the roots, if that is new.
func (all behaviours) with(functions, roots library, run *runner.Result) behaviours {
	b := behaviour{counts: map[runner.Counter]int64{}}
	for f := range roots {
		b.calls += f.Entries(run.Counters)
	}
	for f := range functions {
		for i, n := range f.Counters(run.Counters) {
			if n > 0 {
				b.counts[runner.Counter{Function: f, Index: i}] = int64(n)
			}
		}
	}
	if all.varied() || slices.ContainsFunc(all, func(a behaviour) bool { return !a.differs(b) }) {
		return all
	}
	return append(all, b)
}

// keepClasses copies to the verdict's directory those entries of the fuzzer's classpath that are about to be removed.
func (t *trial) keepClasses() (builder.Fuzzer, error) {
	kept := t.fuzzer
	kept.Classpath, kept.Dict = slices.Clone(kept.Classpath), ""
	for i, entry := range kept.Classpath {
		if below(t.dir, entry) == "" || below(filepath.Dir(t.fuzzing.Out), entry) != "" {
			continue
		}
		kept.Classpath[i] = filepath.Join(t.verdict.Dir, binaryFile, fmt.Sprint(i, "-", filepath.Base(entry)))
		data, err := os.ReadFile(entry)
		if store.IsDir(entry) {
			err = builder.CopyTree(kept.Classpath[i], entry, nil)
		} else if err == nil {
			err = store.WriteBytes(kept.Classpath[i], data)
		}
		if err != nil {
			return kept, err
		}
	}
	return kept, nil
}

// classFiles lists the jars on a classpath, and the classes in its directories.
func classFiles(classpath []string) (paths []string) {
	for _, entry := range classpath {
		_ = eachFile(entry, func(name string) error { // running it will tell what is wrong
			if name == "." || strings.HasSuffix(name, ".class") {
				paths = append(paths, filepath.Join(entry, name))
			}
			return nil
		})
	}
	return paths
}
