package agent_test

import (
	stdcmp "cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kinds"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

// rig is an agent with one entity, e, that reads the simulator.
type rig struct {
	*testing.T
	*agent.Agent
	sim    *sapsim.Server
	entity *sapsim.Entity
	folder string
	// connection is its keys but for the password, and object is the entity's name there.
	connection, object string
	// ahead is how far the agent's clock is.
	ahead atomic.Int64
}

// route is a way to reach the simulator, and how that behaves.
type route struct {
	overOData, gateway bool
	switches           sapsim.Switches
	odata              sapsim.ODataSwitches
	rows               int
}

func (via route) rig(t *testing.T, entity string, settings ...string) *rig {
	t.Parallel()
	return via.start(t, entity, settings...)
}

func (via route) start(t *testing.T, entity string, settings ...string) *rig {
	sim, err := sapsim.Start(sapsim.Options{Seed: 3, Rows: stdcmp.Or(via.rows, 300), Switches: via.switches, OData: via.odata})
	fixture.Check(t, err)
	t.Cleanup(func() { fixture.Check(t, sim.Close()) })
	r := &rig{T: t, sim: sim, entity: sim.Entity(entity), folder: t.TempDir(), object: entity, connection: builtinConnection(sim)}
	if via.overOData {
		r.connection, r.object = odataConnection(sim.ODataURL()), r.entity.ODataObject()
	}
	if via.gateway {
		r.object = r.entity.GatewayObject()
	}
	fixture.Check(t, os.WriteFile(filepath.Join(r.folder, "secret"), []byte(secret+"\r\n"), 0o600))
	r.set(settings...)
	return r
}

func builtinConnection(sim *sapsim.Server) string {
	return fmt.Sprintf("kind: rfc, driver: builtin, params: {ashost: %s, sysnr: 00, gwserv: %d, client: %s, user: %s}", sim.Host(), sim.Port(), sapsim.Client, sapsim.User)
}

func odataConnection(url string) string {
	return fmt.Sprintf("kind: odata, url: %q, client: %s, user: %s", url, sapsim.Client, sapsim.User)
}

// newRig reads the pipeline engine.
func newRig(t *testing.T, entity string, switches sapsim.Switches, settings ...string) *rig {
	return route{switches: switches}.rig(t, entity, settings...)
}

// onBothSources runs a test on the pipeline engine and on OData.
func onBothSources(t *testing.T, entity string, test func(*rig), settings ...string) {
	for name, via := range map[string]route{"pipeline": {}, "odata": {overOData: true}} {
		t.Run(name, func(t *testing.T) { test(via.rig(t, entity, settings...)) })
	}
}

// set gives the entity other settings.
func (r *rig) set(settings ...string) {
	r.Helper()
	r.configure(sapsim.Password, append([]string{"object: " + r.object}, settings...)...)
}

func (r *rig) configure(password string, settings ...string) {
	r.Helper()
	path, connection := filepath.Join(r.folder, "spile.yaml"), r.connection
	if password != "" {
		connection += ", password_file: password"
	}
	fixture.Check(r, os.WriteFile(filepath.Join(r.folder, "password"), []byte("\uFEFF"+password+"\r\n"), 0o600))
	fixture.Check(r, os.WriteFile(path, fmt.Appendf(nil, `
connections:
  sim: {%s}
secret_file: secret
targets:
  lake: {kind: snapshot, url: out}
defaults: {connection: sim, quiet_period: 30ms, package_rows: 40}
entities:
  e: {%s}
`, connection, strings.Join(settings, ", ")), 0o600))
	config, err := agent.LoadConfig(path, kinds.All())
	fixture.Check(r, err)
	r.Agent = &agent.Agent{Config: config, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }}
}

func (r *rig) round(ctx context.Context, req agent.SyncRequest) (result agent.SyncResult) {
	_ = r.Sync(ctx, req, func(got agent.SyncResult) { result = got })
	return result
}

// sync runs a round that must leave the snapshot equal to the simulator's rows.
func (r *rig) sync(req ...agent.SyncRequest) agent.SyncResult {
	r.Helper()
	result := r.round(r.Context(), append(req, agent.SyncRequest{})[0])
	fixture.Check(r, result.Err)
	r.matches(slices.Collect(r.entity.Rows()))
	if result.Rows != int64(r.entity.Len()) || result.SpilledPackages != 0 || result.FullReadOwed != nil {
		r.Fatalf("status = %+v, want %d rows and nothing left to do", result.Status, r.entity.Len())
	}
	return result
}

// fails runs a round whose error must have the given text in it.
func (r *rig) fails(want string, req ...agent.SyncRequest) agent.SyncResult {
	r.Helper()
	result := r.round(r.Context(), append(req, agent.SyncRequest{})[0])
	if result.Err == nil || !strings.Contains(result.Err.Error(), want) {
		r.Fatalf("error = %v, want %q", result.Err, want)
	}
	return result
}

func (r *rig) snapshot() string { return filepath.Join(r.folder, "out", "e.parquet") }

func (r *rig) matches(want [][]string) {
	r.Helper()
	got := readback.File(r.T, r.snapshot())
	// ODP spells them in upper case.
	if want := r.entity.Columns(); !slices.Equal(got.Columns, want) && (!strings.Contains(r.object, "FactsOf") || !slices.EqualFunc(got.Columns, want, strings.EqualFold)) {
		r.Fatalf("columns = %q, want %q", got.Columns, r.entity.Columns())
	}
	if !slices.EqualFunc(want, got.Rows, slices.Equal) {
		r.Fatalf("the snapshot differs (-want +got):\n%.3000s", cmp.Diff(want, got.Rows))
	}
}

// leaves checks what is left in the simulator.
func (r *rig) leaves(subscriptions, graphs int) {
	r.Helper()
	if got := r.sim.Subscriptions(); len(got)+len(r.sim.ODataSubscriptions()) != subscriptions || r.sim.RunningGraphs() != graphs {
		r.Fatalf("the simulator has %d running graphs and subscriptions %+v %v; want %d and %d", r.sim.RunningGraphs(), got, r.sim.ODataSubscriptions(), graphs, subscriptions)
	}
}

// finds runs a check, which must give each "CHECK VERDICT" and no other failure.
func (r *rig) finds(want ...string) {
	r.Helper()
	findings, err := r.Check(r.Context(), agent.Selection{})
	fixture.Check(r, err)
	var got []string
	for _, f := range findings {
		got = append(got, f.Check+" "+string(f.Verdict))
		if f.Verdict == source.Failed && !slices.Contains(want, got[len(got)-1]) {
			r.Errorf("unexpected: %+v", f)
		}
	}
	for _, w := range want {
		if !slices.Contains(got, w) {
			r.Errorf("%q is not among %+v", w, findings)
		}
	}
}

func (r *rig) drop(req agent.DropRequest, want int) {
	r.Helper()
	if dropped, err := r.Drop(r.Context(), req); err != nil || len(dropped) != want {
		r.Fatalf("dropped %+v, %v; want %d", dropped, err, want)
	}
}

// recorder shows each package that a source reads.
type recorder struct {
	source.Source
	see func(source.Package)
}

func (r recorder) Read(ctx context.Context, round source.Round) iter.Seq2[source.Package, error] {
	return func(yield func(source.Package, error) bool) {
		for p, err := range r.Source.Read(ctx, round) {
			if err == nil {
				r.see(p)
			}
			if !yield(p, err) {
				return
			}
		}
	}
}

func (r *rig) pass(d time.Duration) { r.ahead.Add(int64(d)) }

// drift makes changes that SAP's capture has, and that never reach the rig's state.
func (r *rig) drift(change func()) {
	r.Helper()
	path := filepath.Join(r.Config.State, "e.db")
	state, err := os.ReadFile(path)
	fixture.Check(r, err)
	change()
	targets := r.Config.Entities[0].Targets
	r.Config.Entities[0].Targets = nil
	fixture.Check(r, r.round(r.Context(), agent.SyncRequest{}).Err)
	r.Config.Entities[0].Targets = targets

	store, err := kv.Open(path, kv.Options{})
	fixture.Check(r, err)
	after, stateErr := store.State()
	notes, err := store.Notes()
	fixture.Check(r, errors.Join(stateErr, err, store.Close(), os.WriteFile(path, state, 0o600)))
	store, err = kv.Open(path, kv.Options{})
	fixture.Check(r, err)
	fixture.Check(r, errors.Join(store.SaveNotes(notes), store.Control(func(c *kv.Control) { c.Position = after.Position }), store.Close()))
}

func (r *rig) status() agent.Status {
	r.Helper()
	all, err := r.Status(agent.Selection{})
	fixture.Check(r, err)
	return all[0]
}
