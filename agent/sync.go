package agent

import (
	"context"
	"errors"

	"github.com/spile-agent/spile/kv"
)

// SyncRequest asks for one round of some entities.
type SyncRequest struct {
	Selection
	// Offline only applies the spill and publishes.
	Offline bool
	// Reload sets the spill aside and reads everything again.
	Reload bool
	// AllowMassDelete lets a full read remove any number of rows.
	AllowMassDelete bool
	// Adopt lets fresh state take over the subscription that its subscriber names.
	Adopt bool
	// Together drains all until they are quiet, and only then publishes any.
	Together bool

	// restFailing leaves out the targets whose last try failed.
	restFailing bool
}

// SyncResult is what a round did to one entity.
type SyncResult struct {
	Status
	// FullRead tells whether a full read ended in this round.
	FullRead bool `json:"full_read"`
	// Counts are the changes, a reconcile's included.
	kv.Counts
	// Published names the targets that were written.
	Published []string `json:"published"`
	// Waits says why the source was not asked, where that is no failure.
	Waits    *string `json:"waits"`
	Together *Bounds `json:"together,omitempty"`
	Err      error   `json:"-"`

	sourceFailed, targetFailed, targetWaits bool
}

// Sync runs one round of each entity, and reports each as it ends. One that
// fails stops no other. It returns all their errors.
func (a *Agent) Sync(ctx context.Context, req SyncRequest, report func(SyncResult)) error {
	if !req.Together {
		return a.each(ctx, req.Selection, func(e *Entity) error {
			result := a.syncOne(ctx, e, req)
			report(result)
			return result.Err
		})
	}
	entities, err := a.selected(req.Selection)
	if err != nil || len(entities) == 0 {
		return err
	}
	var failures []error
	for i, result := range a.syncTogether(ctx, entities, req) {
		report(result)
		failures = append(failures, entities[i].blame(result.Err))
	}
	return errors.Join(failures...)
}

func (a *Agent) syncOne(ctx context.Context, e *Entity, req SyncRequest) SyncResult {
	r, err := a.begin(ctx, e, req)
	if err == nil {
		err = r.sync(ctx)
	}
	return r.end(ctx, err, true)
}

// comparesAgain tells whether the source has ended a comparison and owes another, as after one that it resumed.
func (r *round) comparesAgain() bool {
	state, err := r.store.State()
	return err == nil && r.entity.Settings.Compares() && r.readFresh && state.Owed != ""
}

// sync is take for a round that a scheduler may start at any time.
func (r *round) sync(ctx context.Context) error {
	if r.entity.paused() && !r.request.Reload && !r.request.Offline {
		r.request.Offline, r.result.Waits = true, new(errPaused.Error())
	}
	err := r.take(ctx)
	if err == nil && r.comparesAgain() {
		// The first read may have taken hours, so the targets do not wait for the second.
		// One that fails now is reported as the round ends, and is not tried twice.
		if r.readsOn = true; r.publish(ctx) != nil {
			r.request.restFailing = true
		}
		r.readsOn, err = false, r.take(ctx)
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(err, ErrOutsideWindow) && !r.request.Reload && !r.entity.oneOff:
		r.result.Waits = new(err.Error())
	case r.agent.scheduled && cause != nil && (errors.Is(err, cause) || errors.Is(err, context.Canceled)):
		r.result.Waits = new(cause.Error())
	default:
		return err
	}
	return nil
}
