package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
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
func (f *findingFlags) collector(flags *project.Selection, target project.Target, fuzzer engines.Options, coverage *runner.Target, note func(string)) (*findings.Collector, error) {
	c := &findings.Collector{Store: f.store(target.StateDir), Target: target.Name, Relocate: target.OriginalPath()}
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
			_ = project.MakeStateDir(target.StateDir) // it exists, and at worst git does not ignore it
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

// fuzzerOptions fills in a fuzzer's options from the target. Without a name or a binary in them,
// a built target has AFL++ if it was built for that.
func fuzzerOptions(t *project.Selection, target project.Target, o engines.Options) (engines.Options, error) {
	o.Target, o.Dict, o.LibFuzzerArgs = t.RunnerConfig(target), cmp.Or(o.Dict, target.Dict), target.FuzzArgs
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
