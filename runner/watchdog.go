package runner

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"branchflip/runner/internal/shim"
)

const (
	watchInterval = 10 * time.Millisecond
	// stopGrace is what a run gets to note its stack once it is told to stop. One that is growing gets oomGrace.
	stopGrace, oomGrace = 500 * time.Millisecond, 50 * time.Millisecond
)

// putOff ends a run that has to make way for others. It starts again, so no caller sees this outcome.
const putOff Outcome = "put_off"

// watchdog holds a run to its limits. It charges the time that the run computes
// or sleeps, not the time that it waits for a CPU, so that a busy machine causes
// no timeouts.
type watchdog struct {
	config *Config
	ws     *workspace
	job    *job
	// For a process that does many runs, earlier is what it had computed before this one,
	// and patience what this one may spend before the scheduler hears of it.
	earlier, patience time.Duration

	cpu, asleep time.Duration
	verdict     Outcome
	verdictAt   time.Duration
}

// inspect is called every watchInterval while the process runs. It returns the
// signal to send, or 0.
func (w *watchdog) inspect(pid int) unix.Signal {
	var stat procfs.ProcStat
	var err error
	busy := w.ws.guard.Busy(func() { stat, err = readStat(pid) })
	clock, clockErr := processorTime(pid)
	if err != nil || clockErr != nil {
		return 0
	}
	computed := clock - w.earlier - w.cpu
	w.cpu += computed
	switch idle := max(watchInterval-computed, 0); {
	case stat.State == "R" || stat.NumThreads > 1 && anyThreadRuns(pid):
	case (stat.State == "Z" || stat.State == "X") && stat.NumThreads <= 1: // it has ended, and waits to be seen
	case stat.State == "D" || stat.State == "t" || busy: // held up by the disk or by us: mostly not its doing
		w.asleep += idle / 20
	default:
		w.asleep += idle
	}

	spent, limit := w.cpu+w.asleep, w.config.Timeout
	if w.job.isWatched() {
		limit = 4*limit + 10*time.Second // breakpoints are slow
	}
	if w.verdict == "" {
		w.verdictAt = spent
		if stat.ResidentMemory() > w.config.MemoryMB<<20 || w.ws.scratchOverflows() {
			w.verdict = OOM
		} else if spent > limit {
			w.verdict = Timeout
		} else if spent >= w.patience && !w.job.ticket.update(w.cpu, w.asleep, int64(stat.ResidentMemory())) {
			w.verdict = putOff
		}
	}
	switch {
	case w.verdict == "":
		return 0
	case w.verdict == putOff, spent > w.verdictAt+stopGrace, w.verdict == OOM && spent > w.verdictAt+oomGrace:
		return unix.SIGKILL
	default:
		return shim.StopSignal
	}
}

// finish returns the verdict on a run that has ended. Peaks count too, so that
// it does not matter when inspect happened to look.
func (w *watchdog) finish(maxResidentKB int64) Outcome {
	if w.verdict == "" && (maxResidentKB > int64(w.config.MemoryMB)<<10 || w.ws.scratchOverflows()) {
		return OOM
	}
	return w.verdict
}

func processorTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var clock unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &clock)
	return time.Duration(clock.Nano()), err
}

func readStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

func anyThreadRuns(pid int) bool {
	threads, _ := procfs.AllThreads(pid) // none, if it has ended
	return slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
		stat, err := thread.Stat()
		return err == nil && stat.State == "R"
	})
}

// addressLimit is the hard cap on a process that already maps some bytes. It is
// twice the limit on resident memory, so that the watchdog usually acts first.
func (c *Config) addressLimit(mapped uint64) uint64 { return mapped + 2*uint64(c.MemoryMB)<<20 }
