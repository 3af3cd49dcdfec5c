package agent_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

const week = 168 * time.Hour

// threeChanges deletes order 7, changes order 8 and makes order 301.
func (r *rig) threeChanges() {
	r.entity.Delete("0000000007")
	r.entity.Update("0000000008")
	r.entity.Insert()
}

func TestAReconcileHandsOnOnlyWhatDiffers(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		f := &follower{changes: map[string]record.Op{}}
		r.Config.Entities[0].Targets["follower"] = agent.Destination{Target: f}
		before := r.sync()
		if got := r.sync(agent.SyncRequest{Reload: true}); !got.FullRead || *got.Position != *before.Position || slices.Contains(got.Published, "lake") {
			r.Errorf("with no differences: %+v", got)
		}
		r.drift(r.threeChanges)
		r.pass(week - time.Minute)
		if got := r.round(r.Context(), agent.SyncRequest{}); got.FullRead || got.ReconcileDue {
			r.Errorf("before its time: %+v", got)
		}
		if r.pass(time.Minute); !r.status().ReconcileDue {
			r.Error("it does not show as due")
		}
		subscriptions := r.sim.Subscriptions()
		got, want := r.sync(), map[string]record.Op{"0000000007": record.Delete, "0000000008": record.Update, "0000000301": record.Insert}
		if got.Counts != (kv.Counts{Inserted: 1, Updated: 1, Deleted: 1}) || got.ReconcileDue || f.wholes != 1 || !maps.Equal(f.changes, want) {
			r.Errorf("%+v; the follower got %d whole tables and %v", got, f.wholes, f.changes)
		}
		r.entity.Churn(10)
		if r.sync().FullRead || !slices.Equal(subscriptions, r.sim.Subscriptions()) {
			r.Error("the position was not kept")
		}
		r.set("reconcile: OFF")
		if r.pass(10 * week); r.sync().FullRead {
			r.Error("it is not off")
		}
	})
}

func TestAnUnchangedComparisonPublishesNothing(t *testing.T) {
	onBothSources(t, allTypes, func(r *rig) {
		r.sync()
		if got := r.sync(); !got.FullRead || len(got.Published) > 0 {
			r.Errorf("result = %+v", got)
		}
	}, "capture: compare", "reader: pipeline")
}

func TestATransportThatChangesColumns(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*sapsim.Entity)
		held   string
	}{
		"added":   {change: func(e *sapsim.Entity) { e.AddColumn(5, "Region") }},
		"dropped": {change: func(e *sapsim.Entity) { e.DropColumn("SalesGroup") }},
		"moved":   {change: func(e *sapsim.Entity) { e.MoveColumn("SoldToParty", 1); e.Churn(1) }},
		"widened": {change: func(e *sapsim.Entity) { e.WidenColumn("SoldToParty"); e.WidenColumn("TotalNetAmount") }},
		"retyped": {func(e *sapsim.Entity) { e.RetypeColumn("SalesGroup") }, "is now date"},
		"new key": {func(e *sapsim.Entity) { e.AddKeyColumn("Version") }, "the key was"},
	} {
		for _, churn := range []int{0, 30} {
			t.Run(fmt.Sprint(name, churn), func(t *testing.T) {
				onBothSources(t, orders, func(r *rig) {
					r.sync()
					before := readback.File(r.T, r.snapshot())
					c.change(r.entity)
					if r.entity.Churn(churn); c.held == "" {
						if got := r.sync(); !r.overOData() && got.FullRead != (name == "added" || name == "dropped") {
							r.Errorf("result = %+v", got)
						}
					} else {
						for range 2 {
							got := r.fails(c.held)
							if got.State != agent.Held || got.SpilledPackages == 0 || !strings.Contains(*got.Error, "`spile reload e`") {
								r.Errorf("result = %+v: %s", got, *got.Error)
							}
						}
						if after := readback.File(r.T, r.snapshot()); !slices.EqualFunc(before.Rows, after.Rows, slices.Equal) {
							r.Error("the snapshot has changed")
						}
						r.sync(agent.SyncRequest{Reload: true})
					}
					r.entity.Churn(30)
					r.sync()
				})
			})
		}
	}
}

func TestLoadDeltaNeverBringsInRowsThatDidNotChange(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		keys := func(req agent.SyncRequest) (keys []string) {
			fixture.Check(r, r.round(r.Context(), req).Err)
			all := slices.Collect(r.entity.Rows())
			for _, row := range readback.File(r.T, r.snapshot()).Rows {
				if keys = append(keys, row[0]); !slices.ContainsFunc(all, func(want []string) bool { return slices.Equal(want, row) }) {
					r.Errorf("the source has no row %q", row)
				}
			}
			return keys
		}
		if got := keys(agent.SyncRequest{}); got != nil || !r.overOData() && r.sim.FullReads() > 0 {
			r.Errorf("it starts with %v, after %d full reads", got, r.sim.FullReads())
		}
		r.threeChanges()
		if got := keys(agent.SyncRequest{}); !slices.Equal(got, []string{"0000000008", "0000000301"}) {
			r.Errorf("keys = %v", got)
		}
		backup := r.backup(false)
		r.entity.Insert()
		r.entity.AddColumn(3, "Region")
		keys(agent.SyncRequest{})
		r.entity.Insert()
		if got := keys(agent.SyncRequest{Reload: true}); len(got) != 4 {
			r.Errorf("after a transport and a reload: %v", got)
		}
		r.restore(backup, false)
		r.fails("the targets would lose")
		keys(agent.SyncRequest{AllowMassDelete: true})
		r.entity.Delete("0000000302")
		r.entity.Delete("0000000303")
		r.expire()
		r.entity.Update("0000000008")
		r.entity.Delete("0000000301")
		for _, req := range []agent.SyncRequest{{}, {Reload: true}} {
			if got := keys(req); !slices.Equal(got, []string{"0000000008"}) {
				r.Errorf("after a reconcile: %v", got)
			}
		}
		if v, err := r.verify(agent.VerifyRequest{}); err != nil || v.Compared != 1 {
			r.Errorf("%+v, %v", v, err)
		}
		r.set()
		r.fails(`load was "delta"`)
		r.sync(agent.SyncRequest{Reload: true})
	}, "load: delta")
}

func TestAReconcileThatTheSourceFailsBacksOffAndThenHolds(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.sync()
	r.expire()
	fail := func(want string) agent.SyncResult {
		t.Helper()
		r.sim.FailPage(1, sapsim.HTMLError)
		return r.fails(want)
	}
	fail("HTTP 500")
	fail("HTTP 500")
	reads := r.sim.FullReads()
	r.fails("none starts before")
	r.finds("state failed")
	r.pass(16 * time.Minute)
	if got := fail("failed 3 full reads in a row"); got.State != agent.Held {
		t.Errorf("state = %s", got.State)
	}
	r.pass(week)
	if r.fails("spile reload e"); r.sim.FullReads() != reads+1 {
		t.Errorf("%d more full reads", r.sim.FullReads()-reads)
	}
	r.sync(agent.SyncRequest{Reload: true})
}

func TestALongReadStartsUnaskedOnlyInsideAWindow(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	slowly := func(req agent.SyncRequest) {
		r.sim.OnPage(func() { r.pass(10 * time.Minute) })
		r.sync(req)
		r.sim.OnPage(nil)
	}
	slowly(agent.SyncRequest{})
	r.pass(week)
	r.entity.Churn(5)
	if got := r.sync(); got.FullRead || !got.ReconcileDue {
		t.Errorf("a weekly one: %+v", got)
	}
	r.expire()
	if got := r.fails("outside the connection's `window`"); got.State != agent.Held {
		t.Errorf("after a gap: %+v", got)
	}
	slowly(agent.SyncRequest{Reload: true})
	r.expire()
	r.connection += ", window: 00:00-24:00"
	r.set()
	r.sync()
}

func TestAWindowBindsEveryCommand(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.connection += `, window: ["Fri-mon 22:00-06:00 Europe/Berlin", "wed, THU 12:00-12:30 UTC"]`
	r.set()
	for at, open := range map[string]bool{
		"2027-01-01T20:59:00Z": false, "2027-01-01T21:00:00Z": true, "2027-01-02T04:59:00Z": true, "2027-01-02T05:00:00Z": false,
		"2027-01-05T04:00:00Z": true, "2027-01-05T22:00:00Z": false, "2027-01-01T04:00:00Z": false, "2027-01-07T12:29:00Z": true, "2027-01-08T12:15:00Z": false,
	} {
		now, err := time.Parse(time.RFC3339, at)
		fixture.Check(t, err)
		r.Now = func() time.Time { return now }
		if _, err := r.Describe(t.Context(), agent.Place{Object: "e"}); open != (err == nil) || !open && !errors.Is(err, agent.ErrOutsideWindow) {
			t.Errorf("at %s: %v", at, err)
		}
	}
	r.Now = func() time.Time { return time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC) }
	logons := r.sim.Logons()
	if got := r.round(t.Context(), agent.SyncRequest{}); got.Err != nil || got.Waits == nil || got.LastSuccess != nil {
		t.Errorf("result = %+v", got)
	}
	r.fails("outside its window", agent.SyncRequest{Reload: true})
	if r.finds("logon unknown"); r.sim.Logons() != logons {
		t.Error("SAP was called")
	}
	r.IgnoreWindow = true
	r.sync()
}

func TestMaxConnectionsCountsAcrossAgents(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.connection += ", max_connections: 1"
	r.set()
	other := &agent.Agent{Config: r.Config}
	r.sim.OnPage(sync.OnceFunc(func() {
		ctx, cancel := context.WithCancel(t.Context())
		other.Progress = func(agent.Progress) { cancel() }
		if _, err := other.Describe(ctx, agent.Place{Object: "e"}); !errors.Is(err, context.Canceled) {
			t.Errorf("it did not wait: %v", err)
		}
	}))
	r.sync()
	_, err := other.Describe(t.Context(), agent.Place{Object: "e"})
	fixture.Check(t, err)
}

func TestStateIsBoundToTheSystemsID(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sync()
	r.sim.SetSystemID("QAS")
	if got := r.fails("from system SIM, and the connection now leads to QAS"); got.State != agent.Held {
		t.Errorf("state = %s", got.State)
	}
	r.sync(agent.SyncRequest{Reload: true})
	r.sim.SetSwitches(sapsim.Switches{DeniedFunction: "RFC_SYSTEM_INFO"})
	r.sync()
}

func TestNoPackageIsAskedForWithoutRoomToKeepIt(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		r.sync()
		r.entity.Churn(200)
		usual, logons, spilled := r.Config.Memory, r.sim.Logons(), 0
		const moreThanAnyDisk = 1 << 60
		r.Config.Memory = moreThanAnyDisk
		if got := r.fails("make room"); got.FullReadOwed != nil || r.sim.Logons() != logons {
			r.Errorf("result = %+v", got)
		}
		r.Config.Memory = usual
		r.AfterSpill = func(source.Header) { spilled, r.Config.Memory = spilled+1, moreThanAnyDisk }
		if r.fails("make room"); spilled != 1 {
			r.Errorf("%d packages", spilled)
		}
		r.Config.Memory, r.AfterSpill = usual, nil
		r.sync()
	})
}

func TestADryRunListsWhatASyncWouldCause(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		plan := func(wantRead string, wantSubscription bool) {
			r.Helper()
			logons := r.sim.Logons()
			plans, err := r.Plan(agent.Selection{})
			fixture.Check(r, err)
			if p := plans[0]; p.Subscribes != wantSubscription || (p.FullRead == nil) != (wantRead == "") || p.FullRead != nil && !strings.Contains(*p.FullRead, wantRead) || r.sim.Logons() != logons {
				r.Errorf("plan = %+v", p)
			}
		}
		plan("first load", true)
		if _, err := os.Stat(r.Config.State); err == nil {
			r.Error("it made state")
		}
		r.sync()
		plan("", false)
		r.pass(week)
		plan("over 168h", false)
		r.set("capture: compare", "reader: pipeline")
		plan("compares", false)
	})
}

func TestTogetherNoItemRunsAheadOfItsHeader(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	items := r.sim.Entity("I_SalesOrderItem")
	r.configure(sapsim.Password, fmt.Sprintf("object: %s}\n  items: {object: %s", r.object, items.ODataObject()))
	together := func() (results []agent.SyncResult, err error) {
		err = r.Sync(t.Context(), agent.SyncRequest{Together: true}, func(got agent.SyncResult) { results = append(results, got) })
		return results, err
	}
	_, err := together()
	fixture.Check(t, err)

	// An order and its item are made once the orders have been read.
	r.sim.OnPage(sync.OnceFunc(func() { r.entity.Insert(); items.Insert() }))
	results, err := together()
	fixture.Check(t, err)
	r.matches(slices.Collect(r.entity.Rows()))
	if b := results[0].Together; results[1].Inserted != 1 || !b.Quiet || !b.From.Before(b.To) {
		t.Errorf("results = %+v, bounds = %+v", results, b)
	}

	r.sim.OnPage(func() { r.entity.Churn(1); items.Churn(1) })
	if results, err := together(); err != nil || results[0].Together.Quiet || len(results[1].Published) == 0 {
		t.Errorf("under endless changes: %+v, %v", results, err)
	}
	r.sim.OnPage(nil)
	r.entity.Churn(5)
	r.sim.FailPage(1, sapsim.HTMLError)
	if results, err := together(); err == nil || len(results[0].Published) > 0 || !strings.Contains(*results[0].Error, "since items failed") {
		t.Errorf("after a failure: %+v, %v", results, err)
	}
}

func TestAScheduledReconcileThatBreaksOffLeavesNothingBehind(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.sync()
	r.pass(week)
	r.sim.FailPage(3, sapsim.CutOff)
	r.fails("cut off")
	_, err := os.Stat(r.statePath() + ".scratch")
	r.set("reconcile: off")
	if got := r.sync(); err == nil || got.State != agent.Replicating {
		t.Errorf("state %s; the scratch file gives %v", got.State, err)
	}
}
