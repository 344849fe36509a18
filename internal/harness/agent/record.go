package agent

import (
	"io/fs"
	"path/filepath"
	"time"

	"branchflip/internal/harness"
	"branchflip/internal/model"
	"branchflip/internal/store"
)

// Version is that of a run's directory: of its record and its transcripts.
const Version = 1

var recordFormat = &store.Format{Name: "the record of an agent's run", Version: Version}

// Names in a run's directory.
const (
	RecordFile = "agent.json"
	// ResultDir holds ProjectDir, and SourceDir if that changed. The working copy has the same two.
	ResultDir  = "harness-proj"
	ProjectDir = "fuzz-proj"
	SourceDir  = "target-source"
	// TranscriptFile is in each round's directory, and has an Entry per line.
	TranscriptFile = "transcript.jsonl"
)

// A Record is the account of a run. It is stored after every round. Its paths are relative to the run's directory.
type Record struct {
	Version int       `json:"version"`
	Project string    `json:"project"`
	Agent   string    `json:"agent"` // claude_code, builtin or command
	Model   string    `json:"model,omitempty"`
	Started time.Time `json:"started"`
	Rounds  []Round   `json:"rounds"`
	// Result is nil unless a harness was accepted.
	Result *Result `json:"result,omitempty"`
	// Finished is false while the run goes on, and after it was broken off.
	Finished bool `json:"finished"`
	// Dir is the run's directory, as it was named.
	Dir string `json:"-"`
}

// Ending is how an agent's work stopped.
type Ending string

// The endings.
const (
	Done     Ending = "done"
	TimedOut Ending = "timeout"
	AtLimit  Ending = "limit" // of turns, tokens or cost
	Failed   Ending = "failed"
)

// A Round is one spell of the agent's work, and the gate's view of what it left.
type Round struct {
	Dir     string      `json:"dir"` // holds the prompt, the transcript and the agent's logs
	Ending  Ending      `json:"ending"`
	Error   string      `json:"error,omitempty"`
	Seconds float64     `json:"seconds"` // of the agent's work
	Usage   model.Usage `json:"usage"`   // Estimated, and without a cost if that is not known, unless the agent gave a full account
	Judgement
}

// A Judgement is the gate's on one state of the working copy.
type Judgement struct {
	// Refused, if not empty, says why the working copy did not get as far as the gate.
	Refused string `json:"refused,omitempty"`
	// Changes are against the original, not the round before.
	Changes  []Change  `json:"changes,omitempty"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
}

// ChangeKind is what became of a file.
type ChangeKind string

// The kinds.
const (
	Added   ChangeKind = "added"
	Edited  ChangeKind = "edited"
	Deleted ChangeKind = "deleted"
)

// A Change is a file in which the working copy differs from the original.
type Change struct {
	Path string     `json:"path"` // begins with ProjectDir or SourceDir
	Kind ChangeKind `json:"kind"`

	content []byte
	mode    fs.FileMode
}

// A Verdict is the gate's, with the directory of its logs and corpus.
type Verdict struct {
	harness.Verdict
	Evidence string `json:"evidence"`
}

// A Result describes ResultDir, which holds the best state that the gate saw.
type Result struct {
	Judgement
	// Dropped are rejected harnesses whose binaries the build script now removes.
	// Where it cannot, they are among the verdicts.
	Dropped       []string `json:"dropped,omitempty"`
	SourceChanged bool     `json:"source_changed"`
	// Submitted is the name under which oss-crs has it.
	Submitted string `json:"submitted,omitempty"`
}

// Harnesses returns the names of the accepted harnesses, or of the rejected ones.
func (j Judgement) Harnesses(accepted bool) (names []string) {
	for _, verdict := range j.Verdicts {
		if verdict.Accepted == accepted && verdict.Harness != "" {
			names = append(names, verdict.Harness)
		}
	}
	return names
}

// EntryKind is what happened in an [Entry].
type EntryKind string

// The kinds.
const (
	Said     EntryKind = "said"     // Text is the agent's
	Called   EntryKind = "called"   // Text has the arguments for Tool
	Returned EntryKind = "returned" // Text is a tool's result
)

// An Entry is a line of a transcript. Its text is untrusted.
type Entry struct {
	Kind   EntryKind `json:"kind"`
	Tool   string    `json:"tool,omitempty"`
	Text   string    `json:"text"`
	Failed bool      `json:"failed,omitempty"`
}

// Load reads the record in a run's directory.
func Load(dir string) (*Record, error) {
	r := Record{Dir: dir}
	if err := recordFormat.Read(filepath.Join(dir, RecordFile), &r); err != nil {
		return nil, err
	}
	return &r, nil
}

// Store writes the record into a run's directory.
func (r *Record) Store(dir string) error { return store.WriteJSON(filepath.Join(dir, RecordFile), r) }
