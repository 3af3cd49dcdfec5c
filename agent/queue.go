package agent

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// queue takes jobs from one goroutine to another. Small ones wait in it, so that a step
// that stalls for a moment holds up no other.
type queue struct {
	jobs  chan job
	bytes int64
	room  *semaphore.Weighted
}

func newQueue(jobs int, bytes int64) queue {
	return queue{make(chan job, jobs), bytes, semaphore.NewWeighted(bytes)}
}

// put waits for room. After a job that fills the queue alone, it waits until that is released.
func (q queue) put(j job) {
	size := min(j.size, q.bytes)
	_ = q.room.Acquire(context.Background(), size) // it fails only when its context ends
	if q.jobs <- j; size == q.bytes {
		_ = q.room.Acquire(context.Background(), size)
		q.release(size)
	}
}

func (q queue) release(size int64) { q.room.Release(min(size, q.bytes)) }
