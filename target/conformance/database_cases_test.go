//go:build !lite

package conformance_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

func ledger() shape {
	return shape{keys: 1, fields: []field{
		allTypes().fields[0],
		fieldOf("Amount", decimal(9, 3), "1.005", "250.75-"),
		fieldOf("Note", kind(record.Text), "abc  ", "größe"),
		fieldOf("Stamp", kind(record.Timestamp), "20260314093000.123456"),
	}}
}

const ownLedger = `CREATE TABLE e (id text PRIMARY KEY, amount numeric, note varchar(5), stamp timestamptz, mine int)`

// loaded returns a rig whose store has rows that the target has not had.
func loaded(t *testing.T, settings string, scripts ...string) (*postgres, *rig) {
	t.Parallel()
	p := newPostgres(t)
	p.Exec(t, scripts...)
	r := p.rig(ledger(), settings)
	r.load(50)
	return p, r
}

func (r *rig) refuses(with string) {
	r.Helper()
	fixture.Fails(r.T, r.publish().Err, with)
}

func (r *rig) resend() error {
	return r.Resend(r.Context(), agent.Selection{}, "subject", func(agent.SyncResult) {})
}

func (r *rig) resettle(old, now string) {
	r.settings = strings.Replace(r.settings, old, now, 1)
	r.configure()
}

func (r *rig) verdict() source.Verdict {
	findings := fixture.Must(r.Check(r.Context(), agent.Selection{}))
	return findings[slices.IndexFunc(findings, func(f agent.Finding) bool { return f.Check == "target subject" })].Verdict
}

func TestDatabaseEmptiesAnothersTableOnlyIfTold(t *testing.T) {
	p, r := loaded(t, "truncate: false", ownLedger, "INSERT INTO e (id) VALUES ('theirs')")
	r.name = strings.ToLower
	r.refuses("`truncate: true`")
	fixture.Same(t, r.verdict(), source.Failed)
	fixture.Same(t, p.cell("DELETE FROM e RETURNING id"), "theirs")
	for range 2 {
		r.heals()
		r.change(20)
	}
	before := p.cell("SELECT count(*) FROM e")
	fixture.Fails(t, r.resend(), "must be replaced")
	fixture.Same(t, p.cell("SELECT count(*) FROM e"), before)
	r.resettle("truncate: false", "truncate: true")
	r.heals()
	p.run("SELECT mine FROM e")
}

func TestDatabaseRefusesATableThatWouldChangeValues(t *testing.T) {
	for want, change := range map[string][2]string{
		"numeric(9,2), where numeric(9,3)": {"numeric", "numeric(9,2)"},
		"as double precision":              {"numeric", "float8"},
		"as character(5)":                  {"varchar", "char"},
		"too long for character varying":   {"note varchar(5)", "note varchar(4)"},
		"as timestamp(3)":                  {"timestamptz", "timestamptz(3)"},
		`lacks the column "Stamp"`:         {"stamp t", "other t"},
		"key must be":                      {" PRIMARY KEY", ""},
		"primary key must":                 {"id text", "id text COLLATE blind"},
	} {
		t.Run(want, func(t *testing.T) {
			p, r := loaded(t, "", "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
				strings.Replace(ownLedger, change[0], change[1], 1))
			r.shape.fields[2].cells = []string{"abc  "}
			r.load(5)
			r.refuses(want)
			fixture.Same(t, p.cell("SELECT count(*) FROM e"), "0")
		})
	}
}

func TestDatabaseMendsItsOwnTable(t *testing.T) {
	p, r := loaded(t, "")
	r.verdict()
	fixture.Same(t, p.cell("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0")
	r.heals()
	for _, damage := range []string{"DROP TABLE e", "TRUNCATE e", `ALTER TABLE e DROP "Note"`} {
		p.run(damage)
		r.change(2)
		r.heals()
	}
	p.run(`UPDATE e SET "Note" = 'edited'`)
	fixture.Check(t, r.resend())
	r.matches("e")

	r.down(true)
	r.heals()
	r.down(false)

	p.run("DROP TABLE e; " + ownLedger + "; INSERT INTO e (id) VALUES ('theirs')")
	r.change(2)
	r.refuses("did not create it")
}

func TestDatabaseKeepsViewsGrantsAndEarlierReaders(t *testing.T) {
	p, r := loaded(t, "")
	r.heals()
	p.run(`CREATE VIEW v AS SELECT "Id", "Amount" FROM e; GRANT SELECT ON e TO PUBLIC`)
	before := p.cell("SELECT count(*) FROM v")
	p.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	r.newState(func() { fixture.Check(t, os.Remove(r.statePath())) })
	fixture.Check(t, r.publish().Err)
	fixture.Same(t, p.cell("SELECT count(*) FROM v; COMMIT"), before)
	r.shape.fields = append(r.shape.fields, fieldOf("Added", kind(record.TimeMicros), "240000"))
	r.load(10)
	fixture.Check(t, r.publish().Err)
	fixture.Same(t, p.cell(`SELECT max("Added") FROM e JOIN v USING ("Id")`), "24:00:00")

	r.shape.fields[1].Type = decimal(20, 3)
	r.load(10)
	r.refuses("drop the views")
	p.run("DROP VIEW v")
	fixture.Check(t, r.publish().Err)
	fixture.Same(t, p.cell("SELECT has_table_privilege('public', 'e', 'SELECT')"), "t")
}

// The journal is kept for a second target that is down, so the changes after either cursor are still there.
func TestDatabaseCursorWins(t *testing.T) {
	p, r := loaded(t, "mode: history")
	r.settings += "}, lagging: {kind: changefiles, url: lagging"
	r.configure()
	r.heals()
	unmounted(t, r.folder+"/lagging")(true)
	publishes := func() {
		t.Helper()
		fixture.Same(t, r.publish().Published, []string{"subject"})
		r.matches("e")
		fixture.Same(t, p.cell(`SELECT count(*) = count(DISTINCT ("Id", __sequence_number)) AND count(DISTINCT __timestamp) FILTER (WHERE __operation_type = 'L') = 1 FROM e`), "t")
	}
	p.run("CREATE TABLE e_then AS TABLE e; CREATE TABLE book_then AS TABLE spile_tables")
	var then kv.Delivery
	r.store(func(s *kv.Store) error { then = fixture.Must(s.State()).Deliveries[r.place()]; return nil })
	r.change(10)
	publishes()

	r.store(func(s *kv.Store) error { return s.Control(func(c *kv.Control) { c.Deliveries[r.place()] = then }) })
	r.change(10)
	publishes()

	p.run("TRUNCATE e, spile_tables; INSERT INTO e TABLE e_then; INSERT INTO spile_tables TABLE book_then")
	r.change(10)
	publishes()
}

func TestDatabaseHistoryStays(t *testing.T) {
	p, r := loaded(t, "mode: history")
	r.heals()
	first := p.cell("SELECT count(*) FROM e")
	r.shape.fields[1] = fieldOf("Amount", kind(record.Date), "20260314")
	r.load(10)
	fixture.Check(t, r.resend())
	r.matches("e")
	fixture.Same(t, p.cell(`SELECT count("Amount__1") FROM e`), first)
	r.resettle("history", "upsert")
	for range 2 {
		r.refuses("`mode: history`")
	}
}

func TestDatabaseTakesAnEntityWithNoKey(t *testing.T) {
	p, r := loaded(t, "")
	r.shape.keys = 0
	for _, n := range []int{7, 3} {
		r.store(func(s *kv.Store) error {
			fixture.Check(t, s.Control(func(c *kv.Control) { c.Reload = true }))
			l := fixture.Must(s.Load(fmt.Sprint(n)))
			defer l.Close()
			b := r.batch(slices.Repeat([]fixture.Row{{Op: record.Load, Cells: []string{"same", "1", "", ""}}}, n))
			b.KeyByPlace(0)
			fixture.Check(t, l.Add(kv.Receipt{}, b, true))
			_, err := l.Finish(kv.Rules{Allow: func(kv.Replacement) error { return nil }})
			return err
		})
		r.heals()
		fixture.Same(t, p.cell("SELECT count(*) FROM e"), fmt.Sprint(n))
	}
}

func TestDatabaseWritersTakeTurns(t *testing.T) {
	p, older := loaded(t, "timeout: 1m")
	older.heals()
	newer := p.rig(ledger(), "")
	newer.load(20)
	older.change(5)

	p.run("BEGIN; SELECT FROM spile_tables FOR UPDATE")
	older.resettle("1m", "300ms")
	older.refuses("no answer within 300ms")
	older.resettle("300ms", "1m")
	var waits sync.WaitGroup
	waits.Go(func() { newer.publish() })
	p.run("COMMIT")
	waits.Wait()
	older.refuses("a newer state")
	newer.matches("e")
	fixture.Check(t, older.resend())
	older.matches("e")
}

func TestDatabaseNamesStayNames(t *testing.T) {
	p, r := loaded(t, `schema: 'a "b', table: "{entity}\"; --%s"`, `CREATE SCHEMA "a ""b"`)
	r.read = func(string) ([]string, [][]string) { return p.rows(`TABLE "a ""b"."e""; --%s"`) }
	r.shape.fields[0].Name, r.shape.fields[2].Name = `{} "$1`, strings.Repeat("ä", 31)+"x"
	r.load(10)
	for range 2 {
		r.heals()
		r.change(10)
	}
	r.shape.fields[2].Name += "x"
	r.load(10)
	r.refuses("`rename`")
}
