package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// simulate schedules a made-up run, on the test's own clock, and calls tick as it goes.
func simulate(ctx context.Context, s *scheduler, length time.Duration, resident int64, tick func()) (starts int, err error) {
	err = s.run(ctx, func(t *ticket) (bool, error) {
		starts++
		for spent := watchInterval; spent <= length; spent += watchInterval {
			if time.Sleep(watchInterval); !t.update(spent, 0, resident) {
				return false, nil
			}
			tick()
		}
		return length < time.Second, nil
	})
	return starts, err
}

func TestShortRunsOvertakeLongOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newScheduler(&Config{Workers: 2, MemoryMB: 1024})
		var all sync.WaitGroup
		for range 32 {
			all.Go(func() {
				if starts, err := simulate(t.Context(), s, 2*time.Second, 0, func() {}); err != nil || starts > 3 {
					t.Errorf("a long run started %d times: %v", starts, err)
				}
			})
		}
		synctest.Wait()
		// The long ones need 32 s on the test's clock.
		for length, most := range map[time.Duration]time.Duration{0: 200 * time.Millisecond, 50 * time.Millisecond: 3 * time.Second} {
			all.Go(func() {
				began := time.Now()
				if _, err := simulate(t.Context(), s, length, 0, func() {}); err != nil || time.Since(began) > most {
					t.Errorf("a run of %v took %v: %v", length, time.Since(began), err)
				}
			})
		}
		all.Wait()
	})
}

func TestABacklogIsMoreRunsThanWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newScheduler(&Config{Workers: 2, MemoryMB: 1024})
		var all sync.WaitGroup
		for runs := 1; runs <= 3; runs++ {
			all.Go(func() { _, _ = simulate(t.Context(), s, time.Second, 0, func() {}) })
			if synctest.Wait(); s.hasBacklog() != (runs == 3) {
				t.Errorf("with %d runs, it is %v", runs, s.hasBacklog())
			}
		}
		if all.Wait(); s.hasBacklog() {
			t.Error("it has outlasted the runs")
		}
	})
}

func TestRunsOfASlowTargetAreNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newScheduler(&Config{Workers: 2, MemoryMB: 1024})
		var starts atomic.Int64
		var all sync.WaitGroup
		for range s.capacity {
			all.Go(func() {
				for range 50 {
					n, _ := simulate(t.Context(), s, 200*time.Millisecond, 0, func() {})
					starts.Add(int64(n))
				}
			})
		}
		if all.Wait(); starts.Load() > int64(s.capacity)*60 {
			t.Errorf("%d runs were started %d times", s.capacity*50, starts.Load())
		}
	})
}

func TestTargetsShareOneBoundOnMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var used, peak atomic.Int64
		var all sync.WaitGroup
		for range 2 {
			s, _ := newScheduler(&Config{Workers: 8, MemoryMB: 500, TotalMemoryMB: 1001})
			for range 8 {
				all.Go(func() {
					err := s.run(t.Context(), func(t *ticket) (bool, error) {
						if t.update(0, 0, 400<<20) {
							peak.Store(max(peak.Load(), used.Add(400)))
							time.Sleep(time.Second)
							used.Add(-400)
						}
						return true, nil
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
		}
		if all.Wait(); peak.Load() != 800 {
			t.Errorf("the runs had %d MiB at once", peak.Load())
		}
	})
}

// More runs hang than can be in progress, and none will end before the quick one has.
func TestHangingRunsHoldUpNoOthers(t *testing.T) {
	eachWay(t, Config{Program: probe(t), Workers: 1, Timeout: time.Hour}, func(t *testing.T, target *Target) {
		ctx, cancel := context.WithCancel(t.Context())
		var started, hanging sync.WaitGroup
		for range target.Capacity() + 2 {
			started.Add(1)
			hanging.Go(func() {
				started.Done()
				if r, err := target.Run(ctx, []byte("deaf")); err == nil {
					t.Errorf("a hanging run ended as %s", r.Outcome)
				}
			})
		}
		started.Wait()
		for range 3 {
			mustRun(t, target, "state")
		}
		cancel()
		hanging.Wait()
	})
}

func TestRunsThatWerePutOffGetTheirOwnResult(t *testing.T) {
	eachWay(t, Config{Program: probe(t), Workers: 1, Timeout: time.Minute}, func(t *testing.T, target *Target) {
		var all sync.WaitGroup
		for range 6 {
			all.Go(func() {
				if r, err := target.Run(t.Context(), []byte("work 40")); err != nil || r.Outcome != OK {
					t.Errorf("got %+v, %v", r, err)
				}
			})
		}
		all.Wait()
	})
}
