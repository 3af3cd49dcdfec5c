package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/target"
)

// Destination is a target as the configuration has it.
type Destination struct {
	target.Target
	// OnPublish, if set, runs after each publication, and again until it succeeds.
	OnPublish Command
}

// feed is a table that goes to the targets: an entity's rows, or its staged deletes.
type feed struct {
	// suffix follows the entity's name.
	suffix string
	view   *kv.View
}

// publishPast publishes although ctx has ended: in the daemon for a while, and otherwise to the end.
func (r *round) publishPast(ctx context.Context) error {
	const grace = 20 * time.Second
	rest, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	if r.agent.daemon != nil {
		defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) }) })()
	}
	return r.publish(rest)
}

// publish brings all targets up to the store at once, and trims the journal behind them.
func (r *round) publish(ctx context.Context) error {
	state, err := r.store.State()
	// Rows from a backup would take the targets back in time, those of a handover
	// belong to the other host, and those that are being reshaped are of two forms.
	if err != nil || !state.Loaded() || state.Restored || state.HandedOver || state.Reshaping {
		return err
	}
	feeds, err := r.feeds(state)
	if err != nil {
		return err
	}
	if r.agent.leaveSource != nil && !r.readsOn {
		r.agent.leaveSource()
	}
	scratch := r.entity.state + ".targets"
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	names := slices.Sorted(maps.Keys(r.entity.Targets))
	failures, wrote := make([]error, len(names)), make([]bool, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			for j, f := range feeds {
				written, err := r.deliver(ctx, name, f, r.entity.delivery(state, name, f.suffix), filepath.Join(scratch, fmt.Sprint(i, "-", j)))
				if wrote[i] = wrote[i] || written; err != nil {
					wrote[i], failures[i] = false, fmt.Errorf("target %s: %w", name, err)
					return
				}
			}
		})
	}
	all.Wait()
	for i, name := range names {
		if wrote[i] && !slices.Contains(r.result.Published, name) {
			r.result.Published = append(r.result.Published, name)
		}
		if errors.Is(failures[i], errTargetBusy) {
			failures[i], r.result.targetWaits = nil, true
		}
	}
	return errors.Join(append(failures, r.trim())...)
}

func (e *Entity) place(name, suffix string) string { return e.Targets[name].Place(e.Name + suffix) }

// delivery returns how a table stands with a target.
func (e *Entity) delivery(state kv.State, name, suffix string) kv.Delivery {
	return state.Deliveries[e.place(name, suffix)]
}

// feeds returns the deletes first: a reader who has the new rows must not lack their deletes.
func (r *round) feeds(state kv.State) (feeds []feed, err error) {
	e := r.entity
	for name, t := range e.Targets {
		// Such a target would have the changed blocks folded anyway, and this keeps the work.
		if !t.ReadsChanges() && e.delivery(state, name, "").Cursor != state.Sequence {
			err = r.store.Fold()
			break
		}
	}
	add := func(suffix string) func(*kv.View) error {
		return func(v *kv.View) error {
			feeds = append(feeds, feed{suffix, v.Detached()})
			return e.holdsClearText(v.Schema())
		}
	}
	if err == nil && e.stages() {
		err = cmp.Or(r.store.PrepareStaged(), r.store.ViewStaged(add(stagedSuffix)))
	}
	if err == nil {
		err = r.store.View(add(""))
	}
	return feeds, err
}

// deliver publishes one table to one target, and stores how that went.
func (r *round) deliver(ctx context.Context, name string, f feed, was kv.Delivery, scratch string) (wrote bool, err error) {
	t, d, now := r.entity.Targets[name], was, f.view.Sequence()
	save := func() error {
		if d == was {
			return nil
		}
		was = d
		return r.store.Control(func(c *kv.Control) {
			if c.Deliveries == nil {
				c.Deliveries = map[string]kv.Delivery{}
			}
			c.Deliveries[r.entity.place(name, f.suffix)] = d
		})
	}
	if r.request.restFailing && d.Error != "" {
		return false, errors.New(d.Error)
	}
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return false, err
	}
	leave, err := r.awaitTurn(ctx, name, f.view, d.Cursor)
	if err != nil {
		return false, err
	}
	var receipt target.Receipt
	err = r.agent.unlessRefused(r.agent.targetRefusalPath(name), "spile check "+r.entity.Name, func() (err error) {
		receipt, err = t.Publish(ctx, target.Delivery{
			Entity: r.entity.Name + f.suffix, StagedDeletes: f.suffix != "", Table: f.view, Cursor: d.Cursor, Scratch: scratch, Now: r.agent.now(),
			Notes: d.Notes, SaveNotes: func(notes string) error { d.Notes = notes; return save() },
		})
		return err
	})
	if leave(); err == nil && (receipt.Wrote || d.Cursor != now || d.Error != "") {
		d.Cursor, d.At, d.Error = now, r.agent.now(), ""
		err = t.OnPublish.run(ctx, "on_publish", os.Stderr,
			"SPILE_ENTITY="+r.entity.Name+f.suffix, "SPILE_TARGET="+name, "SPILE_POSITION="+now.String(), "SPILE_ROWS="+strconv.FormatInt(f.view.Rows(), 10),
			"SPILE_LOCATION="+receipt.Location, "SPILE_MANIFEST="+receipt.Manifest)
	}
	if err != nil {
		d.Error, d.Failing = err.Error(), cmp.Or(d.Failing, r.agent.now())
	} else {
		d.Failing = time.Time{}
	}
	return receipt.Wrote, errors.Join(err, save())
}

// trim forgets the targets that the entity no longer has, and the changes that all others have had.
func (r *round) trim() error {
	e := r.entity
	state, err := r.store.State()
	if err != nil {
		return err
	}
	places := map[string]bool{}
	for name := range e.Targets {
		places[e.place(name, "")], places[e.place(name, stagedSuffix)] = true, true
	}
	gone := func(place string, _ kv.Delivery) bool { return !places[place] }
	before := len(state.Deliveries)
	if maps.DeleteFunc(state.Deliveries, gone); len(state.Deliveries) < before {
		err = r.store.Control(func(c *kv.Control) { c.Deliveries = state.Deliveries })
	}
	passed := func(table kv.Table, suffix string) uint64 {
		least := table.Sequence.Counter
		for name, t := range e.Targets {
			if cursor := e.delivery(state, name, suffix).Cursor; t.ReadsChanges() && table.Reaches(cursor) {
				least = min(least, cursor.Counter)
			}
		}
		return least
	}
	return errors.Join(err, r.store.Trim(passed(state.Table, ""), passed(state.Staged, stagedSuffix), e.JournalLimit))
}
