// Package evaluation measures how often a solver answers questions, beside
// baselines that use no language model.
//
// An evaluation is a directory: settings.json says what is measured,
// questions.jsonl what is asked, samples.jsonl gains a line for each answer, and
// summary.json sums them up.
package evaluation

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"branchflip/datasets"
	"branchflip/internal/model"
	"branchflip/internal/store"
	"branchflip/rewards"
)

// Format is that of an evaluation's settings and summary.
var Format = &store.Format{Name: "an evaluation", Version: 1}

// The files of an evaluation.
const (
	SettingsName  = "settings.json"
	QuestionsName = "questions.jsonl"
	SamplesName   = "samples.jsonl"
	SummaryName   = "summary.json"
	// TurnsName has the replies after which a sample went on, if there may be several turns.
	TurnsName = "turns.jsonl"
)

// Evaluated is the Solver of the samples that are not a baseline's.
const Evaluated = "model"

// A Sample is one answer to one question, and the verdict on it.
type Sample struct {
	rewards.Result
	Target string `json:"target"`
	// Solver is Evaluated or the name of a baseline.
	Solver  string `json:"solver"`
	Attempt int    `json:"attempt"`
	// Turn counts the sample's replies so far, if there may be several. The other fields are those of the last.
	Turn int `json:"turn,omitempty"`
	// Response is the whole reply, so that `reward score` reads samples as answers.
	Response  string      `json:"response"`
	Reasoning string      `json:"reasoning,omitempty"`
	Truncated bool        `json:"truncated,omitempty"`
	PromptCut bool        `json:"prompt_cut,omitempty"`
	Usage     model.Usage `json:"usage,omitzero"`
	Feedback  string      `json:"feedback,omitempty"`
	// Passed says of each of the question's waypoints whether the input passed it.
	Passed []bool `json:"waypoints_passed,omitempty"`
	// Elsewhere is the result of the same reply on another question. Only the evaluated model has it.
	Elsewhere *rewards.Result `json:"elsewhere,omitempty"`
	// Error says why there is no reply, if the Status is TooLong or Rejected.
	Error string `json:"error,omitempty"`
}

// The statuses that an evaluation adds to the scorer's. A Truncated reply scores 0. The
// others mark a request without a reply: it is in no figure, and a resume makes it again.
const (
	Truncated rewards.Status = "truncated" // the output limit came before the end of an answer
	TooLong   rewards.Status = "too_long"  // the prompt does not fit the model
	Rejected  rewards.Status = "rejected"  // the server refused, filtered or broke off the request
)

// Answered reports whether there was a reply, and so whether the Score means anything.
func (s *Sample) Answered() bool { return s.Status != TooLong && s.Status != Rejected }

// Solved returns the counts of the evaluated model, not of the baselines, by
// question id. Requests that got no reply are left out. The evaluation may be unfinished.
func Solved(dir string) (map[string]datasets.Attempts, error) {
	if _, err := ReadSettings(dir); err != nil {
		return nil, err
	}
	counts := map[string]datasets.Attempts{}
	err := ReadSamples(dir, func(s *Sample) {
		if s.Solver == Evaluated && s.Answered() {
			count := counts[s.ID]
			if count.Samples++; s.Status == rewards.Inverted {
				count.Solved++
			}
			counts[s.ID] = count
		}
	})
	return counts, err
}

// ReadSamples visits an evaluation's samples. It leaves out a last line that a killed run did not finish.
func ReadSamples(dir string, visit func(*Sample)) error {
	f, err := os.Open(filepath.Join(dir, SamplesName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return store.Scan(f, &store.Cursor{Name: f.Name(), Growing: true}, checked(visit))
}

// checked refuses the lines that are not samples.
func checked(visit func(*Sample)) func(*Sample, store.Extent) error {
	return func(s *Sample, _ store.Extent) error {
		err := s.Check()
		if err == nil {
			visit(s)
		}
		return err
	}
}

// Check reports a line that decodes, but is not a sample.
func (s *Sample) Check() error {
	if s.ID == "" || s.Solver == "" || s.Status == "" || s.Attempt < 0 {
		return errors.New("not a sample: delete the line, and eval will make it again")
	}
	return nil
}
