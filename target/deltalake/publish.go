package deltalake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/files"
)

// appForm names the writer of a txn action after its epoch. The action's version is the counter.
const appForm = "spile-%d"

// publication is a target's work on one entity.
type publication struct {
	target.Delivery
	out       files.Output
	retention time.Duration
	began     time.Time
	// written are the files that it has put, which still serve after a lost race.
	written []add
}

// now moves on during a long write, since retention counts from the commit.
func (p *publication) now() time.Time { return p.Now.Add(time.Since(p.began)) }

// run commits at most once, and reads the table again whenever another writer was first.
func (p *publication) run(ctx context.Context, place files.Place) (wrote bool, err error) {
	const attempts = 10
	for range attempts {
		t, err := readTable(ctx, place)
		if err != nil {
			return false, err
		}
		actions, err := p.plan(ctx, t)
		if wrote = actions != nil; wrote {
			if err = t.commit(ctx, actions); errors.Is(err, fs.ErrExist) {
				continue
			}
		}
		if err != nil {
			return false, err
		}
		// A request that was sent twice can lose the race against itself.
		return wrote || p.written != nil, p.tidy(ctx, t, wrote)
	}
	return false, fmt.Errorf("another writer was first with %d commits in a row to %s; stop it, or wait for the next round", attempts, place.Locate(place.Name))
}

// position returns the sequence of spile's last commit, and its time.
func (t *table) position() (s record.Sequence, at int64) {
	for _, x := range t.txns {
		var epoch uint64
		if _, err := fmt.Sscanf(x.App, appForm, &epoch); err == nil && x.Updated >= at {
			s, at = record.Sequence{Epoch: epoch, Counter: uint64(x.Version)}, x.Updated
		}
	}
	return s, at
}

// plan writes the files that the table lacks, and returns the commit that makes it equal to the store, if it is not.
func (p *publication) plan(ctx context.Context, t *table) ([]action, error) {
	sequence, known := p.Table.Sequence(), p.Cursor != record.Sequence{} || p.Notes != ""
	position, at := t.position()
	if known && t.version == none {
		return nil, target.Lost(t.Locate(t.path(logFolder)))
	}
	if err := t.writable(); err != nil {
		return nil, err
	}
	if known && (position.Epoch > sequence.Epoch || position.Epoch == sequence.Epoch && position.Counter > sequence.Counter) {
		return nil, fmt.Errorf("%s is at position %v, ahead of this state's %v, as when another spile writes to it; stop one of them, and run `spile resend TARGET` on the other", t.Locate(t.Name), position, sequence)
	}
	actions, err := t.describe(p.out.Format.Columns(p.out.Layout.Columns), p.Now)
	if err != nil {
		return nil, err
	}
	wanted, err := p.files(ctx, t)
	if err != nil {
		return nil, err
	}
	stale, now := maps.Clone(t.live), p.now().UnixMilli()
	for _, f := range wanted {
		if _, live := stale[f.Path]; !live {
			actions = append(actions, action{Add: &f})
		}
		delete(stale, f.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(stale)) {
		actions = append(actions, action{Remove: &remove{path, now, true}})
	}
	if actions == nil && position == sequence {
		return nil, nil
	}
	return append([]action{
		{Info: &commitInfo{now, "WRITE", "spile"}},
		// Its time rises whatever the clock does, since it tells which epoch wrote last.
		{Txn: &txn{fmt.Sprintf(appForm, sequence.Epoch), int64(sequence.Counter), max(now, at+1)}},
	}, actions...), nil
}

// tidy follows the commit, or finding that none is needed.
func (p *publication) tidy(ctx context.Context, t *table, committed bool) error {
	// The cursor is stored only if all of this succeeds.
	if err := p.SaveNotes(t.metadata.ID); err != nil {
		return err
	}
	if err := t.cleanData(ctx, p.Now, p.retention); err != nil || !committed || t.version-max(t.checkpointed, 0) < checkpointEvery {
		return err
	}
	if err := t.checkpoint(ctx); err != nil {
		return err
	}
	// Only now is _last_checkpoint sure to name none that goes.
	return t.cleanLog(ctx, p.Now, p.retention)
}
