package campaign

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"branchflip/internal/model"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// Version is the format version of everything in a results directory.
const Version = 1

// record is a line of the journal, from which a campaign resumes. It has one of
// the pointers, a finding, or only spending.
type record struct {
	Version int     `json:"version"`
	Seconds float64 `json:"seconds"`
	// Spent is the total so far.
	Spent model.Spend `json:"spent,omitzero"`
	// Question comes before the first Ask about it, and again if it was remade.
	Question *questions.Question `json:"question,omitempty"`
	Ask      *Ask                `json:"ask,omitempty"`
	Coverage *Coverage           `json:"coverage,omitempty"`
	// Finding is the id of a bug that the campaign has met for the first time.
	Finding string `json:"finding,omitempty"`
}

// Ask is one reply to a question, and what came of it.
type Ask struct {
	ID       string         `json:"id"`
	Seconds  float64        `json:"seconds"`
	Reply    model.Reply    `json:"reply"`
	Status   rewards.Status `json:"status"`
	Outcome  runner.Outcome `json:"outcome"`
	Feedback string         `json:"feedback"`
	// Passed says of each of the question's waypoints whether the input passed it.
	Passed []bool `json:"waypoints_passed,omitempty"`
	// Gain counts the branch outcomes that nothing had had before.
	Gain int `json:"gain"`
	// Accepted reports that the input went to the fuzzer.
	Accepted bool `json:"accepted"`
	// Input is set if it was accepted or inverted the branch.
	Input []byte `json:"input_b64,omitempty"`
}

// Coverage counts branch outcomes by who had them first.
type Coverage struct {
	Total  int `json:"total"`
	Seeds  int `json:"seeds"`
	Fuzzer int `json:"fuzzer"`
	Model  int `json:"model"`
}

// extent is a record's place in the journal.
type extent struct{ offset, size int64 }

// journal is a file of records that only grows.
type journal struct {
	file *os.File
	size int64
}

// scanJournal visits each record and returns where they end. A last line without
// its newline was being written when the campaign was killed, and does not count.
func scanJournal(r io.Reader, visit func(*record, extent) error) (size int64, err error) {
	lines := bufio.NewReader(r)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return size, nil
		} else if err != nil {
			return size, err
		}
		var rec record
		if err = json.Unmarshal(line, &rec); err == nil && rec.Version != Version {
			err = fmt.Errorf("it has format version %d, and this program reads %d", rec.Version, Version)
		}
		if err == nil {
			err = visit(&rec, extent{size, int64(len(line))})
		}
		if err != nil {
			return size, fmt.Errorf("line %d: %w", number, err)
		}
		size += int64(len(line))
	}
}

func (j *journal) append(rec *record) (extent, error) {
	line, err := json.Marshal(rec)
	if err != nil {
		return extent{}, err
	}
	at := extent{j.size, int64(len(line) + 1)}
	if _, err := j.file.WriteAt(append(line, '\n'), at.offset); err != nil {
		return extent{}, err
	}
	j.size += at.size
	return at, nil
}

func (j *journal) read(at extent) (*record, error) {
	line, rec := make([]byte, at.size), new(record)
	if _, err := j.file.ReadAt(line, at.offset); err != nil {
		return nil, err
	}
	return rec, json.Unmarshal(line, rec)
}
