package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/runner"
)

// The limits of a fuzzing run.
const (
	inputTimeout = 10 * time.Second
	memoryMB     = 2560 // as in OSS-Fuzz
	mostSeeds    = 20_000
	mostSeedSize = 256 << 20 // of all together
)

// program returns a fuzzer of a libFuzzer build, ready to run contained.
func (g *Gate) program(built *builder.Output, f builder.Fuzzer, seed int) (*engines.Program, error) {
	options, err := engines.Options{
		Name: engines.LibFuzzer, Dict: f.Dict, LibFuzzerArgs: f.Args, NotifyDenied: g.options.Notify,
		// A short run has no time to let inputs grow slowly.
		Args: []string{fmt.Sprint("-seed=", seed), "-len_control=0", "-reload=0"},
		Target: runner.Config{
			Timeout: g.options.timeout, MemoryMB: memoryMB, Env: f.Env, ReadPaths: append([]string{built.Out}, f.Objects...), NoSandbox: g.options.NoSandbox,
		},
	}.ForFuzzer(f)
	if err != nil {
		return nil, err
	}
	return engines.NewProgram(options)
}

// open starts a fuzzer of a coverage build. Its clock and its random numbers are fixed, so only inputs tell runs apart.
func (g *Gate) open(ctx context.Context, built *builder.Output, f builder.Fuzzer) (*runner.Target, error) {
	return runner.Open(ctx, runner.Config{
		Program: f.Path, Objects: f.Objects, ReadPaths: append([]string{built.Out}, f.Objects...),
		Timeout: g.options.timeout, MemoryMB: memoryMB, Workers: 1, Deterministic: f.Runtime == "", Untrusted: true, NoSandbox: g.options.NoSandbox,
		Runtime: f.Runtime, Class: f.Class, Classpath: f.Classpath, Sources: []string{f.Harness, built.Source, built.Src},
	})
}

// readSeeds returns the inputs in some files, directories and archives, smallest first, up to the limits.
// It passes over symbolic links, by which a build or a harness could have any file read, unless they are trusted.
func readSeeds(trusted bool, paths ...string) (inputs [][]byte, _ error) {
	corpus, err := project.OpenSeeds(paths)
	if err != nil {
		return nil, err
	}
	defer corpus.Close()
	size := 0
	for _, seed := range corpus.Seeds {
		if len(inputs) == mostSeeds || size > mostSeedSize || seed.Size > runner.DefaultMaxInput {
			break
		} else if info, err := os.Lstat(seed.Name); !trusted && err == nil && !info.Mode().IsRegular() {
			continue
		}
		data, err := seed.Read(runner.DefaultMaxInput)
		if err != nil {
			return nil, fmt.Errorf("the seed %s: %w", seed.Name, err)
		}
		inputs, size = append(inputs, data), size+len(data)
	}
	return inputs, nil
}

func writeCorpus(dir string, inputs [][]byte) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, input := range inputs {
		if err := os.WriteFile(filepath.Join(dir, store.InputName(input)), input, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// keepLog copies a build's log to a verdict's directory.
func (v *Verdict) keepLog(name, path string) error {
	data, err := contentOf(filepath.Dir(path), filepath.Base(path))
	if data == nil {
		return err // a build that was made elsewhere need not have one
	}
	return v.writeLog(name, data)
}

func (v *Verdict) writeLog(name string, data []byte) error {
	v.Logs = append(v.Logs, name)
	return store.WriteBytes(filepath.Join(v.Dir, name), data)
}

// runEach runs inputs, and shows each result to visit, which must not keep it.
func runEach(ctx context.Context, target *runner.Target, inputs [][]byte, visit func(input []byte, run *runner.Result)) error {
	for _, input := range inputs {
		run, err := target.Run(ctx, input)
		if err != nil {
			return err
		}
		visit(input, run)
		run.Release()
	}
	return nil
}
