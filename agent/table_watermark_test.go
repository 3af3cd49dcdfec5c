package agent_test

import (
	"slices"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
)

var firstOrder, secondOrder = []string{"0000000001"}, []string{"0000000002"}

// after moves the simulator's clock, and runs a round with no full read.
func (r tableRig) after(d time.Duration) {
	r.Helper()
	r.sim.Advance(d)
	r.follows()
}

func TestStampsSurviveLateCommitsAndSummerTime(t *testing.T) {
	for name, settings := range map[string]string{
		"timestamp": "watermark: UPD_TMSTMP", "date": "watermark: AEDAT",
		"date and time": "watermark: {column: ZZCHDAT, time: ZZCHTIM}", "change documents": "change_documents: VERKBELEG",
	} {
		t.Run(name, func(t *testing.T) {
			r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", settings, "find_deletes: off", "package_rows: 200")
			// Each write commits after a round, 25 minutes late: over midnight, and as summer time starts and ends.
			for i, at := range []time.Time{
				time.Date(2031, 1, 10, 22, 50, 0, 0, time.UTC), time.Date(2031, 3, 30, 0, 50, 0, 0, time.UTC),
				time.Date(2031, 10, 26, 0, 20, 0, 0, time.UTC), time.Date(2032, 10, 31, 0, 50, 0, 0, time.UTC),
			} {
				r.sim.SetClock(at.Add(-3 * time.Hour))
				r.sync()
				r.after(3 * time.Hour)
				tx := r.sim.Begin()
				tx.Update(r.table, firstOrder, sapsim.Row{"BSTNK": at.Format(time.DateOnly)})
				r.after(25 * time.Minute)
				tx.Commit()
				r.sim.Advance(20 * time.Minute)
				r.table.Update(secondOrder, sapsim.Row{"LIFSK": string(rune('A' + i))})
				r.follows()
			}
			r.after(3 * time.Hour)
			r.after(time.Hour)
			r.sim.Advance(48 * time.Hour)
			r.follows()
			r.watching(func(p source.Package) {
				if len(p.Data) > 0 {
					t.Errorf("old rows are read again: %s", p.Data)
				}
			}, r.follows)
			r.sim.Advance(-2 * time.Hour)
			r.reconciles()
		})
	}
}

func TestAViewsAnnotationsNameItsWatermark(t *testing.T) {
	r := newTableRig(t, sapsim.TableSwitches{}, "ZI_STAMPED", "capture: watermark")
	r.sync()
	r.churn(10)
	r.after(6 * time.Minute)
	r.watching(func(p source.Package) {
		if p.Phase == source.Changes && len(p.Data) > 0 {
			t.Error("the view's lag of 5 minutes is not used")
		}
	}, r.follows)

	r.object = "VBAK"
	r.set("capture: watermark")
	r.finds("capture failed", "state failed")
}

func TestWatermarksOfADatabase(t *testing.T) {
	for name, c := range map[string][2]string{
		"local timestamp": {"a timestamp DEFAULT localtimestamp", "a"},
		"UTC timestamp":   {"a timestamp DEFAULT timezone('UTC', now())", "a"},
		"date and time":   {"a date DEFAULT current_date, ADD b time DEFAULT localtime", "{column: a, time: b}"},
		"SAP's text":      {"a varchar(8) DEFAULT to_char(now(), 'YYYYMMDD'), ADD b varchar(6) DEFAULT to_char(now(), 'HH24MISS')", "{column: a, time: b}"},
		"SAP's number":    {"a numeric(15) DEFAULT to_char(now() AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISS')::numeric", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPostgresRig(t, "columns: [id, note, changed]", "watermark: "+c[1])
			r.db.Exec(t, "ALTER DATABASE "+r.db.Name+" SET timezone = 'America/Denver'", "ALTER TABLE orders ADD "+c[0], "UPDATE orders SET a = NULL")
			r.sync()
			r.db.Exec(t, "INSERT INTO orders (id) VALUES (0)")
			r.follows()
			r.set("columns: [id, note, changed]", "watermark: note")
			r.fails("neither a date nor a timestamp")
		})
	}
}

func TestWhenKeysAreCompared(t *testing.T) {
	const watermark = "watermark: UPD_TMSTMP"
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", watermark)
	waits := func(d time.Duration) {
		t.Helper()
		before := r.truth()
		r.table.Delete(before[0][0])
		r.sim.Advance(d - time.Minute)
		r.step()
		r.holds(before)
		r.after(2 * time.Minute)
	}
	r.sync()
	r.table.Delete(firstOrder...)
	r.watching(func(p source.Package) {
		if p.Phase == source.Keys && !p.Last {
			r.sim.Advance(4 * time.Second)
		}
	}, r.follows)
	waits(24 * time.Hour)
	r.set(watermark, "find_deletes: 1h")
	waits(time.Hour)

	r.set(watermark, "ignore_deletes_after_days: 2")
	r.sim.Advance(10 * 365 * 24 * time.Hour)
	recent := r.table.Insert()
	r.follows()
	want := r.truth()
	r.table.Delete(recent...)
	r.table.Delete(want[0][0])
	r.step()
	r.holds(slices.DeleteFunc(want, func(row []string) bool { return row[0] == recent[0] }))
}

func TestChangeDocumentsNameKeys(t *testing.T) {
	for name, c := range map[string]struct {
		switches         sapsim.TableSwitches
		object, settings string
		written          string
	}{
		"blank client": {sapsim.TableSwitches{BlankClientInTabkey: true}, "VBAP", "change_documents: VERKBELEG", "VBAP"},
		"long key":     {object: "ZLONGKEY", settings: "change_documents: ZLONGKEY", written: "ZLONGKEY"},
		"view":         {object: "ZVORDER", settings: "change_documents: {class: VERKBELEG, table: VBAK, on: {SALESORDER: VBELN}}", written: "VBAK"},
		"CDHDR":        {object: "CDHDR", settings: "capture: change_documents", written: "VBAK"},
		"CDPOS":        {object: "CDPOS", settings: "capture: watermark", written: "VBAK"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTableRig(t, c.switches, c.object, c.settings, "find_deletes: off", "package_rows: 400")
			before := r.sync().Rows
			r.sim.Table(c.written).Churn(40)
			if r.follows(); r.status().Rows == before {
				t.Error("no row came or went")
			}
		})
	}
}
