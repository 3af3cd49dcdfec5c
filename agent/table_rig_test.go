package agent_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/internal/testpg"
	"github.com/spile-agent/spile/source"
)

// tableRig is a rig whose entity is a table, in the simulator or in PostgreSQL.
type tableRig struct {
	*rig
	table *sapsim.Table
	db    *testpg.Database
	// truth returns the source's rows in key order, and churn makes changes to them.
	truth func() [][]string
	churn func(n int)
}

const tableRows = 120

func newTableRig(t *testing.T, switches sapsim.TableSwitches, object string, settings ...string) tableRig {
	t.Parallel()
	sim, err := sapsim.Start(sapsim.Options{Seed: 3, Rows: tableRows, Switches: sapsim.Switches{NoEngine: true}, Tables: switches})
	fixture.Check(t, err)
	t.Cleanup(func() { fixture.Check(t, sim.Close()) })
	r := tableRig{rig: &rig{T: t, sim: sim, folder: t.TempDir(), object: object, connection: builtinConnection(sim)}, table: sim.Table(object)}
	r.truth, r.churn = func() [][]string { return slices.Collect(r.table.Rows()) }, r.table.Churn
	fixture.Check(t, os.WriteFile(filepath.Join(r.folder, "secret"), []byte(secret), 0o600))
	r.set(settings...)
	return r
}

// newPostgresRig reads the table orders. Its old rows are deleted from the first on, and updated from the last on.
func newPostgresRig(t *testing.T, settings ...string) tableRig {
	t.Parallel()
	db := testpg.New(t)
	db.Exec(t, fmt.Sprintf(`CREATE TABLE orders (id int PRIMARY KEY, note text, changed timestamptz NOT NULL DEFAULT now());
		INSERT INTO orders SELECT n, CASE n %% 3 WHEN 1 THEN E'a\tb\\N\n' || n WHEN 2 THEN '' END, now() - interval '9 days' FROM generate_series(1, %d) n`, tableRows))
	r := tableRig{rig: &rig{T: t, folder: t.TempDir(), object: "orders", connection: fmt.Sprintf("kind: sql, url: %q", db.URL)}, db: db}
	conn, changes := db.Connect(t), 0
	r.truth = func() (all [][]string) {
		rows, err := conn.Query(t.Context(), `SELECT ARRAY[id::text, coalesce(note, $1), to_char(changed AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')] FROM orders ORDER BY id`, readback.Null)
		fixture.Check(t, err)
		for rows.Next() {
			var row []string
			fixture.Check(t, rows.Scan(&row))
			all = append(all, row)
		}
		fixture.Check(t, rows.Err())
		return all
	}
	r.churn = func(n int) {
		for range n {
			changes++
			_, err := conn.Exec(t.Context(), []string{
				"DELETE FROM orders WHERE id = $1::int / 3",
				"INSERT INTO orders VALUES (1000 + $1::int, 'new')",
				fmt.Sprintf("UPDATE orders SET note = 'changed ' || $1::int, changed = now() WHERE id = %d - $1::int %% 20", tableRows),
			}[changes%3], changes)
			fixture.Check(t, err)
		}
	}
	r.set(settings...)
	return r
}

func (r tableRig) set(settings ...string) {
	r.Helper()
	if r.db == nil {
		r.rig.set(settings...)
		return
	}
	r.configure(r.db.Password, append([]string{"object: " + r.object}, settings...)...)
}

func (r tableRig) installTriggers() {
	r.Helper()
	if r.db == nil {
		r.table.InstallTriggers()
		return
	}
	logs, err := r.Triggers(r.Context(), "e", week)
	fixture.Check(r, err)
	for _, log := range logs {
		r.db.Exec(r.T, log.Make.Text(log.Terminator))
	}
}

// step runs a round that must succeed.
func (r tableRig) step() agent.SyncResult {
	r.Helper()
	result := r.round(r.Context(), agent.SyncRequest{})
	fixture.Check(r, result.Err)
	return result
}

// sync runs a round that must leave the snapshot equal to the source, and nothing to do.
func (r tableRig) sync() agent.SyncResult {
	r.Helper()
	result := r.step()
	if r.holds(r.truth()); result.SpilledPackages != 0 || result.FullReadOwed != nil {
		r.Fatalf("status = %+v, want nothing left to do", result.Status)
	}
	return result
}

// follows is sync with no full read.
func (r tableRig) follows() {
	r.Helper()
	if r.sync().FullRead {
		r.Fatal("the changes cost a full read")
	}
}

// reconciles is sync with one full read, and no second.
func (r tableRig) reconciles() {
	r.Helper()
	if !r.sync().FullRead {
		r.Fatal("there was no full read")
	}
	r.follows()
}

func (r tableRig) stored() [][]string { return readback.File(r.T, r.snapshot()).Rows }

func (r tableRig) holds(want [][]string) {
	r.Helper()
	if got := r.stored(); !slices.EqualFunc(want, got, slices.Equal) {
		r.Fatalf("the snapshot differs (-want +got):\n%.3000s", cmp.Diff(want, got))
	}
}

// watching shows each package that the source reads while do runs.
func (r tableRig) watching(see func(source.Package), do func()) {
	e := &r.Config.Entities[0]
	plain := e.Source
	defer func() { e.Source = plain }()
	e.Source = recorder{plain, see}
	do()
}

// cutOff is a source that fails after so many packages with rows.
type cutOff struct {
	source.Source
	packages int
}

func (c cutOff) Read(ctx context.Context, round source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(put func(source.Package) error) error {
		for p, err := range c.Source.Read(ctx, round) {
			if err == nil {
				err = put(p)
			}
			if c.packages -= min(len(p.Data), 1); err == nil && c.packages == 0 {
				err = errors.New("cut off")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (r tableRig) stopsAfter(packages int) {
	r.Helper()
	e := &r.Config.Entities[0]
	plain := e.Source
	e.Source = cutOff{plain, packages}
	r.fails("cut off")
	e.Source = plain
}
