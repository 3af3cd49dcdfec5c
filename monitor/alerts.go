package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/disk"
)

const (
	lookEvery = time.Second
	// maxUnsent bounds what waits for a webhook that is down. The oldest give way.
	maxUnsent = 500
)

// alert is the body of a webhook's request.
type alert struct {
	Text   string      `json:"text"`
	Entity string      `json:"entity"`
	Event  event       `json:"event"`
	State  agent.State `json:"state"`
	Error  *string     `json:"error"`
	Host   string      `json:"host"`
	Time   time.Time   `json:"time"`
}

// ledger is what outlasts a restart.
type ledger struct {
	// Raised holds when each trouble was reported, by entity in lower case, until that recovers.
	Raised map[string]map[event]time.Time `json:"raised"`
	Unsent []alert                        `json:"unsent"`
}

// condition is something that holds of an entity.
type condition struct {
	entity string
	event  event
}

// alerter turns conditions that last into alerts. Only one run uses it at a time.
type alerter struct {
	path, host string
	log        *slog.Logger
	ledger
	// since holds from when each condition has held without a break.
	since map[condition]time.Time
}

func (al *alerter) run(ctx context.Context, look func() []agent.Activity, post func(context.Context, alert) error, after time.Duration) {
	if al.Raised == nil {
		al.load()
	}
	pauses := backoff.ExponentialBackOff{InitialInterval: 2 * time.Second, RandomizationFactor: 0.25, Multiplier: 2, MaxInterval: 5 * time.Minute}
	// One alert a tick is also what Slack allows.
	for tick, due := time.Tick(lookEvery), time.Now(); ; {
		if al.judge(look(), after, time.Now()) {
			al.save()
		}
		if len(al.Unsent) > 0 && !time.Now().Before(due) {
			// One that is under way is seen through, or the next run would repeat it.
			next := al.Unsent[0]
			if err := post(context.WithoutCancel(ctx), next); err != nil {
				due = time.Now().Add(pauses.NextBackOff())
				al.log.Warn("an alert is not delivered, and will be tried again: "+err.Error(), "entity", next.Entity, "event", next.Event, "waiting", len(al.Unsent))
			} else {
				pauses.Reset()
				al.Unsent = al.Unsent[1:]
				al.save()
				al.log.Info("an alert is delivered", "entity", next.Entity, "event", next.Event)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// judge queues the alerts that are due, and tells whether the ledger has changed.
func (al *alerter) judge(all []agent.Activity, after time.Duration, now time.Time) (changed bool) {
	since, known := map[condition]time.Time{}, map[string]bool{}
	for _, a := range all {
		name := strings.ToLower(a.Entity)
		known[name] = true
		for _, e := range news(a, al.Raised[name]) {
			c := condition{name, e}
			if since[c] = cmp.Or(al.since[c], now); now.Sub(since[c]) < after {
				continue
			}
			switch {
			case e == recovered:
				delete(al.Raised, name)
			case al.Raised[name] == nil:
				al.Raised[name] = map[event]time.Time{e: now}
			default:
				al.Raised[name][e] = now
			}
			al.Unsent, changed = append(al.Unsent[max(len(al.Unsent)+1-maxUnsent, 0):], al.alert(a, e, now)), true
		}
	}
	before := len(al.Raised)
	maps.DeleteFunc(al.Raised, func(name string, _ map[event]time.Time) bool { return !known[name] })
	al.since = since
	return changed || len(al.Raised) < before
}

// news lists what holds of an entity and has not been reported.
func news(a agent.Activity, raised map[event]time.Time) []event {
	if all := troubles(a); all != nil || raised == nil {
		return slices.DeleteFunc(all, func(e event) bool { return !raised[e].IsZero() })
	}
	// A restart or a resume ends staleness too, but only an answer mends it.
	answered := raised[stale].IsZero() || a.Contact.After(raised[stale])
	if state := a.Status.State; answered && (state == agent.Replicating || state == agent.Completed) {
		return []event{recovered}
	}
	return nil
}

func (al *alerter) alert(a agent.Activity, e event, now time.Time) alert {
	out := alert{Entity: a.Entity, Event: e, State: a.Status.State, Host: al.host, Time: now.UTC().Truncate(time.Second)}
	text := fmt.Sprintf("spile on %s: %s %s", al.host, a.Entity, map[event]string{
		failed: "has failed", held: "waits for a decision", stale: "is stale, since " + silence(a, now), recovered: "has recovered",
	}[e])
	if failure := shown(a.Status.Error); failure != "" && e != recovered {
		out.Error, text = &failure, text+": "+strings.TrimPrefix(failure, "held: ")
	}
	out.Text = inert(text)
	return out
}

func silence(a agent.Activity, now time.Time) string {
	if a.Contact.IsZero() {
		return "its source has never answered"
	}
	return "its source has not answered for " + span(now.Sub(a.Contact))
}

func (al *alerter) load() {
	data, err := os.ReadFile(al.path)
	if err == nil {
		err = json.Unmarshal(data, &al.ledger)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		al.ledger = ledger{}
		al.log.Warn(al.path + " cannot be read, so alerts may be repeated: " + err.Error())
	}
	if al.Raised == nil {
		al.Raised = map[string]map[event]time.Time{}
	}
}

// save does not stop alerts where it fails: a full disk is when they matter.
func (al *alerter) save() {
	if err := disk.WriteFile(al.path, 0o600, func(w io.Writer) error { return json.NewEncoder(w).Encode(al.ledger) }); err != nil {
		al.log.Warn("alerts may be repeated after a restart: " + err.Error())
	}
}
