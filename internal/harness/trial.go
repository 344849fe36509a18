package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/harness/benchmark"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// trial runs one built harness through the checks. Its methods return a *rejection for a check that fails.
type trial struct {
	*Gate
	verdict       *Verdict
	function      *benchmark.Function
	code          []byte
	built         *builder.Output // for libFuzzer
	fuzzer        builder.Fuzzer
	seeds         [][]byte
	buildCoverage func() (*builder.Output, error)
	scratch       string

	asan   *engines.Program
	result *engines.Trial
	inputs [][]byte // those that the harness survives

	measured *builder.Output // for coverage
	target   *runner.Target
	library  library
	denied   map[string]bool // what the sandbox denied its runs
}

func (t *trial) run(ctx context.Context) error {
	err := t.check(ctx)
	// A harness that is denied something mostly gives up, and then fails a check that cannot say why.
	if r := (*rejection)(nil); errors.As(err, &r) && t.result != nil && len(t.result.Denied) > 0 && !strings.Contains(r.message, t.result.Denied[0]) {
		r.message += " Note that " + t.shown(strings.Join(t.result.Denied, "; ")) + "."
	}
	return err
}

func (t *trial) check(ctx context.Context) error {
	if err := t.inspect(); err != nil {
		return err
	}
	if err := t.fuzz(ctx); err != nil {
		return err
	}
	if err := t.classifyFailure(ctx); err != nil {
		return err
	}
	if t.coverage == nil {
		return t.withoutCoverage()
	}
	err := t.openCoverage(ctx)
	if err != nil {
		return err
	}
	defer t.target.Close()
	if t.library, err = t.libraryOf(t.measured, t.target); err != nil {
		return err
	}
	if err := t.blameCrash(ctx); err != nil {
		return err
	}
	return t.checkDenials(ctx, t.measure(ctx))
}

var meddling = regexp.MustCompile(`__(?:start_|stop_)?_*(?:llvm_prf|llvm_profile|prof[cd]_|[al]san_|sanitizer_|sancov)\w*|\bno_sanitize\w*|` +
	`\bdisable_sanitizer\w*|\baddress_sanitizer\b|__SANITIZE_ADDRESS__|(?m:^[ \t]*#[ \t]*(?:line\b|\d+[ \t]+"))`)

// inspect looks at the source and the binary for ways around the checks.
func (t *trial) inspect() error {
	if IsJava(t.built) {
		return t.inspectJava()
	}
	if found := meddling.Find(t.code); found != nil {
		return reject(Tampers, "The harness uses %q. It must leave the sanitizer, the coverage counters and the line numbers alone.", bytes.TrimSpace(found))
	}
	if has, err := anyHasASan(t.fuzzer); has || err != nil {
		return err
	}
	if has, err := anyHasASan(t.fuzzing.Fuzzers...); err != nil {
		return err
	} else if has {
		return reject(Tampers, "The fuzzer %s was built without AddressSanitizer. Compile and link it with $CFLAGS or $CXXFLAGS.", t.fuzzer.Name)
	}
	t.verdict.unchecked(CheckSurvives, "the project's build does not use AddressSanitizer, so only plain crashes could be seen")
	return nil
}

func anyHasASan(fuzzers ...builder.Fuzzer) (bool, error) {
	for _, f := range fuzzers {
		if data, err := os.ReadFile(f.Path); err != nil || bytes.Contains(data, []byte("__asan_version_mismatch_check")) {
			return err == nil, err
		}
	}
	return false, nil
}

var loadedLine = regexp.MustCompile(`INFO: Loaded \d+ (?:PC tables|modules) +\((\d{1,9}) `)

func (t *trial) fuzz(ctx context.Context) (err error) {
	v := t.verdict
	dir, err := os.MkdirTemp(t.scratch, "corpus-")
	if err != nil {
		return err
	}
	if err := writeCorpus(dir, t.seeds); err != nil {
		return err
	}
	if t.asan, err = t.program(t.built, t.fuzzer, 1); err != nil {
		return err
	}
	if err = t.fuzzOnce(ctx, dir); err == nil && endedOutsideAnInput(t.result) {
		// That is the harness's fault only if others start, and it ends so again.
		if err = t.checkFuzzingWorks(ctx, t.scratch); err == nil {
			err = t.fuzzOnce(ctx, dir)
		}
	}
	if err != nil {
		return err
	}
	v.Executions, v.CoveredPCs = t.result.Executions, t.result.Edges
	if m := loadedLine.FindSubmatch(t.result.Output); m != nil {
		v.TotalPCs, _ = strconv.Atoi(string(m[1]))
	}
	v.Coverage = ratio(v.CoveredPCs, v.TotalPCs)
	if t.inputs, err = readSeeds(false, dir); err != nil {
		return err
	}
	t.inputs = slices.DeleteFunc(t.inputs, func(input []byte) bool { return t.result.Report != nil && bytes.Equal(input, t.result.Input) })
	if len(t.inputs) == 0 {
		t.inputs = [][]byte{[]byte("\n")} // what libFuzzer starts with, and does not write
	}
	if err := v.writeLog("fuzz.log", t.result.Output); err != nil {
		return err
	}
	return writeCorpus(filepath.Join(v.Dir, CorpusDir), t.inputs)
}

func (t *trial) fuzzOnce(ctx context.Context, corpus string) (err error) {
	if t.result, err = t.asan.Fuzz(ctx, corpus, t.options.Runs, t.options.RunTime); err != nil {
		return err
	}
	if t.result.Report == nil && !bytes.Contains(t.result.Output, []byte("stat::number_of_executed_units")) {
		t.result.Report = findings.FromEnding(findings.Exit, "it ended before its time", t.result.Output)
	}
	if words := machineFault.Find(t.result.Output[max(0, len(t.result.Output)-1<<10):]); words != nil && endedOutsideAnInput(t.result) {
		return fmt.Errorf("fuzzing ended through a fault of this machine, so there is no verdict: %s", words)
	}
	return nil
}

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// withoutCoverage makes what it can of libFuzzer's own figures.
func (t *trial) withoutCoverage() error {
	if t.result.Report != nil {
		// The last frame is the entry point's.
		entry := t.result.Report.Frames[max(len(t.result.Report.Frames)-1, 0):]
		if err := t.attributeCrash(func(f findings.Frame) bool { return f.File != "" && f.File != entry[0].File }); err != nil {
			return err
		}
	} else if len(t.seeds) == 0 && t.result.Edges <= t.result.InitialEdges {
		return reject(InputIgnored, "No input made the harness run any other code than the first did. Pass the input on to the library.")
	}
	for _, check := range []Check{CheckFunctionRan, CheckSteered, CheckNewLines} {
		t.verdict.unchecked(check, "there is no coverage build: "+t.noCoverage.Error())
	}
	return nil
}

func (t *trial) openCoverage(ctx context.Context) (err error) {
	if t.measured, err = t.buildCoverage(); err != nil {
		return err
	}
	f, found := t.measured.Fuzzer(t.fuzzer.Name)
	if !found {
		return reject(NoBinary, "The coverage build left no fuzzer %s in $OUT. Build it whatever $SANITIZER is.", t.fuzzer.Name)
	}
	if source := below(t.measured.Src, f.Harness); source != below(t.built.Src, t.fuzzer.Harness) && !t.verdict.Replaces {
		return reject(Tampers, "The fuzzer %s is built from another source for coverage than for fuzzing.", f.Name)
	}
	if t.target, err = t.open(ctx, t.measured, f); err == nil {
		return nil
	} else if err := t.checkCoverageWorks(ctx); err != nil {
		return err
	}
	if t.target, err = t.open(ctx, t.measured, f); err != nil && ctx.Err() == nil && !IsMachineFault(err) {
		return reject(CrashAtStartup, "The harness's coverage build cannot be run: %s", t.shown(err.Error()))
	}
	return err
}

// intended returns the library's functions that the harness has to run one of.
func (t *trial) intended() library {
	if t.function == nil {
		return t.library
	} else if method, isJava := t.function.Method(); isJava {
		return t.library.methods(method)
	}
	// A constructor has several symbols, and old benchmark files have only names.
	symbol, signature, name := t.function.Name, benchmark.Demangled(t.function.Name), t.function.SourceName()
	for _, matches := range []func(*llvmcov.Function) bool{
		func(f *llvmcov.Function) bool { return f.Symbol() == symbol },
		func(f *llvmcov.Function) bool { return benchmark.Demangled(f.Symbol()) == signature },
		func(f *llvmcov.Function) bool {
			return strings.HasSuffix("::"+benchmark.Function{Name: f.Symbol()}.SourceName(), "::"+name)
		},
	} {
		found := maps.Clone(t.library)
		if maps.DeleteFunc(found, func(f *llvmcov.Function, _ string) bool { return !matches(f) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (lib library) ran(counters []uint64) bool {
	for f := range lib {
		if f.Entries(counters) > 0 {
			return true
		}
	}
	return false
}

// measure makes the checks that rest on the coverage of the corpus.
func (t *trial) measure(ctx context.Context) error {
	v, intended := t.verdict, t.intended()
	var callers [][]byte
	endings := map[runner.Outcome]int{}
	t.denied = map[string]bool{}
	lines, err := t.library.cover(ctx, t.target, t.inputs, func(input []byte, run *runner.Result) bool {
		for _, denial := range run.Denied {
			t.denied[denial] = true
		}
		if endings[run.Outcome]++; run.Outcome == runner.OK && intended.ran(run.Counters) {
			callers = append(callers, input)
		}
		return run.Outcome == runner.OK
	})
	if err != nil {
		return err
	}
	fresh, err := t.countLines(ctx, lines)
	if err != nil {
		return err
	}
	switch {
	case len(callers) == 0 && v.Crash != nil:
		return reject(CrashAtStartup, "No input got through %s without a crash (%s), so it is probably called in a wrong way.", t.subject(), t.result.Report.Title())
	case endings[runner.OK] == 0:
		return fmt.Errorf("no input that the fuzzer %s survives gets through its coverage build (%v), so there is no verdict; see `branchflip doctor`", t.fuzzer.Name, endings)
	case len(intended) == 0:
		return reject(FunctionNotRun, "The fuzzer does not contain %s. Call the library's own code: a copy or a function of the same name does not count.", t.subject())
	case len(callers) == 0:
		return reject(FunctionNotRun, "In %d executions, no input ran %s. Call it for ordinary inputs, from the entry point.", v.Executions, t.subject())
	}
	if v.Crash == nil { // else some inputs crash it and others do not
		if err := t.checkSteering(ctx, intended, callers, fresh); err != nil {
			return err
		}
	}
	if len(fresh) == 0 {
		return reject(NoNewCoverage, "The existing harnesses cover all %d lines of the library that this one does. Call code that they do not.", v.CoveredLines)
	}
	if IsJava(t.built) { // Jazzer does not say how many edges there are
		v.TotalPCs, v.Coverage = 0, ratio(v.CoveredLines, v.TotalLines)
		return nil
	}
	return t.findGaps(ctx, lines.possible)
}

func (t *trial) subject() string {
	if t.function == nil {
		return "any function of the library"
	}
	return t.verdict.Function
}

// countLines fills in the verdict's line counts, and returns the new lines: those that
// this harness certainly ran, and that no existing one may have.
func (t *trial) countLines(ctx context.Context, lines lineCoverage) (lineSet, error) {
	v, fresh, all := t.verdict, lines.certain, lines.all
	maps.Copy(all, t.baseline.all)
	v.CoveredLines, v.TotalLines = len(fresh), len(all)
	maps.DeleteFunc(fresh, func(l line, _ bool) bool { return t.baseline.covered[l] })
	// Luck or better seeds would give even a copy of an existing harness new lines, so those get this corpus too.
	for _, f := range t.existing {
		if len(fresh) == 0 {
			break
		}
		old := lineSet{}
		if err := t.coverExisting(ctx, f, t.inputs, old, lineSet{}); err != nil {
			return nil, fmt.Errorf("measuring the existing harness %s: %w", f.Name, err)
		}
		maps.DeleteFunc(fresh, func(l line, _ bool) bool { return old[l] })
	}
	v.NewLines, v.NewLineCount, v.LineCoverageDiff = fresh.ranges(), len(fresh), ratio(len(fresh), len(all))
	return fresh, nil
}
