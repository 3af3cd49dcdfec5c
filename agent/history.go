package agent

import (
	"errors"

	"github.com/spile-agent/spile/kv"
)

// record stores how a round went, and the status after it.
func (r *round) record(failure error) (err error) {
	now, called := r.agent.now(), !r.request.Offline && !r.dropped && r.result.Waits == nil
	entry := kv.Round{Started: r.started, Ended: now, Seconds: now.Sub(r.started).Seconds(), Counts: r.result.Counts, FullRead: r.result.FullRead}
	if failure != nil {
		entry.Error = new(failure.Error())
	}
	// After an idle round, what failed before has not been tried again.
	if idle := r.applied == 0 && entry.Quiet() && len(r.result.Published) == 0 && failure == nil && !called; !idle {
		err = r.store.Record(entry, func(c *kv.Control) {
			if c.Changes.Add(entry.Counts); entry.Counts != (kv.Counts{}) || c.LastChange.IsZero() && entry.FullRead {
				c.LastChange = now
			}
			if called && !r.result.sourceFailed {
				c.LastContact = now
			}
			if r.verifies {
				return // it says nothing of whether a sync works
			}
			if called || r.result.sourceFailed || !r.agent.scheduled || !c.SourceFailed {
				c.Error, c.Held, c.SourceFailed = orZero(entry.Error), errors.Is(failure, ErrHeld), r.result.sourceFailed
			}
			if failure == nil && called {
				c.LastSuccess = now
			}
		})
	}
	if err == nil {
		r.result.Status, err = r.agent.status(r.entity, r.store)
	}
	return err
}

func orZero(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// History returns an entity's latest rounds, newest first.
func (a *Agent) History(entity string, most int) (rounds []kv.Round, err error) {
	e, err := a.entity(entity)
	if err != nil {
		return nil, err
	}
	err = a.reading(e, func(store *kv.Store) (err error) {
		rounds, err = store.History(most)
		return err
	})
	return rounds, err
}
