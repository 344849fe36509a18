package harness

import (
	"context"
	"errors"

	"branchflip/internal/harness/benchmark"
)

// Missed is a public function that no existing harness runs.
type Missed struct {
	Function benchmark.Function `json:"-"`
	// Signature is as in the source, and File is relative to $SRC.
	Signature string `json:"signature"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	// Reach counts the uncovered lines in it and in all that it calls, and
	// Gain those of them that no function before it in the ranking reaches.
	Reach int `json:"reach"`
	Gain  int `json:"gain"`
}

// Rank returns the functions that want a harness, best first. The error wraps
// errors.ErrUnsupported if there is no coverage build.
func (g *Gate) Rank(ctx context.Context) ([]Missed, error) { return nil, errors.ErrUnsupported }
