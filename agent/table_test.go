package agent_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
)

const byLog = "capture: change_log"

// onEveryMethod runs a test on each capture method of each reader.
func onEveryMethod(t *testing.T, test func(tableRig)) {
	run := func(name string, start func(*testing.T) tableRig) {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			if r.Config.Entities[0].Settings.Capture == source.ByChangeLog {
				r.installTriggers()
			}
			test(r)
		})
	}
	for profile, switches := range map[string]sapsim.TableSwitches{"new": {}, "old": {Old: true, SAPDS: true}} {
		for name, c := range map[string][2]string{
			"compare":          {"VBAK", "reader: table"},
			"timestamp":        {"VBAK", "watermark: UPD_TMSTMP"},
			"date and time":    {"VBAK", "watermark: {column: zzchdat, time: zzchtim}"},
			"two dates":        {"VBAK", "watermark: [ERDAT, AEDAT]"},
			"change documents": {"VBAP", "change_documents: verkbeleg, package_rows: 100"},
			"change log":       {"VBAK", byLog},
		} {
			run(profile+", "+name, func(t *testing.T) tableRig { return newTableRig(t, switches, c[0], c[1]) })
		}
	}
	for name, settings := range map[string]string{"compare": "reconcile: off", "watermark": "watermark: changed", "change log": byLog} {
		run("postgres, "+name, func(t *testing.T) tableRig { return newPostgresRig(t, settings) })
	}
}

func TestTableConformance(t *testing.T) {
	onEveryMethod(t, func(r tableRig) {
		compares := r.Config.Entities[0].Settings.Compares()
		r.finds("logon ok", "readable ok", "key ok", "deletes ok")
		if plans, err := r.Plan(agent.Selection{}); err != nil || plans[0].Subscribes || plans[0].FullRead == nil {
			r.Errorf("before the load: %+v, %v", plans, err)
		}
		r.stopsAfter(1)
		r.sync()
		if plans, err := r.Plan(agent.Selection{}); err != nil || plans[0].Subscribes || (plans[0].FullRead != nil) != compares {
			r.Errorf("after the load: %+v, %v", plans, err)
		}
		r.churn(25)
		if r.sync().FullRead != compares {
			r.Error("changes cost a full read, or a comparison did not")
		}
		if got := r.sync(); len(got.Published) > 0 {
			r.Errorf("a round with no changes: %+v", got)
		}
		r.churn(25)
		r.stopsAfter(1)
		r.sync()

		var v agent.Verification
		var err error
		r.watching(func(p source.Package) {
			if p.Phase == source.Load && !compares {
				r.churn(3)
			}
		}, func() { v, err = r.verify(agent.VerifyRequest{}) })
		if err != nil || !v.Equal || v.Compared < tableRows/3 {
			r.Errorf("verify: %+v, %v", v, err)
		}
		r.holds(r.truth())
		r.drop(agent.DropRequest{Entity: "e"}, 0)
	})
}

func TestAnInsertAndADeleteWhilePageTwoIsRead(t *testing.T) {
	onEveryMethod(t, func(r tableRig) {
		pages, first := 0, r.truth()[0]
		r.watching(func(source.Package) {
			if pages++; pages != 1 {
				return
			}
			if r.db != nil {
				r.db.Exec(r.T, "DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (0, 'first')")
			} else if r.table.Put(sapsim.Row{"VBELN": "0000000000", "WAERK": "EUR"}); r.object == "VBAP" {
				r.table.Delete(first[:2]...)
			} else {
				r.table.Delete(first[0])
			}
		}, func() { r.step() })
		got := r.stored()
		for _, row := range r.truth()[1:] {
			if !slices.ContainsFunc(got, func(stored []string) bool { return slices.Equal(stored, row) }) {
				r.Fatalf("the load lacks %q, which was there throughout", row)
			}
		}
		r.sync()
	})
}

// loads runs a round, and counts the rows of its full read.
func (r tableRig) loads() (rows int) {
	r.watching(func(p source.Package) {
		if p.Phase == source.Load {
			rows += bytes.Count(p.Data, []byte{'\n'})
		}
	}, func() { r.sync() })
	return rows
}

func TestAResumedReadLeavesFinishedRangesAlone(t *testing.T) {
	for name, start := range map[string]func(*testing.T) tableRig{
		"new":      func(t *testing.T) tableRig { return newTableRig(t, sapsim.TableSwitches{}, "VBAK", byLog) },
		"old":      func(t *testing.T) tableRig { return newTableRig(t, sapsim.TableSwitches{Old: true}, "VBAK", byLog) },
		"postgres": func(t *testing.T) tableRig { return newPostgresRig(t, byLog) },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.installTriggers()
			r.set(byLog, "package_rows: 20")
			for _, read := range []string{"load", "reconcile"} {
				r.stopsAfter(4)
				r.churn(15)
				if rows := r.loads(); rows == 0 || rows > len(r.truth())-20 {
					t.Errorf("the %s went on with %d of %d rows", read, rows, len(r.truth()))
				}
				r.pass(2 * week)
			}
		})
	}
}

func TestAResumedComparisonIsPublishedAndThenRepeated(t *testing.T) {
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", "reader: table", "package_rows: 20")
	r.stopsAfter(4)
	before := r.truth()
	r.table.Update(firstOrder, sapsim.Row{"BSTNK": "in a finished range"})
	var reads []string
	rows := 0
	r.watching(func(p source.Package) {
		rows += bytes.Count(p.Data, []byte{'\n'})
		if !slices.Contains(reads, p.Read) {
			if reads = append(reads, p.Read); len(reads) == 2 {
				r.holds(before)
			}
		}
	}, func() {
		if got := r.sync(); len(got.Published) != 1 {
			t.Errorf("published to %q", got.Published)
		}
	})
	if len(reads) != 2 || rows >= 2*tableRows {
		t.Errorf("%d reads of %d rows, want the rest of one and then a whole one", len(reads), rows)
	}

	r.stopsAfter(4)
	r.table.Delete(secondOrder...)
	fixture.Check(t, r.round(t.Context(), agent.SyncRequest{Together: true}).Err)
	r.holds(r.truth())
}

func TestTemplatesFollowTheSimulatorsTables(t *testing.T) {
	for template, objects := range map[string][]string{"order-to-cash": {"VBAK", "VBAP"}, "accounts-payable": {"BKPF", "BSEG", "T001"}} {
		path := configToAddTo(t, addPreamble)
		text, err := afterAdding(t, path, agent.Addition{Template: template})
		fixture.Check(t, err)
		var added struct{ Entities map[string]yaml.Node }
		fixture.Check(t, yaml.Unmarshal([]byte(text), &added))
		for _, object := range objects {
			t.Run(object, func(t *testing.T) {
				var settings []string
				for pair := range slices.Chunk(added.Entities[strings.ToLower(object)].Content, 2) {
					pair[1].Style = yaml.FlowStyle
					value, err := yaml.Marshal(pair[1])
					if fixture.Check(t, err); pair[0].Value != "object" {
						settings = append(settings, pair[0].Value+": "+strings.Join(strings.Fields(string(value)), " "))
					}
				}
				r := newTableRig(t, sapsim.TableSwitches{CreationNotLogged: true}, object, append(settings, "package_rows: 400")...)
				r.sync()
				r.churn(20)
				if got := r.sync(); got.FullRead != (object == "T001") {
					t.Errorf("%+v", got)
				}
			})
		}
	}
}

func TestAnotherRequestStartsAReadAfresh(t *testing.T) {
	r := newPostgresRig(t, "watermark: changed")
	r.stopsAfter(2)
	r.db.Exec(t, "ALTER TABLE orders ALTER id TYPE bigint")
	if rows := r.loads(); rows != tableRows {
		t.Errorf("after a change of type, %d rows were read", rows)
	}
	r.pass(2 * week)
	r.stopsAfter(2)
	r.set("watermark: changed", "filter: id gt 0")
	if rows := r.loads(); rows != tableRows {
		t.Errorf("after a change of filter, %d rows were read", rows)
	}
}

func TestOtherColumnsOrSettingsOweAFullRead(t *testing.T) {
	r := newPostgresRig(t, "reconcile: off")
	r.sync()
	r.db.Exec(t, "UPDATE orders SET note = 'unstamped' WHERE id = 5")
	r.set("watermark: changed")
	r.reconciles()
	r.set("watermark: {column: changed, lag: 2h}")
	if plans, err := r.Plan(agent.Selection{}); err != nil || plans[0].Subscribes || plans[0].FullRead == nil {
		t.Errorf("%+v, %v", plans, err)
	}
	r.reconciles()
	r.db.Exec(t, "ALTER TABLE orders ADD extra int DEFAULT 7")
	if got := r.step(); !got.FullRead || r.stored()[0][3] != "7" {
		t.Errorf("after a new column: %+v, %q", got, r.stored()[0])
	}
	r.db.Exec(t, "ALTER TABLE orders DROP extra")
	r.reconciles()
}

func TestOnlyWantedColumnsAndRowsAreAskedFor(t *testing.T) {
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", byLog, "columns: [VBELN, AUART]", `filter: "VKORG eq '1000'"`)
	r.installTriggers()
	wanted := func() (rows [][]string) {
		for _, row := range r.truth() {
			if stored := r.table.Get(row[0]); stored["VKORG"] == "1000" {
				rows = append(rows, []string{row[0], stored["AUART"]})
			}
		}
		return rows
	}
	r.step()
	r.holds(wanted())
	for _, request := range r.sim.TableRequests() {
		if request.Table == "VBAK" && !request.NoData && (slices.Contains(request.Fields, "ERNAM") || !strings.Contains(request.Where, "VKORG")) {
			t.Errorf("%+v", request)
		}
	}
	r.table.Update(wanted()[0][:1], sapsim.Row{"VKORG": "2000"})
	r.table.Delete(wanted()[0][0])
	r.step()
	r.holds(wanted())
}

func TestTablesWithOnlyALoadOrOnlyChanges(t *testing.T) {
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", "reader: table", "load: initial")
	r.sync()
	if logons := r.sim.Logons(); r.sync().State != agent.Completed || r.sim.Logons() != logons {
		t.Error("a completed entity was read again")
	}

	fixture.Check(t, os.RemoveAll(r.Config.State))
	r.installTriggers()
	r.set(byLog, "load: delta")
	r.step()
	r.holds(nil)
	r.table.Insert()
	for range 2 {
		r.step()
		r.holds(r.truth()[tableRows:])
		r.pass(2 * week)
	}
}

func TestATableWithNoKeyIsReplaced(t *testing.T) {
	r := newPostgresRig(t)
	r.db.Exec(t, "ALTER TABLE orders DROP CONSTRAINT orders_pkey; INSERT INTO orders SELECT * FROM orders WHERE id = 1")
	r.fails("or to `none`")
	r.set("key: none")
	r.stopsAfter(1)
	if got := r.step(); got.Rows != tableRows+1 {
		t.Errorf("%d rows", got.Rows)
	}
}

func TestAnInitialJoinLimitsOnlyTheFirstLoad(t *testing.T) {
	const join = `initial_join: {table: VBAK, filter: "VKORG eq '1000' and VBELN le '0000000060'"}`
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAP", byLog, join, "package_rows: 10")
	r.installTriggers()
	var brought []string
	wanted := func() [][]string {
		return slices.DeleteFunc(r.truth(), func(row []string) bool {
			return (r.sim.Table("VBAK").Get(row[0])["VKORG"] != "1000" || row[0] > "0000000060") && !slices.Equal(row[:2], brought)
		})
	}
	r.finds("initial_join ok")
	r.stopsAfter(4)
	rows := 0
	r.watching(func(p source.Package) { rows += bytes.Count(p.Data, []byte{'\n'}) }, func() { r.step() })
	if r.holds(wanted()); rows == 0 || rows >= len(wanted()) {
		t.Errorf("%d rows were read for the rest of %d", rows, len(wanted()))
	}

	brought = []string{"0000000100", "000010"}
	r.table.Update(brought, sapsim.Row{"ARKTX": "changed"})
	r.step()
	r.holds(wanted())
	r.set(byLog, join)
	if v, err := r.verify(agent.VerifyRequest{}); err != nil || v.Compared != int64(len(wanted())) {
		t.Errorf("%+v, %v", v, err)
	}

	r.table.DropTriggers()
	r.table.Update(brought, sapsim.Row{"ARKTX": "missed"})
	r.table.Delete(wanted()[0][:2]...)
	r.table.Put(sapsim.Row{"VBELN": wanted()[0][0], "POSNR": "000990", "WAERK": "EUR"})
	r.pass(2 * week)
	r.step()
	r.holds(wanted())
}

func TestItemsFollowTheirHeadersWithBusinessAmounts(t *testing.T) {
	const settings = "watermark: {table: BKPF, column: CPUDT, time: CPUTM}, change_documents: BELEG, package_rows: 400"
	r := newTableRig(t, sapsim.TableSwitches{CreationNotLogged: true}, "BSEG", settings)
	r.finds("amounts ok", "watermark ok", "change_documents unknown")
	r.sync()
	item := append(r.sim.InsertDocument("JPY"), "001")
	r.table.Update(item, sapsim.Row{"WRBTR": "12.50"})
	r.churn(10)
	r.follows()
	amount := func() string {
		rows := r.stored()
		return rows[slices.IndexFunc(rows, func(row []string) bool { return slices.Equal(row[:4], item) })][slices.Index(r.table.Columns(), "WRBTR")]
	}
	if amount() != "1250" {
		t.Errorf("12.50 stored JPY are %s", amount())
	}
	r.set(settings, "amounts: stored")
	r.fails("amounts was")
	fixture.Check(t, r.round(t.Context(), agent.SyncRequest{Reload: true, Selection: agent.Selection{Names: []string{"e"}}}).Err)
	if r.holds(slices.Collect(r.table.StoredRows())); amount() != "12.5" {
		t.Errorf("as stored they are %s", amount())
	}
}

func TestATablesPackagesReplay(t *testing.T) {
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", "change_documents: VERKBELEG")
	folder, n := r.folder+"/recorded/VBAK", 0
	fixture.Check(t, os.MkdirAll(folder, 0o700))
	r.watching(func(p source.Package) {
		n++
		fixture.Check(t, source.WriteRecording(fmt.Sprintf("%s/%03d.json", folder, n), p))
	}, func() {
		r.sync()
		r.churn(20)
		r.sync()
	})
	fixture.Check(t, errors.Join(os.RemoveAll(r.Config.State), os.Remove(r.snapshot())))
	r.connection = "kind: replay, path: recorded"
	r.configure("", "object: VBAK")
	r.sync()
}

func TestBrowsingAndCopyingTables(t *testing.T) {
	r := newTableRig(t, sapsim.TableSwitches{}, "VBAK", "watermark: AEDAT")
	if _, err := r.Describe(t.Context(), agent.Place{Object: "VBAP"}); err == nil || !strings.Contains(err.Error(), "--reader table") {
		t.Errorf("with no engine: %v", err)
	}
	path := r.folder + "/copy.parquet"
	_, err := r.Copy(t.Context(), agent.CopyRequest{Place: agent.Place{Object: "e"}, To: agent.ExportRequest{Path: path}})
	if fixture.Check(t, err); !slices.EqualFunc(readback.File(t, path).Rows, r.truth(), slices.Equal) {
		t.Error("the copy differs")
	}
	r.Config.Defaults.Settings.Table.Reader = source.TableReader
	found, searchErr := r.Search(t.Context(), "", "VBA*", 10)
	columns, describeErr := r.Describe(t.Context(), agent.Place{Object: "vbap"})
	_, rows, err := r.Preview(t.Context(), agent.Place{Object: "vbap"}, 7)
	if fixture.Check(t, errors.Join(searchErr, describeErr, err)); len(found) != 2 || columns[1].Name != "POSNR" || !columns[1].Key || len(rows) != 7 {
		t.Errorf("found %v, described %v, and previewed %d rows", found, columns, len(rows))
	}
}

func TestMistakesInATablesSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"capture: change_documents":               "needs the object class",
		"reader: table, capture: odp":             "no capture method",
		"reader: pipeline, watermark: A":          "is for tables and views",
		"watermark: A, key: none":                 "cannot go with `key: none`",
		"watermark: {time: T}":                    "without a `column`",
		"watermark: {column: A, on: [B]}":         "no `table`",
		"watermark: {colum: A}":                   `did you mean "column"`,
		"change_log: {mapping: {of: T}}":          "must be a list",
		"reader: table, initial_join: {table: T}": `needs the key "filter"`,
		"capture: compare, load: delta":           "takes only changes",
		"capture: compare, subscriber: S":         "no subscription",
		"watermark: A, find_deletes: often":       "is not a time",
		"reader: none":                            "not known",
	} {
		text, _, _ := strings.Cut(goodConfig, "  orders:")
		if _, err := load(t, text+"  e: {connection: s4, object: T, "+settings+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", settings, err, want)
		}
	}
}
