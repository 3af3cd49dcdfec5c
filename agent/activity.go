package agent

import "time"

// Activity is what only the daemon knows of an entity.
type Activity struct {
	Entity string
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

// Activities describes the entities, in the configuration's order.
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
		a.Stale = !since.IsZero() && now.Sub(since) > limit && !t.rests && !e.paused()
		all = append(all, a)
	}
	return all
}
