package gen

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"branchflip/internal/model"
	"branchflip/internal/store"
)

// The layout of a work directory. Each function has a directory to itself, so
// shards can share one work directory, or have theirs copied together.
//
//	experiment.json              Settings
//	output-ID/result.json        Result, rewritten as each sample ends
//	output-ID/benchmark.yaml
//	output-ID/samples/NN/MM/     the files of attempt MM of sample NN
const (
	// SettingsFile marks a directory as a harness experiment.
	SettingsFile = "experiment.json"

	resultFile   = "result.json"
	outputPrefix = "output-"
)

var (
	settingsFormat = &store.Format{Name: "the settings of an experiment", Version: 1}
	resultFormat   = &store.Format{Name: "the result of a benchmark", Version: 1}
	replyFormat    = &store.Format{Name: "a model's reply", Version: 1}
)

// An Experiment is all that a work directory holds. Every path in it is relative
// to that directory, and every ratio is a fraction.
type Experiment struct {
	Settings
	Results []Result `json:"results"` // by ID
}

// Settings are what the results of one work directory have in common.
type Settings struct {
	Version    int     `json:"version"`
	Model      string  `json:"model"`
	RunSeconds float64 `json:"run_seconds"`    // of fuzzing, for each harness
	Runs       int     `json:"runs,omitempty"` // if fuzzing was bounded by inputs too
	MaxRepairs int     `json:"max_repairs"`
	// Refinements is how often an accepted harness is sent back to be improved.
	Refinements int      `json:"refinements"`
	Temperature *float64 `json:"temperature,omitempty"`
	Templates   string   `json:"templates_sha256,omitempty"`
}

// A Result is about one function, or one test that was to become a harness.
type Result struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Project string `json:"project"`
	// Subject is the function's signature, or the test's path.
	Subject string `json:"subject"`
	// Error says why the function could not be tried, or not to the end.
	Error string `json:"error,omitempty"`
	// Finished is false while samples are missing.
	Finished bool `json:"finished"`
	Metrics
	Samples []Sample `json:"samples"` // the finished ones
}

// Metrics are OSS-Fuzz-Gen's figures for a function, over the Best attempt of each sample.
type Metrics struct {
	BuildSuccessRate float64 `json:"build_success_rate"`
	// CrashRate counts faults of the harness too; FoundBugs does not.
	CrashRate float64 `json:"crash_rate"`
	FoundBugs int     `json:"found_bugs"`
	Accepted  int     `json:"accepted"`

	MaxCoverage         float64 `json:"max_coverage"`
	MaxLineCoverageDiff float64 `json:"max_line_coverage_diff"`
	MaxNewLines         int     `json:"max_new_lines"`
	MaxPCCoverage       float64 `json:"max_pc_coverage"`

	// These are paths of harnesses, or empty. BestSample is the accepted one with
	// the most new lines; the other two may have been rejected.
	MaxCoverageSample     string `json:"max_coverage_sample,omitempty"`
	MaxCoverageDiffSample string `json:"max_coverage_diff_sample,omitempty"`
	BestSample            string `json:"best_sample,omitempty"`
}

// A Sample is one conversation with the model.
type Sample struct {
	Number   int       `json:"number"` // from 1
	Attempts []Attempt `json:"attempts"`
}

// A Step is why the model was asked.
type Step string

// The steps of a sample.
const (
	Write    Step = "write"    // the first request
	Repair   Step = "repair"   // after compiler errors, or a reply without code
	Feedback Step = "feedback" // after the gate rejected a harness that builds
	Refine   Step = "refine"   // after the gate accepted one
)

// An Attempt is one reply of the model, and what became of it.
type Attempt struct {
	Number int  `json:"number"` // from 1
	Step   Step `json:"step"`

	Built    bool `json:"built"`
	Crashed  bool `json:"crashed"`
	FoundBug bool `json:"found_bug"` // the crash looks like the library's fault
	Accepted bool `json:"accepted"`
	// Reason is a short code for a rejection, and Detail explains it.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`

	// Coverage is the share of the library's lines that the harness ran.
	Coverage float64 `json:"coverage"`
	// PCCoverage is libFuzzer's own share, which is what OSS-Fuzz-Gen computes as coverage.
	PCCoverage float64 `json:"pc_coverage"`
	// LineCoverageDiff is the share, and NewLines the number, that no existing harness ran.
	LineCoverageDiff float64 `json:"line_coverage_diff"`
	NewLines         int     `json:"new_lines"`

	Usage model.Usage `json:"usage"`

	// These are paths of text files. Harness is empty if the reply had no code.
	Prompt  string   `json:"prompt"`
	Reply   string   `json:"reply"`
	Harness string   `json:"harness,omitempty"`
	Logs    []string `json:"logs,omitempty"`
}

// Best returns the attempt that stands for the sample: the accepted one that found
// a bug or has the most new lines, else the last that built, else the last.
func (s Sample) Best() Attempt {
	var best Attempt
	for _, a := range s.Attempts {
		if best.Accepted && a.improves(best) || !best.Accepted && (a.Built || !best.Built) {
			best = a
		}
	}
	return best
}

// improves reports whether an attempt beats one that was accepted.
func (a Attempt) improves(accepted Attempt) bool {
	if a.FoundBug != accepted.FoundBug {
		return a.Accepted && a.FoundBug
	}
	return a.Accepted && a.NewLines > accepted.NewLines
}

// measure returns the figures of some samples.
func measure(samples []Sample) (m Metrics) {
	var best Attempt
	built, crashed := 0, 0
	count := func(n *int, happened bool) {
		if happened {
			*n++
		}
	}
	for _, sample := range samples {
		a := sample.Best()
		count(&built, a.Built)
		count(&crashed, a.Crashed)
		count(&m.FoundBugs, a.FoundBug)
		count(&m.Accepted, a.Accepted)
		if a.Coverage > m.MaxCoverage {
			m.MaxCoverage, m.MaxCoverageSample = a.Coverage, a.Harness
		}
		if a.NewLines > m.MaxNewLines {
			m.MaxNewLines, m.MaxCoverageDiffSample = a.NewLines, a.Harness
		}
		m.MaxLineCoverageDiff, m.MaxPCCoverage = max(m.MaxLineCoverageDiff, a.LineCoverageDiff), max(m.MaxPCCoverage, a.PCCoverage)
		if a.Accepted && (!best.Accepted || a.NewLines > best.NewLines) {
			best = a
		}
	}
	total := float64(max(len(samples), 1))
	m.BuildSuccessRate, m.CrashRate, m.BestSample = float64(built)/total, float64(crashed)/total, best.Harness
	return m
}

// Load reads a work directory, which may be unfinished. A result that cannot be
// read is left out if damaged, which may be nil, returns nil for its error.
func Load(dir string, damaged func(error) error) (*Experiment, error) {
	experiment := &Experiment{}
	if err := settingsFormat.Read(filepath.Join(dir, SettingsFile), &experiment.Settings); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s: name the --work-dir of `branchflip harness gen`", dir, SettingsFile)
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), outputPrefix) {
			continue
		}
		var result Result
		if err := resultFormat.Read(filepath.Join(dir, entry.Name(), resultFile), &result); err == nil {
			experiment.Results = append(experiment.Results, result)
		} else if !errors.Is(err, fs.ErrNotExist) && (damaged == nil || damaged(err) != nil) {
			return nil, err
		}
	}
	return experiment, nil
}
