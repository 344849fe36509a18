package questions

import (
	"slices"

	"branchflip/runner"
)

// maxDenials is how many of the sandbox's denials a report names. Inputs may choose the paths.
const maxDenials = 5

// noteDenials keeps the same denials in whatever order the runs come.
func (b *builder) noteDenials(run *runner.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.denied = slices.Compact(slices.Sorted(slices.Values(append(b.denied, run.Denied...))))
	b.denied = b.denied[:min(len(b.denied), maxDenials)]
}
