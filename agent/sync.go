package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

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
}

// SyncResult is what a round did to one entity.
type SyncResult struct {
	Status
	// FullRead tells whether a full read ended in this round.
	FullRead bool `json:"full_read"`
	// Counts are the changes beside that.
	kv.Counts
	// Published names the targets that were written.
	Published []string `json:"published"`
	Err       error    `json:"-"`
}

// Sync runs one round of each entity, and reports each as it ends. One that
// fails stops no other. It returns all their errors.
func (a *Agent) Sync(ctx context.Context, req SyncRequest, report func(SyncResult)) error {
	entities, err := a.selected(req.Selection)
	if err != nil {
		return err
	}
	var failures []error
	for _, e := range entities {
		if err := context.Cause(ctx); err != nil {
			return errors.Join(append(failures, e.blame(fmt.Errorf("not started: %w", err)))...)
		}
		result := a.syncOne(ctx, e, req)
		if result.Err != nil {
			failures = append(failures, e.blame(result.Err))
		}
		report(result)
	}
	return errors.Join(failures...)
}

func (a *Agent) syncOne(ctx context.Context, e *Entity, req SyncRequest) SyncResult {
	r := &round{agent: a, entity: e, request: req, log: a.log().With("entity", e.Name)}
	r.result = SyncResult{Status: Status{Entity: e.Name, State: Failed}, Published: []string{}}
	journal := false
	for _, t := range e.Targets {
		journal = journal || t.ReadsChanges()
	}
	var err error
	if r.store, err = kv.Open(e.state, kv.Options{Journal: journal}); err == nil {
		err = errors.Join(r.run(ctx), r.store.Close())
	}
	if r.result.Err = err; err != nil {
		r.result.Error = new(err.Error())
	}
	return r.result
}

// round is one round of one entity: recover, read, spill, apply, publish.
type round struct {
	agent   *Agent
	entity  *Entity
	request SyncRequest
	store   *kv.Store
	log     *slog.Logger
	result  SyncResult
	applied int // packages
	dropped bool
	// recovered names the last full read that had ended when the source was first asked.
	recovered string
}

func (r *round) run(ctx context.Context) error {
	err := r.bind()
	if err == nil && !r.dropped {
		err = r.take(ctx)
	}
	// What was applied is right as far as it goes, also after a failure or a signal.
	err = errors.Join(err, r.publish(context.WithoutCancel(ctx)))
	saveErr := r.store.Control(func(c *kv.Control) {
		if idle := r.applied == 0 && !r.result.FullRead && len(r.result.Published) == 0; idle && err == nil && r.request.Offline {
			return // what failed before has not been tried again
		}
		c.Error, c.Held = "", errors.Is(err, ErrHeld)
		if err != nil {
			c.Error = err.Error()
		} else if !r.request.Offline && !r.dropped {
			c.LastSuccess = time.Now().UTC()
		}
	})
	if saveErr == nil {
		r.result.Status, saveErr = readStatus(r.entity, r.store)
	}
	return cmp.Or(err, saveErr)
}

// gap is why a round that ended with its read open owes a full read.
const gap = "the last round broke off, and SAP may have sent changes that never arrived"

// take applies what the spill holds, and then what the source has.
func (r *round) take(ctx context.Context) (err error) {
	ctx, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	in, err := r.startIntake(stopReading)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(in.close(), err) }()
	if err := in.recover(); err != nil || r.request.Offline {
		return err
	}
	state, err := r.store.State()
	if err != nil {
		return err
	}
	if state.ReadOpen {
		r.log.Warn(gap + "; reading everything again")
		if err := r.store.Control(func(c *kv.Control) { c.ReadOpen, c.Owed = false, gap }); err != nil {
			return err
		}
	}
	r.recovered = state.Read
	return r.agent.calling(r.entity.Connection, func() error { return r.read(ctx, in) })
}

func (r *round) read(ctx context.Context, in *intake) error {
	for p, err := range r.entity.Source.Read(ctx, sourceSide{r, in}) {
		if err != nil {
			return err
		}
		// SAP has already forgotten this package, so it is stored before anything can reject it.
		id, err := spill(r.store, p)
		if err != nil {
			return fmt.Errorf("spill a package: %w", err)
		}
		if r.agent.AfterSpill != nil {
			r.agent.AfterSpill(p.Header)
		}
		in.add(id, p)
	}
	return nil
}
