package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A lane holds the runs that have taken about equally long so far. Every run starts in
// the first. One that outstays its lane moves to the next, or, if that is full, is killed
// and starts again when there is room. So a quick input waits only for a short turn of
// each slow one before it, however many of them hang.
type lane int

const (
	quickLane lane = iota
	middleLane
	slowLane
	sleepingLane // needs no core, so it is wider
	laneCount
)

const (
	// A turn in the quick lane is shortestTurn and four typical runs. One in the middle lane is longer by middleTurns.
	shortestTurn = 5 * time.Millisecond
	middleTurns  = 20
)

// scheduler decides which of a target's runs may be in progress.
type scheduler struct {
	lanes    [laneCount]*semaphore.Weighted
	capacity int
	workers  int64 // the width of the quick lane
	memory   *memoryBudget
	limit    int64 // the memory of one run, in bytes
	// typical follows the median time of the runs that end well.
	typical atomic.Int64
	// unfinished counts the runs that wait or are in progress.
	unfinished atomic.Int64
	// active is held for reading by each run, from when it starts to wait.
	active sync.RWMutex
}

func newScheduler(c *Config) (*scheduler, error) {
	memory, err := sharedMemoryBudget(c.TotalMemoryMB)
	s := &scheduler{memory: memory, limit: int64(c.MemoryMB) << 20, workers: int64(c.Workers)}
	for l, width := range [laneCount]int{c.Workers, c.Workers, c.Workers, c.Workers + 8} {
		s.lanes[l], s.capacity = semaphore.NewWeighted(int64(width)), s.capacity+width
	}
	return s, err
}

// run calls attempt when it is the run's turn, and again whenever the run has been put off.
// attempt reports whether the input ended by itself, and so says what is typical.
func (s *scheduler) run(ctx context.Context, attempt func(*ticket) (endedWell bool, err error)) error {
	s.active.RLock()
	defer s.active.RUnlock()
	s.unfinished.Add(1)
	defer s.unfinished.Add(-1)
	for t := (&ticket{s: s}); ; {
		if err := t.enter(ctx); err != nil {
			return err
		}
		endedWell, err := t.hold(attempt)
		if t.putOff {
			continue
		}
		if endedWell {
			s.observe(t.spent)
		}
		return err
	}
}

// hasBacklog reports that there are more runs than the quick lane holds.
func (s *scheduler) hasBacklog() bool { return s.unfinished.Load() > s.workers }

// observe moves the estimate a step towards a sample, which makes it settle at the median.
func (s *scheduler) observe(spent time.Duration) {
	if typical := s.typical.Load(); int64(spent) > typical {
		s.typical.Store(typical + max(typical/8, int64(time.Millisecond)))
	} else if typical > 0 {
		s.typical.Store(typical * 7 / 8)
	}
}

// A ticket is one run's place in a lane, and its share of the memory budget.
type ticket struct {
	s        *scheduler
	lane     lane
	reserved int64
	spent    time.Duration
	// putOff reports that the run has to end now, and start again later.
	putOff bool
	// next is the lane to start again in, and large says to reserve all that a run may use first.
	next  lane
	large bool
}

// enter waits for memory and then for a lane. Nothing in a lane waits for memory, so they cannot deadlock.
func (t *ticket) enter(ctx context.Context) (err error) {
	t.lane, t.reserved, t.spent, t.putOff = t.next, 0, 0, false
	if t.large {
		if t.reserved, err = t.s.memory.reserve(ctx, t.s.limit); err != nil {
			return err
		}
	}
	if err = t.s.lanes[t.lane].Acquire(ctx, 1); err != nil {
		t.s.memory.release(t.reserved)
	}
	return err
}

func (t *ticket) hold(attempt func(*ticket) (bool, error)) (bool, error) {
	defer func() {
		t.s.lanes[t.lane].Release(1)
		t.s.memory.release(t.reserved)
	}()
	return attempt(t)
}

// update is told what the run has used so far, and reports whether it may go on.
func (t *ticket) update(cpu, asleep time.Duration, resident int64) bool {
	t.spent, t.next = cpu+asleep, t.lane
	turn := shortestTurn + 4*time.Duration(t.s.typical.Load())
	if t.lane == quickLane && t.spent > turn || t.lane == middleLane && t.spent > middleTurns*turn {
		if t.next++; asleep > cpu {
			t.next = sleepingLane
		}
		if !t.s.lanes[t.next].TryAcquire(1) {
			t.putOff = true
			return false
		}
		t.s.lanes[t.lane].Release(1)
		t.lane = t.next
	}
	if reserved, ok := t.s.memory.extend(t.reserved, min(resident, t.s.limit)); ok {
		t.reserved = reserved
	} else {
		t.putOff, t.large = true, true
	}
	return !t.putOff
}
