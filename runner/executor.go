package runner

import (
	"fmt"
	"slices"
	"sync"
)

// Executor is a way to give each input the target's initial state. All give the same results.
type Executor string

// The executors, from the fastest to the slowest.
const (
	// ExecutorSnapshot runs many inputs in one process, and restores it between them.
	ExecutorSnapshot Executor = "snapshot"
	// ExecutorFork forks the initialised target for each input.
	ExecutorFork Executor = "fork"
	// ExecutorProcess starts the target for each input.
	ExecutorProcess Executor = "process"
)

func (e Executor) check() error {
	if !slices.Contains([]Executor{"", "auto", ExecutorSnapshot, ExecutorFork, ExecutorProcess}, e) {
		return fmt.Errorf("unknown executor %.40q: use auto, snapshot, fork or process", e)
	}
	return nil
}

func (c *Config) noSnapshots(why string) error {
	return fmt.Errorf("%s cannot use the executor snapshot, because %s; choose auto", c.Name, why)
}

// Executor returns how inputs are being run, and why. The default can change with what the runs do.
func (t *Target) Executor() (_ Executor, because string) {
	if t.hosted != nil {
		return Executor(t.config.Runtime), "that is the target's runtime"
	} else if t.launch.library == nil {
		return ExecutorProcess, t.launch.fallback
	}
	r := &t.launch.snapshots
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.obstacle != "":
		return ExecutorFork, r.obstacle
	case r.credit < 0 || r.rest > 0:
		return ExecutorFork, "many of its runs " + r.habit
	case r.runs == 0:
		return ExecutorSnapshot, "its process can be restored"
	}
	return ExecutorSnapshot, fmt.Sprintf("%d of %d runs could be undone", r.undone, r.runs)
}

const (
	// A run that can be undone saves about one fork, and one that cannot costs several.
	endingCost, mostCredit = 3, 24
	// A target that is out of credit forks so many times before it tries again.
	restingRuns = 512
)

// snapshotRecord decides from a target's runs whether restoring pays.
type snapshotRecord struct {
	mu           sync.Mutex
	obstacle     string // why it never does
	insisted     bool
	runs, undone int
	credit, rest int
	habit        string // what the last run did that could not be undone
}

// wanted reports that the next run should be tried in a restored process.
func (r *snapshotRecord) wanted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rest > 0 {
		r.rest--
		return false
	}
	return r.obstacle == ""
}

// note counts a run. habit is "" if it can be undone.
func (r *snapshotRecord) note(habit string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs++; habit == "" {
		r.undone, r.credit = r.undone+1, min(r.credit+1, mostCredit)
	} else if !r.insisted {
		if r.habit, r.credit = habit, max(r.credit-endingCost, -1); r.credit < 0 {
			r.rest = restingRuns
		}
	}
}

func (r *snapshotRecord) giveUp(obstacle string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obstacle = obstacle
}
