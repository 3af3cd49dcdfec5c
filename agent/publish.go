package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
)

// publish brings each target up to the store, and trims the journal behind them.
func (r *round) publish(ctx context.Context) error {
	state, err := r.store.State()
	// Rows from a backup would take the targets back in time, those of a handover
	// belong to the other host, and those that are being reshaped are of two forms.
	if err != nil || !state.Loaded() || state.Restored || state.HandedOver || state.Reshaping {
		return err
	}
	var failures []error
	cursors, passed := map[string]record.Sequence{}, state.Sequence.Counter
	for _, name := range slices.Sorted(maps.Keys(r.entity.Targets)) {
		cursors[name] = state.Cursors[name]
		if err := r.publishTo(ctx, name, cursors[name], state.Sequence); err != nil {
			failures = append(failures, fmt.Errorf("target %s: %w", name, err))
		} else {
			cursors[name] = state.Sequence
		}
		if r.entity.Targets[name].ReadsChanges() {
			passed = min(passed, cursors[name].Counter)
		}
	}
	if !maps.Equal(cursors, state.Cursors) {
		if err := r.store.Control(func(c *kv.Control) { c.Cursors = cursors }); err != nil {
			return errors.Join(append(failures, err)...)
		}
		failures = append(failures, r.store.Trim(passed))
	}
	return errors.Join(failures...)
}

func (r *round) publishTo(ctx context.Context, name string, cursor, now record.Sequence) error {
	t := r.entity.Targets[name]
	if cursor != now && !t.ReadsChanges() {
		// The target would have the changed blocks folded anyway, and this keeps the work.
		if err := r.store.Fold(); err != nil {
			return err
		}
	}
	wrote := false
	publish := func(entity string, cursor record.Sequence) func(*kv.View) error {
		return func(v *kv.View) error {
			if err := r.entity.holdsClearText(v.Schema()); err != nil {
				return err
			}
			written, err := t.Publish(ctx, entity, v, cursor)
			wrote = wrote || written
			return err
		}
	}
	var err error
	// The deletes go first: a reader who has the new rows must not lack their deletes.
	if r.entity.stages() {
		if err = r.store.PrepareStaged(); err == nil {
			err = r.store.ViewStaged(publish(r.entity.Name+stagedSuffix, record.Sequence{}))
		}
	}
	if err == nil {
		err = r.store.View(publish(r.entity.Name, cursor))
	}
	if wrote && err == nil {
		r.result.Published = append(r.result.Published, name)
	}
	return err
}
