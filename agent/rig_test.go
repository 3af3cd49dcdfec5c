package agent_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kinds"
)

// rig is an agent with one entity, e, that reads the simulator over RFC.
type rig struct {
	*testing.T
	*agent.Agent
	sim    *sapsim.Server
	entity *sapsim.Entity
	folder string
}

func newRig(t *testing.T, object string, switches sapsim.Switches, settings ...string) *rig {
	t.Parallel()
	sim, err := sapsim.Start(sapsim.Options{Seed: 3, Rows: 300, Switches: switches})
	fixture.Check(t, err)
	t.Cleanup(func() { fixture.Check(t, sim.Close()) })
	r := &rig{T: t, sim: sim, entity: sim.Entity(object), folder: t.TempDir()}
	r.configure(sapsim.Password, append(settings, "object: "+object)...)
	return r
}

func (r *rig) configure(password string, settings ...string) {
	r.Helper()
	path := filepath.Join(r.folder, "spile.yaml")
	fixture.Check(r, os.WriteFile(filepath.Join(r.folder, "password"), []byte("\uFEFF"+password+"\r\n"), 0o600))
	fixture.Check(r, os.WriteFile(path, fmt.Appendf(nil, `
connections:
  sim: {kind: rfc, driver: builtin, password_file: password, params: {ashost: %s, sysnr: 00, gwserv: %d, client: %s, user: %s}}
targets:
  lake: {kind: snapshot, url: out}
defaults: {connection: sim, quiet_period: 30ms, package_rows: 40}
entities:
  e: {%s}
`, r.sim.Host(), r.sim.Port(), sapsim.Client, sapsim.User, strings.Join(settings, ", ")), 0o600))
	config, err := agent.LoadConfig(path, kinds.All())
	fixture.Check(r, err)
	r.Agent = &agent.Agent{Config: config, Log: slog.New(slog.DiscardHandler)}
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
	if !slices.Equal(got.Columns, r.entity.Columns()) {
		r.Fatalf("columns = %q, want %q", got.Columns, r.entity.Columns())
	}
	if !slices.EqualFunc(want, got.Rows, slices.Equal) {
		r.Fatalf("the snapshot differs (-want +got):\n%.3000s", cmp.Diff(want, got.Rows))
	}
}

// leaves checks what is left in the simulator.
func (r *rig) leaves(subscriptions, graphs int) {
	r.Helper()
	if got := r.sim.Subscriptions(); len(got) != subscriptions || r.sim.RunningGraphs() != graphs {
		r.Fatalf("the simulator has %d running graphs and subscriptions %+v; want %d and %d", r.sim.RunningGraphs(), got, graphs, subscriptions)
	}
}
