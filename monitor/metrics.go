package monitor

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/disk"
)

func metricsHandler(d *agent.Daemon) http.Handler {
	calls := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "spile_sap_call_duration_seconds", Help: "How long the RFC calls, OData requests and SQL queries of rounds took.",
		Buckets: []float64{.01, .03, .1, .3, 1, 3, 10, 30, 100, 300},
	}, []string{"connection"})
	d.ObserveCalls(func(connection string, took time.Duration) { calls.WithLabelValues(connection).Observe(took.Seconds()) })
	registry := prometheus.NewRegistry()
	registry.MustRegister(calls, collector{d}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor would keep a megabyte to save a few kilobytes.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, DisableCompression: true})
}

// collector reports what the daemon remembers, so no state file can hold a scrape up.
type collector struct{ daemon *agent.Daemon }

// Describe sends nothing, which leaves the metrics to Collect.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	if free, err := disk.Free(c.daemon.Agent().Config.State); err == nil {
		series{out: out}.gauge("disk_free_bytes", "Free space where the state folder is.", float64(free))
	}
	for _, a := range c.daemon.Activities() {
		series{out: out}.with("entity", a.Entity).entity(a)
	}
}

// series sends metrics that share some labels.
type series struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (s series) with(name, value string) series {
	return series{s.out, append([]string{name}, s.names...), append([]string{value}, s.values...)}
}

func (s series) send(kind prometheus.ValueType, name, help string, value float64) {
	// It fails only at a name that is not UTF-8, as a variable of the environment could make one.
	if metric, err := prometheus.NewConstMetric(prometheus.NewDesc("spile_"+name, help, s.names, nil), kind, value, s.values...); err == nil {
		s.out <- metric
	}
}

func (s series) gauge(name, help string, value float64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s series) flag(name, help string, set bool) {
	s.gauge(name, help, map[bool]float64{true: 1}[set])
}

// moment sends 0 for never, so that a rule about its age holds then too.
func (s series) moment(name, help string, t *time.Time) {
	var seconds float64
	if t != nil && !t.IsZero() {
		seconds = float64(t.UnixMilli()) / 1000
	}
	s.gauge(name+"_timestamp_seconds", help+", or 0.", seconds)
}

func (s series) entity(a agent.Activity) {
	status := a.Status
	for _, state := range []agent.State{agent.Ready, agent.Loading, agent.Replicating, agent.Completed, agent.Paused, agent.Held, agent.Dropped, agent.Failed} {
		s.with("state", string(state)).flag("entity_state", "1 for the state that the entity is in.", state == status.State)
	}
	s.flag("entity_stale", "1 where its source has not answered for too long.", a.Stale)
	s.flag("entity_running", "1 during a round.", !a.Running.IsZero())
	s.moment("entity_last_contact", "When its source last answered", &a.Contact)
	if status.StateBytes == 0 {
		return // its state has not been read, and zeros could be false
	}
	s.moment("entity_last_change", "When a round last changed a row", status.LastChange)
	s.moment("entity_last_success", "When a round last succeeded, with all targets", status.LastSuccess)
	for operation, n := range map[string]int64{"insert": status.Changes.Inserted, "update": status.Changes.Updated, "delete": status.Changes.Deleted} {
		s.with("operation", operation).send(prometheus.CounterValue, "entity_changes_total", "Rows changed by all rounds.", float64(n))
	}
	s.gauge("entity_rows", "Rows in the copy.", float64(status.Rows))
	s.gauge("entity_spilled_packages", "Packages that wait to be applied.", float64(status.SpilledPackages))
	s.gauge("entity_rejected_values", "Values that could not be converted.", float64(status.RejectedValues))
	s.gauge("entity_state_bytes", "The size of the state file.", float64(status.StateBytes))
	s.gauge("entity_journal_bytes", "The size of the changes that are kept for targets that lag.", float64(status.JournalBytes))
	for _, t := range status.Targets {
		s := s.with("target", t.Target)
		s.flag("target_up", "0 where the last try to publish failed.", t.Error == nil)
		s.gauge("target_backlog_changes", "Changes that the target lacks, or all rows where it is to be sent them.", float64(t.Backlog))
		s.gauge("target_lag_seconds", "For how long the target has had a backlog.", lag(status, t, time.Now()).Seconds())
	}
}
