package runner

import (
	"context"
	"fmt"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/semaphore"
)

// freeMemory is what a run may use without drawing on the budget, so that small runs never wait for large ones.
const freeMemory = 64 << 20

// memoryBudget bounds the resident memory of many runs together, in bytes.
type memoryBudget struct {
	size int64
	left *semaphore.Weighted
}

var memoryBudgets sync.Map // by size

// sharedMemoryBudget returns the process's one budget of a size. 0 is half of what the machine or the container has.
func sharedMemoryBudget(megabytes int) (*memoryBudget, error) {
	size := int64(megabytes) << 20
	if size == 0 {
		all, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return nil, fmt.Errorf("finding out how much memory there is: %w; pass --total-memory-mb", err)
		}
		size = int64(all / 2)
	}
	budget, _ := memoryBudgets.LoadOrStore(size, &memoryBudget{size, semaphore.NewWeighted(size)})
	return budget.(*memoryBudget), nil
}

// Reserve waits until Config.TotalMemoryMB has room for a process of some bytes
// that is not a run, such as one that makes an input.
func (t *Target) Reserve(ctx context.Context, size int64) (release func(), err error) {
	budget, err := sharedMemoryBudget(t.config.TotalMemoryMB)
	if err != nil {
		return nil, err
	}
	drawn, err := budget.reserve(ctx, size)
	if err != nil {
		return nil, err
	}
	return func() { budget.release(drawn) }, nil
}

// share is what a run of some size draws. One that is larger than the budget takes all of it, and so runs alone.
func (b *memoryBudget) share(resident int64) int64 { return min(max(resident-freeMemory, 0), b.size) }

// reserve waits until a run may grow to a size, and returns what it has drawn.
func (b *memoryBudget) reserve(ctx context.Context, resident int64) (int64, error) {
	return b.share(resident), b.left.Acquire(ctx, b.share(resident))
}

// extend is reserve for a run that has drawn some already, and that cannot wait.
func (b *memoryBudget) extend(drawn, resident int64) (_ int64, ok bool) {
	needed := max(b.share(resident), drawn)
	return needed, needed == drawn || b.left.TryAcquire(needed-drawn)
}

func (b *memoryBudget) release(drawn int64) {
	if drawn > 0 {
		b.left.Release(drawn)
	}
}
