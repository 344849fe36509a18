package triage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// Minimise builds a target, and shrinks a file on which it fails. args are that file, after the target's name if there
// are several. The program is the one that Run would use. It also returns the file's size.
func (r Replay) Minimise(ctx context.Context, args []string, limit time.Duration) (_ *findings.Minimised, size int, _ error) {
	path := args[len(args)-1]
	input, err := store.Read(path, 64, "an input")
	if err != nil {
		return nil, 0, err
	}
	targets, files, err := r.build(ctx, args)
	if err != nil {
		return nil, 0, err
	} else if len(targets) != 1 || len(files) != 1 {
		return nil, 0, project.Usagef("name one target and one file")
	}
	collector, done, err := r.collector(ctx, targets[0])
	if err != nil {
		return nil, 0, err
	}
	defer done()
	m, err := collector.Minimise(ctx, input, limit)
	if errors.Is(err, findings.ErrPasses) {
		err = fmt.Errorf("%s does not make %s fail, so there is nothing to minimise: choose the target that it crashed, "+
			"or name a build with the right sanitizer with --fuzz-binary", path, targets[0].Name)
	}
	return m, len(input), err
}
