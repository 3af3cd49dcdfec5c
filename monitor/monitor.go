// Package monitor tells people and Prometheus how a daemon's entities stand: by
// metrics, a health check, a status page and alerts. It shows no row data.
package monitor

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/secure"
)

// Monitor watches one daemon, as its configuration's `listen` and `alerts` say.
type Monitor struct {
	daemon *agent.Daemon
	log    *slog.Logger
	host   string
	routes http.Handler
	charts charts
	alerts *alerter

	mu     sync.Mutex
	server *server
	closed bool
	// stopAlerts returns once none is being sent.
	stopAlerts func()
}

// Start fails where the address or a secret cannot be had. The monitor must be closed.
func Start(d *agent.Daemon) (*Monitor, error) {
	a := d.Agent()
	m := &Monitor{daemon: d, log: a.Log, stopAlerts: func() {}}
	if m.log == nil {
		m.log = slog.Default()
	}
	m.host, _ = os.Hostname() // it is only a label
	m.alerts = &alerter{path: filepath.Join(a.Config.State, "alerts.json"), host: m.host, log: m.log}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", m.page)
	routes.Handle("GET /metrics", metricsHandler(d))
	routes.HandleFunc("GET /healthz", m.health)
	routes.HandleFunc("GET /healthz/live", m.live)
	m.routes = routes
	return m, m.apply(a.Config, func(*agent.Config) error { return nil })
}

// Reload puts a configuration in force in both the monitor and its daemon, or in neither.
func (m *Monitor) Reload(config *agent.Config) error { return m.apply(config, m.daemon.Reload) }

func (m *Monitor) apply(config *agent.Config, also func(*agent.Config) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	next, err := newServer(config.Listen, m.routes, m.log)
	hook, hookErr := newWebhook(config.Alerts)
	if err = errors.Join(err, hookErr); err != nil || m.closed {
		return err
	}
	if err := m.serve(next, func() error { return also(config) }); err != nil {
		return err
	}
	if m.stopAlerts(); hook != nil {
		ctx, stop := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { m.alerts.run(ctx, m.daemon.Activities, hook.post, config.Alerts.After) })
		m.stopAlerts = func() { stop(); running.Wait(); hook.client.CloseIdleConnections() }
	}
	return nil
}

// serve puts a server in force, unless also fails.
func (m *Monitor) serve(next *server, also func() error) error {
	if m.server.canBecome(next) {
		err := also()
		if err == nil {
			m.server.access.Store(next.access.Load())
		}
		return err
	}
	// The new address may overlap the old.
	m.server.stop()
	err := next.start()
	if err == nil {
		err = also()
	}
	if err != nil {
		next.stop()
		return errors.Join(err, m.server.start())
	}
	m.server = next
	return nil
}

// Close frees the address. Alerts that are not yet delivered stay in the state folder.
func (m *Monitor) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.server.stop()
	m.stopAlerts()
}

// event is what an alert reports.
type event string

const (
	failed    event = "failed"
	held      event = "held"
	stale     event = "stale"
	recovered event = "recovered"
)

// troubles lists why an entity needs a person.
func troubles(a agent.Activity) (all []event) {
	if state := a.Status.State; state == agent.Failed || state == agent.Held {
		all = append(all, event(state))
	}
	if a.Stale {
		all = append(all, stale)
	}
	return all
}

// shown returns an error as it may leave the host.
func shown(failure *string) string {
	if failure == nil {
		return ""
	}
	// The end has the remedy.
	const half = 700
	text := []rune(secure.WithoutValues(*failure))
	if len(text) > 2*half {
		return string(text[:half]) + " … " + string(text[len(text)-half:])
	}
	return string(text)
}

// lag is for how long a target has lacked changes.
func lag(s agent.Status, t agent.TargetStatus, now time.Time) time.Duration {
	// Each round ends with a try, so the oldest of them is as old as the first failure.
	for _, since := range []*time.Time{t.FailingSince, s.LastChange} {
		if t.Backlog > 0 && since != nil {
			return max(now.Sub(*since), 0)
		}
	}
	return 0
}
