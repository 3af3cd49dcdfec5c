package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/kv"
)

// lease is how long a round may keep the last session of a connection from another.
const lease = 5 * time.Minute

var (
	errGivesWay = errors.New("it gives way to other entities, and goes on when a session is free")
	errRemoved  = errors.New("it is no longer in the configuration")
)

// task is how an entity stands in the daemon. The daemon's lock guards it.
type task struct {
	// entity is nil once it has left the configuration.
	entity *Entity
	name   string
	source retry
	// targets is due only while one of them fails.
	targets retry
	// contact is when the source last answered, and expected since when it should have again.
	contact, expected time.Time
	// rests is set where there is nothing to read, and long where a round takes more than the lease.
	rests, long bool
	running     *running
	// status is the last that is known, and revision counts how often it was set.
	status   Status
	revision int
}

// retry is when something is next tried, and how often in a row it has failed.
type retry struct {
	due      time.Time
	failures int
}

type running struct {
	started time.Time
	// connection is empty where it does not call the source, or no longer.
	connection string
	progress   Progress
	stop       context.CancelCauseFunc
	stopped    bool
	ended      chan struct{}
}

func (d *Daemon) task(name string) *task {
	if i := slices.IndexFunc(d.tasks, func(t *task) bool { return strings.EqualFold(t.name, name) }); i >= 0 {
		return d.tasks[i]
	}
	return nil
}

// adopt makes the tasks those of the configuration, given each entity's status. What has failed is tried again at once.
func (d *Daemon) adopt(statuses []Status) {
	for _, t := range d.tasks {
		t.entity = nil
	}
	now := d.agent.now()
	for i, s := range statuses {
		e := &d.agent.Config.Entities[i]
		t := d.task(e.Name)
		if t == nil {
			t = &task{name: e.Name, status: s}
			d.tasks = append(d.tasks, t)
		}
		if s.LastContact != nil && s.LastContact.After(t.contact) {
			t.contact = *s.LastContact
		}
		t.entity, t.rests = e, s.rests()
		if t.source, t.targets = (retry{due: e.Every.first(t.contact, now)}), (retry{due: now}); s.readFailed {
			t.source.due = now
		}
	}
}

// retryNow ends the pauses after failures, whose cause a command may have mended.
func (d *Daemon) retryNow() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.tasks {
		if t.source.failures > 0 {
			t.source.due = d.agent.now()
		}
		if t.targets.failures > 0 {
			t.targets.due = d.agent.now()
		}
	}
	d.stir()
}

// retryTargets takes over where a command has failed to publish.
func (d *Daemon) retryTargets(entity string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.task(entity); t != nil {
		t.targets = retry{d.agent.now(), t.targets.failures + 1}
	}
}

// dispatch starts the rounds that are due. It returns how long that can wait again, and whether any runs.
func (d *Daemon) dispatch(ctx context.Context, work func(func()) bool) (pause time.Duration, busy bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tasks = slices.DeleteFunc(d.tasks, func(t *task) bool { return t.entity == nil && t.running == nil })
	slices.SortStableFunc(d.tasks, func(a, b *task) int { return a.source.due.Compare(b.source.due) })
	// A window opens, and a pause ends, unannounced.
	now, pause := d.agent.now(), time.Second
	for _, t := range d.tasks {
		switch due := !t.source.due.After(now); {
		case t.entity == nil:
			t.running.stop(errRemoved)
		case t.running != nil:
		case due && d.mayRead(t, now):
			d.start(ctx, work, t, SyncRequest{})
		case !t.targets.due.IsZero() && !t.targets.due.After(now) && d.count("", func(t *task) bool { return now.Sub(t.running.started) < turnWait }) < 2:
			d.start(ctx, work, t, SyncRequest{Offline: true})
		case !due:
			pause = min(pause, t.source.due.Sub(now))
		}
		busy = busy || t.running != nil
	}
	return pause, busy
}

func (d *Daemon) count(connection string, match func(*task) bool) (n int) {
	for _, t := range d.tasks {
		if t.running != nil && t.running.connection == connection && match(t) {
			n++
		}
	}
	return n
}

// mayRead tells whether a task that is due can have a session. Long rounds leave the
// last one to the others, and where all have turned out long, the youngest gives way.
func (d *Daemon) mayRead(t *task, now time.Time) bool {
	connection := t.entity.Connection
	if d.agent.open(connection) != nil || t.entity.paused() {
		t.expected = time.Time{}
		return false
	}
	if t.expected.IsZero() {
		t.expected = now
	}
	sessions := d.agent.Config.limits[connection].connections
	long := d.count(connection, func(t *task) bool { return t.long || now.Sub(t.running.started) > lease })
	if t.long && long >= max(sessions-1, 1) {
		return false
	}
	if sessions > 1 && long >= sessions && d.count(connection, func(t *task) bool { return t.running.stopped }) == 0 {
		var youngest *running
		for _, other := range d.tasks {
			if r := other.running; r != nil && r.connection == connection && (youngest == nil || r.started.After(youngest.started)) {
				youngest = r
			}
		}
		youngest.stopped = true
		youngest.stop(errGivesWay)
	}
	return d.count(connection, func(*task) bool { return true }) < sessions
}

func (d *Daemon) start(ctx context.Context, work func(func()) bool, t *task, req SyncRequest) {
	a, e, r := d.agent, t.entity, &running{started: d.agent.now(), ended: make(chan struct{})}
	if ctx, r.stop = context.WithCancelCause(ctx); !req.Offline {
		r.connection = e.Connection
	}
	// A target that is down costs its time-outs only when its own turn has come.
	req.restFailing = t.targets.due.After(r.started)
	a.scheduled, a.shares, t.running = true, d.shares, r
	a.leaveSource = func() {
		d.mu.Lock()
		r.connection = ""
		d.mu.Unlock()
		d.stir()
	}
	show := a.Progress
	a.Progress = func(p Progress) {
		d.mu.Lock()
		now := a.now()
		if p.Rows > r.progress.Rows && !req.Offline {
			t.contact, t.expected = now, now
		}
		r.progress = p
		if d.mu.Unlock(); show != nil && now.Sub(r.started) > time.Minute {
			show(p)
		}
	}
	work(func() {
		result := a.syncOne(ctx, e, req)
		r.stop(nil)
		d.mu.Lock()
		t.finish(e, req, result, a.now())
		d.mu.Unlock()
		close(r.ended)
		d.stir()
		a.logRound(result, req)
	})
}

func (t *task) finish(e *Entity, req SyncRequest, result SyncResult, now time.Time) {
	r := t.running
	if t.running = nil; t.entity != nil {
		e = t.entity
	}
	if errors.Is(result.Err, ErrLocked) {
		// Another command is at work on it.
		soon := now.Add(time.Second)
		if t.expected = now; req.Offline {
			t.targets.due = soon
		} else {
			t.source.due = soon
		}
		return
	}
	t.status, t.revision = result.Status, t.revision+1
	if t.rests = result.rests(); !result.targetFailed {
		t.targets = retry{}
	} else if !req.restFailing {
		t.targets.failures++
		t.targets.due = now.Add(e.Every.backoff(t.targets.failures, now))
	}
	if result.targetWaits && !result.targetFailed {
		t.targets.due = now.Add(turnWait)
	}
	switch took := now.Sub(r.started); {
	case req.Offline:
	case result.Waits != nil:
		t.long = t.long || r.stopped
	case result.sourceFailed:
		t.source.failures++
		// A failure that has cost SAP much is not repeated at once.
		t.source.due = now.Add(max(e.Every.backoff(t.source.failures, now), took))
	default:
		t.source, t.contact, t.expected, t.long = retry{due: e.Every.after(now)}, now, time.Time{}, took > lease && e.Settings.Compares()
	}
}

func (a *Agent) logRound(r SyncResult, req SyncRequest) {
	log := a.log().With("entity", r.Entity)
	switch {
	case errors.Is(r.Err, ErrLocked):
	case r.Err != nil && (r.sourceFailed || !req.restFailing):
		log.Error(r.Err.Error(), "state", r.State)
	case r.Waits != nil:
		log.Info("the round has ended early: " + *r.Waits)
	case r.FullRead || r.Counts != kv.Counts{} || len(r.Published) > 0:
		log.Info("round", "full_read", r.FullRead, "inserted", r.Inserted, "updated", r.Updated, "deleted", r.Deleted, "rows", r.Rows, "published", r.Published)
	}
}
