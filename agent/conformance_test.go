package agent_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
)

// routes are both sources under each switch of the simulator, but for those
// that have a test of their own because their result differs.
func routes() map[string]route {
	all := map[string]route{
		"pipeline":                         {},
		"pipeline, slow, with one session": {switches: sapsim.Switches{PreparePolls: 25, SessionLimit: 1}},
		"pipeline, slow":                   {switches: sapsim.Switches{PreparePolls: 14, IdleLastBatch: true}},
		"odata":                            {overOData: true},
	}
	for name, switches := range map[string]sapsim.ODataSwitches{
		"slow":                  {SlowFirstReply: 30 * time.Millisecond},
		"no link, same rows":    {NoDeltaLink: true, RepeatGivesSameRows: true},
		"no link, token moves":  {NoDeltaLink: true, EmptyDeltaAdvancesToken: true},
		"no link, rows and all": {NoDeltaLink: true, RepeatGivesSameRows: true, EmptyDeltaAdvancesToken: true},
		"expired as 404":        {ExpiredStatus: http.StatusNotFound},
		"expired as 410":        {ExpiredStatus: http.StatusGone},
		"expired as 500":        {ExpiredStatus: http.StatusInternalServerError},
	} {
		all["odata, "+name] = route{overOData: true, odata: switches}
	}
	apart := []string{"NeverQuiet", "NeverEmpty", "IgnoreWireformat", "NoEngine", "NumberedTables", "IgnoresTracking", "InactiveService", "StampsAsDecimal"}
	each := func(prefix string, switches reflect.Type, on func(*route) reflect.Value) {
		for field := range switches.Fields() {
			if via := (route{overOData: prefix == "odata"}); field.Type.Kind() == reflect.Bool && !slices.Contains(apart, field.Name) {
				on(&via).Elem().FieldByIndex(field.Index).SetBool(true)
				all[prefix+", "+field.Name] = via
			}
		}
	}
	each("pipeline", reflect.TypeFor[sapsim.Switches](), func(via *route) reflect.Value { return reflect.ValueOf(&via.switches) })
	each("odata", reflect.TypeFor[sapsim.ODataSwitches](), func(via *route) reflect.Value { return reflect.ValueOf(&via.odata) })
	return all
}

func (r *rig) overOData() bool { return strings.Contains(r.connection, "odata") }

// breakOff makes SAP send changes, or the start of a load, that never arrive.
func (r *rig) breakOff() {
	r.Helper()
	r.entity.Churn(60)
	if r.overOData() {
		r.sim.FailPage(1, sapsim.CutOff)
	} else {
		r.sim.DropNextPackage()
	}
	r.fails("")
	r.sim.ReleaseStale()
}

func (r *rig) expire() {
	if r.overOData() {
		r.entity.ExpireTokens()
	} else {
		r.sim.Expire(r.sim.Subscriptions()[0].Name)
	}
}

func TestSourceConformance(t *testing.T) {
	for name, via := range routes() {
		t.Run(name, func(t *testing.T) {
			r := via.rig(t, allTypes, "package_rows: 10")
			if got := r.sync(); got.RejectedValues != 2 || got.State != agent.Replicating {
				t.Errorf("after the load: %+v", got.Status)
			}
			reads := r.sim.FullReads()
			for range 2 {
				r.entity.Churn(25)
				r.entity.Archive("0000000020")
				r.entity.Delete(r.entity.Insert()...)
				r.sync()
				if got := r.sync(); len(got.Published) > 0 {
					t.Errorf("a round with no changes: %+v", got)
				}
			}
			if r.sim.FullReads() != reads {
				t.Errorf("changes cost %d full reads", r.sim.FullReads()-reads)
			}
			r.breakOff()
			r.entity.Churn(5)
			r.sync()
			r.expire()
			r.entity.Churn(5)
			r.sync()
			r.entity.Churn(5)
			if r.sync(); r.sync().FullRead {
				t.Error("the full reads do not end")
			}
			r.leaves(1, 0)
			r.drop(agent.DropRequest{Entity: "e"}, 1)
			r.leaves(0, 0)
		})
		t.Run(name+", initial", func(t *testing.T) {
			r := via.rig(t, allTypes, "load: initial")
			r.sync()
			logons := r.sim.Logons()
			if got := r.sync(); got.State != agent.Completed || r.sim.Logons() != logons || r.sim.FullReads() != 1 {
				t.Errorf("state %s after %d full reads and %d more logons", got.State, r.sim.FullReads(), r.sim.Logons()-logons)
			}
			r.leaves(0, 0)
		})
	}
}

func TestEverySourceGivesTheSameParquet(t *testing.T) {
	for _, entity := range []string{allTypes, orders, "I_SalesOrderItem", "ZI_Wide", "ZI_Empty"} {
		t.Run(entity, func(t *testing.T) {
			t.Parallel()
			var first readback.Table
			for i, via := range []route{{}, {overOData: true}, {overOData: true, gateway: true}} {
				r := via.start(t, entity, "load: initial")
				r.sync()
				got := readback.File(t, r.snapshot())
				if i == 0 {
					first = got
				}
				if diff := cmp.Diff(first.Rows, got.Rows); diff != "" || !strings.EqualFold(first.File.Schema().String(), got.File.Schema().String()) {
					t.Errorf("%s differs from the pipeline's:\n%.2000s\n%v\n%v", r.object, diff, first.File.Schema(), got.File.Schema())
				}
			}
		})
	}
}

func TestCompareFindsEveryChangeWithNoSubscription(t *testing.T) {
	for name, via := range map[string]route{
		"pipeline": {}, "odp": {overOData: true}, "gateway": {overOData: true, gateway: true},
		"paged gateway": {overOData: true, gateway: true, odata: sapsim.ODataSwitches{GatewayPaging: true}},
	} {
		t.Run(name, func(t *testing.T) {
			r := via.rig(t, "ZI_NoDelta")
			if !r.overOData() {
				r.fails("pipeline engine says")
			} else {
				r.fails("set `capture: compare`")
			}
			r.set("capture: Compare", "reader: pipeline")
			for range 3 {
				if !r.sync().FullRead {
					t.Error("a round read nothing")
				}
				r.entity.Churn(20)
			}
			r.leaves(0, 0)
		})
	}
}

func TestAViewWithNoKey(t *testing.T) {
	onBothSources(t, "ZI_NoKey", func(r *rig) {
		r.set("capture: compare", "reader: pipeline")
		r.fails("or to `none`")
		if r.sim.FullReads() != 0 {
			r.Error("SAP was put to work for nothing")
		}
		r.set("key: none", "package_rows: 7")
		for range 3 {
			fixture.Check(r, r.round(r.Context(), agent.SyncRequest{}).Err)
			got, want := readback.File(r.T, r.snapshot()).Rows, slices.Collect(r.entity.Rows())
			slices.SortFunc(got, slices.Compare)
			slices.SortFunc(want, slices.Compare)
			if diff := cmp.Diff(want, got); diff != "" || len(slices.CompactFunc(want, slices.Equal)) == len(got) {
				r.Fatalf("the rows differ, or none is there twice:\n%s", diff)
			}
			r.entity.Churn(5)
		}
		if _, err := r.Get("e", []string{"1"}); !errors.Is(err, agent.ErrUsage) {
			r.Errorf("get gives %v", err)
		}
		r.leaves(0, 0)
	})
}

func TestAWrongPasswordIsTriedOnceAndNeverShown(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		settings := fmt.Sprintf("object: %s}\n  other: {object: %[1]s, load: initial", r.object)
		for range 3 {
			r.configure("not-this-one", settings)
			_, searchErr := r.Search(r.Context(), "", "*", 1)
			err := r.Sync(r.Context(), agent.SyncRequest{}, func(agent.SyncResult) {})
			if !errors.Is(searchErr, source.ErrLogonRefused) || !errors.Is(err, source.ErrLogonRefused) || strings.Contains(fmt.Sprint(searchErr, err), "not-this-one") || r.sim.RefusedLogons() != 1 {
				r.Fatalf("after %d tries: %v; %v", r.sim.RefusedLogons(), searchErr, err)
			}
		}
		if r.finds("logon failed"); r.sim.RefusedLogons() != 2 {
			r.Errorf("check tried %d times", r.sim.RefusedLogons()-1)
		}
		r.set()
		r.fails("run `spile check --connection sim`")
		r.finds("logon ok")
		r.sync()
	})
}

func TestAnUnreachableSystemIsNoRefusal(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		fixture.Check(r, r.sim.Close())
		for range 2 {
			if got := r.fails("refused"); errors.Is(got.Err, source.ErrLogonRefused) {
				r.Error(got.Err)
			}
		}
		r.finds("logon failed")
	}, "prepare_timeout: 100ms")
}

func TestASpillReplaysWithoutSAP(t *testing.T) {
	onBothSources(t, allTypes, func(r *rig) {
		folder, err := source.RecordingFolder(r.object)
		fixture.Check(r, err)
		folder = r.folder + "/recorded/" + folder
		fixture.Check(r, os.MkdirAll(folder, 0o700))
		r.set("load: initial", "package_rows: 10")
		e, n := &r.Config.Entities[0], 0
		e.Source = recorder{e.Source, func(p source.Package) {
			n++
			fixture.Check(r, source.WriteRecording(fmt.Sprintf("%s/%03d.json", folder, n), p))
		}}
		r.sync()
		fixture.Check(r, errors.Join(os.RemoveAll(r.Config.State), os.Remove(r.snapshot())))
		r.connection = "kind: replay, path: recorded"
		r.configure("", "object: "+r.object)
		r.sync()
	})
}
