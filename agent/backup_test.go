package agent_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
)

func (r *rig) backup(handover bool) string {
	r.Helper()
	path := filepath.Join(r.folder, "backup")
	_, err := r.Backup(r.Context(), agent.BackupRequest{Path: path, Handover: handover})
	fixture.Check(r, err)
	return path
}

func (r *rig) restore(path string, wantSeamless bool) {
	r.Helper()
	if got, err := r.Restore(r.Context(), path, nil); err != nil || got[0].Seamless != wantSeamless {
		r.Fatalf("restored %+v, %v", got, err)
	}
}

func (r *rig) statePath() string { return filepath.Join(r.Config.State, "e.db") }

func TestARestoreReconcilesAndSetsEveryTargetRight(t *testing.T) {
	for name, restore := range map[string]func(r *rig, backup string){
		"over the state": func(r *rig, backup string) { r.restore(backup, false) },
		"with no state": func(r *rig, backup string) {
			fixture.Check(r, os.RemoveAll(r.Config.State))
			r.restore(backup, false)
		},
		"over a damaged state": func(r *rig, backup string) {
			fixture.Check(r, os.Truncate(r.statePath(), 20_000))
			r.fails("`spile restore`")
			r.restore(backup, false)
		},
		"by hand": func(r *rig, backup string) { fixture.Check(r, os.Rename(filepath.Join(backup, "e.db"), r.statePath())) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothSources(t, orders, func(r *rig) {
				f := &follower{changes: map[string]record.Op{}}
				r.Config.Entities[0].Targets["follower"] = agent.Destination{Target: f}
				r.sync()
				r.backup(false)
				backup := r.backup(false)
				r.entity.Churn(50)
				before, published := r.sync(), slices.Collect(r.entity.Rows())
				restore(r, backup)
				if got := r.round(r.Context(), agent.SyncRequest{Offline: true}); got.Rows != 300 || got.FullReadOwed == nil || *got.Position <= *before.Position {
					r.Errorf("after the restore: %+v", got)
				}
				r.matches(published)
				r.entity.Churn(50)
				if r.sync(); f.wholes != 2 {
					r.Errorf("the follower got %d whole tables", f.wholes)
				}
				r.leaves(1, 0)
			})
		})
	}
}

func TestAHandoverNeedsNoReconcileAndIsNeverShared(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		r.sync()
		r.entity.Churn(20)
		before := r.sync()
		backup := r.backup(true)
		r.entity.Churn(50)
		if got := r.fails("handed over"); got.State != agent.Held {
			r.Errorf("the old host: %+v", got)
		}
		r.drop(agent.DropRequest{Entity: "e", DryRun: true}, 0)

		next, reads := r.elsewhere("object: "+r.object), r.sim.FullReads()
		next.restore(backup, true)
		if got := next.status(); *got.Position != *before.Position {
			r.Errorf("the new host: %+v", got)
		}
		if next.sync(); r.sim.FullReads() != reads {
			r.Error("it took a full read")
		}
		r.leaves(1, 0)

		// The subscription has moved on since, so neither of these may be seamless.
		r.elsewhere("object: "+r.object).restore(backup, false)
		r.elsewhere("object: "+r.object).restore(r.backup(true), false)
		r.restore(next.backup(true), true)
		r.entity.Churn(20)
		r.sync()
	})
}

func TestABackupInTheMiddleOfARoundRestores(t *testing.T) {
	r := newODataRig(t, orders, sapsim.ODataSwitches{})
	r.Files = &kv.Files{}
	r.sync()
	r.entity.Churn(200)
	var pages atomic.Int32
	var saved []agent.Saved
	var err error
	path := filepath.Join(r.folder, "backup")
	r.sim.OnPage(func() {
		if pages.Add(1) == 3 {
			saved, err = r.Backup(t.Context(), agent.BackupRequest{Path: path})
		}
	})
	if r.sync(); err != nil || len(saved) != 1 {
		t.Fatalf("saved %+v, %v", saved, err)
	}
	r.restore(path, false)
	r.sync()
}

func TestDamageIsNeitherBackedUpNorRestoredAndAReloadMendsIt(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "load: initial")
	r.sync()
	backup := r.backup(false)
	damage := func(path string) {
		data, err := os.ReadFile(path)
		fixture.Check(t, err)
		const zstdMagic = "\x28\xB5\x2F\xFD"
		fixture.Check(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte(zstdMagic), []byte("oops")), 0o600))
	}
	damage(r.statePath())
	if _, err := r.Backup(t.Context(), agent.BackupRequest{Path: backup}); !errors.Is(err, kv.ErrDamaged) {
		t.Errorf("backup: %v", err)
	}
	r.sync(agent.SyncRequest{Reload: true})
	r.restore(backup, false)
	r.sync()

	damage(filepath.Join(backup, "e.db"))
	if _, err := r.Restore(t.Context(), backup, nil); !errors.Is(err, kv.ErrDamaged) || r.sync().FullRead {
		t.Errorf("restore: %v", err)
	}
}

func TestABackupReplacesOnlyABackup(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sync()
	for _, path := range []string{r.Config.State, r.folder, r.snapshot()} {
		if _, err := r.Backup(t.Context(), agent.BackupRequest{Path: path, Handover: true}); err == nil {
			t.Errorf("%s was replaced", path)
		}
	}
	if _, err := r.Restore(t.Context(), r.folder, nil); err == nil || !strings.Contains(err.Error(), "not a spile backup") {
		t.Errorf("restore: %v", err)
	}
	r.sync()
}

func TestAStateFileThatIsMostlyFreeIsCompacted(t *testing.T) {
	r := newODataRig(t, "ZI_Wide", sapsim.ODataSwitches{})
	for range 2000 {
		r.entity.Insert()
	}
	r.sync()
	size := func() int64 {
		info, err := os.Stat(r.statePath())
		fixture.Check(t, err)
		return info.Size()
	}
	full := size()
	for i := range 1900 {
		r.entity.Delete(fmt.Sprintf("%010d", i+1))
	}
	r.sync()
	if got, err := r.Compact(t.Context(), agent.Selection{}); err != nil || got[0].Before > full/2 || got[0].After != size() || got[0].After > got[0].Before {
		t.Errorf("from %d bytes: %+v, %v", full, got, err)
	}
	r.entity.Churn(10)
	r.sync()
}

func TestARestoreElsewhereLeavesTheOriginalsSubscriptionAlone(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		r.sync()
		drill := r.elsewhere("object: " + r.object)
		drill.restore(r.backup(false), false)
		r.entity.Churn(30)
		if r.overOData() {
			drill.fails("--adopt")
		} else {
			drill.sync()
		}
		if r.sync().FullRead {
			r.Error("the original was disturbed")
		}
	})
}

func TestAHandoverThatWasOvertakenIsNotSeamless(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	before := r.sync()
	first := filepath.Join(r.folder, "first")
	fixture.Check(t, os.Rename(r.backup(true), first))
	r.entity.Churn(30)
	if got := r.sync(agent.SyncRequest{Reload: true}); (*got.Position)[:13] == (*before.Position)[:13] {
		t.Errorf("two hosts share the epoch of %s", *got.Position)
	}
	r.leaves(2, 0)
	r.backup(true)
	r.restore(first, false)
	r.sync()
}

func TestABackupKeepsWhatTheStateHasLost(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.configure(sapsim.Password, "object: "+orders+"}\n  other: {object: ZI_Empty")
	fixture.Check(t, r.Sync(t.Context(), agent.SyncRequest{}, func(agent.SyncResult) {}))
	r.backup(false)
	fixture.Check(t, os.Remove(r.statePath()))
	r.backup(false)
	r.round(t.Context(), agent.SyncRequest{Offline: true})
	if got, err := r.Restore(t.Context(), r.backup(false), []string{"e"}); err != nil || got[0].Rows != 300 {
		t.Errorf("restored %+v, %v", got, err)
	}
	if _, err := r.verify(agent.VerifyRequest{Selection: agent.Selection{Names: []string{"e"}}}); err == nil || !strings.Contains(err.Error(), "run `spile sync` first") {
		t.Errorf("verify gives %v", err)
	}
}
