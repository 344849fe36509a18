package findings

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// The time that a closed Queue has for the crashes that wait, and that it has once it is interrupted.
const drainTime, hurriedTime = 2 * time.Minute, 5 * time.Second

// Queue runs a Collector in the background. Several goroutines may use it at once.
type Queue struct {
	crashes chan *Crash // nil is the end
	done    chan struct{}
	stop    context.CancelFunc

	mu    sync.Mutex
	tally Tally
}

// Tally is what a Queue has made of its crashes.
type Tally struct {
	IDs []string // of the findings, new or known, that they showed
	// Unreproduced counts those that made no finding, and Waiting those that have not been dealt with.
	Unreproduced, Waiting int
}

// Start returns a queue for the collector, which the caller must Close. When the context
// ends, crashes are still stored for a moment, but not minimised. warn is told of the first error.
func (c *Collector) Start(ctx context.Context, warn func(error)) *Queue {
	storing, stop := context.WithCancel(context.WithoutCancel(ctx))
	minimising, stopMinimising := context.WithCancel(storing)
	forget := context.AfterFunc(ctx, func() {
		stopMinimising()
		time.AfterFunc(hurriedTime, stop)
	})
	q := &Queue{crashes: make(chan *Crash, 1024), done: make(chan struct{}), stop: stop}
	go func() {
		defer close(q.done)
		defer forget()
		var once sync.Once
		for crash := <-q.crashes; crash != nil; crash = <-q.crashes {
			s, err := c.examine(storing, *crash)
			if err != nil && c.Lost != nil {
				c.Lost(err)
			} else if err == nil {
				if q.note(s); s != nil {
					err = c.finish(minimising, s)
				}
			}
			q.change(func(t *Tally) { t.Waiting-- })
			if err != nil && storing.Err() == nil && (c.Lost == nil || !errors.Is(err, ErrDenied)) {
				once.Do(func() { warn(err) })
			}
		}
	}()
	return q
}

func (q *Queue) note(s *sighting) {
	q.change(func(t *Tally) {
		if s == nil {
			t.Unreproduced++
		} else if !slices.Contains(t.IDs, s.finding.ID) {
			t.IDs = append(t.IDs, s.finding.ID)
		}
	})
}

func (q *Queue) change(do func(*Tally)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do(&q.tally)
}

// Push adds a crash. It waits while very many others do.
func (q *Queue) Push(crash Crash) {
	q.change(func(t *Tally) { t.Waiting++ })
	select {
	case q.crashes <- &crash:
	case <-q.done:
	}
}

// Tally returns the state so far. A finding is in it before it has been minimised.
func (q *Queue) Tally() (tally Tally) {
	q.change(func(t *Tally) { tally = *t })
	return tally
}

// Close waits for the crashes that have been pushed.
func (q *Queue) Close() {
	defer q.stop()
	defer time.AfterFunc(drainTime, q.stop).Stop()
	q.crashes <- nil
	<-q.done
}
