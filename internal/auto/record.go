package auto

import (
	"path/filepath"

	"branchflip/internal/model"
	"branchflip/internal/store"
)

// RecordFile marks a directory as that of a run.
const RecordFile = "auto.json"

var recordFormat = &store.Format{Name: "the record of an auto run", Version: 1}

// A Record tells of all runs on a project. Its paths are relative to its directory.
type Record struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	Model   string `json:"model,omitempty"`
	// Finished is false while a run lasts, and after one was stopped. Error says what went wrong in the last.
	Finished bool    `json:"finished"`
	Error    string  `json:"error,omitempty"`
	Seconds  float64 `json:"seconds"`
	// Spent is the sum of Spending, which has what each directory's job has counted.
	Spent    model.Spend            `json:"spent"`
	Spending map[string]model.Spend `json:"spending,omitempty"`

	Libraries []string  `json:"libraries,omitempty"`
	Headers   []string  `json:"headers,omitempty"`
	Steps     []Step    `json:"steps"`
	Harnesses []Harness `json:"harnesses"`
	// Experiments are work directories of package gen.
	Experiments []string `json:"experiments,omitempty"`

	// These are of the library, under all harnesses together.
	Lines        int      `json:"lines"`
	CoveredLines int      `json:"covered_lines"`
	Files        []File   `json:"files,omitempty"`
	Missed       []Missed `json:"missed,omitempty"`

	// Findings are ids in FindingsDir, one for each bug.
	Findings    []string `json:"findings,omitempty"`
	FindingsDir string   `json:"findings_dir"`
}

// A Step is one part of a run: build, repair, plain, write, fuzz or measure.
type Step struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Summary string  `json:"summary"`
}

// Who wrote a harness.
const (
	ByProject = "project"
	ByRule    = "plain"
	ByModel   = "model"
)

// A Harness is a target of the project.
type Harness struct {
	Target   string `json:"target"`
	Origin   string `json:"origin"`
	Function string `json:"function,omitempty"` // that it was written for
	Source   string `json:"source,omitempty"`
	// Error says why it could not be built.
	Error      string `json:"error,omitempty"`
	Campaign   string `json:"campaign,omitempty"`
	Executions int64  `json:"executions"`
	// Lines counts those that it covers, and OnlyLines those that no other harness does.
	Lines     int      `json:"lines"`
	OnlyLines int      `json:"only_lines"`
	Findings  []string `json:"findings,omitempty"`
}

// A File is a source file of the library, by its path in the project.
type File struct {
	File         string `json:"file"`
	Lines        int    `json:"lines"`
	CoveredLines int    `json:"covered_lines"`
}

// Missed is a public function that no harness runs. Reach counts the uncovered lines that it leads to.
type Missed struct {
	Signature string `json:"signature"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	Reach     int    `json:"reach"`
}

// Load reads the record in a directory.
func Load(dir string) (*Record, error) {
	r := &Record{}
	return r, recordFormat.Read(filepath.Join(dir, RecordFile), r)
}

// harness returns a target's entry, which it adds if there is none.
func (r *Record) harness(target string) *Harness {
	for i := range r.Harnesses {
		if r.Harnesses[i].Target == target {
			return &r.Harnesses[i]
		}
	}
	r.Harnesses = append(r.Harnesses, Harness{Target: target, Origin: ByProject})
	return &r.Harnesses[len(r.Harnesses)-1]
}
