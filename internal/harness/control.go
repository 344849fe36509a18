package harness

// A build or a start also fails if the machine or the sandbox is at fault. So before such a failure
// becomes a verdict, the unchanged project is put through the same step, as a control.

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
	"syscall"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/runner"
)

// IsMachineFault reports an error that comes from the state of the machine, whatever file was asked for.
func IsMachineFault(err error) bool {
	return slices.ContainsFunc([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN},
		func(errno syscall.Errno) bool { return errors.Is(err, errno) })
}

// machineFault matches what tools, and the sandbox, print about a fault that may be gone by the time of the control.
var machineFault = regexp.MustCompile(`(?im)^[^"\n]*(?:no space left on device|disk quota exceeded|input/output error|cannot allocate memory|` +
	`too many open files|resource temporarily unavailable|unable to execute command: killed|^starting \S+ contained: ).*`)

// checkBuildFailure returns nil if a build's error can be laid on the changes to the project, and else why not.
func (g *Gate) checkBuildFailure(ctx context.Context, variant builder.Variant, err error) error {
	if failure := new(builder.Error); errors.As(err, &failure) {
		if words := machineFault.FindString(failure.Errors); words != "" {
			return fmt.Errorf("the %s build failed through a fault of this machine, so there is no verdict: %s", variant, words)
		}
	} else if ctx.Err() != nil || IsMachineFault(err) || g.options.Build != nil {
		return err
	}
	if g.options.Build != nil {
		return nil // the unchanged project was built in the same way
	}
	// The original was built with the user's files and environment at hand. The builder keeps this one too.
	if _, err := g.build(ctx, g.project.Recipe, variant, builder.Options{Dir: filepath.Join(g.dir, "control"), Contained: true}); err != nil {
		return fmt.Errorf("even the unchanged project does not build as a model's code has to, without the network, your environment or files outside it. "+
			"Have it build from its own files and the system's tools, or pass --no-sandbox: %w", err)
	}
	return nil
}

// rebuildsAlone reports whether an existing harness can be built apart from the library, as candidates are.
func (b *candidateBuild) rebuildsAlone(ctx context.Context, base *builder.Output) bool {
	if _, known := b.rebuilt.Load([2]string{string(base.Variant), b.Replaces}); known {
		return true
	}
	old, _ := base.Fuzzer(b.Replaces)
	code, err := os.ReadFile(old.Harness)
	if err == nil {
		_, err = b.rebuild(ctx, base, code, "control")
	}
	if err == nil {
		b.rebuilt.Store([2]string{string(base.Variant), b.Replaces}, true)
	}
	return err == nil
}

// endedOutsideAnInput reports a run that failed to start, was killed, or stopped without a word.
func endedOutsideAnInput(run *engines.Trial) bool {
	return run.Report != nil && run.Input == nil && run.Report.Kind != findings.Leak
}

// checkFuzzingWorks returns an error unless one of the existing fuzzers can be started.
func (g *Gate) checkFuzzingWorks(ctx context.Context, scratch string) (problem error) {
	for _, f := range g.fuzzing.Fuzzers {
		program, err := g.program(g.fuzzing, f, 1)
		if err != nil {
			return err
		}
		run, err := program.Fuzz(ctx, filepath.Join(scratch, "control-corpus"), 1, g.options.RunTime)
		if err != nil || !endedOutsideAnInput(run) {
			return err
		}
		problem = errNoStart(f.Name, run)
	}
	return problem
}

func errNoStart(name string, run *engines.Trial) error {
	const shown = 1 << 10
	return fmt.Errorf("the existing harness %s does not start (%s), so no new one can be judged; see `branchflip doctor`. It printed:\n%s",
		name, run.Report.Title(), run.Output[max(0, len(run.Output)-shown):])
}

// checkCoverageWorks returns an error unless the coverage build of an existing fuzzer can be started.
func (g *Gate) checkCoverageWorks(ctx context.Context) error {
	target, err := g.open(ctx, g.coverage, g.coverage.Fuzzers[0])
	if err != nil {
		return fmt.Errorf("the coverage build of an existing harness does not start, so no new one can be judged: %w", err)
	}
	target.Close()
	return nil
}

// checkDenials returns how measuring a harness ended, but names the sandbox in a rejection that it may have caused.
// What it denies the existing harnesses too is part of the baseline, and is only added to the message.
func (t *trial) checkDenials(ctx context.Context, measured error) error {
	r := new(rejection)
	if !errors.As(measured, &r) || len(t.denied) == 0 {
		return measured
	}
	own := maps.Clone(t.denied)
	for _, f := range t.existing {
		target, err := t.open(ctx, f.built, f.Fuzzer)
		if err != nil {
			return err
		}
		err = runEach(ctx, target, t.inputs, func(_ []byte, run *runner.Result) {
			for _, denial := range run.Denied {
				delete(own, denial)
			}
		})
		if target.Close(); err != nil {
			return err
		}
	}
	if len(own) > 0 {
		return reject(SandboxDenied, "The harness gets no further than something that it may not do: %s.", strings.Join(slices.Sorted(maps.Keys(own)), "; "))
	}
	return reject(r.reason, "%s As for the existing harnesses, %s.", r.message, strings.Join(slices.Sorted(maps.Keys(t.denied)), "; "))
}
