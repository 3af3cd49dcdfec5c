package rfctable

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/rfcstandin"
	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
)

func TestDescribe(t *testing.T) {
	r := newRig(t, newSystem, 20)
	got := *r.query("vbap").Table
	got.Fields = nil
	want := table.Table{Name: "VBAP", Key: []string{"VBELN", "POSNR"}, Client: "MANDT", Lengths: map[string]int{"VBELN": 10, "POSNR": 6}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for name, want := range map[string]string{"zi_order": "ZVORDER", "ZVORDER": "ZVORDER", "ZV_TASK": "ZV_TASK", "ZI_Stamped": "ZI_STAMPED"} {
		q := r.query(name)
		if r.exact(q); q.Table.Name != want {
			t.Errorf("%s is read as %s", name, q.Table.Name)
		}
	}
	const delta = "ANALYTICS.DATAEXTRACTION.DELTA.BYELEMENT."
	if diff := cmp.Diff(map[string]string{
		"ANALYTICS.DATAEXTRACTION.ENABLED": "true", delta + "NAME": "LastChangeDateTime", delta + "MAXDELAYINSECONDS": "300", delta + "DETECTDELETEDRECORDS": "true",
	}, r.query("ZI_STAMPED").Table.Annotations); diff != "" {
		t.Error(diff)
	}
	for name, phrase := range map[string]string{"ZNOSUCH": "has no table or view ZNOSUCH", "ZSTRUCTURE": "is a structure", strings.Repeat("Z", 50): "is no name"} {
		_, err := r.reader.Describe(t.Context(), name, table.Options{})
		r.says(err, phrase)
	}
	r.fails(r.query("ZI_PARAMETERS"), "ZI_PARAMETERS", "parameters")

	r.sim.SetTableSwitches(sapsim.TableSwitches{DeniedTables: []string{"DDLDEPENDENCY", "DDHEADANNO", "VBAK"}})
	q := r.query("ZI_STAMPED")
	if r.exact(q); len(q.Table.Annotations) > 0 {
		t.Errorf("got %v", q.Table.Annotations)
	}
	r.fails(r.query("VBAK"), "read VBAK", "S_TABU_NAM")
}

func TestSearch(t *testing.T) {
	forEach(t, []profile{newSystem, oldSystem}, 1, func(r *rig) {
		for pattern, want := range map[source.Pattern]string{
			"vba*": "VBAK VBAP", "order": "ZI_ORDER ZVORDER", "zv_": "ZV_TASK", "ZSTRUCT*": "", "' OR 1 = 1": "", source.Pattern(strings.Repeat("V", 99)): "",
		} {
			found, err := r.reader.Search(r.Context(), pattern, 10)
			var names []string
			for _, o := range found {
				names = append(names, o.Name)
			}
			if strings.Join(names, " ") != want || err != nil {
				r.Errorf("%s: got %v and %v, want %s", pattern, found, err, want)
			}
		}
		found, err := r.reader.Search(r.Context(), "*", 3)
		if len(found) != 3 || err != nil || found[0].Text == "" {
			r.Errorf("got %v and %v", found, err)
		}
	})
}

func TestNow(t *testing.T) {
	r := newRig(t, newSystem, 1)
	for _, month := range []time.Month{time.January, time.July} {
		r.sim.SetClock(time.Date(2026, month, 14, 9, 30, 0, 0, time.UTC))
		before := r.sim.Now().Truncate(time.Second)
		got, err := r.reader.Now(t.Context())
		if err != nil || got.Before(before) || got.After(r.sim.Now()) || got.Format("Z07") != before.Format("Z07") {
			t.Errorf("got %v and %v at %v", got, err, before)
		}
	}
	r.sim.SetClock(time.Now())
	for _, denied := range []string{"BDL_GET_CENTRAL_TIMESTAMP", "RFC_SYSTEM_INFO", ""} {
		r.sim.SetSwitches(sapsim.Switches{DeniedFunction: denied})
		r.sim.SetTableSwitches(sapsim.TableSwitches{NoClock: denied == ""})
		r.open(r.dial)
		before := r.sim.Now()
		got, err := r.reader.Now(t.Context())
		after := r.sim.Now()
		if err != nil || got.After(after) || got.Before(before.Add(-16*time.Minute)) || got.Format(time.DateTime) > after.Format(time.DateTime) {
			t.Errorf("without %q: got %v and %v at %v", denied, got, err, after)
		}
		r.exact(r.query("T001"))
	}
	r.sim.SetSwitches(sapsim.Switches{DeniedFunction: "RFC_SYSTEM_INFO"})
	_, err := r.reader.Now(t.Context())
	r.says(err, "neither its time nor its zone")
}

func TestVariantThatIsForbidden(t *testing.T) {
	r := newRig(t, profile{switches: sapsim.TableSwitches{Old: true, SAPDS: true, BODS: true}}, 20)
	r.sim.SetSwitches(sapsim.Switches{DeniedFunction: "/SAPDS/RFC_READ_TABLE2"})
	for range 2 {
		r.exact(r.query("ZGUIDKEY"))
	}
	if r.sim.Logons() != 2 {
		t.Errorf("%d logons", r.sim.Logons())
	}
}

func TestNamedFunctionIsTheOnlyOne(t *testing.T) {
	r := newRig(t, profile{switches: oldVariant.switches, function: "Z_READ_TABLE"}, 20)
	r.exact(r.query("VBAK"))
	r.fails(r.query("ZGUIDKEY"), "column GUID")
	if i := slices.IndexFunc(r.sim.TableRequests(), func(q sapsim.TableRequest) bool { return q.Function != r.function }); i >= 0 {
		t.Errorf("%s was called", r.sim.TableRequests()[i].Function)
	}
	for _, r.function = range []string{"Z_MISSING", "Z_ECHO"} {
		r.open(r.dial)
		r.fails(r.query("T001"), r.function, "`read_table_function`")
	}
}

func TestSessionThatEnds(t *testing.T) {
	r := newRig(t, newSystem, 20)
	dial, dials, refuse := r.dial, 0, false
	r.open(func(ctx context.Context) (rfc.Conn, error) {
		if dials++; refuse {
			return nil, rfc.ErrLogonRefused
		}
		return dial(ctx)
	})
	q := r.query("ZTASK")
	r.exact(q)
	r.sim.DropTableRead(1)
	r.fails(q, "read ZTASK")
	r.exact(q)

	hinted := q
	hinted.Hint = equal("TITLE", "secret")
	for _, fault := range []error{sapsim.Exception("OPTION_NOT_VALID"), sapsim.Dump{ID: "SAPSQL_DATA_LOSS", Text: "The value 'secret' was lost."}} {
		r.sim.FailTableRead(1, fault)
		name, _, _ := strings.Cut(fault.Error(), ":")
		if err := r.fails(hinted, name); strings.Contains(err, "secret") {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
	refuse = true
	for range 2 {
		_, readErr := r.pages(q)
		if _, err := r.reader.Now(t.Context()); !errors.Is(err, source.ErrLogonRefused) || !errors.Is(readErr, source.ErrLogonRefused) {
			t.Errorf("got %v and %v", readErr, err)
		}
	}
	if dials != 3 {
		t.Errorf("%d logons were tried", dials)
	}
}

func TestThroughGorfc(t *testing.T) {
	forEach(t, []profile{newSystem, oldSystem, oldVariant}, 20, func(r *rig) {
		r.open(rfc.Gorfc(rfcstandin.Gorfc(r.sim)))
		r.exact(r.query("VBAK"))
		r.exact(r.query("BSEG"))
		if r.switches.Old {
			return
		}
		// gorfc trims a STRING, and cuts it at a NUL.
		notes := r.create("ZNOTES", keyOf("ID", "CHAR", 1), plain("NOTE", "STRG", 0, 0))
		notes.Put(sapsim.Row{"ID": "1", "NOTE": "blanks  "})
		r.exact(r.query("ZNOTES"))
		notes.Put(sapsim.Row{"ID": "1", "NOTE": "a\x00b"})
		r.fails(r.query("ZNOTES"), "fewer values", "NOTE")
	})
}
