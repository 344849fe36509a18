// Package python runs a model's Python program, contained, and returns what it writes to standard output.
//
// A program has the standard library, and no network, child processes, threads or files of the user's.
// Its hashes, random numbers and time.time are the same in every run with the same seed.
package python

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"branchflip/internal/sandbox"
)

// The limits of one call of Run or Sample.
const (
	// TimeLimit counts processor time, which a busy machine does not use up. A program cannot wait.
	TimeLimit   = 3 * time.Second
	MemoryLimit = 256 << 20
	// totalOutput bounds all the samples of a call together.
	totalOutput = 64 << 20
	// patience is for a machine so busy that a program does not get its time, which is our failure.
	patience = 5 * time.Minute
)

//go:embed driver.py
var driver string

// A Result is what one run of a program came to.
type Result struct {
	Output []byte
	// Fault says why there is no output: the end of a traceback, or the limit that was broken. It is empty after a good run.
	Fault string
}

// Run runs a program once. An error is a failure of ours, and never the program's.
func Run(ctx context.Context, program string, maxOutput int) (Result, error) {
	results, err := Sample(ctx, program, 0, 1, maxOutput)
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}

// Sample runs a program count times in one interpreter, with the module random seeded by first, first+1 and so on.
// The runs share the limits. The one that breaks a limit has the last result, so there may be fewer than count, but never none.
func Sample(ctx context.Context, program string, first, count, maxOutput int) ([]Result, error) {
	results, err := sample(ctx, program, first, count, maxOutput)
	if errors.Is(err, errKilled) {
		results, err = sample(ctx, program, first, count, maxOutput)
	}
	if errors.Is(err, errKilled) { // a program that is killed every time is ending itself so
		return append(results, Result{Fault: "the interpreter ended as if it had been killed"}), nil
	}
	return results, err
}

var errKilled = errors.New("the interpreter was killed")

func sample(ctx context.Context, program string, first, count, maxOutput int) ([]Result, error) {
	python, err := find()
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	out := &collector{mark: []byte(rand.Text()), count: max(count, 1), maxOutput: maxOutput, stop: stop}
	var stderr bytes.Buffer
	cmd := exec.Command(python.Program, "-s", "-S", "-B", "-c", driver, string(out.mark))
	for _, number := range []int{first, out.count, int(TimeLimit.Seconds()), MemoryLimit} {
		cmd.Args = append(cmd.Args, strconv.Itoa(number))
	}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", python.environment(), strings.NewReader(program), out, &stderr
	err = sandbox.Run(running, cmd, sandbox.Limits{Interpreter: true, Read: python.Files, FixAddresses: true, Timeout: patience})
	switch state := cmd.ProcessState; {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case out.done:
	case !out.started || errors.Is(err, sandbox.ErrTimeLimit):
		return nil, fmt.Errorf("running %s contained: %w", python.Program, errors.Join(err, errors.New(strings.TrimSpace(stderr.String()))))
	case state.ExitCode() == 128+int(syscall.SIGXCPU) || state.UserTime()+state.SystemTime() >= TimeLimit:
		out.add(Result{Fault: fmt.Sprintf("it did not end within %v of processor time", TimeLimit)})
	case state.ExitCode() < 0:
		return nil, fmt.Errorf("%s was killed from outside: %w", python.Program, err)
	case state.ExitCode() == 128+int(syscall.SIGKILL) || state.ExitCode() == 128+int(syscall.SIGTERM):
		return out.results, errKilled
	case err != nil:
		out.add(Result{Fault: fmt.Sprintf("the interpreter ended with %v", err)})
	default: // it called os._exit(0)
		out.addOutput(out.pending, "")
	}
	return out.results, nil
}

// A collector splits the driver's output into results, and stops the driver when it has all that it will take.
type collector struct {
	mark             []byte
	count, maxOutput int
	stop             func()

	started, done bool
	pending       []byte
	total         int
	results       []Result
}

func (c *collector) Write(data []byte) (int, error) {
	if c.done {
		return len(data), nil
	}
	if c.pending = append(c.pending, data...); !c.started {
		c.pending, c.started = bytes.CutPrefix(c.pending, c.mark)
	}
	for c.started && !c.done {
		parts := bytes.SplitN(c.pending, c.mark, 3)
		if len(parts) < 3 {
			break
		}
		c.pending = parts[2]
		c.addOutput(parts[0], strings.TrimSpace(string(parts[1])))
	}
	const room = 16 << 10 // for a fault and its marks
	if !c.done && len(c.pending) > c.maxOutput+room {
		c.addOutput(c.pending, "")
	}
	if c.done {
		c.stop()
	}
	return len(data), nil
}

func (c *collector) addOutput(output []byte, fault string) {
	switch {
	case len(output) > c.maxOutput:
		c.add(Result{Fault: fmt.Sprintf("it wrote more than %d bytes", c.maxOutput)})
		c.done = true
	case fault != "":
		c.add(Result{Fault: fault})
	default:
		c.add(Result{Output: append([]byte{}, output...)})
	}
}

func (c *collector) add(result Result) {
	c.results, c.total = append(c.results, result), c.total+len(result.Output)
	c.done = len(c.results) == c.count || c.total > totalOutput
}
