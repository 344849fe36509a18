// Package parallel does one job for many items, on a bounded number of goroutines.
package parallel

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Each calls do for each number below n, and starts no more calls after the first error or the end of ctx.
// progress, which may be nil, is told how many calls have ended, by one goroutine at a time.
func Each(ctx context.Context, workers, n int, progress func(done int), do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	var mu sync.Mutex
	done := 0
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error {
			err := do(running, i)
			mu.Lock()
			defer mu.Unlock()
			if done++; progress != nil {
				progress(done)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Map is Each for items, and returns what do makes of them, in order.
func Map[T, R any](ctx context.Context, workers int, items []T, progress func(done int), do func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	err := Each(ctx, workers, len(items), progress, func(ctx context.Context, i int) (err error) {
		results[i], err = do(ctx, items[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
