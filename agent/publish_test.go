package agent_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/target"
)

// follower is a target that notes the changes which it is given.
type follower struct {
	down    bool
	wholes  int
	changes map[string]record.Op
}

func (*follower) ReadsChanges() bool { return true }

func (*follower) Place(string) string { return "here" }

func (*follower) Check(context.Context, string) error { return nil }

func (f *follower) Publish(_ context.Context, d target.Delivery) (target.Receipt, error) {
	if f.down {
		return target.Receipt{}, errors.New("it is down")
	}
	if reaches, _ := d.Table.Journalled(d.Cursor); !reaches {
		f.wholes++
		return target.Receipt{Wrote: true}, nil
	}
	return target.Receipt{Wrote: true}, d.Table.EachChange(d.Cursor, d.Table.Sequence().Counter, func(b *record.Batch) error {
		for row, op := range b.Ops {
			f.changes[b.KeyCells(row)[0]] = op
		}
		return nil
	})
}

func TestATargetThatWasDownCatchesUpAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	f := &follower{changes: map[string]record.Op{}}
	r.Config.Entities[0].Targets["follower"] = agent.Destination{Target: f}
	r.sync()

	f.down = true
	r.entity.Delete("0000000007")
	r.fails("target follower: it is down")
	r.matches(slices.Collect(r.entity.Rows()))

	f.down = false
	r.entity.Update("0000000008")
	r.entity.Insert()
	r.sync()
	want := map[string]record.Op{"0000000007": record.Delete, "0000000008": record.Update, "0000000301": record.Insert}
	if f.wholes != 1 || !maps.Equal(f.changes, want) {
		t.Errorf("the follower got %d whole tables and the changes %v", f.wholes, f.changes)
	}
	clear(f.changes)
	if r.sync(); len(f.changes) != 0 {
		t.Errorf("the follower got %v again", f.changes)
	}
}

// locking is a target whose user would be locked after a few wrong passwords.
type locking struct {
	follower
	tries int
}

func (l *locking) Check(context.Context, string) error {
	if l.tries++; l.down {
		return source.ErrLogonRefused
	}
	return nil
}

func (l *locking) Publish(ctx context.Context, d target.Delivery) (target.Receipt, error) {
	return target.Receipt{}, l.Check(ctx, d.Entity)
}

func TestATargetsRefusedLogonIsTriedOnceUntilACheckSucceeds(t *testing.T) {
	r := route{overOData: true}.rig(t, orders)
	l := &locking{follower: follower{down: true}}
	r.Config.Entities[0].Targets["warehouse"] = agent.Destination{Target: l}
	r.fails("it is not tried again")
	if r.fails("`spile check e`"); l.tries != 1 {
		t.Errorf("the logon was tried %d times", l.tries)
	}
	l.down = false
	r.finds("target warehouse ok")
	r.sync()
}
