package rewards

import (
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"branchflip/internal/python"
	"branchflip/runner"
)

// A ProgramError is what Extract, which runs nothing, returns for an answer with
// encoding="python". The input is the program's standard output. Score runs it.
type ProgramError struct{ Source string }

func (*ProgramError) Error() string {
	return "the answer is a Python program, which has to be run for its input"
}

// Programs start in the quick lane. One that is still running after quickProgram starts again in the slow
// lane, so that endless ones hold up only each other. A result does not depend on its lane.
const quickProgram = 500 * time.Millisecond

var (
	laneWidth           = int64(runtime.GOMAXPROCS(0))
	quickLane, slowLane = semaphore.NewWeighted(laneWidth), semaphore.NewWeighted(laneWidth)
)

// Run runs the program contained, within a target's limits on inputs and on total memory. fault says why the
// program gave no input. An error, such as a missing python3, is ours and must not become a score.
func (p *ProgramError) Run(ctx context.Context, target *runner.Target) (input []byte, fault string, err error) {
	result, err := p.runIn(ctx, target, quickLane)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		result, err = p.runIn(ctx, target, slowLane)
	}
	switch {
	case err != nil:
		return nil, "", err
	case result.Fault != "":
		return nil, "the Python program failed: " + result.Fault, nil
	case len(result.Output) == 0:
		return nil, "the Python program wrote nothing; it must write the input with sys.stdout.buffer.write", nil
	}
	return result.Output, "", nil
}

func (p *ProgramError) runIn(ctx context.Context, target *runner.Target, lane *semaphore.Weighted) (none python.Result, _ error) {
	if err := lane.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer lane.Release(1)
	release, err := target.Reserve(ctx, python.MemoryLimit)
	if err != nil {
		return none, err
	}
	defer release()
	if lane == quickLane {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, quickProgram)
		defer cancel()
	}
	return python.Run(ctx, p.Source, target.Config().MaxInput)
}
