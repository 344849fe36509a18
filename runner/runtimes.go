package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"branchflip/internal/dotnet"
	"branchflip/internal/hosted"
	"branchflip/internal/jvm"
	"branchflip/llvmcov"
)

// runtimes are the values of Config.Runtime.
var runtimes = map[string]hosted.Runtime{
	dotnet.Name: dotnet.Prepare,
	jvm.Name:    jvm.Prepare,
}

// hostedTarget is what a target has in place of modules if a virtual machine runs it.
type hostedTarget struct {
	*hosted.Host
	program *hosted.Program
}

func (c *Config) checkRuntime() error {
	_, known := runtimes[c.Runtime]
	names := strings.Join(slices.Sorted(maps.Keys(runtimes)), " or ")
	switch {
	case c.Runtime == "" && (c.Class != "" || len(c.Classpath) > 0):
		return fmt.Errorf("class and classpath need the key runtime: set it to %s", names)
	case c.Runtime == "":
		return nil
	case !known:
		return fmt.Errorf("there is no runtime %q: set it to %s, or leave it out for C, C++ and Rust", c.Runtime, names)
	case len(c.Objects)+len(c.Preload) > 0 || c.Deterministic:
		return fmt.Errorf("objects, ld_preload and deterministic are for native code: remove them from a target with the runtime %s", c.Runtime)
	}
	return nil
}

// prepare has the runtime rewrite a target.
func (c *Config) prepare(ctx context.Context) (*hosted.Host, error) {
	return runtimes[c.Runtime](ctx, hosted.Target{
		Program: c.Program, Classpath: c.Classpath, Class: c.Class, Args: c.Args, MemoryMB: c.MemoryMB, NoSandbox: c.NoSandbox,
	})
}

// Companions returns the files and directories that the Program of a target with a Runtime needs in its own directory.
func (c Config) Companions(ctx context.Context) ([]string, error) {
	c, err := c.complete()
	if err != nil || c.Runtime == "" {
		return nil, err
	}
	host, err := c.prepare(ctx)
	if err != nil {
		return nil, err
	}
	return host.Beside, nil
}

// loadHosted reads the map of a target that has a Runtime.
func (t *Target) loadHosted(ctx context.Context) error {
	host, err := t.config.prepare(ctx)
	if err != nil {
		return err
	}
	program, err := hosted.Load(ctx, host.Map, t.config.Sources)
	if err != nil {
		return err
	} else if len(program.Functions) == 0 {
		return errors.New(t.config.Name + " has no code with line numbers: build it with debug information")
	}
	t.hosted, t.coverage, t.launch.harness = &hostedTarget{host, program}, program.Program, true
	if t.config.NoForkServer {
		t.launch.fallback = "the warm process is turned off: each input gets a process of its own"
	}
	return nil
}

// startFirstHost shows at once whether the target can run.
func (t *Target) startFirstHost(ctx context.Context) error {
	h := &host{resident: resident{t: t}}
	t.idle = append(t.idle, h)
	return h.start(ctx)
}

// calls returns the frames that have counters.
func (h *hostedTarget) calls(stack []hosted.Frame) (calls []Call) {
	for _, frame := range stack {
		if f := h.program.Find(frame); f != nil {
			calls = append(calls, Call{Function: f, Line: frame.Line})
		}
	}
	return calls
}

// hostedStacks is Stacks where the host notes them.
func (t *Target) hostedStacks(ctx context.Context, input []byte, earlier *Result, probes []Probe) ([][]Call, error) {
	j, counters := &job{input: input}, make([]int, len(probes))
	for i, p := range probes {
		counters[i] = -1
		for counter := range p.Function.Branches[p.Branch].Side(p.Value).Terms {
			if p.Function.Counters(earlier.Counters)[counter] > 0 {
				counters[i] = t.coverage.CounterIndexes(p.Function)[0] + counter
				j.watched = append(j.watched, counters[i])
				break
			}
		}
	}
	stacks := make([][]Call, len(probes))
	if len(j.watched) == 0 {
		return stacks, nil
	}
	j.watched = slices.Compact(slices.Sorted(slices.Values(j.watched)))
	if err := t.do(ctx, j); err != nil {
		return nil, err
	}
	j.result.Release()
	for i, p := range probes {
		if at := slices.IndexFunc(j.hits, func(hit hosted.Hit) bool { return hit.Counter == counters[i] }); at >= 0 {
			stacks[i] = stackTo(p.Function, t.hosted.calls(j.hits[at].Stack))
		}
	}
	return stacks, nil
}

// stackTo puts the outermost of some calls first. It returns nil unless they end in a function.
func stackTo(f *llvmcov.Function, calls []Call) []Call {
	if len(calls) == 0 || calls[0].Function != f {
		return nil
	}
	slices.Reverse(calls)
	return calls
}
