package questions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"branchflip/internal/store"
)

// Set holds questions, best first. They wait in a temporary file, so that their
// number is not limited by memory. The caller must Close it.
type Set struct {
	Report Report

	spool *store.Spool
	order []store.Extent
}

// Report says what went into a set and what was left out.
type Report struct {
	Seeds        int           `json:"seeds"`
	SkippedSeeds []SkippedSeed `json:"skipped_seeds"`
	// Candidates counts the outcomes that some seed reached without having
	// them. Each is either a question or dropped.
	Candidates     int            `json:"candidates"`
	Questions      int            `json:"questions"`
	WithWitness    int            `json:"with_witness"`
	ObservedStacks int            `json:"observed_stacks"`
	Dropped        map[Reason]int `json:"dropped"`
	Warnings       []string       `json:"warnings"`
}

func (r *Report) countDropped(reason Reason, n int) {
	if n > 0 {
		r.Dropped[reason] += n
	}
}

// SkippedSeed is a seed that could not be used.
type SkippedSeed struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

func newSet() (*Set, error) {
	spool, err := store.NewSpool("")
	return &Set{spool: spool}, err
}

func (s *Set) write(q *Question) (storedQuestion, error) {
	var line bytes.Buffer
	if err := q.Write(&line); err != nil {
		return storedQuestion{}, err
	}
	at, err := s.spool.Add(line.Bytes())
	if err != nil {
		return storedQuestion{}, fmt.Errorf("%w; free some space there, or set TMPDIR", err)
	}
	return storedQuestion{at, q.StackSource == "observed"}, nil
}

type storedQuestion struct {
	store.Extent // empty if there is no question
	observed     bool
}

// Len returns the number of questions.
func (s *Set) Len() int { return len(s.order) }

// At returns the question of a rank, counted from 0.
func (s *Set) At(rank int) (*Question, error) {
	return store.ReadAt[Question](s.spool, s.order[rank], format)
}

// All yields the questions in order. It can be used more than once.
func (s *Set) All() iter.Seq2[*Question, error] {
	return func(yield func(*Question, error) bool) {
		for rank := range s.order {
			if q, err := s.At(rank); !yield(q, err) || err != nil {
				return
			}
		}
	}
}

// Write writes all the questions in order, each as a line of JSON.
func (s *Set) Write(ctx context.Context, w io.Writer) error {
	var line []byte
	for _, at := range s.order {
		line = slices.Grow(line[:0], int(at.Size))[:at.Size]
		if _, err := s.spool.ReadAt(line, at.Offset); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the set's file.
func (s *Set) Close() { _ = s.spool.Close() }
