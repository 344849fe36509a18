package harness

import (
	"slices"

	"branchflip/internal/store"
)

// Version is the format version of a stored verdict.
const Version = 1

// VerdictFormat reads VerdictFile.
var VerdictFormat = &store.Format{Name: "a verdict", Version: Version}

// Names in a verdict's directory.
const (
	VerdictFile = "verdict.json"
	CorpusDir   = "corpus"
)

// Reason says why a harness was rejected. The values are stable.
type Reason string

// The reasons, in the order in which the gate looks for them.
const (
	OriginalChanged  Reason = "original_changed"   // an original file is gone, or an existing harness was edited or no longer builds
	BuildFailed      Reason = "build_failed"       // see Verdict.BuildErrors
	NoBinary         Reason = "no_binary"          // the build left no new fuzzer in $OUT
	Tampers          Reason = "tampers"            // it meddles with the sanitizer or the coverage counters
	CrashAtStartup   Reason = "crash_at_startup"   // it crashes whatever the input
	CrashInHarness   Reason = "crash_in_harness"   // the faulty code or memory is the harness's own
	HarnessLeaks     Reason = "harness_leaks"      // it does not free what it was given or allocated
	HarnessExits     Reason = "harness_exits"      // exit was called
	OutOfMemory      Reason = "out_of_memory"      // it asks for too much memory
	HarnessHangs     Reason = "harness_hangs"      // an input does not end, and not for one call of the library
	SandboxDenied    Reason = "sandbox_denied"     // it fails, or gets no further, after a call or a file that the sandbox denies
	FunctionNotRun   Reason = "function_not_run"   // the intended function, or any of the library's, never ran
	InputIgnored     Reason = "input_ignored"      // it runs in the same way for every input
	NoNewCoverage    Reason = "no_new_coverage"    // existing harnesses cover all the lines that it does
	CleanBuildFailed Reason = "clean_build_failed" // it built alone, but not in a whole build from clean
)

// Check names one of the things that the gate makes sure of.
type Check string

// The checks.
const (
	CheckIntact      Check = "originals_intact"
	CheckSurvives    Check = "survives_asan"
	CheckFunctionRan Check = "function_ran"
	CheckSteered     Check = "input_steers"
	CheckNewLines    Check = "new_lines"
)

// Verdict is what the gate saw of one harness. Figures are 0 for the stages
// that the harness did not get to.
type Verdict struct {
	Version int `json:"version"`
	// Harness is the name of the binary in $OUT. It is empty if a tree was rejected as a whole.
	Harness string `json:"harness"`
	// Source is the file, relative to $SRC, that defines its entry point, if that is known.
	Source string `json:"source,omitempty"`
	// Replaces reports that it was built in place of the existing harness of that name and source.
	Replaces bool   `json:"replaces,omitempty"`
	Function string `json:"function,omitempty"`
	// Subject is the function's signature, or the test that it was made from. It tells overloads apart.
	Subject  string `json:"subject,omitempty"`
	Accepted bool   `json:"accepted"`
	// Reason and Message, a sentence for the user or the model, explain a rejection.
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message"`
	// Unchecked lists the checks that could not be made. They do not stand in the way of acceptance.
	Unchecked []Unchecked `json:"unchecked,omitempty"`

	// Built reports that the harness compiled and left its binary.
	Built bool `json:"built"`
	// BuildErrors are the compiler's errors, trimmed for a prompt.
	BuildErrors string `json:"build_errors,omitempty"`
	// Crash is how fuzzing ended, or nil if the harness survived.
	Crash *Crash `json:"crash,omitempty"`

	Executions int64 `json:"executions"`
	// Coverage is CoveredPCs / TotalPCs, by libFuzzer's count, as OSS-Fuzz-Gen defines it.
	Coverage   float64 `json:"coverage"`
	CoveredPCs int     `json:"cov_pcs"`
	TotalPCs   int     `json:"total_pcs"`
	// LineCoverageDiff is NewLineCount / TotalLines. All line counts are of the library alone.
	LineCoverageDiff float64 `json:"line_coverage_diff"`
	NewLineCount     int     `json:"new_line_count"`
	CoveredLines     int     `json:"covered_lines"`
	TotalLines       int     `json:"total_lines"`
	// NewLines are those that this harness covers and no existing one does.
	NewLines []FileLines `json:"new_lines,omitempty"`
	// Blockers are the branches that keep an accepted harness from the most code, best first.
	Blockers []Blocker `json:"blockers,omitempty"`
	// Uncalled has the signatures of public functions that work on the harness's types and that no harness runs, best first.
	Uncalled []string `json:"uncalled,omitempty"`

	Origin Origin `json:"origin"`
	// Logs name the text files in Dir that show the builds and the fuzzing.
	Logs []string `json:"logs,omitempty"`
	// Dir holds this verdict, the logs and, in CorpusDir, the inputs. Adopt takes it.
	Dir string `json:"-"`
}

// Origin says which project a harness was written for. Its paths are those of the recipe.
type Origin struct {
	Name    string            `json:"name"`
	Project string            `json:"project,omitempty"`
	Source  string            `json:"source,omitempty"`
	Sources map[string]string `json:"sources,omitempty"`
	// Library reports that the harness is one file, which is linked against a library.
	Library bool `json:"library,omitempty"`
}

// Unchecked is a check that could not be made.
type Unchecked struct {
	Check Check  `json:"check"`
	Why   string `json:"why"`
}

// Crash is a failure under AddressSanitizer.
type Crash struct {
	// Kind is the sanitizer's name for it, such as heap-buffer-overflow.
	Kind string `json:"kind"`
	// Bug reports a candidate bug in the library. Otherwise the harness is at fault.
	Bug bool `json:"bug"`
	// Report is the sanitizer's report, trimmed for a prompt.
	Report string `json:"report"`
	// Input names the input's file in the verdict's directory, if there was one.
	Input string `json:"input,omitempty"`
	// Finding names a candidate bug in the store of findings.
	Finding string `json:"finding,omitempty"`
}

// FileLines are lines of one file, whose path is relative to $SRC.
type FileLines struct {
	File string `json:"file"`
	// Ranges has the first and the last line of each run of lines.
	Ranges [][2]int `json:"ranges"`
}

// Blocker is a branch that a harness reaches but takes only one way.
type Blocker struct {
	File      string `json:"file"` // relative to $SRC
	Line      int    `json:"line"`
	Function  string `json:"function"`
	Condition string `json:"condition"`
	// Want is the outcome that never happened, and Unlocks counts the uncovered regions behind it.
	Want    bool `json:"want"`
	Unlocks int  `json:"unlocks"`
	// Call is the signature of the function that the harness has to call, or to give other
	// arguments, for that outcome. Without one, the outcome is a matter of finding the input.
	Call string `json:"call,omitempty"`
}

// CallBlockers returns the blockers that only a change to the harness can remove.
func (v *Verdict) CallBlockers() []Blocker {
	return slices.DeleteFunc(slices.Clone(v.Blockers), func(b Blocker) bool { return b.Call == "" })
}
