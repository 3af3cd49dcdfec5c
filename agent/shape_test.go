package agent_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

const secret = "only for these tests"

// run runs a round that must succeed, and returns the snapshot.
func (r *rig) run(req ...agent.SyncRequest) readback.Table {
	r.Helper()
	fixture.Check(r, r.round(r.Context(), append(req, agent.SyncRequest{})[0]).Err)
	return readback.File(r.T, r.snapshot())
}

// cells returns the named cells of the simulator's rows that keep accepts.
func (r *rig) cells(keep func(cell func(string) string) bool, names ...string) (rows [][]string) {
	columns := r.entity.Columns()
	for row := range r.entity.Rows() {
		cell := func(name string) string { return row[slices.Index(columns, name)] }
		if keep == nil || keep(cell) {
			var chosen []string
			for _, name := range names {
				chosen = append(chosen, cell(name))
			}
			rows = append(rows, chosen)
		}
	}
	return rows
}

func (r *rig) same(want, got [][]string) {
	r.Helper()
	if !slices.EqualFunc(want, got, slices.Equal) {
		r.Fatalf("the rows differ (-want +got):\n%.2000s", cmp.Diff(want, got))
	}
}

func (r *rig) verifies() {
	r.Helper()
	if v, err := r.verify(agent.VerifyRequest{}); err != nil || !v.Equal {
		r.Fatalf("%+v, %v", v, err)
	}
}

func TestAFilterAndColumnsOnEverySource(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		open := func(cell func(string) string) bool { return cell("OverallSDProcessStatus") != "C" }
		for range 3 {
			r.same(r.cells(open, "TotalNetAmount", "SalesOrder"), r.run().Rows)
			r.entity.Churn(150)
		}
		if reads := r.sim.FullReads(); reads > 2 {
			r.Errorf("%d full reads", reads)
		}
		r.verifies()

		// Far more rows go than a full read may remove unasked.
		r.set("filter: SalesOrganization in ('1010') and CreationDate ge datetime'2022-01-01T00:00:00'", "columns: [SalesOrder, SalesOrganization]")
		plans, err := r.Plan(agent.Selection{})
		if err != nil || plans[0].FullRead == nil {
			r.Errorf("plans = %+v, %v", plans, err)
		}
		r.same(r.cells(func(cell func(string) string) bool {
			return cell("SalesOrganization") == "1010" && cell("CreationDate") >= "2022"
		}, "SalesOrder", "SalesOrganization"), r.run().Rows)
		r.set("filter: SalesOrganization eq 'none'")
		r.fails("would remove")
		r.set()
		if r.sync(); r.sync().FullRead {
			r.Error("the full reads do not end")
		}
	}, "filter: OverallSDProcessStatus ne 'C'", "columns: [totalnetamount, SalesOrder]")
}

func TestNamesAndConstants(t *testing.T) {
	r := newRig(t, "ZI_NoDelta", sapsim.Switches{}, "load: initial")
	r.entity.AddColumn(1, "/BIC/ZREGION")
	rest := "load: initial, exclude: [Note004, Amount005, Date006, Code007, Flag008], "
	r.set(rest + "safe_names: true, rename: {id: 1st key}, constants: {System: '007'}")
	got := r.run()
	if want := []string{"_1st_key", "BIC_ZREGION", "Revision", "Currency", "System"}; !slices.Equal(got.Columns, want) || got.Rows[5][4] != "007" {
		t.Errorf("columns %q, row %q", got.Columns, got.Rows[5])
	}
	r.set(rest + "rename: {id: Revision, revision: ID}")
	if got = r.run(); got.Columns[0] != "Revision" || got.Columns[1] != "/BIC/ZREGION" || got.Rows[0][0] != "0000000001" {
		t.Errorf("columns %q, row %q", got.Columns, got.Rows[0])
	}
	for settings, want := range map[string]string{
		"safe_names: true, rename: {Currency: bic_zregion}": "used twice", "constants: {currency: EUR}": "used twice",
		"exclude: [Curency]": `names "Curency"`, "pseudonymize: [Curency]": `names "Curency"`, "columns: [Currency]": "ID is part of the key",
		"filter: Curency eq 'EUR'": "no such column",
	} {
		r.set("load: initial, " + settings)
		r.finds("shape failed")
		r.fails(want, agent.SyncRequest{Reload: true})
		r.same(got.Rows, readback.File(t, r.snapshot()).Rows)
		r.set(rest + "rename: {id: Revision, revision: ID}")
		r.run(agent.SyncRequest{Reload: true})
	}
}

func TestODataIsAskedOnlyForWhatIsNeeded(t *testing.T) {
	settings := []string{"capture: compare", "reader: pipeline", "columns: [SalesOrder, SoldToParty]", `filter: "SalesOrganization in ('1010', '''&=') and HeaderNote like '%' and CreationDate lt 2030-01-01"`}
	r := route{overOData: true, gateway: true}.rig(t, orders, settings...)
	want := r.cells(func(cell func(string) string) bool { return cell("SalesOrganization") == "1010" }, "SalesOrder", "SoldToParty")
	r.same(want, r.run().Rows)
	const options = "$filter=%28SalesOrganization%20eq%20%271010%27%20or%20SalesOrganization%20eq%20%27%27%27%26%3D%27%29%20and%20CreationDate%20lt%20datetime%272030-01-01T00%3A00%3A00%27" +
		"&$select=SalesOrder,CreationDate,SalesOrganization,SoldToParty,HeaderNote&"
	if requests := r.sim.ODataRequests(); !strings.Contains(requests[len(requests)-1], options) {
		t.Errorf("requests = %q", requests)
	}
	r.behind(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Query().Has("$filter") {
			http.Error(w, "not supported", http.StatusNotImplemented)
		} else {
			r.sim.ODataHandler().ServeHTTP(w, request)
		}
	}, settings...)
	r.same(want, r.run(agent.SyncRequest{Reload: true}).Rows)
}

func TestExportWhere(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sync()
	where, err := filter.Parse("TotalNetAmount < 0 or SalesOrganization = '1710'")
	fixture.Check(t, err)
	want := r.cells(func(cell func(string) string) bool {
		return cell("TotalNetAmount")[0] == '-' || cell("SalesOrganization") == "1710"
	}, "SalesOrder")
	for name, req := range map[string]agent.ExportRequest{"a": {}, "b": {RowGroupRows: 7}, "c": {PartitionBy: []string{"SalesOrderType"}}} {
		req.Entity, req.Path, req.Columns, req.Where = "e", filepath.Join(r.folder, name), []string{"SalesOrder"}, where
		result, err := r.Export(t.Context(), req)
		fixture.Check(t, err)
		var got [][]string
		r.eachFile(req.Path, func(path string, _ []byte) { got = append(got, readback.File(t, path).Rows...) })
		slices.SortFunc(got, slices.Compare)
		if r.same(want, got); result.Rows != int64(len(want)) {
			t.Errorf("result = %+v", result)
		}
	}
}

func (r *rig) eachFile(root string, do func(path string, data []byte)) {
	fixture.Check(r, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			data, _ := os.ReadFile(path) // a scratch file may be gone by now
			do(path, data)
		}
		return err
	}))
}

func pseudonym(text string) string {
	if text == "" || text == sapsim.Null {
		return text
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// pseudonyms returns rows with their first cells replaced, in the order of that.
func pseudonyms(rows [][]string, n int) [][]string {
	for _, row := range rows {
		for i := range n {
			row[i] = pseudonym(row[i])
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func TestPseudonymsSurviveJoinsAndDeletes(t *testing.T) {
	onBothSources(t, "I_SalesOrderItem", func(r *rig) {
		for range 3 {
			// Another entity's pseudonyms are the same function of the same text.
			got := r.run().Rows
			slices.SortFunc(got, slices.Compare)
			r.same(pseudonyms(r.cells(nil, "SalesOrder", "OrderQuantity", "LastChangeDate", "SalesOrderItem"), 3), got)
			r.entity.Churn(100)
		}
		r.verifies()
		fixture.Check(r, os.WriteFile(filepath.Join(r.folder, "secret"), []byte(secret+"!"), 0o600))
		for _, req := range []agent.SyncRequest{{}, {Reload: true}} {
			if got := r.fails("the secret is not the one", req); !errors.Is(got.Err, agent.ErrHeld) {
				r.Error(got.Err)
			}
		}
		r.set()
		r.sync(agent.SyncRequest{AllowMassDelete: true})
	}, "columns: [SalesOrder, OrderQuantity, LastChangeDate, SalesOrderItem]", "pseudonymize: [salesorder, OrderQuantity, LastChangeDate]")
}

func TestClearTextIsInNoFile(t *testing.T) {
	// These are in the first rows, the second as a value that cannot be converted.
	plain := []string{"leading blanks", "2026-02-31", "20260231"}
	onBothSources(t, allTypes, func(r *rig) {
		var logged bytes.Buffer
		search := func() (found []string) {
			r.eachFile(r.folder, func(path string, data []byte) {
				if table, err := readback.Parse(data); err == nil {
					data = fmt.Append(nil, table.Rows)
				}
				if strings.HasSuffix(path, "e.db") {
					data = append(data, unpacked(r.T, data)...)
				}
				if slices.ContainsFunc(plain, func(text string) bool { return bytes.Contains(append(data, logged.Bytes()...), []byte(text)) }) {
					found = append(found, filepath.Base(path))
				}
			})
			return found
		}
		r.sync()
		r.entity.Update("0000000003")
		r.sim.MangleNextPackage(func(envelope string) string { return envelope + "cut" })
		r.round(r.Context(), agent.SyncRequest{})
		if found := search(); !slices.Equal(found, []string{"e.parquet", "e.db"}) {
			r.Fatalf("before any pseudonym, the text is seen in %q", found)
		}

		f := &follower{changes: map[string]record.Op{}}
		r.set("pseudonymize: [Text, Date]")
		r.Config.Entities[0].Targets["follower"], r.Log = agent.Destination{Target: f}, slog.New(slog.NewTextHandler(&logged, nil))
		if _, err := r.Get("e", []string{"0000000003"}); err == nil || !strings.Contains(err.Error(), "still hold the clear text") {
			r.Errorf("get gives %v", err)
		}
		logons := r.sim.Logons()
		if r.run(agent.SyncRequest{Offline: true}); search() != nil || r.sim.Logons() != logons || f.wholes != 1 || r.status().RejectedValues != 0 {
			r.Errorf("after the rewrite, it is in %q; %+v", search(), r.status())
		}

		// A package that is stuck stays in the spill, and is exported.
		r.Config.Entities[0].Shape.Rename = map[string]string{"none": "x"}
		r.fails("no such column", agent.SyncRequest{Reload: true})
		exported, err := r.Spill(agent.Selection{}, filepath.Join(r.folder, "spill"))
		if err != nil || len(exported) == 0 || search() != nil {
			r.Errorf("with %d packages spilled, it is in %q; %v", len(exported), search(), err)
		}
		r.set("pseudonymize: [Text, Date]", "columns: [Text, ID]")
		got := r.run(agent.SyncRequest{Reload: true}).Rows
		if want := pseudonym("  leading blanks"); got[2][0] != want || search() != nil {
			r.Errorf("row %q, want %s; it is in %q", got[2], want, search())
		}
	})
}

// unpacked returns the packages and the rows of a state file, as text.
func unpacked(t *testing.T, file []byte) (text []byte) {
	path := filepath.Join(t.TempDir(), "copy")
	fixture.Check(t, os.WriteFile(path, file, 0o600))
	store, err := kv.Open(path, kv.Options{ReadOnly: true})
	fixture.Check(t, err)
	defer store.Close()
	spilled, err := store.Spilled()
	for _, s := range spilled {
		data, _ := store.Package(s)
		text = append(text, data...)
	}
	fixture.Check(t, errors.Join(err, store.View(func(v *kv.View) error {
		for _, key := range []string{"0000000001", "0000000002", "0000000003"} {
			b, err := v.Get([]byte(key))
			for i := 0; b != nil && i < len(b.Schema.Columns); i++ {
				cell, _ := b.Spelt(0, i)
				text = append(text, cell...)
			}
			fixture.Check(t, err)
		}
		return nil
	})))
	return text
}

func TestAColumnThatIsLeftOutLaterLeavesTheDisk(t *testing.T) {
	r := newRig(t, allTypes, sapsim.Switches{})
	r.sync()
	r.set("exclude: [Text, Date]")
	r.run()
	state, err := os.ReadFile(r.statePath())
	if fixture.Check(t, err); r.status().RejectedValues != 0 || bytes.Contains(append(state, unpacked(t, state)...), []byte("leading blanks")) {
		t.Errorf("it is still there: %+v", r.status())
	}
}

func (r *rig) staged() readback.Table {
	return readback.File(r.T, filepath.Join(r.folder, "out", "e_DELETED_DATA.parquet"))
}

func firstCells(rows [][]string) (cells []string) {
	for _, row := range rows {
		cells = append(cells, row[0])
	}
	return cells
}

func TestStagedDeletes(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		if r.run(); len(r.staged().Rows) != 0 || !slices.EqualFunc(r.staged().Columns, []string{"Order", "_DELETED_AT"}, strings.EqualFold) {
			r.Fatalf("at first: %+v", r.staged())
		}
		r.entity.Update("0000000005")
		last := r.cells(nil, "TotalNetAmount")[4][0]
		r.entity.Delete("0000000005")
		r.entity.Delete(r.entity.Insert()...)
		r.run()
		r.drift(func() { r.entity.Delete("0000000009") })
		if v, err := r.verify(agent.VerifyRequest{}); !errors.Is(err, agent.ErrDiffers) || v.Extra != 1 {
			r.Errorf("%+v, %v", v, err)
		}
		rows, staged := r.run(agent.SyncRequest{Reload: true}).Rows, r.staged().Rows
		if !slices.Equal(firstCells(staged), []string{"0000000005", "0000000009", "0000000301"}) || len(rows) != 301 || rows[4][1] != last ||
			rows[0][2] != sapsim.Null || rows[4][2] >= staged[0][1] || r.status().StagedDeletes != 3 {
			r.Fatalf("staged %q; rows %q", staged, rows[:5])
		}
		r.verifies()
		if got := r.round(r.Context(), agent.SyncRequest{Reload: true}); got.Err != nil || len(got.Published) > 0 {
			r.Errorf("a further reconcile: %+v", got)
		}

		upTo, err := time.Parse(time.RFC3339Nano, staged[2][1])
		fixture.Check(r, err)
		if got, err := r.ClearDeleted(r.Context(), "e", upTo); err != nil || got.Cleared != 2 || got.Removed != 2 || len(r.staged().Rows) != 1 {
			r.Errorf("cleared %+v, %v", got, err)
		}
		r.set()
		r.sync()
	}, "deletes: stage", "columns: [SalesOrder, TotalNetAmount]", "rename: {SalesOrder: Order}")
}

// recordings makes the rig replay packages of rows with an id and a note.
func (r *rig) recordings(settings ...string) (add func(rows ...string)) {
	r.connection, r.object = "kind: replay, path: .", "X"
	r.configure("", append(settings, "object: X", "key: Id")...)
	fixture.Check(r, os.Mkdir(filepath.Join(r.folder, "X"), 0o700))
	n := 0
	return func(rows ...string) {
		n++
		envelope := fmt.Sprintf(`{"Attributes":{"message.lastBatch":true,"ABAP":{"Fields":[{"Name":"ID","Kind":"C"},{"Name":"NOTE","Kind":"C"},{"Name":"/1DH/OPERATION","Kind":"C"}]}},"Body":%q}`,
			strings.Join(rows, "\n"))
		fixture.Check(r, os.WriteFile(filepath.Join(r.folder, "X", fmt.Sprint(n, ".json")), []byte(envelope), 0o600))
	}
}

func TestAKeyThatIsMadeAgainIsToldApart(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	add := r.recordings("deletes: stage")
	add("7,a,", "8,a,", "9,a,")
	add("7,b,U", "7,,D", "8,,D", "8,b,U", "9,,D", "9,b,U", "9,c,U", "9,,D", "5,,D")
	rows, staged := r.run().Rows, r.staged().Rows
	if len(staged) != 3 || rows[0][1]+rows[1][1]+rows[2][1] != "bbc" || rows[0][2] >= staged[0][1] || rows[1][2] <= staged[1][1] || rows[2][2] >= staged[2][1] {
		t.Fatalf("rows %q, staged %q", rows, staged)
	}
	r.configure("", "object: X", "key: Id", "deletes: stage", "pseudonymize: Id")
	r.run()
	if got, err := r.ClearDeleted(t.Context(), "e", time.Now().Add(time.Hour)); err != nil || got.Cleared != 3 || !slices.Equal(firstCells(r.run().Rows), []string{pseudonym("8")}) {
		t.Errorf("cleared %+v, %v; rows %q", got, err, r.run().Rows)
	}
}

func TestIgnoredDeletesAndArchivedRows(t *testing.T) {
	for settings, want := range map[string]string{
		"deletes: apply": "4", "deletes: ignore": "124", "archived: ignore": "24", "deletes: ignore, archived: apply": "14", "archived: stage": "24",
	} {
		t.Run(settings, func(t *testing.T) {
			r := newRig(t, orders, sapsim.Switches{})
			add := r.recordings(settings, "filter: Note eq 'in'")
			add("1,in,", "2,in,", "3,in,", "4,in,", "5,out,")
			r.run()
			add("1,,D", "2,,A", "3,out,U")
			for _, req := range []agent.SyncRequest{{}, {Reload: true}} {
				if got := strings.Join(firstCells(r.run(req).Rows), ""); got != want {
					t.Errorf("rows %s, want %s", got, want)
				}
			}
			r.verifies()
		})
	}
}

func TestAReconcileTellsARowThatLeftTheFilterFromADeletedOne(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		before := r.run().Rows
		r.drift(func() {
			r.entity.Delete(before[0][0])
			for _, row := range before[1:] {
				r.entity.Update(row[0])
			}
		})
		open := r.cells(func(cell func(string) string) bool { return cell("OverallSDProcessStatus") == "A" }, "SalesOrder")
		r.same(slices.SortedFunc(slices.Values(append(open, before[0])), slices.Compare), r.run(agent.SyncRequest{Reload: true, AllowMassDelete: true}).Rows)
	}, "deletes: ignore", "filter: OverallSDProcessStatus eq 'A'", "columns: SalesOrder")
}
