package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
)

// untouched fails if anything was read in full or is kept in the simulator.
func (r *rig) untouched() {
	r.Helper()
	if r.leaves(0, 0); r.sim.FullReads() != 0 {
		r.Error("a full read was started")
	}
}

func TestCheck(t *testing.T) {
	pipeline := func(s sapsim.Switches) route { return route{switches: s} }
	for _, c := range []struct {
		via              route
		entity, settings string
		want             string
	}{
		{route{}, orders, "", "logon ok, engine ok, S_RFC ok, S_DHAPEOPR list ok, S_DHAPEOPR read ok, S_DHAPEOPR erase ok, no S_DHAPEOP ok, " +
			"definition ok, extractable ok, released ok, key ok, deletes ok, state ok, target lake ok, disk ok"},
		{pipeline(sapsim.Switches{LateErrors: true, BlankPublished: true}), orders, "", "S_DHAPEOPR read ok, released ok"},
		{pipeline(sapsim.Switches{NoEngine: true}), orders, "", "logon ok, engine failed"},
		{pipeline(sapsim.Switches{DeniedFunction: "DHAPE_GRAPH_VERSION"}), orders, "", "engine unknown, S_RFC ok, key ok"},
		{pipeline(sapsim.Switches{DeniedFunction: "DHAPE_GRAPH_ROUNDTRIP"}), orders, "", "engine ok, S_RFC failed"},
		{pipeline(sapsim.Switches{DeniedFunction: "AUTHORITY_CHECK"}), orders, "", "no S_DHAPEOP unknown, key ok"},
		{pipeline(sapsim.Switches{DeniedFunction: "RFC_SYSTEM_INFO"}), orders, "", "logon ok, key ok"},
		{pipeline(sapsim.Switches{DeniedOperator: reader, LateErrors: true}), orders, "", "S_DHAPEOPR read failed, S_DHAPEOPR erase ok"},
		{pipeline(sapsim.Switches{DeniedOperator: "com.sap.abap.subscr.eraser.v1"}), orders, "", "S_DHAPEOPR erase failed"},
		{pipeline(sapsim.Switches{DeniedOperator: "com.sap.abap.subscr.reader.v1"}), orders, "", "S_DHAPEOPR list failed"},
		{pipeline(sapsim.Switches{GrantsAllOperators: true}), orders, "", "no S_DHAPEOP failed"},
		{pipeline(sapsim.Switches{GrantsAllOperators: true, AuthorityCheckNeedsFields: true}), orders, "", "no S_DHAPEOP unknown"},
		{pipeline(sapsim.Switches{DeniedEntity: orders}), orders, "", "definition failed"},
		{pipeline(sapsim.Switches{NoViewList: true, BlankPublished: true}), orders, "", "extractable unknown, released unknown, deletes unknown"},
		{route{}, "ZI_NoExtract", "", "extractable failed, deletes unknown"},
		{route{}, "ZI_Unreleased", "", "released failed"},
		{route{}, "ZI_Unreleased", "allow_unreleased: true", "released ok"},
		{route{}, "ZI_NoDelta", "", "deletes failed"},
		{route{}, "ZI_NoKey", "capture: compare, reader: pipeline", "key failed, deletes ok"},
		{route{}, "ZI_NoKey", "key: none", "key ok, deletes ok"},
		{route{}, orders, "key: Nothing", "key failed"},
		{route{overOData: true}, orders, "", "logon ok, service ok, extractable ok, released unknown, key ok, deletes unknown, subscription ok"},
		{route{overOData: true}, "ZI_NoKey", "capture: compare", "key failed"},
		{route{overOData: true, gateway: true}, orders, "", "deletes failed"},
		{route{overOData: true, gateway: true}, orders, "capture: compare", "deletes ok"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := c.via.rig(t, c.entity, c.settings)
			r.finds(strings.Split(c.want, ", ")...)
			if r.sim.ReleaseStale(); !strings.Contains(c.want, "S_RFC failed") {
				r.untouched()
			}
		})
	}
}

func TestCheckLooksAtThisHost(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "subscriber: WH")
	r.sim.AddForeignSubscription("WH", orders)
	r.finds("subscription failed")
	r.set()
	r.sync()
	r.finds("state ok")
	fixture.Check(t, os.WriteFile(r.snapshot(), []byte("somebody else's file"), 0o600))
	r.set("time_as: micros")
	r.finds("state failed", "target lake failed")
}

func TestBrowsing(t *testing.T) {
	for name, via := range map[string]route{
		"pipeline": {}, "odata": {overOData: true}, "gateway": {overOData: true, gateway: true},
		"pipeline, otherwise": {switches: sapsim.Switches{WrappedDefinition: true, IgnoresSearch: true, PreviewAsArrays: true, ClientInDefinition: true}},
	} {
		t.Run(name, func(t *testing.T) {
			r := via.rig(t, "I_SalesOrderItem")
			for _, pattern := range []string{"orderitem", "*ORDERITEM%"} {
				found, err := r.Search(t.Context(), "", pattern, 10)
				fixture.Check(t, err)
				if !slices.ContainsFunc(found, func(o source.Object) bool { return strings.EqualFold(o.Name, r.object) && o.Text != "" }) || len(found) > 2 {
					t.Errorf("%s finds %+v", pattern, found)
				}
			}
			if found, err := r.Search(t.Context(), "SIM", "*", 3); len(found) != 3 {
				t.Errorf("found %+v, %v", found, err)
			}

			columns, err := r.Describe(t.Context(), agent.Place{Object: r.object})
			fixture.Check(t, err)
			want := agent.Column{Name: "NetAmount", SourceType: "CURR(15,2)", ParquetType: "DECIMAL(18,3)", Amount: "shifted", Unit: "TransactionCurrency"}
			if r.overOData() {
				want.SourceType, want.Amount = "Edm.Decimal(18,3)", "as sent"
			}
			got := columns[9]
			if want.Text = got.Text; len(columns) != len(r.entity.Columns()) || !columns[1].Key || got.Text == "" ||
				!strings.EqualFold(got.Name+got.Unit, want.Name+want.Unit) || got.SourceType != want.SourceType || got.ParquetType != want.ParquetType || got.Amount != want.Amount {
				t.Errorf("columns = %+v", columns)
			}

			_, rows, err := r.Preview(t.Context(), agent.Place{Object: "e"}, 4)
			fixture.Check(t, err)
			all := slices.Collect(r.entity.Rows())
			for _, row := range rows {
				if !slices.ContainsFunc(all, func(cells []string) bool {
					return cells[0] == *row[0].Text && cells[1] == *row[1].Text && cells[4] == *row[4].Text && cells[11] == *row[11].Text
				}) {
					t.Errorf("the entity has no row %+v", row)
				}
			}
			if r.untouched(); len(rows) != 4 {
				t.Errorf("%d rows", len(rows))
			}
		})
	}
}

func TestAnEmptyEntityHasAnEmptyPreview(t *testing.T) {
	onBothSources(t, "ZI_Empty", func(r *rig) {
		if columns, rows, err := r.Preview(r.Context(), agent.Place{Object: "e"}, 4); err != nil || len(rows) != 0 || len(columns) != 8 {
			r.Errorf("%d columns, %d rows, %v", len(columns), len(rows), err)
		}
	})
}

func TestSearchingOneServiceNeedsNoCatalogue(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{NoCatalog: true})
	if _, err := r.Search(t.Context(), "", "order", 5); err == nil || !strings.Contains(err.Error(), "search one service") {
		t.Errorf("error = %v", err)
	}
	service, _, _ := strings.Cut(r.object, "/")
	if found, err := r.Search(t.Context(), "", service+"/*", 5); len(found) != 1 || found[0].Name != r.object || found[0].Note != "tracks changes" {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestCopyLeavesOnlyItsFile(t *testing.T) {
	for _, entity := range []string{allTypes, "ZI_NoKey", "ZI_Empty"} {
		t.Run(entity, func(t *testing.T) {
			onBothSources(t, entity, func(r *rig) {
				folder := filepath.Join(r.folder, "new")
				req := agent.CopyRequest{Place: agent.Place{Object: r.object}, To: agent.ExportRequest{Path: filepath.Join(folder, "x.parquet")}}
				if entity == allTypes {
					r.sim.FailPage(0, sapsim.CutOff)
					r.sim.MangleNextPackage(func(envelope string) string { return envelope[:100] })
					if _, err := r.Copy(r.Context(), req); err == nil || strings.Contains(err.Error(), "reload") {
						r.Errorf("error = %v", err)
					}
				}
				result, err := r.Copy(r.Context(), req)
				fixture.Check(r, err)
				got, want := readback.File(r.T, req.To.Path).Rows, slices.Collect(r.entity.Rows())
				slices.SortFunc(got, slices.Compare)
				slices.SortFunc(want, slices.Compare)
				left, _ := os.ReadDir(folder)
				if r.leaves(0, 0); !slices.EqualFunc(got, want, slices.Equal) || len(left) != 1 || result.Rows != int64(len(want)) {
					r.Errorf("%+v, with %d rows, leaves %v", result, len(got), left)
				}
			})
		})
	}
}

func (r *rig) subscriptions() (all []agent.Subscription, ownerships string) {
	r.Helper()
	all, err := r.Subscriptions(r.Context(), "")
	fixture.Check(r, err)
	var list []string
	for _, s := range all {
		list = append(list, strings.TrimSpace(s.Entity+" "+string(s.Ownership)))
	}
	return all, strings.Join(list, ", ")
}

func TestDrop(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		r.sync()
		all, got := r.subscriptions()
		if _, err := r.Drop(r.Context(), agent.DropRequest{ID: all[0].ID}); got != "e in use" || !errors.Is(err, agent.ErrUsage) {
			r.Errorf("%s; dropping it by id gives %v", got, err)
		}
		r.drop(agent.DropRequest{Entity: "e", DryRun: true}, 1)
		r.entity.Churn(10)
		r.sync()
		r.drop(agent.DropRequest{Entity: "e"}, 1)
		logons := r.sim.Logons()
		if got := r.sync(); got.State != agent.Dropped || r.sim.Logons() != logons {
			r.Errorf("after the drop: %+v", got)
		}
		r.leaves(0, 0)
		r.finds("state failed")
		r.entity.Churn(10)
		r.sync(agent.SyncRequest{Reload: true})

		r.drop(agent.DropRequest{Entity: "e", Purge: true}, 1)
		state, err := os.ReadFile(filepath.Join(r.Config.State, "e.db"))
		if got := r.round(r.Context(), agent.SyncRequest{}); got.State != agent.Dropped || got.Rows != 0 || err != nil || strings.Contains(string(state), "SalesOrderType") {
			r.Errorf("after the purge: %+v, %v", got, err)
		}
		r.leaves(0, 0)
		r.sync(agent.SyncRequest{Reload: true})
	})
}

func TestDropByIDWhereTheEntityIsGone(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		if !r.overOData() {
			r.set("subscriber: WH")
		}
		r.sync()
		r.Config.Entities = nil
		all, got := r.subscriptions()
		if got != "e not needed" {
			r.Fatal(got)
		}
		r.drop(agent.DropRequest{ID: all[0].ID}, 1)
		r.leaves(0, 0)
	})
}

func TestDropNeverTouchesAnotherToolsSubscription(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "subscriber: WH")
	r.sim.AddForeignSubscription("WH", orders)
	r.fails("--adopt")
	r.elsewhere("object: " + orders).sync()
	all, got := r.subscriptions()
	if _, err := r.Drop(t.Context(), agent.DropRequest{ID: all[0].ID}); got != "not spile's, unclaimed" || err == nil || !strings.Contains(err.Error(), "left alone") {
		t.Errorf("%s: %v", got, err)
	}
	r.drop(agent.DropRequest{Entity: "e"}, 0)
	r.leaves(2, 0)
	r.drop(agent.DropRequest{ID: all[1].ID}, 1)
	r.leaves(1, 0)
}

func TestADropThatSAPRefusesCanBeRepeated(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sync()
	r.loseReply()
	if _, err := r.Drop(t.Context(), agent.DropRequest{Entity: "e", Purge: true}); err == nil || !strings.Contains(err.Error(), "is still there") {
		t.Errorf("error = %v", err)
	}
	r.sim.ReleaseStale()
	r.drop(agent.DropRequest{Entity: "e"}, 1)
	r.leaves(0, 0)
}
