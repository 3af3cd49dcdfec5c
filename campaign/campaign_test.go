package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/campaign/linux"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
)

// shared holds the one build that all tests use.
var shared workshop

func TestMain(m *testing.M) {
	if !linux.Supported {
		fmt.Println("skipped: the campaign needs Linux on amd64 or arm64")
		return
	}
	folder, err := os.MkdirTemp("", "spile-campaign")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	if shared, err = openWorkshop(context.Background(), folder); err != nil {
		panic(err)
	}
	m.Run()
}

func stageNamed(t *testing.T, name string) stage {
	t.Helper()
	found := stages(regexp.MustCompile("^"+name+"$"), false)
	if len(found) != 1 {
		t.Fatalf("%d stages are named %s", len(found), name)
	}
	return found[0]
}

func TestAShortCampaign(t *testing.T) {
	// These are small stages, since a large one takes seconds.
	for _, part := range []struct {
		name, sources string
		kills         int
	}{{"entities", "pipeline|odp[^/]*|compare|no-key|replay", 24}, {"tables", "table-.*", 10}, {"postgres", "postgres-.*", 5}} {
		t.Run(part.name, func(t *testing.T) {
			if part.name == "postgres" && shared.noPostgres != nil {
				t.Skip(shared.noPostgres)
			}
			c := campaign{workshop: shared, seed: 1, only: regexp.MustCompile("^(" + part.sources + ")/[a-z]+$"), progress: io.Discard}
			fixture.Check(t, c.runRandom(t.Context(), part.kills))
			var table strings.Builder
			fixture.Check(t, c.tally.print(&table))
			t.Logf("\n%s", &table)
			if got := c.tally.kills(); got < part.kills {
				t.Errorf("%d kills landed, want at least %d", got, part.kills)
			}
		})
	}
}

func TestEachFaultLandsAndHeals(t *testing.T) {
	if shared.noMount != nil {
		t.Logf("a file size limit alone stands for a full disk: %v", shared.noMount)
	}
	for _, name := range []string{"pipeline/changes", "odp-no-link/changes"} {
		s := stageNamed(t, name)
		p, err := s.measure(t.Context(), shared, 1, false)
		fixture.Check(t, err)
		for _, f := range append(otherFaults(shared.noMount == nil), killAtCommit()) {
			t.Run(name+"/"+f.name, func(t *testing.T) {
				t.Parallel()
				v := trial{stage: s, seed: 1, fault: f, place: f.places(p) / 2, late: true}.run(t.Context(), shared)
				if v.err != nil || !v.landed {
					t.Errorf("landed: %t, error: %v", v.landed, v.err)
				}
			})
		}
	}
}

// forgetGap switches the reconcile off, by wiping what calls for it.
func forgetGap(s *site) error {
	store, err := kv.Open(s.statePath(), kv.Options{})
	if err != nil {
		return err
	}
	return errors.Join(store.Control(func(c *kv.Control) { c.ReadOpen, c.Owed = false, "" }), store.Close())
}

func TestWithoutTheReconcileALossIsFound(t *testing.T) {
	s := stageNamed(t, "pipeline/changes")
	p, err := s.measure(t.Context(), shared, 1, false)
	fixture.Check(t, err)
	for _, f := range []fault{lostReply(), killAtCommit()} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			for place := range f.places(p) {
				tr := trial{stage: s, seed: 1, fault: f, place: place, meddle: forgetGap}
				err := tr.run(t.Context(), shared).err
				if errors.Is(err, errDiffers) {
					tr.meddle = nil
					fixture.Check(t, tr.run(t.Context(), shared).err)
					return
				}
				fixture.Check(t, err)
			}
			t.Error("no loss was found")
		})
	}
}

func TestTheJudgeFindsWhatIsWrong(t *testing.T) {
	interim := func(s *site) error { return s.judgeInterim(true) }
	for name, c := range map[string]struct {
		spoil func(*site) error
		judge func(*site) error
		want  error
	}{
		"a cut-off file": {func(s *site) error { return os.Truncate(s.snapshotPath(), 1000) }, interim, errTorn},
		"a missing file": {func(s *site) error { return os.Remove(s.snapshotPath()) }, interim, errTorn},
		"a missing row": {func(s *site) error {
			s.loadedKeys[s.entity().Insert()[0]] = true
			return nil
		}, interim, errTorn},
		"other values": {func(s *site) error {
			const name = "SalesGroup"
			position := slices.Index(s.entity().Columns(), name)
			s.entity().DropColumn(name)
			s.entity().AddColumn(position, name)
			return nil
		}, interim, errInvented},
		"old rows": {(*site).change, (*site).judgeEqual, errDiffers},
		"a spare subscription": {func(s *site) error {
			s.sim.AddForeignSubscription("SPARE", s.object)
			return nil
		}, (*site).judgeTidy, errLitter},
		"a spare file": {func(s *site) error { return os.WriteFile(s.statePath()+".scratch", nil, 0o600) }, (*site).judgeTidy, errLitter},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture.Check(t, trial{stage: stageNamed(t, "pipeline/load")}.onSite(t.Context(), shared, func(s *site) error {
				if err := errors.Join(s.succeed(t.Context(), "sync"), c.judge(s), c.spoil(s)); err != nil {
					return err
				}
				if err := c.judge(s); !errors.Is(err, c.want) {
					t.Errorf("got %v, want %v", err, c.want)
				}
				return nil
			}))
		})
	}
}
