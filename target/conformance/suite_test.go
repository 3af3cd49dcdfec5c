package conformance_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

// conform runs the suite on a target.
func conform(t *testing.T, start start) {
	t.Parallel()
	for name, c := range map[string]struct {
		shape shape
		run   func(*rig)
	}{
		"changes of every type":        {allTypes(), followsChanges},
		"keys that are close":          {closeKeys(), followsChanges},
		"keys that are no valid text":  {brokenKeys(), followsChanges},
		"an empty table":               {allTypes(), empties},
		"outages":                      {allTypes(), catchesUp},
		"kills":                        {allTypes(), survivesKills},
		"behind the journal's limit":   {allTypes(), fallsBehind},
		"a restore, and a fresh state": {closeKeys(), startsAnEpoch},
		"other columns":                {allTypes(), followsColumns},
		"staged deletes":               {allTypes(), getsStagedDeletes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.run(newRig(t, start, c.shape))
		})
	}
}

func followsChanges(r *rig) {
	findings, err := r.Check(r.Context(), agent.Selection{})
	fixture.Check(r, err)
	if i := slices.IndexFunc(findings, func(f agent.Finding) bool { return f.Check == "target subject" }); findings[i].Verdict == source.Failed {
		r.Fatalf("check says %+v", findings[i])
	}
	r.load(300)
	for range 4 {
		r.heals()
		r.change(40)
	}
	r.heals()
	if result := r.publish(); result.Err != nil || len(result.Published) > 0 {
		r.Fatalf("with no changes, the result is %+v", result)
	}
}

func empties(r *rig) {
	for _, rows := range []int{0, 50, 0, 5} {
		r.load(rows)
		r.heals()
	}
}

func catchesUp(r *rig) {
	r.outage(func() { r.load(300) })
	for range 2 {
		r.change(20)
		r.heals()
		r.outage(func() { r.change(20) })
		r.outage(func() { r.change(20) })
	}
	r.heals()
}

// survivesKills ends publications at seeded moments, and lets the rows move on before the next.
func survivesKills(r *rig) {
	r.load(300)
	usual, _ := r.child(time.Hour)
	r.matches("e")
	for round, kills := 0, 0; kills < 12; round++ {
		if r.change(20); round%5 == 1 {
			r.newState(func() { fixture.Check(r, os.Remove(r.statePath())) })
		}
		took, ended := r.child(time.Duration(r.random.Int64N(int64(usual))))
		if ended {
			usual = took
			continue
		}
		if kills++; kills%3 == 0 {
			r.change(20)
			r.heals()
		}
	}
}

// fallsBehind has room first for the removals, and then for nothing.
func fallsBehind(r *rig) {
	r.load(300)
	r.heals()
	for limit, reaches := range map[string]bool{"16KiB": true, "1KiB": false} {
		r.configure("journal_limit: " + limit)
		r.outage(func() { r.change(200); r.change(200) })
		r.store(func(s *kv.Store) error {
			state, err := s.State()
			cursor, reads := state.Deliveries[r.place()].Cursor, r.Config.Entities[0].Targets["subject"].ReadsChanges()
			if reads && (state.Reaches(cursor) != reaches || state.Journal.Thinned <= cursor.Counter) {
				r.Fatalf("with a limit of %s the journal is %+v, and the cursor %v", limit, state.Journal, cursor)
			}
			return err
		})
		r.change(5)
		r.heals()
	}
}

// newState replaces the state, and loads other rows into it.
func (r *rig) newState(replace func()) {
	r.Helper()
	replace()
	fixture.Check(r, r.publish().Err)
	r.load(200)
}

// startsAnEpoch leaves the target with rows that the state has never heard of.
func startsAnEpoch(r *rig) {
	r.load(200)
	r.heals()
	backup := filepath.Join(r.folder, "backup")
	_, err := r.Backup(r.Context(), agent.BackupRequest{Path: backup})
	fixture.Check(r, err)
	for _, replace := range []func() error{
		func() error { _, err := r.Restore(r.Context(), backup, nil); return err },
		func() error { return os.Remove(r.statePath()) },
	} {
		r.change(40)
		r.heals()
		r.newState(func() { fixture.Check(r, replace()) })
		r.heals()
	}
	r.change(40)
	fixture.Check(r, r.Resend(r.Context(), agent.Selection{}, "subject", func(agent.SyncResult) {}))
	r.matches("e")
}

func followsColumns(r *rig) {
	at := func(name string) int {
		return slices.IndexFunc(r.shape.fields, func(f field) bool { return strings.EqualFold(f.Name, name) })
	}
	r.load(100)
	r.heals()
	for _, transport := range []func(){
		func() {
			r.shape.fields = slices.Insert(r.shape.fields, 2, fieldOf("Added", kind(record.Char), "new", ""))
		},
		func() {
			r.shape.fields[at("Rate")] = fieldOf("Rate", decimal(25, 7), "123456789012345678.1234567", "1-")
		},
		func() { r.shape.fields = slices.Delete(r.shape.fields, at("Flag"), at("Flag")+1) },
		func() { f := &r.shape.fields[at("Plant")]; f.Source, f.Name = f.Name, "Site" },
		func() { r.shape.fields[at("Added")] = fieldOf("Added", kind(record.Date), "20260314") },
		func() { r.shape.keys = 2 },
	} {
		r.change(10)
		transport()
		r.load(100)
		r.change(10)
		r.heals()
	}
}

func getsStagedDeletes(r *rig) {
	r.options.Deletes, r.options.Archived = kv.Stage, kv.Stage
	r.configure("deletes: stage")
	fixture.Check(r, r.publish().Err)
	r.load(200)
	for range 2 {
		r.heals()
		r.matches("e_DELETED_DATA")
		r.change(40)
	}
	_, err := r.ClearDeleted(r.Context(), "e", time.Now().Add(time.Hour))
	fixture.Check(r, err)
	r.matches("e")
	r.matches("e_DELETED_DATA")
}
