package harness

import (
	"context"
	"slices"

	"branchflip/runner"
)

func (t *trial) ownHang() error {
	return reject(HarnessHangs, "An input ran for more than %v. Bound the loops, sizes and counts that come from the input.", t.options.timeout)
}

// blameHang makes a candidate bug of one call of the library that does not return. The input is stopped
// half-way and at the limit: a harness that loops, or feeds the library without end, has moved on between the two.
func (t *trial) blameHang(ctx context.Context) error {
	if at, _ := t.result.Report.Location(); t.library.at(at) == nil {
		return t.ownHang()
	}
	config := t.target.Config()
	config.Timeout /= 2
	impatient, err := runner.Open(ctx, config)
	if err != nil {
		return err
	}
	defer impatient.Close()
	var progress [][]uint64
	for _, target := range []*runner.Target{impatient, t.target} {
		run, err := target.Run(ctx, t.result.Input)
		if err != nil {
			return err
		}
		progress = append(progress, t.harnessCounts(run))
		ended := run.Outcome != runner.Timeout
		if run.Release(); ended {
			return t.ownHang()
		}
	}
	if !slices.Equal(progress[0], progress[1]) {
		return t.ownHang()
	}
	t.verdict.Crash.Bug = true
	return nil
}

// harnessCounts returns a run's counters for the functions in the harness's own file.
func (t *trial) harnessCounts(run *runner.Result) (counts []uint64) {
	program := t.target.Coverage()
	for _, entry := range entryPoints(program) {
		for _, f := range program.Functions {
			if fileOf(f) == fileOf(entry) {
				counts = append(counts, f.Counters(run.Counters)...)
			}
		}
	}
	return counts
}
