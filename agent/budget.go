package agent

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// shareBytes is what a round needs that moves many rows.
	shareBytes = 128 << 20
	// lightBytes is how much a round may take from its source without a share.
	lightBytes = 4 << 20
	// shareTurn is how long a round keeps its share while another waits for one.
	shareTurn = 20 * time.Second
)

func newShares(memory int64) *semaphore.Weighted {
	return semaphore.NewWeighted(max(memory/shareBytes, 1))
}

// share is a round's part of the memory that a daemon's rounds have together.
type share struct {
	of       *semaphore.Weighted
	received int
	// taken is zero while it is not held.
	taken time.Time
}

// reserve returns once a round may ask for the package after one of some size. It calls
// unload before it waits.
func (s *share) reserve(ctx context.Context, size int, unload func()) {
	if s.received += size; s.of == nil || s.received < lightBytes || time.Since(s.taken) < shareTurn {
		return
	}
	if s.release(); !s.of.TryAcquire(1) {
		if unload(); s.of.Acquire(ctx, 1) != nil {
			return // a round that is ending must not wait
		}
	}
	s.taken = time.Now()
}

func (s *share) release() {
	if !s.taken.IsZero() {
		s.of.Release(1)
	}
	s.taken = time.Time{}
}
