package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/questions"
	"branchflip/runner"
)

// findingFlags say where findings go, and remember those that a command has met.
type findingFlags struct {
	dir string
	mu  sync.Mutex
	met []*findings.Finding
}

func addFindingFlags(cmd *cobra.Command) *findingFlags {
	f := &findingFlags{}
	cmd.Flags().StringVar(&f.dir, "findings", "", "`directory` of findings (default: .branchflip/findings beside the config, or else here)")
	return f
}

func (f *findingFlags) store(stateDir string) *findings.Store {
	return findings.NewStore(cmp.Or(f.dir, filepath.Join(cmp.Or(stateDir, ".branchflip"), "findings")))
}

// collector returns a target's collector, which runs inputs on the fuzzer's binary and on the coverage
// binary, whichever there are. note, if set, is told of each bug.
func (f *findingFlags) collector(flags *targetFlags, target config.Target, fuzzer engines.Options, coverage *runner.Target, note func(string)) (*findings.Collector, error) {
	c := &findings.Collector{Store: f.store(target.StateDir), Target: target.Name, Relocate: originalOf(target)}
	if _, err := c.Store.List(target.Name); err != nil && f.dir == "" {
		return nil, err
	} else if f.dir != "" { // otherwise it is made when it is needed
		if err := cmp.Or(c.Store.Create(), err); err != nil {
			return nil, err
		}
	}
	if fuzzer.Notify = nil; fuzzer.Binary != "" || len(fuzzer.Launcher) > 0 {
		program, err := engines.NewProgram(fuzzer)
		if err != nil {
			return nil, err
		}
		c.Programs = append(c.Programs, program)
	}
	if coverage != nil {
		c.Programs = append(c.Programs, findings.Coverage(coverage))
	}
	c.Found = func(found *findings.Finding, isNew bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if isNew && f.dir == "" {
			_ = flags.makeStateDir(target) // it exists, and at worst git does not ignore it
		}
		if !slices.ContainsFunc(f.met, func(other *findings.Finding) bool { return other.Dir == found.Dir }) {
			if f.met = append(f.met, found); note != nil && isNew {
				note(fmt.Sprintf("%s found %s: %s", found.FoundBy, found.Title(), nearby(found.Dir)))
			} else if note != nil {
				note(fmt.Sprintf("met the known finding %s, %s", found.ID, found.Title()))
			}
		}
	}
	return c, nil
}

// verdict gives a command that has met a bug its exit status.
func (f *findingFlags) verdict() error {
	if len(f.met) > 0 {
		return errFinding
	}
	return nil
}

// fuzzer fills in a fuzzer's options from the target. Without a name or a binary in them,
// a built target has AFL++ if it was built for that.
func (t *targetFlags) fuzzer(target config.Target, o engines.Options) (engines.Options, error) {
	o.Target, o.Dict, o.LibFuzzerArgs = t.settings(target), cmp.Or(o.Dict, target.Dict), target.FuzzArgs
	switch {
	case o.Binary != "":
	case len(target.Launcher) > 0 && o.Name != engines.AFL:
		o.Name, o.Launcher, o.Dir = engines.LibFuzzer, target.Launcher, target.Dir
	case target.Build == nil:
		return o, usagef("pass --fuzz-binary to start a fuzzer, or --attach to join one")
	case o.Name == engines.AFL || o.Name == "" && target.Binaries[builder.AFL] != "":
		o.Name, o.Binary, o.CmpLog = engines.AFL, target.Binaries[builder.AFL], target.Binaries[builder.CmpLog]
		return o, target.CheckBuilt(builder.AFL)
	default:
		o.Name, o.Binary = engines.LibFuzzer, target.Binaries[builder.LibFuzzer]
		return o, target.CheckBuilt(builder.LibFuzzer)
	}
	return o, nil
}

func (t *targetFlags) makeStateDir(target config.Target) error {
	files, err := t.files()
	if err != nil || target.StateDir == "" || len(files) == 0 {
		return err
	}
	return homeOf(files, target.Name).MakeStateDir()
}

// campaignDir is where a target in a config is fuzzed, unless the user says otherwise.
func campaignDir(target config.Target) string {
	return filepath.Join(target.StateDir, "campaigns", filepath.Base(target.Generated))
}

// seedsOf returns the paths of the inputs that people keep for a target.
func seedsOf(target config.Target) []string {
	paths := slices.Clone(target.Seeds)
	for _, suffix := range []string{"_seed_corpus", "_inputs"} {
		path := filepath.Join(target.Dir, filepath.Base(target.Name)+suffix)
		if _, err := os.Stat(path); err == nil && target.Dir != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// openSeeds is questions.OpenCorpus for those who can do without seeds.
func openSeeds(paths []string) (*questions.Corpus, error) {
	corpus, err := questions.OpenCorpus(paths...)
	if len(paths) == 0 || errors.Is(err, questions.ErrEmptyCorpus) {
		return &questions.Corpus{}, nil
	}
	return corpus, err
}
