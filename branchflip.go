// Package branchflip opens a config or an exported dataset as a scorer, which is
// all that a program needs to turn a model's answers into rewards.
//
// The packages below this one have the single steps: llvmcov reads coverage, runner
// runs inputs, questions makes questions, rewards scores answers, and datasets
// writes and reads datasets.
package branchflip

import (
	"context"
	"path/filepath"

	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/rewards"
)

// Options tune Open. The zero value is useful.
type Options struct {
	// Targets names the targets to start. The default is all that have a coverage binary.
	Targets []string
	// Workers is how many inputs each target runs at once. The default is one per core.
	Workers int
}

// Open starts the targets of a config file, or of the branchflip.yaml in a directory
// such as an exported dataset. It builds nothing. The caller must Close the scorer.
func Open(ctx context.Context, path string, options Options) (*rewards.Scorer, error) {
	if store.IsDir(path) {
		path = filepath.Join(path, config.FileName)
	}
	selection := project.Selection{Configs: []string{path}, Names: options.Targets, Jobs: options.Workers}
	targets, err := selection.All()
	if err != nil {
		return nil, err
	}
	return selection.OpenScorer(ctx, targets)
}
