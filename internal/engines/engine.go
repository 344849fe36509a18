// Package engines starts or joins a coverage-guided fuzzer, reads what it finds
// and hands it seeds, by the rules of each fuzzer's directories.
package engines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/runner"
)

// Engine is a fuzzer and its output directory. Run may be called beside the
// other methods; those are for one goroutine.
type Engine interface {
	// Run fuzzes until ctx ends, which is not an error. If the engine was only
	// attached to, it just waits.
	Run(ctx context.Context) error
	// Poll lists the files that have appeared since the last call.
	Poll() ([]Entry, error)
	// Offer hands the fuzzer a seed, unless that has been done before, in any run.
	Offer(seed []byte) error
	// OfferCrash is Offer for an input that crashes, if the fuzzer can take one.
	OfferCrash(input []byte) error
	// Stats returns what the fuzzer's files say now.
	Stats() Stats
	Close()
}

// Entry is a file that the fuzzer wrote. It may change or vanish at any time.
type Entry struct {
	Path string
	Kind Kind
	// Report is what the fuzzer printed about a Crash, if that is known.
	Report *findings.Report

	seed *questions.Seed // in place of Path
}

// Kind says what an Entry is.
type Kind int

// The kinds of entry.
const (
	Initial Kind = iota // a seed that the fuzzer started from
	Found
	Crash // or a leak, a timeout or too much memory
)

// Stats describes a fuzzer's work. What it does not reveal is nil.
type Stats struct {
	Executions *int64 `json:"executions"`
	// Edges is libFuzzer's own measure of coverage.
	Edges int `json:"edges,omitempty"`
	// Of the seeds that were offered, it ran Read and put Kept in its own queue.
	Offered int  `json:"seeds_offered"`
	Read    int  `json:"seeds_read"`
	Kept    *int `json:"seeds_kept"`
}

// The names of the engines.
const (
	AFL       = "afl"
	LibFuzzer = "libfuzzer"
)

// Options describe a fuzzer.
type Options struct {
	// Name is AFL or LibFuzzer. The default is what Binary was built for, or else AFL.
	Name string
	Out  string
	// Binary is the target as built for the fuzzer. Without it or a Launcher, the
	// fuzzer is someone else's, and nothing but seeds is written to Out.
	Binary string
	// Launcher is a command that takes libFuzzer's arguments. It runs in Dir, uncontained,
	// unless it is Contained: then it runs as a Binary does.
	Launcher  []string
	Dir       string
	Contained bool
	vm        virtualMachine // of a Contained launcher
	CmpLog    string         // the target as built for afl-fuzz -c
	Dict      string
	// Corpus is libFuzzer's corpus directory, by default Out/corpus. It is on Out's file system.
	Corpus string
	// Target gives the binary's arguments, environment, limits and sandbox.
	Target runner.Config
	Seeds  []questions.Seed
	Jobs   int      // fuzzing processes; at least one
	Args   []string // more options for the fuzzer
	// Once keeps libFuzzer from starting again after a crash that is sure to be a finding.
	Once bool
	// LibFuzzerArgs come before Args, and also apply when a Program runs inputs. With
	// AFL++, -max_len and -detect_leaks apply, and -timeout when a crash is run again.
	LibFuzzerArgs []string
	// Sanitizers are those that the build section chose for Binary, if it did.
	Sanitizers []string
	LogDir     string
	// Notify is told what the user should know. It may be called from any goroutine.
	Notify project.Notifier
	// NotifyDenied, if set, is told of what the sandbox denies in the place of Notify.
	NotifyDenied project.Notifier
}

// Open prepares a fuzzer's output directory. The caller must Close the engine.
func Open(o Options) (_ Engine, err error) {
	if err := o.complete(); err != nil {
		return nil, err
	}
	if o.Dict, err = o.copyDictionary(o.LogDir); err != nil {
		return nil, err
	}
	if o.Name == LibFuzzer {
		return openLibFuzzer(o)
	}
	return openAFL(o)
}

// complete chooses the engine, and makes paths absolute.
func (o *Options) complete() (err error) {
	for _, path := range []*string{&o.Out, &o.Binary, &o.LogDir, &o.CmpLog, &o.Dict, &o.Corpus} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	if _, err := os.Stat(o.Dict); err != nil && o.Dict != "" {
		return fmt.Errorf("the dictionary %s: %w; correct the path", o.Dict, errors.Unwrap(err))
	}
	if o.Jobs = max(o.Jobs, 1); len(o.Launcher) == 0 {
		o.Name, err = chooseEngine(o.Name, o.Binary)
		return err
	}
	program := o.Launcher[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(o.Dir, program)
	}
	if o.Binary, err = exec.LookPath(program); err != nil {
		return fmt.Errorf("the launcher %s: %w; install it, or correct the target's key launcher", program, errors.Unwrap(err))
	}
	o.Name = LibFuzzer
	return nil
}

// libFuzzerCommand returns the start of a command line, with the target's limits and then its own flags.
func (o *Options) libFuzzerCommand(flags ...string) []string {
	argv := []string{o.Binary}
	if len(o.Launcher) > 0 {
		argv = append(argv, o.Launcher[1:]...)
	}
	argv = append(argv, fmt.Sprintf("-timeout=%d", o.targetSeconds()))
	if o.Target.MemoryMB > 0 {
		argv = append(argv, fmt.Sprintf("-rss_limit_mb=%d", o.Target.MemoryMB))
	}
	return slices.Concat(argv, flags, o.libFuzzerFlags())
}

// CheckName reports a name that is neither empty nor an engine's.
func CheckName(name string) error {
	if name != "" && name != AFL && name != LibFuzzer {
		return fmt.Errorf("unknown engine %q: use %s or %s", name, AFL, LibFuzzer)
	}
	return nil
}

func chooseEngine(name, binary string) (string, error) {
	if err := CheckName(name); err != nil || binary == "" {
		return name, err
	}
	code, err := os.ReadFile(binary)
	if err != nil {
		return "", fmt.Errorf("the fuzz binary: %w", err)
	}
	libFuzzer := bytes.Contains(code, []byte("ERROR: libFuzzer"))
	switch {
	case name == AFL: // which also has modes for plain binaries, and explains itself
		return AFL, nil
	case libFuzzer:
		return LibFuzzer, nil
	case name == "" && bytes.Contains(code, []byte("__AFL_SHM_ID")):
		return AFL, nil
	case name == LibFuzzer:
		return "", fmt.Errorf("%s has no libFuzzer in it: build it with clang -fsanitize=fuzzer", binary)
	}
	return "", fmt.Errorf("%s was not built for a fuzzer: build it with afl-clang-fast, or with clang -fsanitize=fuzzer", binary)
}

// waitAttached is Run for a fuzzer that is not ours.
func waitAttached(ctx context.Context, o Options) error {
	o.Notify.Notef("the fuzzer was started by someone else, so its executions are NOT contained here, and it will run the model's seeds")
	<-ctx.Done()
	return nil
}
