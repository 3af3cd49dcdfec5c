package agent_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/kv"
)

func (r *rig) verify(req agent.VerifyRequest) (v agent.Verification, err error) {
	req.Limit = 10
	err = r.Verify(r.Context(), req, func(got agent.Verification) { v = got })
	return v, err
}

func TestVerifyFindsEachDifferenceAndRepairsOnlyWhenTold(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		r.sync()
		before := slices.Collect(r.entity.Rows())
		r.drift(r.threeChanges)
		for range 2 {
			v, err := r.verify(agent.VerifyRequest{})
			if !errors.Is(err, agent.ErrDiffers) || v.Tally != (kv.Tally{Compared: 299, Different: 1, Missing: 1, Extra: 1}) || len(v.Differences) != 3 {
				r.Fatalf("%+v, %v", v, err)
			}
			if got := fmt.Sprint(v.Differences[0], v.Differences[1].Kind, v.Differences[2]); got != "{extra [0000000007] []}different{missing [0000000301] []}" {
				r.Error(got)
			}
			var want, got []string
			for i, cell := range slices.Collect(r.entity.Rows())[6] {
				if cell != before[7][i] {
					want = append(want, strings.ToUpper(r.entity.Columns()[i]))
				}
			}
			for _, m := range v.Differences[1].Columns {
				got = append(got, strings.ToUpper(m.Column))
			}
			if !slices.Equal(want, got) {
				r.Errorf("columns %v, want %v", got, want)
			}
			r.matches(before)
		}
		if v, err := r.verify(agent.VerifyRequest{Repair: true}); err != nil || !v.Repaired || v.Equal {
			r.Errorf("%+v, %v", v, err)
		}
		r.matches(slices.Collect(r.entity.Rows()))
		if v, err := r.verify(agent.VerifyRequest{}); err != nil || !v.Equal || r.sync().FullRead {
			r.Errorf("%+v, %v", v, err)
		}
		r.leaves(1, 0)
	})
}

func TestVerifyDoesNotCountKeysThatChangeMeanwhile(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		r.sync()
		r.entity.Update("0000000100")
		during := sync.OnceFunc(r.threeChanges)
		r.sim.OnPage(during)
		r.sim.MangleNextPackage(func(envelope string) string { during(); return envelope })
		if v, err := r.verify(agent.VerifyRequest{}); err != nil || v.Tally != (kv.Tally{Compared: 297, Skipped: 4}) {
			r.Errorf("%+v, %v", v, err)
		}
		r.matches(slices.Collect(r.entity.Rows()))
	})
}

func TestVerifyShowsAGapAndDoesNotHealIt(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{})
	r.sync()
	r.loseReply()
	if v, err := r.verify(agent.VerifyRequest{}); !errors.Is(err, agent.ErrDiffers) || v.Note == nil || len(v.Differences) != 10 {
		t.Errorf("%+v, %v", v, err)
	}
	// With its capture not live, a repair is no reconcile.
	if _, err := r.verify(agent.VerifyRequest{Repair: true}); err != nil || r.status().FullReadOwed == nil {
		t.Errorf("%+v, %v", r.status(), err)
	}
	r.sim.ReleaseStale()
	if _, err := r.verify(agent.VerifyRequest{Repair: true}); err != nil || r.sync().FullRead {
		t.Errorf("%+v, %v", r.status(), err)
	}
}

func TestAVerifyThatBreaksOffChangesNothing(t *testing.T) {
	onBothSources(t, orders, func(r *rig) {
		if _, err := r.verify(agent.VerifyRequest{}); err == nil || !strings.Contains(err.Error(), "nothing to verify") {
			r.Errorf("before the first load: %v", err)
		}
		r.sync()
		r.sim.FailPage(2, sapsim.CutOff)
		r.sim.MangleNextPackage(func(envelope string) string { return envelope[:len(envelope)/2] })
		if v, err := r.verify(agent.VerifyRequest{Repair: true}); err == nil || errors.Is(err, agent.ErrDiffers) || v.Equal || v.Error == nil {
			r.Errorf("%+v, %v", v, err)
		}
		if got := r.sync(); got.FullRead || len(got.Published) > 0 {
			r.Errorf("the next round: %+v", got)
		}
	})
}

func TestARepairIsNoWayAroundTheMassDeleteHold(t *testing.T) {
	r := newRig(t, orders, sapsim.Switches{}, "load: initial")
	r.sync()
	for i := range 101 {
		r.entity.Delete(fmt.Sprintf("%010d", i+1))
	}
	if v, err := r.verify(agent.VerifyRequest{Repair: true}); !errors.Is(err, agent.ErrHeld) || v.Rows != 300 {
		t.Errorf("%+v, %v", v, err)
	}
	_, err := r.verify(agent.VerifyRequest{Repair: true, AllowMassDelete: true})
	fixture.Check(t, err)
	r.sync()
}

func TestEvidenceForAnAuditor(t *testing.T) {
	onBothSources(t, allTypes, func(r *rig) {
		r.sync()
		v, err := r.verify(agent.VerifyRequest{Evidence: true})
		fixture.Check(r, err)
		want, names := map[string]*big.Rat{}, r.entity.Columns()
		for row := range r.entity.Rows() {
			for _, column := range []string{"Amount", "WideAmount"} {
				amount, _ := new(big.Rat).SetString(row[slices.Index(names, column)])
				account := strings.ToUpper(column) + row[slices.Index(names, "Currency")]
				if want[account] != nil {
					amount.Add(amount, want[account])
				}
				want[account] = amount
			}
		}
		for _, total := range v.Totals {
			if sum := want[strings.ToUpper(total.Column)+total.Currency]; sum == nil || total.Source != sum.FloatString(3) || total.Copy != total.Source {
				r.Errorf("%+v, want %v", total, sum)
			}
		}
		file, err := os.ReadFile(r.snapshot())
		fixture.Check(r, err)
		if len(v.Totals) != len(want) || v.Client != sapsim.Client || !strings.Contains(v.System, "127.0.0.1") || v.ReadEnded.Before(v.Started) ||
			!slices.Equal(v.Files, []agent.File{{Target: "lake", Path: r.snapshot(), Bytes: int64(len(file)), SHA256: fmt.Sprintf("%x", sha256.Sum256(file))}}) {
			r.Errorf("%+v", v)
		}
	})
}

func TestOtherColumnsAreNeverEqualAndNeverRepairedWithNulls(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"dropped": func(r *rig) { r.entity.DropColumn("SalesGroup") },
		"added after the read": func(r *rig) {
			r.sim.MangleNextPackage(func(envelope string) string {
				r.entity.AddColumn(3, "Region")
				r.entity.Update("0000000001")
				return envelope
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, orders, sapsim.Switches{}, "package_rows: 1000")
			r.sync()
			change(r)
			if v, err := r.verify(agent.VerifyRequest{Repair: true}); !errors.Is(err, agent.ErrDiffers) || v.Equal || v.Repaired || !v.OtherColumns {
				t.Errorf("%+v, %v", v, err)
			}
			r.sync()
		})
	}
}
