package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/replay"
)

// loseReply runs a round in which changes are handed over and never arrive.
func (r *rig) loseReply() {
	r.Helper()
	r.entity.Churn(60)
	r.sim.DropNextPackage()
	if got := r.round(r.Context(), agent.SyncRequest{}); got.Err == nil {
		r.Fatal("a lost reply went unnoticed")
	}
}

func TestALostReplyHeals(t *testing.T) {
	for name, switches := range map[string]sapsim.Switches{"usual": {}, "late errors": {LateErrors: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, orders, switches, "subscriber: WAREHOUSE")
			r.sync()
			r.loseReply()
			r.sync()
			r.leaves(2, 1)
			if got := r.status().UnneededSubscriptions; !slices.Equal(got, []string{"WAREHOUSE"}) {
				t.Errorf("status shows %v as not needed", got)
			}
			r.sim.ReleaseStale()
			r.entity.Churn(10)
			if got := r.sync().UnneededSubscriptions; len(got) > 0 {
				t.Errorf("status shows %v as not needed", got)
			}
			r.leaves(1, 0)
		})
	}
}

func TestALostReplyHealsOnItsOwnSubscription(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sync()
	before := r.sim.Subscriptions()
	r.loseReply()
	r.sim.ReleaseStale()
	if got := r.sync(); !got.FullRead || !slices.Equal(before, r.sim.Subscriptions()) {
		t.Errorf("full read = %v, subscriptions = %+v", got.FullRead, r.sim.Subscriptions())
	}
}

func TestABrokenFirstLoadIsNeverServed(t *testing.T) {
	for _, load := range []string{"initial", "initial_and_delta"} {
		t.Run(load, func(t *testing.T) {
			r := newRig(t, orders, sapsim.Switches{}, "load: "+load)
			r.sim.MangleNextPackage(func(envelope string) string { r.sim.DropNextPackage(); return envelope })
			r.fails("")
			if _, err := r.Export(t.Context(), agent.ExportRequest{Entity: "e", Path: r.snapshot()}); err == nil || !strings.Contains(err.Error(), "first load has not ended") {
				t.Errorf("export gives %v", err)
			}
			r.sync()
		})
	}
}

func TestTwoStaleSubscriptionsHoldTheEntityUntilSAPLetsGo(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	for range 2 {
		r.sync()
		r.loseReply()
	}
	if got := r.fails("has not let go"); got.State != agent.Held {
		t.Errorf("state = %s", got.State)
	}
	r.leaves(2, 2)
	r.sim.ReleaseStale()
	r.sync()
	r.leaves(1, 0)
}

func TestAnExpiredSubscriptionHeals(t *testing.T) {
	for name, switches := range map[string]sapsim.Switches{"usual": {}, "silent list": {SilentEmptyListing: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, orders, switches)
			r.sync()
			r.sim.Expire(r.sim.Subscriptions()[0].Name)
			r.entity.Churn(60)
			r.sync()
			r.leaves(1, 0)
		})
	}
}

func TestABadPackageStaysInTheSpillAndLosesNothing(t *testing.T) {
	for want, mangle := range map[string]func(string) string{
		"cut off":           func(e string) string { return e[:len(e)/2] },
		"cells":             func(e string) string { return strings.Replace(e, `,U\n`, `,extra,U\n`, 1) },
		"unknown operation": func(e string) string { return strings.Replace(e, `,U\n`, `,Z\n`, 1) },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, orders, sapsim.Switches{})
			r.sync()
			before := slices.Collect(r.entity.Rows())
			r.entity.Churn(100)
			r.sim.MangleNextPackage(mangle)
			// The engine's portion is drained into the spill, so there is no gap.
			for range 2 {
				if got := r.fails(want); got.SpilledPackages != 3 || got.FullReadOwed != nil {
					t.Fatalf("status = %+v", got.Status)
				}
			}
			r.matches(before)
			r.leaves(1, 0)
			if got := r.sync(agent.SyncRequest{Reload: true}); got.SetAsidePackages != 3 {
				t.Errorf("status = %+v", got.Status)
			}
			if got := r.sync(); got.FullRead {
				t.Error("the round after a reload read everything again")
			}
		})
	}
}

func TestASignalStopsAtAnEmptyPoll(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{BareEnvelopes: true})
	r.sync()
	r.configure(sapsim.Password, "object: "+orders, "quiet_period: 1h")
	r.entity.Churn(200)
	ctx, cancel := context.WithCancel(t.Context())
	r.AfterSpill = func(source.Header) { cancel() }
	if got := r.round(ctx, agent.SyncRequest{}); got.Err != nil || got.FullReadOwed != nil {
		t.Errorf("result = %+v", got)
	}
	r.matches(slices.Collect(r.entity.Rows()))
	r.leaves(1, 0)
}

func TestASignalDuringTheFirstLoadStopsTheGraph(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	ctx, cancel := context.WithCancel(t.Context())
	r.AfterSpill = func(source.Header) { cancel() }
	if got := r.round(ctx, agent.SyncRequest{}); !errors.Is(got.Err, context.Canceled) {
		t.Errorf("error = %v", got.Err)
	}
	r.leaves(1, 0)
	r.sync()
	r.leaves(1, 0)
}

func TestAFullReadThatLacksManyRowsIsHeld(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "load: initial")
	r.sync()
	before := slices.Collect(r.entity.Rows())
	for i := range 101 {
		r.entity.Delete(fmt.Sprintf("%010d", i+1))
	}
	r.fails("would remove 101 of 300 rows", agent.SyncRequest{Reload: true})
	if got := r.fails("--allow-mass-delete"); got.State != agent.Held || !errors.Is(got.Err, agent.ErrHeld) {
		t.Errorf("result = %+v", got)
	}
	r.matches(before)
	r.sync(agent.SyncRequest{AllowMassDelete: true})
}

func TestStateIsBoundToItsConfiguration(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "key: [SalesOrganization]")
	r.fails("(SalesOrganization) is not unique")
	r.configure(sapsim.Password, "object: "+orders)
	r.sync()
	r.configure(sapsim.Password, "object: i_salesorder", "key: salesorder")
	r.sync()

	r.entity.Churn(10)
	r.configure(sapsim.Password, "object: "+orders, "key: [SalesOrder, SalesOrderType]")
	r.fails("does not belong")
	r.configure(sapsim.Password, "object: ZI_Wide")
	r.fails(`object was "I_SALESORDER" and is now "ZI_WIDE"`)
	r.entity = r.sim.Entity("ZI_Wide")
	r.sync(agent.SyncRequest{Reload: true, AllowMassDelete: true})
	r.leaves(1, 0)
}

func TestFreshStateAdoptsASubscriptionOnlyWhenTold(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "subscriber: WAREHOUSE")
	r.sync()
	before := r.sim.Subscriptions()
	fixture.Check(t, os.RemoveAll(r.Config.State))
	r.entity.Churn(20)
	r.fails("--adopt")
	r.fails("--adopt")
	if r.sync(agent.SyncRequest{Adopt: true}); !slices.Equal(before, r.sim.Subscriptions()) {
		t.Errorf("subscriptions = %+v", r.sim.Subscriptions())
	}
}

// elsewhere is another installation that reads the same system.
func (r *rig) elsewhere(settings ...string) *rig {
	other := &rig{T: r.T, sim: r.sim, entity: r.entity, folder: r.TempDir(), connection: r.connection, object: r.object}
	other.configure(sapsim.Password, settings...)
	return other
}

func TestAnotherStatesSubscriptionOfTheSameNameIsLeftAlone(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"ours expired": func(r *rig) {
			r.sync()
			r.sim.Expire("WH")
		},
		"ours was refused": func(r *rig) {
			r.sim.SetSwitches(sapsim.Switches{DeniedOperator: reader})
			r.fails("Not authorized")
			r.sim.SetSwitches(sapsim.Switches{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, orders, sapsim.Switches{}, "subscriber: WH")
			before(r)
			other := r.elsewhere("object: "+orders, "subscriber: WH")
			other.sync()
			r.entity.Churn(30)
			r.fails("--adopt")
			if other.sync().FullRead {
				t.Error("the other state's subscription was disturbed")
			}
		})
	}
}

func TestAReloadInAnotherSystemTakesNoSubscriptionThere(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "subscriber: WH")
	r.sync()
	sim, err := sapsim.Start(sapsim.Options{Seed: 3, Rows: 300})
	fixture.Check(t, err)
	defer sim.Close()
	r.sim, r.entity, r.connection = sim, sim.Entity(orders), builtinConnection(sim)
	other := r.elsewhere("object: "+orders, "subscriber: WH")
	other.sync()
	r.entity.Churn(30)
	r.configure(sapsim.Password, "object: "+orders, "subscriber: WH")
	r.fails("system was")
	r.fails("--adopt", agent.SyncRequest{Reload: true})
	other.sync()
}

func TestARefusalIsNoGapAndRecoverDoesNotHideIt(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sync()
	r.sim.SetSwitches(sapsim.Switches{DeniedOperator: reader, LateErrors: true})
	r.fails("Not authorized")
	if got := r.round(t.Context(), agent.SyncRequest{Offline: true}); got.Err != nil || got.State != agent.Failed {
		t.Errorf("after recover: %+v", got)
	}
	r.sim.SetSwitches(sapsim.Switches{})
	if r.sync().FullRead {
		t.Error("a refusal cost a full read")
	}
}

func TestStaleOneOffReadsDoNotPileUp(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "load: initial")
	for range 2 {
		r.loseReply()
	}
	r.fails("has not let go")
	r.sim.ReleaseStale()
	r.sync()
	r.leaves(0, 0)
}

func TestAnEntityCanMoveFromRecordingsToASystem(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	folder := filepath.Join(r.folder, orders)
	fixture.Check(t, os.Mkdir(folder, 0o700))
	for i, p := range slices.Collect(r.entity.Load(200, false)) {
		fixture.Check(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".json")), p.Envelope, 0o600))
	}
	e := &r.Config.Entities[0]
	live := e.Source
	recorded, err := replay.Connection{Path: r.folder}.Source(e.Settings)
	fixture.Check(t, err)
	e.Source = recorded
	r.sync()

	e.Source = live
	r.fails("does not belong")
	r.sync(agent.SyncRequest{Reload: true})
	r.entity.Churn(10)
	r.sync()
}
