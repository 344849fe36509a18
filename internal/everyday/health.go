package everyday

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/project"
	"branchflip/internal/toolchain"
)

const (
	// firstLook is when a run that is still going is looked at. Each is also looked at when it ends.
	firstLook = 20 * time.Second
	// A harness crawls below crawlRate inputs a second. libFuzzer counts whole seconds, so a shorter run than leastTimed tells nothing.
	crawlRate, leastTimed = 200, 3 * time.Second
	// It covers next to nothing if libFuzzer has kept at most fewKept inputs of enoughRuns. That measure
	// needs no knowledge of the library's size or of the runtime, and a costly set-up does not raise it.
	fewKept, enoughRuns = 5, 2000
	// A binary with fewer than fewEdges holds no instrumented library.
	fewEdges   = 30
	largeInput = 4 << 10
	junk       = "k;Qz~7 ]r{-(Tw=,9/Xm<*.qzv kwp x"
)

// health looks for a harness that wastes a run, and warns of each fault once.
type health struct {
	job     *Job
	target  project.Target
	started time.Time

	crawls, stuck bool
}

// watch looks at a run after a while, and again when the function that it returns is called.
func (j *Job) watch(ctx context.Context, target project.Target) (finish func(look bool)) {
	h, over := &health{job: j, target: target, started: time.Now()}, make(chan struct{})
	var looking sync.WaitGroup
	looking.Go(func() {
		select {
		case <-time.After(firstLook):
			h.look(ctx)
		case <-over:
		}
	})
	return func(look bool) {
		close(over)
		if looking.Wait(); look {
			h.look(context.WithoutCancel(ctx))
		}
	}
}

func (h *health) look(ctx context.Context) {
	p, elapsed := engines.ReadProgress(h.job.LogDir()), time.Since(h.started)
	// libFuzzer also gives a rate of 0 in its first second.
	slow := p.PerSecond > 0 && p.PerSecond < crawlRate && p.Executions >= 2*p.PerSecond || p.PerSecond == 0 && float64(p.Executions) < elapsed.Seconds()/2
	if !h.crawls && p.Executions > 0 && elapsed >= leastTimed && slow {
		rate := "less than one input"
		if h.crawls = true; p.PerSecond > 0 {
			rate = "only " + project.Counted(p.PerSecond, "input")
		}
		h.warn(fmt.Sprintf("%s runs %s a second, where a good harness runs thousands.", h.target.Name, rate), h.whySlow(ctx, p))
	}
	if !h.stuck && p.Executions >= enoughRuns && p.Kept <= fewKept {
		h.stuck = true
		h.warn(fmt.Sprintf("%s covers next to nothing: only %d of %d inputs did anything new.", h.target.Name, p.Kept, p.Executions), h.whyStuck(p))
	}
}

func (h *health) warn(fault, cause string) {
	h.job.Warnings = append(h.job.Warnings, fault+" "+cause)
	h.job.Notify.Notef("warning: %s\n  %s", fault, cause)
}

// cure chooses between the advice for C and C++, and that for other languages.
func (h *health) cure(forC, forOthers string) string {
	if t := h.target; t.Runtime != "" || len(t.Launcher) > 0 || t.Build != nil && t.Build.Kind() == builder.Cargo {
		return forOthers
	}
	return forC
}

func (h *health) whySlow(ctx context.Context, p engines.Progress) string {
	slowOnJunk, err := h.slowOnJunk(ctx, p.PerSecond)
	switch mean := p.KeptBytes / max(p.Kept, 1); {
	case err != nil:
		return fmt.Sprintf("The cause is not known, since short inputs could not be timed: %v", err)
	case slowOnJunk:
		return "Even a few bytes of junk take about that long, so the harness probably sets something up, sleeps or uses files on every call. " +
			h.cure("Do that once, as in LLVMFuzzerInitialize.", "Do that only once.")
	case mean >= largeInput:
		return fmt.Sprintf("Its inputs have %d KiB on average, and short ones are quick. "+
			"Shrink them with `branchflip corpus minimize`, or put -max_len into the target's fuzz_args.", mean>>10)
	}
	return "Junk is quick, so some inputs probably make it loop or allocate for long. Bound the steps, depth or sizes that an input can ask for."
}

// slowOnJunk reports that a short input which means nothing takes at least a third of the time of an average one.
func (h *health) slowOnJunk(ctx context.Context, perSecond int) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	options, err := h.job.Fuzzer.ForTarget(h.job.Targets, h.target)
	if err != nil {
		return false, err
	}
	program, err := engines.NewProgram(options)
	if err != nil {
		return false, err
	}
	// The extra inputs stand for a second of fuzzing. The difference leaves out the start of the process.
	var took []time.Duration
	for _, times := range []int{1, 1 + max(perSecond, 1)} {
		start := time.Now()
		_, report, err := program.FirstFailure(ctx, slices.Repeat([][]byte{[]byte(junk)}, times))
		if errors.Is(err, context.DeadlineExceeded) {
			return true, nil
		} else if err != nil {
			return false, err
		} else if report != nil {
			return false, fmt.Errorf("%q ends in %s", junk, report.Title())
		}
		took = append(took, time.Since(start))
	}
	return took[1]-took[0] >= time.Second/3, nil
}

func (h *health) whyStuck(p engines.Progress) string {
	switch name := toolchain.Quote(h.target.Name); {
	case p.Instrumented > 0 && p.Instrumented < fewEdges:
		return fmt.Sprintf("The whole binary has only %s, so the harness calls nothing yet, or the library is not instrumented. %s",
			project.Counted(p.Instrumented, "edge"), h.cure("Build the library from its sources with $CC and $CFLAGS.", "Pass the input to the library."))
	case len(h.target.SeedPaths()) == 0:
		return fmt.Sprintf("It has no seeds, so its inputs probably fail a first check, as of a magic number. Put a few valid files into %s_inputs/.", h.target.Name)
	default:
		return fmt.Sprintf("Its seeds get no further, so the harness probably ignores its input or fails in its set-up, as for a file that read_paths lacks. "+
			"`branchflip build %s && branchflip cover --target %[1]s --format html -o cover.html` shows where it stops.", name)
	}
}
