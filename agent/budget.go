package agent

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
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

const (
	// lightRows is how many rows a round may give a target whatever other rounds do.
	lightRows = 50_000
	turnWait  = 5 * time.Second
)

var errTargetBusy = errors.New("another entity is giving it many rows")

// awaitTurn lets one of a daemon's rounds at a time give a target many rows. The others
// go on without it, and come back.
func (r *round) awaitTurn(ctx context.Context, name string, v *kv.View, cursor record.Sequence) (leave func(), err error) {
	rows := v.Rows()
	if reaches, exactly := v.Journalled(cursor); cursor == v.Sequence() || reaches && exactly && r.entity.Targets[name].ReadsChanges() {
		rows = int64(v.Sequence().Counter - cursor.Counter)
	}
	if !r.agent.scheduled || rows <= lightRows {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, turnWait)
	defer cancel()
	turns := r.agent.daemon.turnsOf(name)
	if turns.Acquire(ctx, 1) != nil {
		return nil, errTargetBusy
	}
	return func() { turns.Release(1) }, nil
}

func (d *Daemon) turnsOf(target string) *semaphore.Weighted {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.turns[target] == nil {
		d.turns[target] = semaphore.NewWeighted(1)
	}
	return d.turns[target]
}
