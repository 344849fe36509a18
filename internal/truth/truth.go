// Package truth has the format of a question's ground truth, its check against a program,
// and the choice of the target that scores it. A ground truth passes through a trainer
// as one string, so nothing in it is trusted before Decode and Locate have accepted it.
//
// The record's Go type is questions.Truth, because it is part of the released API there.
package truth

import (
	"errors"
	"fmt"
	"slices"

	"branchflip/internal/store"
	"branchflip/llvmcov"
)

// Version is the format version of ground truths. Version 2 added the default preset and the
// decoys; a release that ignored them would score by another preset without a word.
const Version = 2

// DefaultPreset is the preset that new questions name.
const DefaultPreset = "aimed"

var format = &store.Format{Name: "a ground truth", Version: Version}

// Decode fills a record from a ground truth of any version up to this release's.
func Decode(text string, into any) error {
	if err := format.Decode([]byte(text), into); errors.Is(err, store.ErrNewer) {
		return fmt.Errorf("ground_truth: %w", err)
	} else if err != nil {
		return errors.New("ground_truth is not one of branchflip's: pass it on unchanged from the question or the dataset")
	}
	return nil
}

// Locate returns the function that the question with an id is about. It must have the
// fingerprint that it had when the question was made, and the branches that the question names.
func Locate(program *llvmcov.Program, id, function string, fingerprint uint64, branches []int) (*llvmcov.Function, error) {
	const cure = "score it with the binary that it was made from, or make the questions again"
	candidates := program.Lookup(function)
	if len(candidates) == 0 {
		return nil, fmt.Errorf("question %s is from another build: this program has no function %q; %s", id, function, cure)
	}
	for _, f := range candidates {
		if f.Fingerprint != fingerprint {
			continue
		}
		for _, branch := range branches {
			if branch < 0 || branch >= len(f.Branches) {
				return nil, fmt.Errorf("question %s is damaged: %s has no branch %d; make the questions again", id, function, branch)
			}
		}
		return f, nil
	}
	return nil, fmt.Errorf("question %s is from another build: the coverage mapping of %q differs; %s", id, function, cure)
}

// Route returns the index, among the names of some targets, of the one that scores the question
// with an id. If there is only one, all questions go to it, whatever they call their target.
func Route(id, target string, names []string) (int, error) {
	if len(names) == 1 {
		return 0, nil
	} else if i := slices.Index(names, target); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("question %s is about the target %q, which is not among %q: add it to the config", id, target, names)
}
