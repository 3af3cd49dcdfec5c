package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// maxPasses ends the draining of entities that keep changing.
const maxPasses = 10

// Bounds says what entities that were published together hold.
type Bounds struct {
	// Each holds all changes that SAP had handed over by From, and none from after To.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Quiet is set where none of them changed between the last changes of any other and its own last look.
	Quiet bool `json:"quiet"`
}

// syncTogether drains entities in turn until all but the first of a pass are
// quiet, and then publishes all or none.
func (a *Agent) syncTogether(ctx context.Context, entities []*Entity, req SyncRequest) (results []SyncResult) {
	passes := maxPasses
	for _, e := range entities {
		if err := a.open(e.Connection); err != nil {
			return a.waitTogether(ctx, entities, err)
		}
		if e.paused() {
			return a.waitTogether(ctx, entities, e.blame(errPaused))
		}
		if e.Settings.Compares() {
			passes = 2 // each is a full read
		}
	}
	a = a.begun()
	rounds, failures := make([]*round, len(entities)), make([]error, len(entities))
	for i, e := range entities {
		rounds[i], failures[i] = a.begin(ctx, e, req)
	}
	failed := func() int { return slices.IndexFunc(failures, func(err error) bool { return err != nil }) }
	looks, quiet, n := make([]time.Time, len(rounds)), 0, len(rounds)
	for turn, started := 0, a.now(); failed() < 0; turn++ {
		r := rounds[turn%n]
		if turn >= n && (quiet >= n-1 || turn >= passes*n || a.now().Sub(started) > r.entity.Settings.RoundLimit || ctx.Err() != nil) {
			break
		}
		looks[turn%n] = a.now()
		changed, err := r.drain(ctx)
		if failures[turn%n] = err; changed || turn < n {
			quiet = 0
		}
		if !changed && turn > 0 {
			quiet++
		}
	}
	culprit := failed()
	for i, r := range rounds {
		if culprit >= 0 {
			failures[i] = cmp.Or(failures[i], fmt.Errorf("not published, since %s failed", entities[culprit].Name))
		} else {
			r.result.Together = &Bounds{slices.MinFunc(looks, time.Time.Compare), a.now(), quiet >= n-1}
		}
	}
	for i, r := range rounds {
		results = append(results, r.end(ctx, failures[i], culprit < 0))
	}
	return results
}

// waitTogether reports on entities of which one must not be read now.
func (a *Agent) waitTogether(ctx context.Context, entities []*Entity, why error) (results []SyncResult) {
	for _, e := range entities {
		r, err := a.begin(ctx, e, SyncRequest{})
		r.result.Waits = new(why.Error())
		results = append(results, r.end(ctx, err, false))
	}
	return results
}

// drain takes what the source has, and tells whether that changed a row.
func (r *round) drain(ctx context.Context) (changed bool, err error) {
	before, err := r.store.State()
	if err == nil {
		err = r.take(ctx)
	}
	if err == nil && r.comparesAgain() {
		err = r.take(ctx)
	}
	after, stateErr := r.store.State()
	if err = cmp.Or(err, stateErr); err == nil && (!after.Loaded() || owed(after) != "") {
		err = fmt.Errorf("a full read has not ended: %s", r.agent.wanted(r.entity, after))
	}
	return after.Sequence != before.Sequence, err
}
