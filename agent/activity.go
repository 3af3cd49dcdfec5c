package agent

import (
	"os"
	"time"
)

// Activity is what only the daemon knows of an entity.
type Activity struct {
	Entity string
	// Status is as of its last round, or of the last command in the daemon. Revision changes with it.
	Status   Status
	Revision int
	// Every is its schedule, and Next when its next round is due.
	Every string
	Next  time.Time
	// Running is when its round began, or zero, and Progress is how far that is.
	Running  time.Time
	Progress Progress
	// Contact is when its source last answered, also within a round, or zero.
	Contact time.Time
	// Stale is set where that is longer ago than its max_age, or else where its source has been
	// due for a quarter of an hour beyond its prepare_timeout, and has not answered.
	Stale bool
}

// Activities describes the entities, in the configuration's order. It opens no state file.
func (d *Daemon) Activities() (all []Activity) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.agent.now()
	for _, e := range d.agent.Config.Entities {
		t := d.task(e.Name)
		a := Activity{Entity: e.Name, Every: e.Every.String(), Next: t.source.due, Contact: t.contact}
		since, limit := t.expected, shortPause+e.Settings.PrepareTimeout
		if t.running != nil {
			a.Running, a.Progress = t.running.started, t.running.progress
		}
		if e.MaxAge > 0 {
			if limit = e.MaxAge; !t.contact.IsZero() {
				since = t.contact
			}
		}
		a.Status, a.Revision = t.current(&e), t.revision
		a.Stale = !since.IsZero() && now.Sub(since) > limit && !t.rests && !e.paused()
		all = append(all, a)
	}
	return all
}

// current adds to the last known status what shows without the state.
func (t *task) current(e *Entity) Status {
	s := t.status
	if r := t.running; r != nil && (r.connection != "" || r.progress.Rows > 0) {
		if s.State == Ready || s.State == Replicating && r.progress.Doing == doingLoad {
			s.State = Loading
		}
		if info, err := os.Stat(e.state); err == nil && (s.StateBytes > 0 || r.progress.Rows > 0) {
			s.StateBytes = info.Size()
		}
	}
	if s.State != Dropped && e.paused() {
		s.State = Paused
	}
	return s
}

// refresh reads each status again, since a command may have changed it.
func (d *Daemon) refresh() {
	a := d.Agent()
	for _, was := range d.Activities() {
		e, err := a.entity(was.Entity)
		if err != nil {
			continue // the configuration has just changed
		}
		status, err := a.statusOf(e)
		d.mu.Lock()
		// A round that has ended meanwhile knows better.
		if t := d.task(e.Name); err == nil && t != nil && t.revision == was.Revision {
			if t.running != nil {
				status.SpilledPackages = t.status.SpilledPackages // the round's own are only passing through
			}
			t.status, t.revision = status, t.revision+1
		}
		d.mu.Unlock()
	}
}

// ObserveCalls has observe told how long each call of a round to its source takes.
func (d *Daemon) ObserveCalls(observe func(connection string, took time.Duration)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.agent.called = observe
}
