package agent_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kinds"
)

func TestLateCommitsAndRollbacksLoseNothing(t *testing.T) {
	for name, switches := range map[string]sapsim.TableSwitches{"new": {}, "old": {Old: true}} {
		t.Run(name, func(t *testing.T) {
			r := newTableRig(t, switches, "VBAK", byLog)
			r.finds("change_log failed", "deletes unknown")
			r.fails("spile triggers")
			r.installTriggers()
			r.finds("change_log ok", "triggers unknown")
			beforeLoad, later, undone := r.sim.Begin(), r.sim.Begin(), r.sim.Begin()
			beforeLoad.Update(r.table, firstOrder, sapsim.Row{"BSTNK": "before the load"})
			r.churn(3)
			r.sync()
			later.Delete(r.table, secondOrder...)
			undone.Insert(r.table)
			r.table.Put(sapsim.Row{"MANDT": sapsim.OtherClient, "VBELN": "0000000003"})
			r.table.Update([]string{"0000000004"}, sapsim.Row{"VBELN": "0000009999"})
			r.after(time.Hour)
			undone.Rollback()
			beforeLoad.Commit()
			r.after(time.Hour)
			// A gap is asked for once more, however long ago the last round was.
			later.Commit()
			r.after(48 * time.Hour)

			r.table.PruneLog(r.table.LogSequence() - 1)
			r.follows()
			calls := r.sim.TableCalls()
			if r.follows(); r.sim.TableCalls()-calls > 3 {
				t.Errorf("a quiet round makes %d calls", r.sim.TableCalls()-calls)
			}
		})
	}
}

func TestAPrunedLogOwesAFullRead(t *testing.T) {
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", byLog, "package_rows: 200")
	r.installTriggers()
	r.sync()
	for _, left := range []int{0, 1, 0} {
		r.churn(2)
		r.sync()
		r.churn(5)
		r.table.PruneLog(r.table.LogSequence() - left)
		r.reconciles()
	}

	r.churn(2)
	r.sync()
	r.after(48 * time.Hour)
	tx := r.sim.Begin()
	tx.Update(r.table, r.truth()[0][:1], sapsim.Row{"BSTNK": "late, and pruned"})
	r.churn(2)
	r.follows()
	tx.Commit()
	r.table.PruneLog(r.table.LogSequence() - 1)
	r.reconciles()
}

func TestViewsBorrowLogs(t *testing.T) {
	t.Run("one table", func(t *testing.T) {
		r := newTableRig(t, sapsim.TableSwitches{}, "ZVORDER", "change_log: {of: VBAK}")
		r.fails("`on: {ITS_COLUMN: COLUMN}`")
		r.set("change_log: {of: VBAK, on: {SALESORDER: VBELN}}")
		r.sim.Table("VBAK").InstallTriggers()
		r.sync()
		r.sim.Table("VBAK").Churn(30)
		r.follows()
	})
	t.Run("join", func(t *testing.T) {
		r := newTableRig(t, sapsim.TableSwitches{}, "ZV_TASK", "change_log: {of: ZUSER}")
		r.fails("must name the main table")
		r.set("change_log: {of: ZTASK, mapping: [{of: ZUSER}]}")
		tasks, users := r.sim.Table("ZTASK"), r.sim.Table("ZUSER")
		tasks.InstallTriggers()
		users.InstallTriggers()
		for _, task := range r.truth()[:3] {
			tasks.Update(task[:1], sapsim.Row{"USER_ID": "U0001"})
		}
		r.sync()
		users.Update([]string{"U0001"}, sapsim.Row{"USER_NAME": "renamed"})
		if got := r.sync(); got.FullRead || got.Updated < 3 {
			t.Errorf("%+v", got)
		}
		users.Delete("U0001")
		tasks.Churn(10)
		r.follows()
	})
}

func TestRealTriggers(t *testing.T) {
	// A database that shows its open transactions needs no lag.
	r := newPostgresRig(t, "change_log: {lag: 1ns}")
	r.finds("change_log failed")
	r.installTriggers()
	r.finds("change_log ok", "triggers ok")
	begin := func(sql string) (end func(string)) {
		conn := r.db.Connect(t)
		run := func(sql string) {
			_, err := conn.Exec(t.Context(), sql)
			fixture.Check(t, err)
		}
		run("BEGIN; " + sql)
		return run
	}
	beforeLoad := begin("UPDATE orders SET note = 'before the load' WHERE id = 50")
	r.churn(3)
	r.sync()
	later, undone := begin("DELETE FROM orders WHERE id = 51"), begin("DELETE FROM orders WHERE id = 52")
	r.db.Exec(t, "UPDATE orders SET id = -53 WHERE id = 53")
	for _, step := range []func(){func() {}, func() { undone("ROLLBACK") }, func() { beforeLoad("COMMIT") }, func() {}, func() { later("COMMIT") }} {
		step()
		r.follows()
	}

	const restart = `SELECT setval(pg_get_serial_sequence('zlog_orders', 'SEQ'), 1, false)`
	r.db.Exec(t, "DELETE FROM zlog_orders", restart)
	r.churn(20)
	r.reconciles()
	r.db.Exec(t, `DELETE FROM zlog_orders WHERE "SEQ" < 10`, restart)
	r.churn(1)
	if got := r.fails("has gone back"); !errors.Is(got.Err, agent.ErrHeld) {
		t.Error(got.Err)
	}
	r.db.Exec(t, "ALTER TABLE orders DISABLE TRIGGER USER")
	r.finds("triggers failed")
}

func TestWhatNoTriggerSeesOwesAFullRead(t *testing.T) {
	r := newPostgresRig(t, "capture: change_log")
	r.installTriggers()
	r.sync()
	r.db.Exec(t, "ALTER TABLE orders DISABLE TRIGGER USER")
	r.churn(3)
	r.fails("no enabled trigger")
	for _, sql := range []string{"ALTER TABLE orders ENABLE TRIGGER USER", "ALTER TABLE orders ALTER note TYPE text USING upper(note)"} {
		r.db.Exec(t, sql)
		r.reconciles()
	}
}

func TestKeysOfYourOwn(t *testing.T) {
	r := newPostgresRig(t, "capture: change_log", "key: [note]")
	r.db.Exec(t, "DELETE FROM orders WHERE id > 3")
	r.installTriggers()
	if got := r.step(); got.Rows != 3 {
		t.Errorf("null, empty and other text are %d rows", got.Rows)
	}
	r.db.Exec(t, "INSERT INTO orders VALUES (4, '')")
	r.fails("is not unique")
}

func TestPaddedTextJoinsOtherText(t *testing.T) {
	r := newPostgresRig(t, `initial_join: {table: heads, on: {note: doc}, filter: "n eq 1"}`, "watermark: {table: heads, on: {note: doc}, column: at}")
	r.db.Exec(t, "UPDATE orders SET note = 'A' || id", "CREATE TABLE heads (doc char(10) PRIMARY KEY, n int, at date)", "INSERT INTO heads VALUES ('A1', 1, NULL)")
	r.step()
	r.holds(r.truth()[:1])
	r.db.Exec(t, "INSERT INTO heads VALUES ('A2', 2, now())")
	r.step()
	r.holds(r.truth()[:2])
}

func TestAReloadKeepsTheChangesThatNoFullReadBrings(t *testing.T) {
	r := newPostgresRig(t, "capture: change_log", "load: delta")
	r.installTriggers()
	r.step()
	r.db.Exec(t, "INSERT INTO orders VALUES (1000, 'new')")
	fixture.Check(t, r.round(t.Context(), agent.SyncRequest{Reload: true}).Err)
	r.holds(r.truth()[tableRows:])
}

// logRounds loads a table of so many rows, and returns what makes ten changes and what takes them.
func logRounds(tb testing.TB, rows int) (sim *sapsim.Server, change, take func()) {
	sim, err := sapsim.Start(sapsim.Options{Seed: 3, Rows: rows})
	fixture.Check(tb, err)
	tb.Cleanup(func() { fixture.Check(tb, sim.Close()) })
	sim.Table("VBAK").InstallTriggers()
	tb.Setenv("TEST_PASSWORD", sapsim.Password)
	path := filepath.Join(tb.TempDir(), "spile.yaml")
	fixture.Check(tb, os.WriteFile(path, fmt.Appendf(nil, "connections: {sim: {%s, password_env: TEST_PASSWORD}}\nentities: {e: {connection: sim, object: VBAK, %s}}",
		builtinConnection(sim), byLog), 0o600))
	config, err := agent.LoadConfig(path, kinds.All())
	fixture.Check(tb, err)
	take = func() {
		fixture.Check(tb, (&agent.Agent{Config: config}).Sync(tb.Context(), agent.SyncRequest{}, func(agent.SyncResult) {}))
	}
	take()
	return sim, func() { sim.Table("VBAK").Churn(10) }, take
}

func TestALogRoundLooksOnlyAtItsChanges(t *testing.T) {
	examined := func(rows int) int {
		sim, change, take := logRounds(t, rows)
		sim.Table("VBAK").Churn(rows / 4)
		take()
		change()
		before := sim.RowsExamined()
		take()
		return sim.RowsExamined() - before
	}
	if small, large := examined(200), examined(2000); large > small*3/2 {
		t.Errorf("ten changes had SAP look at %d rows, and at %d with ten times the table and the log", small, large)
	}
}

func BenchmarkChangeLogRound(b *testing.B) {
	for _, rows := range []int{2_000, 100_000} {
		b.Run(fmt.Sprint(rows, " rows"), func(b *testing.B) {
			sim, change, take := logRounds(b, rows)
			before := sim.RowsExamined()
			for b.Loop() {
				b.StopTimer()
				change()
				b.StartTimer()
				take()
			}
			b.ReportMetric(float64(sim.RowsExamined()-before)/float64(b.N), "rows-examined/op")
		})
	}
}
