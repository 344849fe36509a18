package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/harness/benchmark"
)

// Candidate is the source of one harness, which is built in place of an existing one.
type Candidate struct {
	Code []byte
	// Script, if not nil, stands in for the build.sh of an OSS-Fuzz project.
	Script []byte
	// Replaces is the name of one of Base's fuzzers. See Gate.Fuzzer.
	Replaces string
	// Function is what it has to run. With nil, any code of the library will do.
	Function *benchmark.Function
	// Subject goes into the verdict.
	Subject string
	// Dir gets the verdict, the logs and the corpus. Other files in it are left alone.
	Dir string

	// A harness that an agent wrote for a library has a file, below $SRC, and maybe seeds.
	file  string
	seeds [][]byte
}

// name returns that of its fuzzer.
func (c Candidate) name() string {
	return strings.TrimSuffix(filepath.Base(cmp.Or(c.file, c.Replaces)), filepath.Ext(c.file))
}

// Check judges a candidate. An error is never the candidate's fault.
func (g *Gate) Check(ctx context.Context, c Candidate) (*Verdict, error) {
	old, found := g.Base().Fuzzer(c.Replaces)
	if !found {
		return nil, fmt.Errorf("the build of %s makes no fuzzer %s", g.project.Name, c.Replaces)
	} else if old.Harness == "" {
		return nil, errNoHarness(c.Replaces)
	}
	scratch, remove, err := g.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	v, err := g.newVerdict(c.Dir, c.name())
	if err != nil {
		return nil, err
	}
	if v.Source, v.Replaces, v.Subject = cmp.Or(c.file, below(g.Base().Src, old.Harness)), c.file == "", c.Subject; c.Function != nil {
		v.Function = c.Function.SourceName()
	}
	b := &candidateBuild{Gate: g, Candidate: c, verdict: v, scratch: scratch, files: map[string][]byte{v.Source: c.Code}}
	if c.Script != nil {
		b.files["build.sh"] = c.Script
	}
	if err = b.judge(ctx); err == nil {
		err = v.keepFiles(b.files)
	}
	return v, v.conclude(err)
}

// candidateBuild builds a candidate, alone where it can.
type candidateBuild struct {
	*Gate
	Candidate
	verdict *Verdict
	scratch string
	files   map[string][]byte // by their paths below $SRC
	alone   bool              // the fuzzing build was of the harness only
}

func (b *candidateBuild) judge(ctx context.Context) error {
	fuzzing, err := b.variant(ctx, b.fuzzing)
	if err != nil {
		return err
	}
	b.verdict.Built = true
	t := &trial{
		Gate: b.Gate, verdict: b.verdict, function: b.Function, code: b.Code, built: fuzzing, scratch: b.scratch,
		buildCoverage: func() (*builder.Output, error) { return b.variant(ctx, b.coverage) },
	}
	if t.seeds, err = b.seedsOf(b.Replaces, b.options.Seeds...); err != nil {
		return err
	}
	t.seeds = append(t.seeds, b.seeds...)
	// A script has no say in how its harness is run.
	t.fuzzer, _ = fuzzing.Fuzzer(b.Replaces)
	old, _ := b.fuzzing.Fuzzer(b.Replaces)
	t.fuzzer.Dict, t.fuzzer.Args, t.fuzzer.Env = old.Dict, old.Args, old.Env
	if err := t.run(ctx); err != nil {
		return err
	}
	if b.alone && b.fuzzing.Library == nil && !IsJava(fuzzing) { // those harnesses are always built alone
		_, err = b.buildAll(ctx, b.fuzzing, "clean")
		if r := new(rejection); errors.As(err, &r) {
			return reject(CleanBuildFailed, "The harness builds alone, but not in a whole build from clean. %s", r.message)
		} else if err != nil {
			return err
		}
	}
	return t.storeBug(ctx)
}

// variant builds the candidate as one of the original builds was built.
func (b *candidateBuild) variant(ctx context.Context, base *builder.Output) (*builder.Output, error) {
	if b.Script == nil && b.options.Build == nil {
		built, err := b.rebuild(ctx, base, b.Code, "alone")
		failure := new(builder.Error)
		// A whole build decides about a failure that may not be the code's.
		doubtful := errors.As(err, &failure) && (machineFault.MatchString(failure.Errors) || !b.rebuildsAlone(ctx, base))
		if !doubtful && !errors.Is(err, builder.ErrNeedsFullBuild) {
			if b.file != "" {
				failure.Errors = strings.ReplaceAll(failure.Errors, filepath.Base(base.Fuzzers[0].Harness), b.file)
			}
			b.alone = b.alone || base == b.fuzzing
			return built, b.verdict.noteBuild(string(base.Variant), built, err)
		}
	}
	return b.buildAll(ctx, base, string(base.Variant))
}

func (b *candidateBuild) rebuild(ctx context.Context, base *builder.Output, code []byte, dir string) (*builder.Output, error) {
	return builder.Rebuild(ctx, base, b.Replaces, code, builder.Options{Dir: filepath.Join(b.scratch, dir), Contained: true, NoSandbox: b.options.NoSandbox})
}

func (b *candidateBuild) buildAll(ctx context.Context, base *builder.Output, label string) (*builder.Output, error) {
	options := builder.Options{Dir: filepath.Join(b.scratch, "whole"), Overlay: b.files, Contained: true}
	built, err := b.build(ctx, b.project.Recipe, base.Variant, options)
	if errors.As(err, new(*builder.Error)) {
		if err := b.checkBuildFailure(ctx, base.Variant, err); err != nil {
			return nil, err
		}
	}
	if err := b.verdict.noteBuild(label, built, err); err != nil {
		return nil, err
	}
	f, found := built.Fuzzer(b.Replaces)
	if !found {
		return nil, reject(NoBinary, "The build left no fuzzer named %s in $OUT. It has to keep that name.", b.Replaces)
	}
	if err := b.intactAfter(base, built, b.verdict.Source); err != nil {
		return nil, err
	}
	if compiled := below(built.Src, f.Harness); b.Script != nil && compiled != b.verdict.Source {
		return nil, reject(NoBinary, "The fuzzer %s in $OUT was not compiled from $SRC/%s.", b.Replaces, b.verdict.Source)
	}
	return built, nil
}

// noteBuild keeps a build's log, and turns its failure into a rejection.
func (v *Verdict) noteBuild(label string, built *builder.Output, err error) error {
	name := "build-" + label + ".log"
	failure := new(builder.Error)
	if err == nil {
		return v.keepLog(name, built.Log)
	} else if !errors.As(err, &failure) {
		return err
	}
	if err := v.keepLog(name, failure.Log); err != nil {
		return err
	}
	if v.BuildErrors = failure.Errors; failure.NoFuzzer {
		return reject(NoBinary, "The build left no fuzzer in $OUT. A fuzzer is a program that defines %s.", entryPoint)
	}
	return reject(BuildFailed, "The %s build failed (%s).", failure.Variant, failure.Reason)
}
