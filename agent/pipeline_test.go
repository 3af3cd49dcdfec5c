package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/rfcstandin"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
)

const (
	orders   = "I_SalesOrder"
	allTypes = "ZI_AllTypes"
	reader   = "com.sap.abap.cds.reader.v2"
)

func TestEveryEntityReplicates(t *testing.T) {
	for _, object := range []string{orders, "I_SalesOrderItem", "ZI_Wide"} {
		t.Run(object, func(t *testing.T) {
			r := newRig(t, object, sapsim.Switches{}, "subscriber: warehouse")
			r.sync()
			r.entity.Churn(100)
			r.sync()
			if r.leaves(1, 0); r.sim.Subscriptions()[0].Name != "WAREHOUSE" {
				t.Errorf("subscriptions = %+v", r.sim.Subscriptions())
			}
		})
	}
}

func TestAChangeEndsTheFirstLoad(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sim.MangleNextPackage(func(envelope string) string { r.entity.Churn(30); return envelope })
	if r.sync(); r.sim.FullReads() != 1 {
		t.Errorf("%d full reads, although the load had a definite end", r.sim.FullReads())
	}
}

func TestALoadThatPausesPastTheQuietPeriodIsNotTakenForWhole(t *testing.T) {
	for name, switches := range map[string]sapsim.Switches{
		"goes on":            {IdleLastBatch: true},
		"starts again":       {RestartLoadOnResume: true},
		"goes on, as U":      {LoadRowsAsU: true},
		"starts again, as U": {LoadRowsAsU: true, RestartLoadOnResume: true},
	} {
		t.Run(name, func(t *testing.T) {
			pausing := switches
			pausing.LoadPausePolls = 20
			r := newRig(t, orders, pausing)
			r.sync()
			r.sim.SetSwitches(switches)
			r.entity.Churn(60)
			r.sync()
			r.entity.Churn(60)
			if r.sync().FullRead {
				t.Error("the full reads do not end")
			}
			r.leaves(1, 0)
		})
	}
}

func TestAnEmptyEntityGivesAFileWithNoRows(t *testing.T) {
	for name, switches := range map[string]sapsim.Switches{"usual": {}, "idle": {IdleLastBatch: true}, "close": {EndByPortClose: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "ZI_Empty", switches)
			r.sync()
			key := r.entity.Insert()
			r.sync()
			r.entity.Delete(key...)
			r.sync()
			r.leaves(1, 0)
		})
	}
}

func TestAnEmptyEntityNeedsNoSecondSession(t *testing.T) {
	r := newRig(t, "ZI_Empty", sapsim.Switches{SessionLimit: 1}, "prepare_timeout: 200ms")
	r.sync()
	r.entity.Insert()
	r.sync()
	r.leaves(1, 0)
}

func TestAnUnreleasedEntityMustBeAllowed(t *testing.T) {
	r := newRig(t, "ZI_Unreleased", sapsim.Switches{})
	if got := r.fails("allow_unreleased: true"); got.State != agent.Held {
		t.Errorf("state = %s", got.State)
	}
	r.leaves(0, 0)
	r.set("allow_unreleased: true")
	r.sync()
	for name, switches := range map[string]sapsim.Switches{"refused": {NoViewList: true}, "not callable": {DeniedFunction: "RFC_READ_TABLE"}} {
		t.Run("unless the list is "+name, func(t *testing.T) { newRig(t, "ZI_Unreleased", switches).sync() })
	}
}

func TestSilenceIsNeverTakenForAnEnd(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{PreparePolls: 1 << 30}, "prepare_timeout: 100ms")
	var shown atomic.Bool
	r.Progress = func(p agent.Progress) { shown.CompareAndSwap(false, strings.Contains(p.Doing, "SAP is preparing")) }
	r.fails("raise prepare_timeout")
	if _, err := os.Stat(r.snapshot()); err == nil || !shown.Load() {
		t.Errorf("snapshot: %v; the wait was shown: %v", err, shown.Load())
	}
	r.leaves(1, 0)
	r.sim.SetSwitches(sapsim.Switches{})
	r.configure(sapsim.Password, "object: "+orders)
	r.sync()
	r.leaves(1, 0)
}

func TestASourceThatNeverGoesQuietIsPublished(t *testing.T) {
	for name, switches := range map[string]sapsim.Switches{"never quiet": {NeverQuiet: true}, "never empty": {NeverEmpty: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, orders, switches)
			r.configure(sapsim.Password, "object: "+orders, "quiet_period: 1h", "round_limit: 50ms")
			for range 2 {
				if got := r.round(t.Context(), agent.SyncRequest{}); got.Err != nil || len(got.Published) != 1 {
					t.Fatalf("result = %+v", got)
				}
			}
			r.sim.SetSwitches(sapsim.Switches{})
			r.sync()
			r.leaves(1, 0)
		})
	}
}

func TestTheSnapshotIsWrittenOnlyWhenItMustBe(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{IdleLastBatch: true})
	r.sync()
	before, _ := os.Stat(r.snapshot())
	got := r.sync()
	if after, _ := os.Stat(r.snapshot()); len(got.Published) != 0 || !os.SameFile(before, after) {
		t.Error("an unchanged entity was written again")
	}
	fixture.Check(t, os.Remove(r.snapshot()))
	r.sync()
}

func TestEngineRefusalsAreNamed(t *testing.T) {
	for want, c := range map[string]struct {
		object   string
		switches sapsim.Switches
	}{
		"does not support data extraction": {"ZI_NoExtract", sapsim.Switches{LateErrors: true}},
		"no definition of CDS entity":      {"ZI_Missing", sapsim.Switches{}},
		"Not authorized to use operator":   {orders, sapsim.Switches{DeniedOperator: reader}},
		"may lack the currency shift":      {orders, sapsim.Switches{IgnoreWireformat: true}},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, c.object, c.switches)
			if got := r.fails(want); got.State != agent.Failed || r.sim.RunningGraphs() != 0 {
				t.Errorf("state %s, with %d graphs running", got.State, r.sim.RunningGraphs())
			}
		})
	}
}

func TestEachPackageIsSpilledBeforeTheNextIsAskedFor(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "load: initial")
	var mu sync.Mutex
	var events []string
	note := func(event string) {
		mu.Lock()
		defer mu.Unlock()
		events = append(events, event)
	}
	var watch func(string) string
	watch = func(envelope string) string {
		note("sent")
		r.sim.MangleNextPackage(watch)
		return envelope
	}
	r.sim.MangleNextPackage(watch)
	r.AfterSpill = func(source.Header) { note("spilled") }
	r.sync()
	if want := append(slices.Repeat([]string{"sent", "spilled"}, 8), "spilled"); !slices.Equal(events, want) {
		t.Errorf("events = %v", events)
	}
}

func TestTheDefaultDriverIsSAPsLibrary(t *testing.T) {
	r := newRig(t, allTypes, sapsim.Switches{RawControlChars: true})
	bridge := rfcstandin.StartBridge(t, r.sim, nil)
	params, err := json.Marshal(bridge.Params())
	fixture.Check(t, err)
	library := rfcstandin.Install(t)
	r.connection = fmt.Sprintf("kind: rfc, library: %q, params: %s", library, params)
	r.set()
	r.finds("logon ok", "no S_DHAPEOP ok", "released ok")
	r.sync()
	r.entity.Churn(50)
	r.sync()

	r.connection = fmt.Sprintf("kind: rfc, library: %q, params: {dest: %q}", library, bridge.Dest())
	r.configure("", "object: "+r.object)
	r.sync(agent.SyncRequest{Reload: true})
	r.finds("logon ok", "no S_DHAPEOP unknown")
	r.leaves(1, 0)
}
