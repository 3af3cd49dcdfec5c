package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

const (
	// massDeleteRows is how many rows a full read may always remove.
	massDeleteRows = 100
	// After a full read that took longer than longRead, none starts unasked outside a window.
	longRead = time.Hour
	// maxFailures is how many reconciles in a row the source may fail.
	maxFailures = 3
	// A first failure within briefTry is tried again at once, and a second after at least secondPause.
	briefTry    = time.Minute
	secondPause = 15 * time.Minute
)

// gap is why a round that ended with its read open owes a full read.
const gap = "the last round broke off, and SAP may have sent changes that never arrived"

// owed says why the rows may differ from the source's, if they may.
func owed(state kv.State) string {
	if state.ReadOpen {
		return gap
	}
	return state.Owed
}

// due tells whether the time for a reconcile has come.
func (a *Agent) due(e *Entity, state kv.State) bool {
	return e.Reconcile > 0 && e.Settings.Subscribes() && state.Loaded() && !state.Dropped && !state.HandedOver && a.now().Sub(state.ReadEnded) >= e.Reconcile
}

// wanted says why a round is to read an entity in full, if it is.
func (a *Agent) wanted(e *Entity, state kv.State) string {
	switch {
	case !state.Loaded():
		return "it is the first load"
	case owed(state) != "":
		return owed(state)
	case e.Settings.Compares():
		return "each round compares"
	case a.due(e, state) && (a.mayRead(e, state) == nil || state.Failures.Count >= maxFailures):
		return fmt.Sprintf("the last full read is over %v ago", e.Reconcile)
	}
	return ""
}

// mayRead fails where a reconcile must not start now.
func (a *Agent) mayRead(e *Entity, state kv.State) error {
	switch f := state.Failures; {
	case !state.Loaded() || e.Settings.Compares():
		return nil
	case f.Count >= maxFailures:
		return fmt.Errorf("%w: the source has failed %d full reads in a row; mend the cause, and run `spile reload %s`", ErrHeld, f.Count, e.Name)
	case a.now().Before(f.RetryAt):
		return fmt.Errorf("a full read is owed; the source failed the last, so none starts before %s, unless `spile reload %s` asks for it", f.RetryAt.Format(time.RFC3339), e.Name)
	case state.ReadTook > longRead && !state.Reload && !a.Config.limits[e.Connection].window.holds(a.now()):
		return fmt.Errorf("%w: a full read is owed, and the last took %v, so none starts unasked outside the connection's `window`; set one, or run `spile reload %s`",
			ErrHeld, state.ReadTook.Round(time.Minute), e.Name)
	}
	return nil
}

// startFullRead is [source.Round.StartFullRead].
func (r *round) startFullRead() error {
	state, err := r.store.State()
	if err == nil && r.task == source.Sync {
		err = r.agent.mayRead(r.entity, state)
	}
	if err == nil {
		r.readStarted.Store(new(r.agent.now()))
		r.startedAt = state.Position
	}
	return err
}

// countFailure backs off after the source has failed a reconcile.
func (r *round) countFailure(cause error) error {
	state, err := r.store.State()
	started := r.readStarted.Swap(nil)
	if err != nil || started == nil || !state.Loaded() || r.task != source.Sync || r.entity.Settings.Compares() ||
		errors.Is(cause, ErrHeld) || errors.Is(cause, source.ErrLogonRefused) {
		return errors.Join(cause, err)
	}
	if state.Load != nil && state.Position != r.startedAt {
		return cause // it has come further, and goes on from there
	}
	now := r.agent.now()
	f, pause := kv.Failures{Count: state.Failures.Count + 1}, now.Sub(*started)
	switch {
	case f.Count > 1:
		f.RetryAt = now.Add(max(4*pause, secondPause))
	case pause > briefTry:
		f.RetryAt = now.Add(pause)
	}
	if state.Failures = f; f.Count >= maxFailures {
		cause = fmt.Errorf("%w (the last: %w)", r.agent.mayRead(r.entity, state), cause)
	}
	return errors.Join(cause, r.store.Control(func(c *kv.Control) { c.Failures = f }))
}

// rules returns what this round's full read may do.
func (r *round) rules(state kv.State) kv.Rules {
	return kv.Rules{OnlyStored: r.entity.Settings.DeltaOnly, Ended: r.readEnded, Allow: func(read kv.Replacement) error {
		if s := r.entity.Settings; state.Restored && (s.DeltaOnly || s.Table.InitialJoin != nil) && !r.request.AllowMassDelete {
			return fmt.Errorf("%w: with `load: delta` or `initial_join` a reconcile does not bring in all rows, so the targets would lose some that came after the backup; "+
				"if that is right, run `spile sync --allow-mass-delete %s`, and else take that setting out and run `spile reload %[2]s`", ErrHeld, r.entity.Name)
		}
		if state.Refiltering && read.Read > 0 {
			return nil // the user has asked for other rows
		}
		return r.allow(read)
	}}
}

func (r *round) readEnded(c *kv.Control) {
	c.ReadEnded, c.Failures, c.Restored, c.Reshaping, c.Refiltering = r.agent.now(), kv.Failures{}, false, false, false
	if started := r.readStarted.Swap(nil); started != nil {
		c.ReadTook = c.ReadEnded.Sub(*started)
	}
}

// allow guards against a full read that lacks rows by accident, as after a change of role.
func (r *round) allow(read kv.Replacement) error {
	tooMany := read.Removed > massDeleteRows && read.Removed*100 > read.Before*int64(r.entity.MaxDelete)
	if r.request.AllowMassDelete || !tooMany && (read.Read > 0 || read.Removed == 0) {
		return nil
	}
	way := fmt.Sprintf("run `spile sync --allow-mass-delete %s`, and else `spile reload %[1]s`", r.entity.Name)
	if r.comparison != nil {
		way = "add --allow-mass-delete"
	}
	return fmt.Errorf("%w: the full read would remove %d of %d rows; if that is right, %s", ErrHeld, read.Removed, read.Before, way)
}
