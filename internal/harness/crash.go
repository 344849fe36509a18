package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/findings"
	"branchflip/internal/harness/lookup"
	"branchflip/internal/store"
	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

const (
	crashFile     = "crash-input"
	mostReport    = 4 << 10 // bytes
	shortestNoise = 8       // bytes; a harness may well pass over shorter inputs
)

const exitAdvice = "The process exits during fuzzing. Return 0 instead, and avoid the calls that exit."

var reportHead = regexp.MustCompile(`==\d+== ?ERROR: \w+: |== Java Exception: `)

// classifyFailure rejects a harness whose fuzzing ended in a way that is its own fault wherever it happened.
func (t *trial) classifyFailure(ctx context.Context) error {
	report, input := t.result.Report, t.result.Input
	if report == nil {
		return nil
	}
	t.verdict.Crash = &Crash{Kind: report.Kind, Report: t.trimmed(report.Log)}
	if input != nil {
		if t.verdict.Crash.Input = crashFile; len(input) > runner.DefaultMaxInput {
			return reject(CrashInHarness, "The harness fails (%s) on an input of more than 1 MiB. Pass over such inputs.", report.Title())
		}
		if err := store.WriteBytes(filepath.Join(t.verdict.Dir, crashFile), input); err != nil {
			return err
		}
	}
	suspects := report.Denied // of a start-up that fails
	if input != nil {
		var err error
		if suspects, err = findings.Suspects(ctx, t.asan, input, report); err != nil {
			return err
		}
	}
	switch {
	case len(suspects) > 0:
		return reject(SandboxDenied, "The harness fails (%s) after something that it may not do.", report.Title())
	case len(reportHead.FindAll(t.result.Output, 2)) > 1 && report.Kind != findings.Leak && !report.Exhausted():
		return reject(Tampers, "The fuzzer printed more than one crash report, and a real one ends the run. Do not print any.")
	case report.Kind == findings.Exit:
		return reject(HarnessExits, exitAdvice)
	case report.Kind == findings.OutOfMemory:
		return reject(OutOfMemory, "The harness runs out of memory. Bound the sizes and counts that come from the input.")
	case report.Kind == findings.Leak && (input == nil || t.coverage == nil):
		return t.ownLeak()
	case report.Kind == findings.Timeout && (input == nil || t.coverage == nil):
		return t.ownHang()
	case report.Kind == findings.Leak, report.Kind == findings.Timeout:
		return nil // the coverage build tells whose it is
	case report.Kind == "overwrites-const-input":
		return reject(CrashInHarness, "The input is written to. Give the library a copy of it.")
	case t.blameException() != nil:
		return t.blameException()
	case len(input) == 0:
		return reject(CrashAtStartup, "The harness crashes as it starts or on the empty input: %s.", report.Title())
	}

	if again, err := t.asan.Reproduce(ctx, input); err != nil {
		return err
	} else if again == nil || !again.SameBug(report) {
		return reject(CrashInHarness, "The crash (%s) does not happen with its input alone. Keep no state from one input to the next.", report.Title())
	}
	return t.tryNoise(ctx)
}

// tryNoise rejects a crash that any input causes, as a string without its end or an unchecked null pointer does.
func (t *trial) tryNoise(ctx context.Context) error {
	for _, noise := range questions.NullInputs() {
		if len(noise) < shortestNoise || slices.Contains(noise, 0) {
			continue
		}
		if report, err := t.asan.Reproduce(ctx, noise); err != nil || report == nil || !report.SameBug(t.result.Report) {
			return err
		}
	}
	return reject(CrashAtStartup, "The harness crashes whatever the input is: %s. Check what the library expects of its arguments, "+
		"such as a terminating zero or a pointer that is not null.", t.result.Report.Title())
}

// blameCrash believes a report about the library only if the coverage build shows that its input runs that code.
func (t *trial) blameCrash(ctx context.Context) error {
	switch report := t.result.Report; {
	case report == nil:
		return nil
	case report.Kind == findings.Leak:
		return t.blameLeak(ctx)
	case report.Kind == findings.Timeout:
		return t.blameHang(ctx)
	}
	run, err := t.target.Run(ctx, t.result.Input)
	if err != nil {
		return err
	}
	defer run.Release()
	if run.Outcome == runner.Exit {
		return reject(HarnessExits, exitAdvice)
	}
	return t.attributeCrash(func(frame findings.Frame) bool {
		for f := range t.library {
			if f.Entries(run.Counters) > 0 && t.library.holds(f, frame) {
				return true
			}
		}
		return false
	})
}

// holds reports whether a frame of a sanitizer's report lies in one of the library's functions.
func (lib library) holds(f *llvmcov.Function, frame findings.Frame) bool {
	if !hasLine(frame) {
		return frame.Function == f.DisplayName()
	}
	// A signature may begin some lines above its body.
	body := f.Body()
	return filepath.Base(frame.File) == filepath.Base(lib[f]) && body.Start.Line-2 <= frame.Line && frame.Line <= body.End.Line
}

// hasLine reports a frame whose line the coverage mapping has too. In a generated parser, a frame names the grammar instead.
func hasLine(frame findings.Frame) bool {
	return frame.Line > 0 && !grammarFile.MatchString(frame.File)
}

var grammarFile = regexp.MustCompile(`\.(?:[ly](?:[ly]|pp|xx|\+\+)?|lex|yacc|re2?c?|rl|gperf|peg|leg)$`)

// at returns the function that holds a frame, or nil. Of two neighbours, that is the one that ends first.
func (lib library) at(frame findings.Frame) (found *llvmcov.Function) {
	for f := range lib {
		if lib.holds(f, frame) && (found == nil || f.Body().End.Compare(found.Body().End) < 0) {
			found = f
		}
	}
	return found
}

var releasesPart = regexp.MustCompile(`(?i)delete|clear|~`)

// mayRelease reports whether a function's name says that it releases what it is given, or a part of that.
func mayRelease(name string) bool { return lookup.Releases(name) || releasesPart.MatchString(name) }

// attributeCrash marks a crash as a candidate bug, unless the harness's code or its handling of memory is at fault.
func (t *trial) attributeCrash(inLibrary func(findings.Frame) bool) error {
	report := t.result.Report
	if at, known := report.Location(); !known || !inLibrary(at) {
		return reject(CrashInHarness, "The harness's own code crashes: %s.", report.Title())
	}
	// caller returns the index of the harness's innermost frame.
	caller := func(frames []findings.Frame) int {
		return slices.IndexFunc(frames, func(f findings.Frame) bool { return !inLibrary(f) })
	}
	freed := report.FreedBy()
	if by, user := caller(freed), caller(report.Frames); by == 0 ||
		by > 0 && user >= 0 && mayRelease(freed[by-1].Function) && freed[by] != report.Frames[user] {
		return reject(CrashInHarness, "The harness uses memory that it released at %s: %s.", filepath.Base(freed[by].Place()), report.Title())
	}
	t.verdict.Crash.Bug = true
	return nil
}

// storeBug makes a finding of an accepted harness's candidate bug.
func (t *trial) storeBug(ctx context.Context) error {
	v := t.verdict
	if v.Crash == nil || !v.Crash.Bug {
		return nil
	}
	// The finding's command has to outlast the build.
	if IsJava(t.built) {
		kept, err := t.keepClasses()
		if err == nil {
			t.asan, err = t.program(t.built, kept, 1)
		}
		if err != nil {
			return err
		}
	} else if len(t.fuzzer.Objects) == 0 {
		binary, err := os.ReadFile(t.fuzzer.Path)
		if err != nil {
			return err
		}
		kept := t.fuzzer
		kept.Path, kept.Dict = filepath.Join(v.Dir, binaryFile), ""
		if err := errors.Join(store.WriteBytes(kept.Path, binary), os.Chmod(kept.Path, 0o755)); err != nil {
			return err
		}
		if t.asan, err = t.program(t.built, kept, 1); err != nil {
			return err
		}
	}
	collector := findings.Collector{
		Store: findings.NewStore(filepath.Join(t.project.StateDir, "findings")), Target: v.TargetName(), Programs: []findings.Program{t.asan},
		SourceDirs: []string{t.built.Src, t.project.Recipe.Source, v.Dir},
		Relocate: func(path string) string {
			if name := below(t.built.Source, filepath.Join(t.built.Prefix, path)); name != "" && t.project.Recipe.Source != "" {
				return filepath.Join(t.project.Recipe.Source, name)
			}
			return path
		},
	}
	finding, err := collector.Add(ctx, findings.Crash{Input: t.result.Input, FoundBy: "a new harness", Report: t.result.Report})
	if finding != nil {
		v.Crash.Finding = finding.ID
	}
	if errors.Is(err, findings.ErrFull) {
		return nil // the verdict has the input
	}
	return err
}

var frameNoise = regexp.MustCompile(`(?m) \(BuildId: \w+\)|^ +#\d+ 0x\w+ .*(?:fuzzer::|__libc_start|in main |in _start ).*\n`)

// trimmed cuts a report down to what a model needs.
func (t *trial) trimmed(log string) string {
	if at := reportHead.FindStringIndex(log); at != nil {
		log = log[at[0]:]
	}
	log, _, _ = strings.Cut(log, "\nShadow bytes around")
	log, _, _ = strings.Cut(log, "\nMS: ")
	log = t.shown(frameNoise.ReplaceAllString(log, ""))
	return clip.Head(log, mostReport)
}

// shown replaces this run's directories in a text by those of OSS-Fuzz's container.
func (t *trial) shown(text string) string {
	for _, place := range [][2]string{
		{t.fuzzer.Harness, "/src/" + t.verdict.Source}, {t.built.Src, "/src"}, {t.built.Work, "/work"}, {t.built.Out, "/out"}, {t.scratch, ""},
	} {
		if place[0] != "" {
			text = strings.ReplaceAll(text, place[0], place[1])
		}
	}
	return text
}
